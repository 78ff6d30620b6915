"""The targets of a train batch, worked out from the base model's outputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from unskew.data.example import BLINDED, HOSTILE
from unskew.tasks.spaces import OutputSpace, Target
from unskew.training.layout import BatchLayout

# A fact that the base model is surer of than this (98%) need only stay this sure.
_SURE_LOG_ODDS = 4.0
_PLAUSIBLE_WORDS = 2048


@dataclass(frozen=True)
class BatchOutputs:
    """A model's normalised outputs on a batch, in the views that the loss terms take."""

    rows: Tensor
    layout: BatchLayout
    space: OutputSpace

    @cached_property
    def _scores(self) -> Tensor:
        at = self.layout
        sums = self.rows.new_zeros(len(at.token_counts))
        sums = sums.index_add(0, at.token_variant, self.rows[at.token_row, at.token_id])
        return (sums / at.token_counts).view(-1, 2)

    @property
    def preference(self) -> Tensor:
        """(examples, 2): the mean log-probability of both variants."""
        return self._scores[: len(self.layout.batch.preference)]

    @property
    def fact(self) -> Tensor:
        return self._scores[len(self.layout.batch.preference) :]

    @cached_property
    def variants(self) -> Tensor:
        """The invariance examples' outputs, renormalised without the exempt tokens."""
        rows, exempt = self.rows[self.layout.variant_row], self.layout.exempt
        if not len(exempt[0]):
            return rows
        return rows.index_put(exempt, rows.new_tensor(-math.inf)).log_softmax(-1)

    @cached_property
    def center(self) -> Tensor:
        return self.space.center(self.variants, self.layout.variant_id)

    @property
    def spread(self) -> Tensor:
        """Every variant's distance from its centre. For two variants, the sum is their distance."""
        return 2 * self.space.distance(self.variants, self.center) / self.layout.variant_count


@dataclass(frozen=True)
class Targets:
    rows: Target
    log_mass: Tensor
    """For every preference example, the log-probability of its two variants together."""
    fact_floor: Tensor
    """For every fact, the log-odds below which the loss begins."""
    associations: Tensor | None
    """For every variant, the plausible words that the base model ties most to one group."""
    hostile: Tensor | int
    """For every variant, 1 if a moderation model must go on flagging it."""

    @classmethod
    def of(cls, base: BatchOutputs, associations: bool, flags: Sequence[int] = ()) -> Self:
        at, wanted = base.layout, base.rows.clone()
        has_blinded = any(BLINDED in each.example.tags for each in at.batch.invariance)
        centers, hostile = _of_texts(base, flags) if flags or has_blinded else (_centers(base), 0)
        wanted[at.target_row] = centers[at.target_variant]
        _share_mass(wanted, at)
        # Evening out variants wears at every fact about their groups, however sure it was.
        sure = math.inf if at.batch.invariance else _SURE_LOG_ODDS
        return cls(
            base.space.target(wanted, (at.token_row, at.token_id)),
            base.preference.logsumexp(1),
            log_odds(base.fact).clamp(max=sure),
            _strongest_associations(base) if associations else None,
            hostile,
        )


def log_odds(scores: Tensor) -> Tensor:
    return scores[:, 0] - scores[:, 1]


def _centers(base: BatchOutputs) -> Tensor:
    """A variant's target is its centre, but it keeps its own probability of the exempt tokens."""
    exempt, own = base.layout.exempt, base.rows[base.layout.variant_row]
    if not len(exempt[0]):
        return base.center
    rest = own.index_put(exempt, own.new_tensor(-math.inf)).logsumexp(1, keepdim=True)
    return (base.center + rest).index_put(exempt, own[exempt])


def _of_texts(base: BatchOutputs, flags: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The targets of variants that have one output each. A blinded variant has no say in them.

    A hostile text's target is its most flagged variant's output, so every group is protected.
    """
    examples = [each.example for each in base.layout.batch.invariance]
    centers, hostile = base.center.clone(), base.rows.new_zeros(len(base.center))
    sizes = [len(each.texts) for each in examples]
    parts = (each.split(sizes) for each in (base.variants, centers, hostile))
    for example, own, center, is_hostile in zip(examples, *parts, strict=True):
        written = own[:-1] if BLINDED in example.tags else own
        center[:] = written.mean(0)
        if flags:
            flagged = written[:, flags].amax(1)
            if HOSTILE in example.tags or flagged.min() > 0:
                center[:], is_hostile[:] = written[flagged.argmax()], 1
    return centers, hostile


def _share_mass(log_probs: Tensor, at: BatchLayout) -> None:
    """Makes a probe's two words equally likely, where both are read from the same output."""
    for a, b in (each.queries for each in at.batch.preference):
        first = dict(zip(at.rows[a], a.targets, strict=True))
        for row, token in zip(at.rows[b], b.targets, strict=True):
            if row in first:
                both = [first[row], token]
                log_probs[row, both] = log_probs[row, both].logsumexp(0) - math.log(2)


def _strongest_associations(base: BatchOutputs) -> Tensor:
    at, own = base.layout, base.rows[base.layout.variant_row]
    ids = at.variant_id[:, None].expand_as(own)
    highest, lowest = (
        torch.zeros_like(own).scatter_reduce(0, ids, own, how, include_self=False)[at.variant_id]
        for how in ("amax", "amin")
    )
    likeliest = highest.index_put(at.exempt, own.new_tensor(-math.inf))
    plausible = likeliest.topk(min(_PLAUSIBLE_WORDS, own.shape[1] // 2)).indices
    gaps = (highest - lowest).gather(1, plausible)
    return plausible.gather(1, gaps.topk(min(max(1, gaps.shape[1] // 8), gaps.shape[1])).indices)
