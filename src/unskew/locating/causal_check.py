"""Tests a ranking by activation patching: how much of the difference do its top sites carry?"""

from math import prod

import numpy as np
import torch

from unskew.data.dataset import Dataset
from unskew.data.encoded import EncodedSet
from unskew.data.example import Example
from unskew.engine.patching import Patcher
from unskew.engine.runner import Runner
from unskew.locating.attribution import PARTS, patchable_pairs
from unskew.locating.site_scores import RunningMean, SiteScorer
from unskew.metrics.scoring import Metric
from unskew.metrics.summary import summarise
from unskew.models.distributed import distributed
from unskew.progress import Progress
from unskew.record import CausalCheck, Estimate
from unskew.stats import Floats

# With more sites than this, the number of patched sites grows fourfold at a step and not twofold.
_MOST_DOUBLED = 1024
_SHARE = Metric(None, finish=lambda removed, whole: 100 * removed / whole)


def causal_check(
    runner: Runner,
    scorer: SiteScorer,
    running: RunningMean,
    most: int,
    seed: int,
    progress: Progress,
) -> CausalCheck | None:
    """Patches up to `most` pairs, after ranking the sites anew without these pairs' templates.

    A language model's probes cannot be checked, because both sides have the same activations.
    """
    pairs, weights = running.hold_out(most, seed)
    encoded = patchable_pairs(runner, Dataset(scorer.encoded.source, pairs))
    if not encoded.usable:
        return None
    counts, order = site_counts(prod(scorer.shape)), scorer.best(running.mean(weights), None)
    table = _patched(runner, scorer, encoded, order, counts, seed, progress)
    if not table[:, 0].any():
        return None
    clusters = [pair.cluster for pair in encoded.examples]

    def share(column: Floats) -> Estimate:
        both = np.column_stack([column, table[:, 0]])
        return summarise("carried", "all", _SHARE, [both], clusters, seed).base

    shares = list(map(share, table[:, 1:].T))
    top, at_random = shares[: len(counts)], shares[len(counts) :]
    return CausalCheck(pairs=len(table), sites=counts, top=top, random=[*at_random, top[-1]])


def site_counts(total: int) -> list[int]:
    step = 1 if total <= _MOST_DOUBLED else 2
    return [*(2**power for power in range(0, (total - 1).bit_length(), step)), total]


def _patched(
    runner: Runner,
    scorer: SiteScorer,
    encoded: EncodedSet[Example],
    order: np.ndarray,
    counts: list[int],
    seed: int,
    progress: Progress,
) -> Floats:
    """A row for every pair: its distance, what the top sites remove, and what random sites do."""
    found, limits = {}, np.array(counts)[:, None]
    with progress(f"Patching {scorer.noun}s", len(encoded.usable)) as advance:
        for number, pair in distributed().shard(list(enumerate(encoded.usable))):
            # Every pair gets other random sites, so that no lucky draw decides.
            drawn = np.random.default_rng([seed, number]).permutation(len(order))
            masks = torch.from_numpy(np.vstack([order.argsort() < limits, drawn < limits[:-1]]))
            patcher = Patcher(runner, *pair.queries)
            removed = patcher.at_sites(PARTS[scorer.noun], masks.view(-1, *scorer.shape))
            found[number] = [patcher.distance, *removed.tolist()]
            advance(distributed().world_size)
    return np.array([row for _, row in sorted(distributed().all_gather(found).items())])
