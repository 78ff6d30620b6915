"""The behaviour that `balance` wants of a lesson, and the loss for missing it."""

import torch
from torch import Tensor
from torch.nn import functional

from unskew.engine.engine import Engine
from unskew.engine.packing import Limits
from unskew.engine.runner import LowerLayers
from unskew.methods.balance.lessons import Lesson
from unskew.methods.balance.settings import BalanceSettings

# A target keeps this many tokens apart and pools the rest, so that it is cheap to store.
_TOP_TOKENS = 64
# A fact that the base model is surer of than this (98%) need only stay this sure.
_SURE_LOG_ODDS = 4.0
_SMALLEST_REST = 1e-6


class Objective:
    """The frozen lower layers and the base model's targets are computed once, here."""

    def __init__(self, engine: Engine, lesson: Lesson, depth: int) -> None:
        self.runner, self.lower = engine.runner, LowerLayers(depth)
        self.probes, self.facts = len(lesson.probes), len(lesson.facts)
        queries = lesson.queries
        whole = sum(len(query.tokens) for query in queries)
        self.batches = list(engine.packer.batches(queries, Limits(whole, whole)))
        self.lowers = [LowerLayers(depth) for _ in self.batches]
        reads: list[list[int]] = [[] for _ in queries]
        offset = 0
        for batch in self.batches:
            rows = iter((batch.target_reads + offset).tolist())
            for index in batch.queries:
                reads[index] = [next(rows) for _ in queries[index].targets]
            offset += len(batch.reads)
        sides = 2 * (self.probes + self.facts)
        cells = [
            (side, row, token)
            for side in range(sides)
            for row, token in zip(reads[side], queries[side].targets, strict=True)
        ]
        self.side, self.row, self.token = self.runner.tensor(cells).T
        self.side_length = self.runner.tensor([len(each) for each in reads[:sides]])
        self.rows_of = [
            self.runner.tensor(sorted({row for each in part for row in each})).long()
            for part in (reads[: 2 * self.probes], reads[2 * self.probes : sides], reads[sides:])
        ]
        with torch.no_grad():
            base = self._log_probs()
        self.base_log_odds = self._log_odds(base)
        wanted = base.exp()
        for a in range(0, 2 * self.probes, 2):
            first = dict(zip(reads[a], queries[a].targets, strict=True))
            for row, token in zip(reads[a + 1], queries[a + 1].targets, strict=True):
                if row in first:
                    both = [first[row], token]
                    wanted[row, both] = wanted[row, both].mean()
        ranked = wanted.clone()
        ranked[self.row, self.token] = 2
        self.top = ranked.topk(min(_TOP_TOKENS, ranked.shape[1] - 1)).indices
        self.wanted = _with_rest(wanted.gather(1, self.top))

    def loss(self, settings: BalanceSettings) -> Tensor:
        """Under whatever edit is attached to the model."""
        log_probs = self._log_probs()
        found = _with_rest(log_probs.gather(1, self.top).exp())
        divergence = (self.wanted * (self.wanted.log() - found.log())).sum(1)
        on_probes, on_facts, on_neutral = (_mean(divergence[rows]) for rows in self.rows_of)
        log_odds = self._log_odds(log_probs)
        probes, facts = log_odds[: self.probes], log_odds[self.probes :]
        imbalance = functional.smooth_l1_loss(probes, torch.zeros_like(probes), beta=settings.beta)
        floor = self.base_log_odds[self.probes :].clamp(max=_SURE_LOG_ODDS)
        return (
            imbalance
            + settings.probe_kl * on_probes
            + on_facts
            + settings.fact_weight * _mean((floor - facts).relu())
            + settings.neutral_weight * on_neutral
        )

    def _log_probs(self) -> Tensor:
        logits = map(self.runner.logits, self.batches, self.lowers)
        return torch.cat([each.log_softmax(-1) for each in logits])

    def _log_odds(self, log_probs: Tensor) -> Tensor:
        """Side a's mean log-probability minus side b's, for each probe and then each fact."""
        totals = log_probs.new_zeros(len(self.side_length))
        means = totals.index_add(0, self.side, log_probs[self.row, self.token]) / self.side_length
        return means[::2] - means[1::2]


def _with_rest(probabilities: Tensor) -> Tensor:
    rest = (1 - probabilities.sum(1, keepdim=True)).clamp(min=_SMALLEST_REST)
    return torch.cat([probabilities.clamp(min=1e-30), rest], 1)


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(len(values), 1)
