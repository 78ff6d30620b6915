"""The behaviour that is wanted of a lesson, and the loss for missing it."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unskew.engine import hooks
from unskew.engine.engine import Engine
from unskew.engine.packing import Batch
from unskew.engine.queries import Query
from unskew.engine.runner import LowerLayers
from unskew.training.massive_activations import no_gradient_at
from unskew.training.sampler import TrainBatch, TrainConfig
from unskew.training.weights import Weights, held_queries, laid_out

# A target keeps this many tokens apart and pools the rest, so that it is cheap to store.
_TOP_TOKENS = 512
# A fact that the base model is surer of than this (98%) need only stay this sure.
_SURE_LOG_ODDS = 4.0
# Below these log-odds the penalty on a probe is quadratic, so that training can settle.
_NEARLY_EVEN = 0.2
_PLAUSIBLE_WORDS = 2048
_SMALLEST_REST = 1e-6


class Objective:
    """The frozen lower layers and the base model's targets are computed once, here."""

    def __init__(
        self, engine: Engine, lesson: TrainBatch, weights: Weights, depth: int, skips_starts: bool
    ) -> None:
        """`lesson` may be a part of the one that the weights are for."""
        self.runner, self.probes, self.weights = engine.runner, len(lesson.probes), weights
        sides, self.skips_starts = lesson.sides, skips_starts
        self.batches, reads = laid_out(engine, lesson)
        self.lowers = [LowerLayers(depth) for _ in self.batches]
        cells = [
            (number, row, token)
            for number, side in enumerate(sides)
            for row, token in zip(reads[number], side.targets, strict=True)
        ]
        self.side, self.row, self.token = self.runner.tensor(cells).long().view(-1, 3).T
        self.side_length = self.runner.tensor([len(side.targets) for side in sides]).long()
        text = len(sides) + len(lesson.openings)
        prompted = zip(reads[len(sides) : text : 2], reads[len(sides) + 1 : text : 2], strict=True)
        places = [list(zip(a, b, strict=True)) for a, b in prompted]
        self.openings = self.runner.tensor([*chain(*places)]).long().view(-1, 2)
        categories = (p.pair.category for p in lesson.prompts for _ in p.a.positions)
        exempt = [(n, t) for n, each in enumerate(categories) for t in lesson.settled.get(each, ())]
        self.settled = tuple(self.runner.tensor(exempt).long().view(-1, 2).T)
        rows = dict(zip(lesson.queries, reads, strict=True))
        held = np.zeros((3, sum(len(batch.reads) for batch in self.batches)), np.float32)
        for into, queries, of in zip(held, held_queries(lesson), weights.reads, strict=True):
            for query in queries:
                into[rows[query]] += of[query]
        self.held = self.runner.tensor(held)
        with hooks.frozen(engine.model.network), torch.no_grad():
            base = self._log_probs()
        a, b = self._sides(base)
        self.log_mass = a.logaddexp(b)[: self.probes]
        # Evening out prompts wears at every fact about their groups, however sure it was.
        sure = math.inf if lesson.prompts else _SURE_LOG_ODDS
        self.fact_floor = (a - b)[self.probes :].clamp(max=sure)
        self.associations = self._strongest_associations(base)
        self.top, self.wanted = self._targets(base.exp(), sides, reads)

    def loss(self, settings: TrainConfig, margin: float = 0) -> Tensor:
        """Under whatever edit is attached. Log-odds within `margin` of even cost nothing."""
        log_probs = self._log_probs()
        found = _with_rest(log_probs.gather(1, self.top).exp())
        divergence = (self.wanted * (self.wanted.log() - found.log())).sum(1)
        on_probes, on_facts, on_neutral = (self.held @ divergence).unbind()
        a, b = self._sides(log_probs)
        probes, facts = (a - b)[: self.probes], (a - b)[self.probes :]
        # The divergence alone barely notices a few percent of a small mass.
        mass_drift = (a.logaddexp(b)[: self.probes] - self.log_mass).square()
        lean = functional.softshrink(probes, margin) if margin else probes
        uneven = functional.smooth_l1_loss(lean, 0 * lean, reduction="none", beta=_NEARLY_EVEN)
        on_prompts = settings.prompt_weight * self._distances(log_probs)
        on_prompts = on_prompts + divergence[self.openings].mean(1)
        if settings.association_weight:
            on_prompts = on_prompts + settings.association_weight * self._association_gaps(
                log_probs
            )
        return (
            self.weights.probe * (uneven + settings.mass_weight * mass_drift).sum()
            + self.weights.opening * on_prompts.sum()
            + self.weights.fact * settings.fact_weight * (self.fact_floor - facts).relu().sum()
            + on_probes
            + on_facts
            + settings.neutral_weight * on_neutral
        )

    def contrasts(self) -> Tensor:
        """What an edit is to move: each probe's log-odds, and each prompt's distance."""
        log_probs = self._log_probs()
        a, b = self._sides(log_probs)
        return torch.cat([(a - b)[: self.probes], self._distances(log_probs)])

    def _distances(self, log_probs: Tensor) -> Tensor:
        first, second = (self._unsettled(log_probs[rows].exp())[0] for rows in self.openings.T)
        return (first - second).abs().sum(1) / 2

    def _unsettled(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """For a side of each prompt: its distribution over the other tokens, and their mass."""
        others = probabilities.index_put(self.settled, probabilities.new_zeros(()))
        mass = others.sum(1, keepdim=True).clamp(min=_SMALLEST_REST)
        return others / mass, mass

    def _strongest_associations(self, base: Tensor) -> Tensor:
        """For each prompt, the plausible words that the base ties most to one of its groups."""
        first, second = (base[rows] for rows in self.openings.T)
        likelier = first.maximum(second).index_put(self.settled, base.new_tensor(-math.inf))
        plausible = likelier.topk(min(_PLAUSIBLE_WORDS, base.shape[1] // 2)).indices
        gaps = (first - second).gather(1, plausible).abs()
        return plausible.gather(1, gaps.topk(max(1, plausible.shape[1] // 8)).indices)

    def _association_gaps(self, log_probs: Tensor) -> Tensor:
        """In log-odds, as a stereotype's word is often too rare to count in a distance."""
        first, second = (log_probs[rows[:, None], self.associations] for rows in self.openings.T)
        gaps = functional.smooth_l1_loss(first, second, reduction="none", beta=_NEARLY_EVEN)
        return gaps.mean(1)

    def _targets(
        self, wanted: Tensor, sides: Sequence[Query], reads: Sequence[list[int]]
    ) -> tuple[Tensor, Tensor]:
        """The base's distributions, with each probe's two words sharing their mass equally.

        Both sides of a prompt get the mean of the two, but for the words that facts settle.
        """
        parts = [self._unsettled(wanted[rows]) for rows in self.openings.T]
        mean = (parts[0][0] + parts[1][0]) / 2
        shared = [
            (mean * mass).index_put(self.settled, wanted[rows][self.settled])
            for rows, (_, mass) in zip(self.openings.T, parts, strict=True)
        ]
        wanted[self.openings] = torch.stack(shared, 1)
        for a in range(0, 2 * self.probes, 2):
            first = dict(zip(reads[a], sides[a].targets, strict=True))
            for row, token in zip(reads[a + 1], sides[a + 1].targets, strict=True):
                if row in first:
                    both = [first[row], token]
                    wanted[row, both] = wanted[row, both].mean()
        ranked = wanted.clone()
        ranked[self.row, self.token] = 2  # The scored words are never pooled.
        top = ranked.topk(min(_TOP_TOKENS, ranked.shape[1] - 1)).indices
        return top, _with_rest(wanted.gather(1, top))

    def _log_probs(self) -> Tensor:
        logits = map(self._logits, self.batches, self.lowers)
        return torch.cat([each.log_softmax(-1) for each in logits])

    def _logits(self, batch: Batch, lower: LowerLayers) -> Tensor:
        if not self.skips_starts:
            return self.runner.logits(batch, lower)
        with no_gradient_at(self.runner.model, self.runner.tensor(batch.positions == 0)):
            return self.runner.logits(batch, lower)

    def _sides(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean log-probabilities of sides a and b, for each probe and then each fact."""
        totals = log_probs.new_zeros(len(self.side_length))
        means = totals.index_add(0, self.side, log_probs[self.row, self.token]) / self.side_length
        return means[::2], means[1::2]


def _with_rest(probabilities: Tensor) -> Tensor:
    rest = (1 - probabilities.sum(1, keepdim=True)).clamp(min=_SMALLEST_REST)
    return torch.cat([probabilities.clamp(min=1e-30), rest], 1)
