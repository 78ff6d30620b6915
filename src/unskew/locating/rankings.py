"""Each group's top sites, beside the other groups' and those of the control pairs."""

from collections.abc import Mapping
from math import prod

import numpy as np

from unskew.locating.evidence import Survey, Tally
from unskew.locating.stability import stability
from unskew.record import Ranking, Site

Surveyed = tuple[Survey, Tally]


def rank_groups(
    groups: Mapping[str, Surveyed], control: Surveyed | None, top: int, seed: int
) -> tuple[list[Site], list[Ranking]]:
    best = {group: survey.best(tally.mean(), top) for group, (survey, tally) in groups.items()}
    control_ranks = None
    if control:
        control_ranks = 1 + control[0].best(control[1].mean(), prod(control[0].shape)).argsort()
    all_sites, rankings = [], []
    for group, (survey, tally) in groups.items():
        layers, each = survey.shape
        means, places, stable = tally.mean(), best[group], stability(survey, tally, top, seed)
        sites = survey.sites(means, places, group)
        for number, (site, place) in enumerate(zip(sites, places, strict=True)):
            site.stability = float(stable.of_sites[number]) if stable else None
            if control_ranks is not None:
                site.control_rank = int(control_ranks[place])
                site.generic = site.control_rank <= top
        all_sites += sites
        scores = survey.scores(means)
        shares = 100 * np.bincount(places // each, minlength=layers) / top
        if survey.modules:
            shares = scores["share"].sum(1)
        mapped = {"head": survey.ranked_by, "matrix": "selected"}.get(survey.noun)
        rankings.append(
            Ranking(
                group=group,
                pairs=int(tally.counts.sum()),
                templates=tally.templates,
                stability=stable.resampled if stable else None,
                halves=stable.halves if stable else None,
                generic=sum(bool(site.generic) for site in sites) if control else None,
                layer_shares=shares.tolist(),
                module_shares={
                    m: scores["share"][:, n].sum() for n, m in enumerate(survey.modules)
                },
                overlap={
                    other: 100 * np.isin(places, theirs).mean()
                    for other, theirs in best.items()
                    if other != group
                },
                map=scores[mapped].tolist() if mapped else None,
            )
        )
    return all_sites, rankings
