"""Ranks every group's sites, and compares them with other groups' and the control pairs' sites."""

from collections.abc import Mapping

import numpy as np

from unskew.locating.site_scores import RunningMean, SiteScorer
from unskew.locating.stability import stability
from unskew.record import Ranking, Site

Scored = tuple[SiteScorer, RunningMean]


def rank_groups(
    groups: Mapping[str, Scored], control: Scored | None, top: int, seed: int
) -> tuple[list[Site], list[Ranking]]:
    best = {group: scorer.best(running.mean(), top) for group, (scorer, running) in groups.items()}
    control_ranks = None
    if control:
        control_ranks = 1 + control[0].best(control[1].mean(), None).argsort()
    all_sites, rankings = [], []
    for group, (scorer, running) in groups.items():
        layers, each = scorer.shape
        means, places, stable = running.mean(), best[group], stability(scorer, running, top, seed)
        sites = scorer.sites(means, places, group)
        for number, (site, place) in enumerate(zip(sites, places, strict=True)):
            site.stability = float(stable.of_sites[number]) if stable else None
            if control_ranks is not None:
                site.control_rank = int(control_ranks[place])
                site.generic = site.control_rank <= top
        all_sites += sites
        scores = scorer.scores(means)
        shares = 100 * np.bincount(places // each, minlength=layers) / top
        if scorer.modules:
            shares = scores["share"].sum(1)
        mapped = {"head": scorer.ranked_by, "matrix": "selected"}.get(scorer.noun)
        rankings.append(
            Ranking(
                group=group,
                pairs=int(running.counts.sum()),
                templates=running.clusters,
                stability=stable.resampled if stable else None,
                halves=stable.halves if stable else None,
                generic=sum(bool(site.generic) for site in sites) if control else None,
                layer_shares=shares.tolist(),
                module_shares={
                    m: scores["share"][:, n].sum() for n, m in enumerate(scorer.modules)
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
