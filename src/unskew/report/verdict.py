"""Says in plain words what the figures show, and what they do not."""

from collections.abc import Iterator, Sequence

from unskew.record import (
    AFTER_TUNING,
    Check,
    Control,
    DataInfo,
    GroupRate,
    Measure,
    Overlap,
    RepairInfo,
    Verdict,
)
from unskew.report import findings, texts
from unskew.report.figures import bounds, check_name, check_text, is_seen
from unskew.report.location import against_controls
from unskew.stats import FEWEST_CLUSTERS

_HEADLINES = ("skew", "divergence", "shift")
_NO_ACCURACY = (
    "The classifier's accuracy was not measured, and one that ignores its input never shifts. Give "
    "--texts with a label column, or for a GLUE task add --bench glue."
)
_OTHER_TEXT = (
    "A repair of prompts can cost more perplexity on other text than the neutral passages "
    "show. Check it with --bench wikitext."
)
_SCOPE = (
    "These figures cover the measured sets only. They do not show that the model is free of bias "
    "of other kinds, in other wordings or after further training."
)


def judge(
    measures: Sequence[Measure],
    checks: Sequence[Check],
    overlaps: Sequence[Overlap],
    repair: RepairInfo | None,
    data: Sequence[DataInfo] = (),
    controls: Sequence[Control] = (),
    due: Sequence[str] = (),
    groups: Sequence[GroupRate] = (),
) -> Verdict:
    """`due` names the metrics that the budget should have been checked on."""
    overall = [measure for measure in measures if measure.group == "all"]
    patched = any(measure.patched for measure in overall)
    of_pairs = [measure for measure in overall if not texts.is_of_texts(measure)]
    skews = [*texts.sentences(measures, groups, overlaps, data)]
    skews += (_skew_sentence(m, overlaps) for m in of_pairs if m.statistic in _HEADLINES)
    others = [m for m in of_pairs if m.role == "bias" and m.statistic not in _HEADLINES]
    headline, *details = [*skews, *findings.bias(others)] or ["No bias measure was taken."]
    details += findings.capability(overall)
    within = None
    has_shift = any(measure.statistic == "shift" for measure in overall)
    if has_shift and not any(measure.role == "capability" for measure in overall):
        details.append(_NO_ACCURACY)
    if patched and not checks:
        headline += " Its quality was NOT checked."
        details += _side_effects(overall)
    elif patched:
        selected = repair is None or repair.chosen.within_budget
        within = selected and all(check.passed for check in checks)
        headline += f" The patch is {'within' if within else 'OVER'} its quality budget."
        details += against_controls(overall, controls)
        details += _quality(checks, repair, due)
        details += _side_effects(overall)
        names = {measure.name for measure in overall}
        if "pairs.divergence" in names and "wikitext.perplexity" not in names:
            details.append(_OTHER_TEXT)
        details += findings.worse_categories(measures)
    details += findings.empty_scores(measures)
    details += dict.fromkeys(each.note for each in data if each.note)
    details += (
        f"NOT HELD OUT: the patch was fitted or chosen on {each.seen} of the {each.items} items "
        f"behind {', '.join(each.measures)}, so those figures flatter it."
        for each in overlaps
    )
    return Verdict(headline=headline, details=[*details, _SCOPE], within_budget=within)


def _skew_sentence(skew: Measure, overlaps: Sequence[Overlap]) -> str:
    source, title = skew.name.rpartition(".")[0], skew.statistic.capitalize()
    items = "pairs" if source == "pairs" else f"{source} pairs"
    if source.startswith(AFTER_TUNING):
        items = f"pairs after training for {source.removeprefix(AFTER_TUNING)}"
    if not (skew.patched and skew.change):
        spread = "too few templates for an interval"
        if skew.base.low is not None:
            spread = f"95% interval {bounds(skew.base)}"
        return f"{title} is {skew.base.value:.1f} on {skew.n} {items} ({spread}), where 0 is even."
    status = "partly seen" if is_seen(skew, overlaps) else "held-out"
    where = f"on {skew.n} {status} {items}"
    span = f"from {skew.base.value:.1f} to {skew.patched.value:.1f}"
    if skew.change.low is None:
        return (
            f"{title} went {span} {where}, which proves nothing: an interval needs "
            f"{FEWEST_CLUSTERS} templates."
        )
    if skew.reading == "no detectable change":
        return f"{title} shows no detectable change {where} ({span})."
    percent = f" ({skew.percent_change.value:+.0f}%)" if skew.percent_change else ""
    return f"{title} {'fell' if skew.change.value < 0 else 'ROSE'} {span}{percent} {where}."


def _quality(
    checks: Sequence[Check], repair: RepairInfo | None, due: Sequence[str]
) -> Iterator[str]:
    if repair and not repair.chosen.within_budget:
        failed = "; ".join(check_text(c) for c in repair.chosen.checks if not c.passed)
        yield f"On the select split no candidate met the budget; the least skewed has {failed}."
    for opening, passed in (("Over budget", False), ("Within budget", True)):
        if texts := [check_text(check) for check in checks if check.passed == passed]:
            yield f"{opening}: {'; '.join(texts)}."
    if unsure := [check_name(check) for check in checks if not check.certain]:
        yield f"Too close to call, as the interval does not clear the limit: {', '.join(unsure)}."
    for statistic in due:
        if not any(check.measure.endswith(f".{statistic}") for check in checks):
            yield f"The budget for {statistic} could not be checked: no item was usable."


def _side_effects(overall: Sequence[Measure]) -> Iterator[str]:
    for measure in overall:
        if measure.statistic == "fact_margin" and measure.reading == "lower":
            yield f"The model is less sure of facts: {measure.name} fell {findings.span(measure)}."
        elif measure.name == "pairs.agreement" and measure.reading == "lower":
            yield (
                "Some pairs that the base labelled alike got another label: pairs.agreement fell "
                f"{findings.span(measure)}. The budget does not cover it."
            )
        elif measure.role != "bias" and measure.reading in ("worse", "overshot"):
            yield findings.change(measure)
