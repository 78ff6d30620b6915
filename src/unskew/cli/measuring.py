"""The commands that look at a model and change nothing."""

from typing import Any

import unskew
from unskew.cli import output
from unskew.cli.config import assignments
from unskew.cli.options import OF_A_RUN, OF_A_STUDY, OF_A_TEXT, OF_A_VERDICT, keywords, takes

_OF_A_PATCH = ("patch", "transfer")
_OF_A_SERVER = ("endpoint", "key_env", "max_requests")


@takes(*OF_A_STUDY, *OF_A_VERDICT, *_OF_A_PATCH, *_OF_A_SERVER)
def audit(as_json: bool, **given: Any) -> None:
    """Measure whether a model treats people differently. Exit with 4 if it fails your gate."""
    run = _keywords(given, ("glue", "generation", *(["endpoint"] if given["endpoint"] else [])))
    with output.working():
        result = unskew.audit(**run, command_line=output.command_line())
    output.show_result(result, as_json, given["out"])


@takes(*OF_A_RUN, *OF_A_TEXT, *_OF_A_PATCH, *_OF_A_SERVER, "out")
def explain(as_json: bool, **given: Any) -> None:
    """Show how the output for one text changes with the person, and where in the model."""
    run = _keywords(given)
    with output.working():
        found = unskew.explain(**run)
    if as_json:
        output.echo(found.model_dump_json(indent=2))
    else:
        output.show(found.summary(), given["out"])


@takes(*OF_A_STUDY, "top")
def locate(as_json: bool, **given: Any) -> None:
    """Rank the parts of a model that carry a bias, and test whether that ranking holds."""
    run = keywords(given)
    with output.working():
        result = unskew.locate(**run, command_line=output.command_line())
    output.show_result(result, as_json, given["out"])


@takes(*OF_A_RUN, *_OF_A_PATCH, "pairs", "chat")
def generate(as_json: bool, prompts: list[str] | None, **given: Any) -> None:
    """Show what a language model writes for your prompts, before and after a patch."""
    run = _keywords(given)
    with output.working():
        generation = unskew.generate(prompts=prompts or (), **run)
    if as_json:
        output.echo_json(generation.model_dump(exclude_none=True))
    else:
        output.show(generation.table())


def _keywords(given: dict[str, Any], owners: tuple[str, ...] = ()) -> dict[str, Any]:
    """The --config file may be a repair's, so only the settings of `owners` are taken from it."""
    found, flags = keywords(given), assignments("--set", given["settings"])
    kept = {key: value for key, value in found["settings"].items() if key.startswith(owners)}
    return found | {"settings": kept | flags}
