"""Writes options.md from the command line's own help: python docs/write_options.py"""

from pathlib import Path

from typer.main import get_command

from unskew.cli.app import app
from unskew.methods import algorithm_names, load_method

OPENING = """\
# Options

Every option is also a keyword of the Python verb, with `_` for `-`. `--set` is `settings=`, and `--column` is `columns=`. [Methods](methods.md) explains each method's
settings. This page is written by `python docs/write_options.py`.
"""  # noqa: E501


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def page():
    summaries, users = [], {}
    for name, command in commands(get_command(app)):
        summaries.append(f"| `{name}` | {command.help} |")
        for each in command.params:
            if each.param_type_name == "option":
                flag = f"{each.opts[0]} {each.metavar or ''}".strip()
                panel = each.rich_help_panel or "Options"
                users.setdefault(panel, {}).setdefault((flag, each.help), []).append(name)
    lines = [OPENING, "| Command | What it does |", "|---|---|", *summaries]
    for panel, options in users.items():
        title = "General" if panel == "Options" else panel
        lines += ["", f"## {title}", "", "| Option | Meaning | Commands |", "|---|---|---|"]
        for (flag, meaning), names in options.items():
            cells = (each.replace("|", "\\|") for each in (f"`{flag}`", meaning, ", ".join(names)))
            lines.append(f"| {' | '.join(cells)} |")
    lines += ["", "## Settings", "", "| Method | Names that `--set` takes |", "|---|---|"]
    for name in algorithm_names():
        names = ", ".join(f"`{each}`" for each in sorted(load_method(name).settings.model_fields))
        lines.append(f"| `{name}` | {names or 'None'} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    Path(__file__).with_name("options.md").write_text(page(), encoding="utf-8")
