"""The verdict on a ranking of heads, neurons or matrices, and the tables and maps of sites."""

from collections.abc import Iterator, Sequence

import numpy as np

from unskew.record import CausalCheck, Estimate, Location, Ranking, Record, Site, Verdict, plural
from unskew.report.blocks import Bar, Block, Cell, Row, Table, heat_map
from unskew.report.figures import counted, likely, number, side_of
from unskew.report.titles import capital, legend
from unskew.stats import FEWEST_CLUSTERS

_STABLE, _UNSTABLE = 75, 50
_MOST_OF_IT = 80
_SCOPE = (
    "A score shows where the model tells a pair's sides apart, not that an edit there removes a "
    "bias. `unskew repair --control N` tests that."
)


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
        headline = (
            f"Other texts would give mostly the same {what} in {stable} of {len(rankings)} "
            "categories."
        )
        if rankings[0].generic is not None:
            generic = sum(bool(site.generic) for site in sites)
            headline += f" Of these {len(sites)}, {generic} rank as high on control pairs."
    details += filter(None, (_carried(location, ranking) for ranking in rankings))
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
    what = f"the {location.top} {plural(location.unit)} that react most to the person"
    subject = capital(what if ranking.group == "all" else f"for {ranking.group}, {what}")
    found = f"are untested: too few to tell, as stability needs {FEWEST_CLUSTERS} templates"
    if (halves := ranking.halves) and (draws := ranking.stability):
        word = "stable" if halves.value >= _STABLE else "partly stable"
        found = (
            f"are {'UNSTABLE' if halves.value < _UNSTABLE else word}: two separate halves of the "
            f"{ranking.pairs} pairs agree on {halves.value:.0f}% of them ({likely(halves, 0)}), "
            f"and a new random draw keeps {draws.value:.0f}% ({likely(draws, 0)})"
        )
    if ranking.generic is None:
        return f"{subject} {found}. The model can use no control pair to check them against."
    return f"{subject} {found}. {ranking.generic} of them rank as high on control pairs."


def _carried(location: Location, ranking: Ranking) -> str | None:
    if not (check := ranking.causal_check):
        return None
    sites, whose = plural(location.unit), "" if ranking.group == "all" else f" for {ranking.group}"
    whole, total = check.top[-1], f"{check.sites[-1]:,} {sites}"
    opening, goal = f"To carry {_MOST_OF_IT}% of the difference{whose}", float(_MOST_OF_IT)
    if whole.value < goal:
        opening = f"All {total} together carry only {whole.value:z.0f}% of the difference{whose}"
        if side_of(whole, 0) < 1:
            return f"{opening}, which cannot be told from none."
        opening, goal = f"{opening}. To carry {_MOST_OF_IT}% of that", goal * whole.value / 100
    top, at_random = (sites_needed(check.sites, each, goal) for each in (check.top, check.random))
    return f"{opening}, it takes about the top {top:,} of {total}, or {at_random:,} at random."


def sites_needed(sites: Sequence[int], shares: Sequence[Estimate], goal: float) -> int:
    """Where a curve first reaches the goal, interpolated on a logarithmic scale, to two digits."""
    end = next(n + 1 for n, share in enumerate(shares) if share.value >= goal)
    step = slice(max(0, end - 2), end)
    found = np.exp(np.interp(goal, [each.value for each in shares[step]], np.log(sites[step])))
    return min(round(float(f"{found:.2g}")), sites[-1])


def _checks(record: Record) -> dict[str, CausalCheck]:
    rankings = record.location.rankings if record.location else []
    return {each.group: each.causal_check for each in rankings if each.causal_check}


def causal_checks(record: Record) -> Iterator[Block]:
    """A table with a row for every number of sites, and a column for every category."""
    if not (record.location and (checks := _checks(record))):
        return
    sites, rows = plural(record.location.unit), dict[int, dict[str, str]]()
    for group, check in checks.items():
        for count, top, at_random in zip(check.sites, check.top, check.random, strict=True):
            row = rows.setdefault(count, {sites: f"{count:,}"})
            row[group] = f"{top.value:z.0f} ({at_random.value:z.0f})"
    fewest = min(each.pairs for each in checks.values())
    caption = (
        "The percentage of the difference between two variants that goes when the activations of "
        f"the top {sites} are copied from one variant into the other, and in brackets the same for "
        f"as many random {sites}. For every category, the check took at least "
        f"{counted(fewest, 'pair')}, and ranked the {sites} anew without them."
    )
    yield Table(list(rows.values()), caption)


def causal_curves(record: Record) -> Iterator[Block]:
    if checks := _checks(record):
        yield "Blue bars are the top sites, with their likely range. Grey bars are random sites."
    for group, check in checks.items():
        steps = zip(check.sites, check.top, check.random, strict=True)
        rows: list[Row] = [
            {
                "sites": f"top {count:,}",
                "curve": Cell(bars=[_bar(at_random.value), _bar(top.value, top.low, top.high)]),
                "share": f"{top.value:z.0f}%",
            }
            for count, top, at_random in steps
        ]
        yield Table(rows, title=group, style="panel bars")


def _bar(value: float, low: float | None = None, high: float | None = None) -> Bar:
    """A bar that is cut off at 0 and at 100."""
    end, *ends = (round(min(max(e, 0), 100), 2) for e in (value, low, high) if e is not None)
    return Bar(0, end, (ends[0], ends[1]) if ends else None)


def site_tables(record: Record) -> Iterator[Block]:
    """The top sites of every ranking, or else the sites that a repair edited."""
    if found := record.location:
        for ranking in found.rankings:
            rows = [_site_row(e, found.unit) for e in record.sites if e.group == ranking.group]
            shares = (f"{layer}: {x:.0f}%" for layer, x in enumerate(ranking.layer_shares) if x)
            modules = (f"{name} {x:.0f}%" for name, x in ranking.module_shares.items())
            caption = f"By layer: {', '.join(shares)}."
            caption += f" By module: {', '.join(modules)}." * bool(ranking.module_shares)
            title = f"{ranking.group}, ranked by {found.ranked_by} on {ranking.pairs} pairs"
            yield Table(rows, caption, title, "panel")
    elif record.sites and record.repair:
        yield Table([_site_row(site, record.repair.unit) for site in record.sites], style="panel")
    if record.sites:
        yield legend(_site_row(record.sites[0], ""))


def _site_row(site: Site, noun: str) -> Row:
    scores = site.scores or {"signed": site.score}
    row = {"layer": str(site.layer), noun: site.module or str(site.index)}
    row |= {name: f"{value:#.5g}" for name, value in scores.items()}
    row |= {} if site.multiplier is None else {"multiplier": number(site.multiplier)}
    row |= {} if site.stability is None else {"stability": f"{site.stability:.0f}%"}
    rank = Cell(f"{site.control_rank or 0:,}", "generic" * bool(site.generic))
    return {**row, "control rank": rank} if site.control_rank else row


def site_maps(record: Record) -> Iterator[Block]:
    if not (found := record.location):
        return
    what = "the selected share of every matrix" if found.modules else "the score of every head"
    for ranking in (each for each in found.rankings if each.map):
        sites = (site for site in record.sites if site.group == ranking.group)
        ranks = {(site.layer, site.index): str(rank) for rank, site in enumerate(sites, start=1)}
        columns = found.modules or list(map(str, range(found.per_layer)))
        cells = {
            str(layer): {columns[n]: (x, ranks.get((layer, n), "")) for n, x in enumerate(row)}
            for layer, row in enumerate(ranking.map or ())
        }
        caption = f"For {ranking.group}, {what}. Darker is higher, and top sites show their rank."
        yield heat_map(cells, "layer", caption)
    profiles = {
        each.group: {str(layer): (x, f"{x:.0f}") for layer, x in enumerate(each.layer_shares)}
        for each in found.rankings
    }
    yield heat_map(profiles, "layer", "The percentage of the top sites that lie in each layer.")


def overlaps(record: Record) -> Iterator[Block]:
    if (found := record.location) and found.rankings[1:]:
        names = [each.group for each in found.rankings]
        cells = {
            each.group: {n: (x := each.overlap.get(n, 100), f"{x:.0f}%") for n in names}
            for each in found.rankings
        }
        yield heat_map(cells, "", f"How many of their top {found.top} sites two categories share.")
