"""The commands that make a patch, and the one that exports it."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import unskew
from unskew.cli import output
from unskew.cli.options import OF_A_STUDY, OF_A_VERDICT, keywords, takes


@takes(*OF_A_STUDY, *OF_A_VERDICT, "top")
def repair(as_json: bool, no_split: bool, **given: Any) -> None:
    """Make a patch that lowers the bias, and test it. Exit with 3 if it costs too much quality."""
    run = keywords(given)
    with output.working():
        result = unskew.repair(**run, split=not no_split, command_line=output.command_line())
    _conclude(result, as_json, given["out"])


@takes(*OF_A_STUDY, *OF_A_VERDICT)
def compare(as_json: bool, **given: Any) -> None:
    """Try several methods of repair, and save the best patch. Exit with 3 if no method helps."""
    run = keywords(given)
    with output.working():
        result = unskew.compare(**run, command_line=output.command_line())
    _conclude(result, as_json, given["out"])


@takes("as_json", "transfer", "dtype", "revision", "trust_remote_code")
def export(as_json: bool, base: str | None, **given: Any) -> None:
    """Write a patched model as an ordinary checkpoint or a LoRA, and check that it loads."""
    run = keywords(given | {"model": base})
    with output.working():
        done = unskew.export(**run)
    if as_json:
        output.echo_json(asdict(done))
        return
    patch = "patch" if done.effect_kept is None else "cut patch"
    output.say(
        f"Wrote the {done.format} to {given['out']}. Loaded again, its outputs are within "
        f"{done.largest_error:.1e} of the patched model's; the {patch} moves them by up "
        f"to {done.largest_effect:.2g}."
    )
    if shares := [f"{share:.1f}% in {name}" for name, share in done.survives.items()]:
        output.say(f"It is {done.dtype}. Of the edit, rounding keeps {' and '.join(shares)}.")
    output.say(*done.notes, *(f"Its record says: {each}" for each in done.warnings))


def _conclude(result: "unskew.Result", as_json: bool, out: Path) -> None:
    record = result.record
    output.show_result(result, as_json, out)
    if not (record.repair and record.checks) or record.verdict.within_budget is False:
        output.stop(output.OVER_BUDGET)
    if as_json or record.verdict.ship != "yes":
        return
    if record.repair.method == "adapter":
        output.say(f"Load: unskew.Patch.load({str(out)!r}).apply(model, tokenizer)")
    else:
        output.say(f"Export: unskew export {shlex.quote(str(out))} --format checkpoint --out DIR")
