"""What a ranking of sites shows, in words, and a repair's sites against random ones."""

from collections.abc import Iterator, Sequence

from unskew.record import Control, Location, Measure, Ranking, Site, Verdict, plural
from unskew.report.figures import decimals, number
from unskew.stats import FEWEST_CLUSTERS

_STABLE, _UNSTABLE = 75, 50
_SCOPE = (
    "A score shows where the model tells a pair's sides apart, not that an edit there removes a "
    "bias. `unskew repair --control N` tests that."
)
_COLUMNS = {
    "combined": "z(G) + z(C), standardised over all heads.",
    "G": "The mean size of the gradient on the head's attention probabilities.",
    "C": "The mean square of that size.",
    "bias": "BiasScore: how far the neuron's mean activation differs between a pair's sides.",
    "ppm": "Peak-to-peak magnitude of the weights that feed the neuron: how much it may matter.",
    "fairness": "FairnessPruningScore: high bias and low PPM, each scaled within its layer.",
    "signed": "Above 0 the neuron amplifies the stereotype; below 0 it damps it.",
    "magnitude": "The mean size of a weight's gradient on the difference between a pair's sides.",
    "selected": "The percentage of the matrix that PCGU selects.",
    "share": "The percentage of all selected weights that are in the matrix.",
    "multiplier": "What the neuron's activation is multiplied by.",
    "stability": "How often it is a top site when the templates are resampled.",
    "control rank": "Its rank on pairs with no demographic content, such as cat/dog.",
}


def judge_location(
    location: Location, sites: Sequence[Site], lost: Sequence[str], note: str | None = None
) -> Verdict:
    """`lost` names the groups that had no usable pair."""
    rankings, what = location.rankings, f"top {location.top} {plural(location.unit)}"
    details = [_finding(location, ranking) for ranking in rankings]
    if len(rankings) == 1:
        headline = details.pop()
    else:
        stable = sum(bool(each.halves and each.halves.value >= _STABLE) for each in rankings)
        headline = f"The {what} are stable for {stable} of {len(rankings)} categories."
        if rankings[0].generic is not None:
            generic = sum(bool(site.generic) for site in sites)
            headline += f" {generic} of all {len(sites)} rank as high on control pairs."
    chance = 100 * location.top / (location.layers * location.per_layer)
    shared = float(f"{chance:.2g}")
    details.append(f"Two unrelated rankings would share {shared:g}% of their {what}.")
    if any(site.generic for site in sites):
        details.append(
            "A generic site is also a top site on control pairs such as cat/dog, so it is not "
            "specific to the groups."
        )
    if lost:
        details.append(f"No pair was usable for {', '.join(lost)}, so there is no ranking.")
    return Verdict(headline=headline, details=[*details, *filter(None, [note]), _SCOPE])


def _finding(location: Location, ranking: Ranking) -> str:
    of = "" if ranking.group == "all" else f" for {ranking.group}"
    subject = f"The top {location.top} {plural(location.unit)}{of}"
    if ranking.halves and ranking.stability:
        agreed = ranking.halves.value
        word = (
            "UNSTABLE" if agreed < _UNSTABLE else "partly stable" if agreed < _STABLE else "stable"
        )
        found = (
            f"{subject} are {word}: a resample of the {ranking.pairs} pairs keeps "
            f"{ranking.stability.value:.0f}% of them, and two disjoint halves agree on "
            f"{agreed:.0f}%."
        )
    else:
        found = (
            f"{subject} are untested: too few to tell, as stability needs pairs of "
            f"{FEWEST_CLUSTERS} templates."
        )
    if ranking.generic is None:
        return f"{found} The model can use no control pair, so none is checked against them."
    return f"{found} {ranking.generic} of them rank as high on control pairs."


def against_controls(measures: Sequence[Measure], controls: Sequence[Control]) -> Iterator[str]:
    for measure in measures if controls else ():
        if measure.role != "bias" or not measure.patched or measure.ideal is None:
            continue
        values = [control.values[measure.name] for control in controls]
        own = abs(measure.patched.value - measure.ideal)
        as_good = sum(abs(value - measure.ideal) <= own for value in values)
        low, high, found = (
            number(value, decimals=decimals(measure))
            for value in (min(values), max(values), measure.patched.value)
        )
        yield (
            f"The same edit at random sites gives {measure.name} {low} to {high}, against {found} "
            f"at the located ones: {as_good or 'none'} of {len(values)} seeds did as well."
        )


def beside_controls(measure: Measure, controls: Sequence[Control]) -> list[str]:
    assert measure.patched
    values = [
        measure.base.value,
        measure.patched.value,
        *(c.values[measure.name] for c in controls),
    ]
    return [number(value, decimals=decimals(measure)) for value in values]


def column_meanings(sites: Sequence[Site]) -> dict[str, str]:
    return {name: _COLUMNS[name] for name in site_headings(sites, "") if name in _COLUMNS}


def ranks_by_place(sites: Sequence[Site]) -> dict[tuple[int, int], int]:
    return {(site.layer, site.index): rank for rank, site in enumerate(sites, start=1)}


def shade(share: float) -> str:
    """The style of a heat map's cell, from 0 (white) to 1."""
    ink = "#fff" if share > 0.55 else "inherit"
    return f"background: rgba(24, 74, 140, {share:.2f}); color: {ink}"


def site_headings(sites: Sequence[Site], noun: str) -> list[str]:
    extra = ["multiplier"] if sites[0].multiplier is not None else []
    extra += ["stability"] if any(site.stability is not None for site in sites) else []
    extra += ["control rank"] if sites[0].control_rank else []
    return ["layer", noun, *(sites[0].scores or ["signed"]), *extra]


def site_cells(site: Site, headings: Sequence[str]) -> list[str]:
    scores = site.scores or {"signed": site.score}
    cells = {name: f"{value:#.5g}" for name, value in scores.items()}
    cells["multiplier"] = number(site.multiplier or 0)
    cells["stability"] = "" if site.stability is None else f"{site.stability:.0f}%"
    cells["control rank"] = f"{'generic, ' if site.generic else ''}{site.control_rank or 0:,}"
    return [
        str(site.layer),
        site.module or str(site.index),
        *(cells[name] for name in headings[2:]),
    ]
