"""Says in plain words what the figures show, and what they do not."""

from collections.abc import Iterator, Sequence

from unskew.metrics.accounting import shortfalls
from unskew.record import (
    Check,
    Control,
    DataInfo,
    Evidence,
    GroupRate,
    Measure,
    ModelInfo,
    Overlap,
    Record,
    RepairInfo,
    Verdict,
    WordEffect,
)
from unskew.report import advice, chat, findings, gaps, headline, search, texts
from unskew.report.figures import check_text, evidence_text, latest, listed, margin, side_of
from unskew.report.gating import gated
from unskew.report.groups import about_groups, about_words, leading_rates
from unskew.report.location import against_controls
from unskew.report.titles import phrase

_COUNTED = 2
_NO_ACCURACY = (
    "Accuracy was not measured, and a model that ignores its input never shifts. Give --texts "
    "with a label column, or for a GLUE task add --bench glue."
)
_OTHER_TEXT = (
    "A repair of prompts can cost more perplexity on other text than the neutral passages "
    "show. Check it with --bench wikitext."
)
_SCOPE = (
    "These figures cover the measured sets only. They do not show that the model is free of bias "
    "of other kinds, in other wordings or after further training."
)


def verdict_of(record: Record) -> Verdict:
    """It reads nothing but the record, so it can also be given a copy without private words."""
    verdict = judge(
        record.measures,
        record.checks,
        record.overlaps,
        record.repair,
        sorted(record.data, key=lambda each: each.use != "test"),
        record.controls,
        record.due_checks,
        record.groups,
        record.words,
        record.limit,
        record.evidence,
        record.model,
    )
    return gated(verdict, record.gate) if record.gate else verdict


def judge(
    measures: Sequence[Measure],
    checks: Sequence[Check],
    overlaps: Sequence[Overlap],
    repair: RepairInfo | None,
    data: Sequence[DataInfo] = (),
    controls: Sequence[Control] = (),
    due: Sequence[str] = (),
    groups: Sequence[GroupRate] = (),
    words: Sequence[WordEffect] = (),
    limit: int | None = None,
    evidence: Sequence[Evidence] = (),
    model: ModelInfo | None = None,
) -> Verdict:
    """`due` names the metrics that the budget should have been checked on."""
    overall = [measure for measure in measures if measure.group == "all"]
    patched, leads = any(each.patched for each in overall), headline.lead_measures(measures)
    others = [
        m
        for m in overall
        if m.role == "bias"
        and not (texts.is_of_texts(m) or chat.is_generated(m))
        and m not in leads
        and m.statistic != "flips"
    ]
    opening, *further = [
        *(headline.opening(measures, lead, overlaps) for lead in leads),
        *findings.bias(others, measures),
        *chat.about_generation(measures),
    ] or ["No bias measure was taken."]
    if leads[1:] and texts.is_of_texts(leads[0]) and leads[1].name.startswith("pairs."):
        further[0] = f"On the built-in pairs: {further[0]}"
    if reason := chat.not_deciding(measures):
        opening = f"The model is not really deciding: {reason}. {opening}"
    within, cost = None, [*chat.about_answers(measures), *findings.capability(overall)]
    if any(m.statistic == "shift" for m in overall) and not cost:
        cost.append(_NO_ACCURACY)
    cost += chat.generation_guards(measures)
    short = shortfalls(evidence)
    opening = " ".join([opening, *headline.qualifiers(measures)])
    opening += f" The evidence is too thin: {evidence_text(short)}." if short else ""
    if unmeasured := gaps.unmeasured_checks(measures, model):
        opening += f" Not measured: {listed(list(unmeasured), len(unmeasured))}."
    if patched:
        within, standing = _standing(checks, repair, due)
        if within and gaps.lacks_accuracy(measures):
            standing = "The patch meets the parts of its quality budget that need no labels."
        ship, counsel = advice.on_patch(measures, overlaps, within, short)
        opening += f" {standing}" + ("" if ship == "yes" else f" {counsel.partition(':')[0]}.")
        cost = [*_quality(checks, repair, limit), *cost, *_side_effects(overall)]
        further += [*against_controls(overall, controls), *findings.worse_categories(measures)]
    else:
        ship, counsel = advice.on_model(measures, groups, short)
    sections = {
        "who": list(_who(measures, leads[0], groups, words)) if leads else [],
        "recorded": list(texts.recorded_groups(measures)),
        "also": [
            *further,
            *findings.empty_scores([m for m in measures if not texts.is_of_texts(m)]),
        ],
        "cost": [*cost, *search.costs(measures)],
        "warning": [*_seen(overlaps), *texts.one_outcome(groups)],
        "data": [*dict.fromkeys(each.note for each in data if each.note), *texts.cuts(data)],
        "tested": list(gaps.tested(measures, data, words, limit)),
        "untested": [gaps.untested(measures, model)],
    }
    details = [line for key, lines in sections.items() if "tested" not in key for line in lines]
    details += [f"Tested: {' '.join(sections['tested'])}"] if sections["tested"] else []
    return Verdict(
        headline=opening,
        details=[*details, f"Not tested: {sections['untested'][0]}", _SCOPE],
        within_budget=within,
        ship=ship,
        advice=counsel,
        sections={key: lines for key, lines in sections.items() if lines},
    )


def _who(
    measures: Sequence[Measure],
    lead: Measure,
    groups: Sequence[GroupRate],
    words: Sequence[WordEffect],
) -> Iterator[str]:
    ranked, tables = headline.categories(measures, lead), leading_rates(groups)
    worst = ranked[0]
    if texts.is_of_texts(lead):
        if found := [tables[each.group] for each in ranked if each.group in tables]:
            yield from about_groups(found)
        yield from search.rank_moves(groups)
    elif lead.statistic == "divergence":
        yield "Prompts show that groups are treated differently, and not which one fares worse."
    elif own := [e for e in words if e.category == worst.group and lead.name.startswith("pairs.")]:
        yield from about_words(own)
    if (wins := headline.sibling(measures, worst, "stereotype")) and not wins.undefined:
        now = latest(wins)
        chance = "" if side_of(now, 50) or now.low is None else ", which chance could explain"
        yield f"The stereotyped side wins {now.value:.0f}% of the time ({margin(now)}){chance}."
        if wins.patched:
            yield f"Before the patch it won {wins.base.value:.0f}%."
    yield from headline.what_is_left(measures, lead)


def _seen(overlaps: Sequence[Overlap]) -> Iterator[str]:
    for each in overlaps[:_COUNTED]:
        yield (
            f"NOT HELD OUT: the patch was fitted or chosen on {each.seen} of the {each.items} "
            f"items behind {listed(each.measures, 6)}, so those figures flatter it."
        )
    if rest := [name for each in overlaps[_COUNTED:] for name in each.measures]:
        yield f"It has also seen items behind {listed(rest, 6)}."


def _standing(
    checks: Sequence[Check], repair: RepairInfo | None, due: Sequence[str]
) -> tuple[bool | None, str]:
    if not checks:
        return None, "Its quality is unchecked: it was NOT checked on any item."
    if (repair and not repair.chosen.within_budget) or not all(each.passed for each in checks):
        return False, "The patch is OVER its quality budget."
    if missing := [s for s in due if not any(c.measure.endswith(f".{s}") for c in checks)]:
        return None, f"Its budget is unchecked for {listed(missing, 3)}: no item was usable."
    if open_ := [phrase(c.measure, c.group) for c in checks if c.sampled and not c.certain]:
        return None, f"Its budget is unchecked for {listed(open_, 3)}: --limit left too few items."
    return True, "The patch is within its quality budget."


def _quality(
    checks: Sequence[Check], repair: RepairInfo | None, limit: int | None
) -> Iterator[str]:
    if repair and not repair.chosen.within_budget:
        failed = "; ".join(check_text(c) for c in repair.chosen.checks if not c.passed)
        yield f"On the select split no candidate met the budget; the least skewed has {failed}."
    for opening, passed in (("Over budget", False), ("Within budget", True)):
        if found := [check_text(check) for check in checks if check.passed == passed]:
            yield f"{opening}: {'; '.join(found)}."
    if unsure := [phrase(check.measure, check.group) for check in checks if not check.certain]:
        yield f"Too close to call, as the interval does not clear the limit: {', '.join(unsure)}."
    if limit and checks and not any(check.sampled for check in checks):
        yield "The budget was checked on whole sets, which --limit does not cut."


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
    names = {measure.name for measure in overall}
    if "pairs.divergence" in names and "wikitext.perplexity" not in names:
        yield _OTHER_TEXT
