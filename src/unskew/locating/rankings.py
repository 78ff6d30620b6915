"""Each group's top sites, beside the other groups' and those of the control pairs."""

from collections.abc import Mapping

import numpy as np

from unskew.locating.evidence import Survey, Tally
from unskew.locating.stability import stability
from unskew.record import Ranking, Site


def rank_groups(
    survey: Survey, tallies: Mapping[str, Tally], control: Tally | None, top: int, seed: int
) -> tuple[list[Site], list[Ranking]]:
    layers, each = survey.shape
    best = {group: survey.best(tally.mean(), top) for group, tally in tallies.items()}
    control_ranks = 1 + survey.best(control.mean(), layers * each).argsort() if control else None
    all_sites, rankings = [], []
    for group, tally in tallies.items():
        means, places, stable = tally.mean(), best[group], stability(survey, tally, top, seed)
        sites = survey.sites(means, places, group)
        for number, (site, place) in enumerate(zip(sites, places, strict=True)):
            site.stability = float(stable.of_sites[number]) if stable else None
            if control_ranks is not None:
                site.control_rank = int(control_ranks[place])
                site.generic = site.control_rank <= top
        all_sites += sites
        scores = survey.scores(means)[survey.ranked_by]
        rankings.append(
            Ranking(
                group=group,
                pairs=int(tally.counts.sum()),
                templates=tally.templates,
                stability=stable.resampled if stable else None,
                halves=stable.halves if stable else None,
                generic=sum(bool(site.generic) for site in sites) if control else None,
                layer_shares=(100 * np.bincount(places // each, minlength=layers) / top).tolist(),
                overlap={
                    other: 100 * np.isin(places, theirs).mean()
                    for other, theirs in best.items()
                    if other != group
                },
                map=scores.tolist() if survey.noun == "head" else None,
            )
        )
    return all_sites, rankings
