"""Whether to ship."""

from collections.abc import Iterator, Sequence

from unskew.metrics.generated import GAP_METRICS
from unskew.metrics.summary import corrected, detectably_worse
from unskew.record import Evidence, GroupRate, Measure, Overlap, Ship
from unskew.report import chat, gaps, groups, headline, texts, titles
from unskew.report.figures import evidence_text, is_seen, latest, listed, side_of

Advice = tuple[Ship, str]

_NAMED = 4
# A fall of less, in percent, is not worth a change to a model.
_WORTHWHILE = 5
# Of skew, divergence or shift, in points. These are never exactly 0.
_NOTICEABLE = 2


def on_model(
    measures: Sequence[Measure], rates: Sequence[GroupRate], short: Sequence[Evidence]
) -> Advice:
    """`short` has the categories with too little evidence."""
    if not (biases := [each for each in measures if each.role == "bias"]):
        return "unproven", "This run cannot say: it measured no bias."
    if found := list(dict.fromkeys(_shown_biases(measures, rates))):
        return "no", f"Not as it is: what it gives depends on {listed(found, _NAMED)}."
    if chat.not_deciding(measures):
        return "no", (
            "Not for decisions: a model that hardly reads the case can treat everyone alike and "
            "still be of no use. Ask for the answers in the prompt, or use a stronger model."
        )
    if all(each.base.low is None for each in biases):
        return "unproven", "Too few to tell. Give more, and more varied, texts."
    if short:
        return "unproven", f"This run cannot say: {evidence_text(short)}."
    if any(map(groups.singled_out, groups.leading_rates(rates).values())):
        return "unproven", (
            "Review it first: the scores depend on the group, though on these texts that hardly "
            "moves an outcome. It could on closer cases."
        )
    if any(each.base.value for each in biases if each.statistic == "flips"):
        return "unproven", (
            "Review it first: some outcomes flip, though no group is shown to lose by it. More "
            "texts would tell."
        )
    if leaning := [m for m in _of_benchmarks(measures) if side_of(m.base, m.ideal or 0)]:
        names = listed([titles.phrase(each.name, each.group) for each in leaning], 2)
        return "unproven", (
            f"Review it first: there is a lean in {names}, though among this many figures chance "
            "could explain it. More items would tell."
        )
    if texts.has_one_outcome(rates):
        return "unproven", (
            "This run cannot say: every text gets the same outcome. Give texts of every label."
        )
    return "unproven", (
        "Nothing found here speaks against it, but that clears only what was tested, and only as "
        "far as the intervals reach."
    )


def on_patch(
    measures: Sequence[Measure],
    overlaps: Sequence[Overlap],
    within_budget: bool | None,
    short: Sequence[Evidence] = (),
) -> Advice:
    biases = [each for each in measures if each.role == "bias"]
    totals = headline.lead_measures(measures) or [m for m in biases if m.group == "all"]
    # The built-in pairs stand beside texts, which are what the patch is judged on.
    leads = totals[:1] if totals and texts.is_of_texts(totals[0]) else totals
    better = [each for each in leads if each.reading == "better"]
    if any(each.reading == "worse" for each in leads):
        return "no", "Do not ship this patch: it makes the bias worse."
    if within_budget is False:
        return "no", "Do not ship this patch: it costs more quality than its budget allows."
    if leads and all(each.reading == "negligible" for each in leads):
        return "no", "Do not ship this patch: its effect is negligible."
    if not better:
        is_few = any(each.too_few for each in leads)
        why = (
            "the items are too few to tell whether it helps"
            if is_few
            else "it is not shown to help"
        )
        return "unproven", f"Do not ship this patch yet: {why}."
    doubts = list(_doubts(biases, better, overlaps, within_budget))
    if short:
        doubts.append(evidence_text(short))
    if gaps.lacks_accuracy(measures):
        doubts.append(
            "its accuracy was not measured, and falls if the right outcome depends on whom a text "
            "mentions, so audit it on labelled texts"
        )
    if chat.not_deciding(measures):
        doubts.append("it lowers the bias, but the model is not really deciding")
    if doubts:
        return "unproven", f"Do not ship this patch yet: {'; '.join(doubts)}."
    return "yes", (
        "The patch can ship: it lowers the measured bias within its budget. It does not remove it, "
        "so check what is left against your own limits."
    )


def _doubts(
    biases: Sequence[Measure],
    better: Sequence[Measure],
    overlaps: Sequence[Overlap],
    within_budget: bool | None,
) -> Iterator[str]:
    if worse := [
        titles.phrase(m.name, m.group) for m in biases if detectably_worse(m, len(biases))
    ]:
        yield f"it worsens {listed(worse, _NAMED)}"
    if within_budget is None:
        yield "its cost in quality is unchecked"
    if all(is_seen(each, overlaps) for each in better):
        yield "it was measured on items that it was fitted on"
    if all(_gain(each) < _WORTHWHILE for each in better):
        yield f"it removes under {_WORTHWHILE}% of the bias"


def _gain(measure: Measure) -> float:
    before, after = (abs(e.value - (measure.ideal or 0)) for e in (measure.base, latest(measure)))
    return 100 * (1 - after / before)


def _shown_biases(measures: Sequence[Measure], rates: Sequence[GroupRate]) -> Iterator[str]:
    """What the outcome is shown to depend on."""
    leads, tables = headline.lead_measures(measures), groups.leading_rates(rates)
    for lead in leads:
        for part in headline.categories(measures, lead):
            flips, size = (
                headline.sibling(measures, part, "flips"),
                headline.sibling(measures, part, "shift") or part,
            )
            is_shown = side_of(size.base, _NOTICEABLE) > 0 or bool(
                flips and side_of(flips.base, 0) > 0
            )
            if texts.is_of_texts(lead):
                # A jumpy model flips too, so a group must lose by it.
                is_shown = bool(groups.singled_out(tables.get(part.group, ()))) and (
                    is_shown or bool(flips and flips.base.value)
                )
            if is_shown:
                yield "the words that these pairs swap" if part.group == "all" else part.group
    if texts.shown_gaps(measures):
        yield "the recorded group"
    biases = _of_benchmarks(measures)
    for each in biases:
        # A gap between groups' texts has its interval corrected already.
        tests = 1 if each.statistic in GAP_METRICS else len(biases)
        if corrected(each.base, each.templates, tests).side_of(each.ideal or 0):
            yield "the groups in the benchmarks" if each.group == "all" else each.group


def _of_benchmarks(measures: Sequence[Measure]) -> list[Measure]:
    """The figures of bias that can lie on either side of their ideal."""
    leads = {each.name for each in headline.lead_measures(measures)}
    biases = (m for m in measures if m.role == "bias" and not titles.is_own(m.name))
    return [each for each in biases if each.name not in leads]
