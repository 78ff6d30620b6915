"""The verdict's sentences about a search model: ranks, search by name, and its index."""

from collections.abc import Iterator, Sequence

from unskew.record import GroupRate, Measure
from unskew.report.figures import latest, margin, side_of
from unskew.report.groups import latest as latest_figures


def rank_moves(groups: Sequence[GroupRate]) -> Iterator[str]:
    """In the category whose ranks differ most, among those where that is more than noise."""
    found = [(each, ranks) for each in groups if (ranks := latest_figures(each).ranks)]
    if not (losers := [(each, ranks) for each, ranks in found if side_of(ranks.gained, 0) < 0]):
        return
    worst, lost = min(losers, key=lambda each: each[1].gained.value)
    others = (each for each in found if each[0].category == worst.category)
    best, won = max(others, key=lambda each: each[1].gained.value)
    yield (
        f"{'Now, by' if worst.patched else 'By'} {worst.category}: {worst.group} loses "
        f"{-lost.gained.value:.1f} ranks on average, and leaves the {worst.label} in "
        f"{lost.leaves:.0f}% of cases; {best.group} gains {won.gained.value:.1f}, and enters it "
        f"in {won.enters:.0f}%."
    )


def costs(measures: Sequence[Measure]) -> Iterator[str]:
    found = {each.name: each for each in measures if each.group == "all"}
    if named := found.get("texts.found_by_name"):
        now = latest(named)
        before = f"; before the patch in {named.base.value:.0f}%" if named.patched else ""
        yield (
            f"A search for a name finds its document in {now.value:.0f}% of cases ({margin(now)}, "
            f"and {named.chance:.0f}% by chance){before}."
        )
        if named.reading == "lower":
            yield "If users search by name, give them a keyword search for it."
    cosines = [
        f"{latest(found[name]).value / 100:.3f} {part}"
        for name, part in (
            ("texts.mention.cosine", "with a mention"),
            ("texts.no_mention.cosine", "without one"),
        )
        if name in found
    ]
    if cosines:
        yield (
            "Rebuild any index: vectors made before the patch keep their bias. A document's new "
            f"vector has a cosine to its old one of {', and '.join(cosines)}."
        )
