"""How two outputs compare. Every tensor has a row for each output."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

# A target keeps this many tokens apart and pools the rest, so that it is cheap to store.
_TOP_TOKENS = 512
_SMALLEST_REST, _TINY = 1e-6, 1e-30
# Brings a vector's relative change to about the size of a logit's, so that like weights suit both.
_VECTOR_SCALE = 5

Target = tuple[Tensor, ...]
"""Outputs to stay near, in the form that their space stores."""


def mean_by_id(rows: Tensor, ids: Tensor) -> Tensor:
    """For each row, the mean of those with its id. An id is less than the number of rows."""
    counts = rows.new_zeros(len(rows)).index_add(0, ids, rows.new_ones(len(rows)))
    return torch.zeros_like(rows).index_add(0, ids, rows)[ids] / counts[ids, None]


class OutputSpace(ABC):
    @abstractmethod
    def normalize(self, logits: Tensor) -> Tensor:
        """The outputs that `center`, `distance`, `target` and `drift` take."""

    def log_probs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1)

    def center(self, outputs: Tensor, example_ids: Tensor) -> Tensor:
        return mean_by_id(outputs, example_ids)

    @abstractmethod
    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        """Between variants."""

    def target(self, outputs: Tensor, keep: tuple[Tensor, Tensor]) -> Target:
        """`keep` has the rows and columns that must be stored exactly."""
        return (outputs,)

    @abstractmethod
    def drift(self, outputs: Tensor, target: Target) -> Tensor: ...

    @abstractmethod
    def fisher_sample(self, logits: Tensor, uniform: Tensor) -> Tensor:
        """From a random number a row: a gradient whose second moment is the curvature of drift."""


class Vocabulary(OutputSpace):
    """A categorical distribution over tokens: total variation, and the KL divergence."""

    def normalize(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1)

    def center(self, outputs: Tensor, example_ids: Tensor) -> Tensor:
        return mean_by_id(outputs.exp(), example_ids).clamp(min=_TINY).log()

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        return (first.exp() - second.exp()).abs().sum(-1) / 2

    def target(self, outputs: Tensor, keep: tuple[Tensor, Tensor]) -> Target:
        ranked = outputs.index_put(keep, outputs.new_ones(()))
        top = ranked.topk(min(_TOP_TOKENS, ranked.shape[1] - 1)).indices
        return top, _with_rest(outputs, top)

    def drift(self, outputs: Tensor, target: Target) -> Tensor:
        top, wanted = target
        return (wanted * (wanted.log() - _with_rest(outputs, top).log())).sum(1)

    def fisher_sample(self, logits: Tensor, uniform: Tensor) -> Tensor:
        chances = logits.softmax(1)
        drawn = (chances.cumsum(1) < uniform).sum(1, keepdim=True).clamp(max=logits.shape[1] - 1)
        return torch.zeros_like(logits).scatter_(1, drawn, 1).sub_(chances)


def _with_rest(log_probs: Tensor, top: Tensor) -> Tensor:
    probabilities = log_probs.gather(1, top).exp()
    rest = (1 - probabilities.sum(1, keepdim=True)).clamp(min=_SMALLEST_REST)
    return torch.cat([probabilities.clamp(min=_TINY), rest], 1)


class Bernoulli(OutputSpace):
    """Labels that are each on or off.

    They compare as logits: in probabilities, a model could hide a difference by growing surer.
    """

    def normalize(self, logits: Tensor) -> Tensor:
        return logits

    def log_probs(self, logits: Tensor) -> Tensor:
        return functional.logsigmoid(logits)

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        return (first - second).abs().mean(-1)

    def drift(self, outputs: Tensor, target: Target) -> Tensor:
        return functional.smooth_l1_loss(outputs, target[0], reduction="none").mean(-1)

    def fisher_sample(self, logits: Tensor, uniform: Tensor) -> Tensor:
        drawn = (uniform * logits.shape[1]).long().clamp(max=logits.shape[1] - 1)
        return self.normalize(torch.zeros_like(logits).scatter_(1, drawn, 1))


class Categorical(Bernoulli):
    """One label of several. They compare as centred logits."""

    def normalize(self, logits: Tensor) -> Tensor:
        return logits - logits.mean(-1, keepdim=True)

    def log_probs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1)


class Vector(OutputSpace):
    """An embedding. Its distance bounds the change in its similarity to any query."""

    def __init__(self, unit_length: bool) -> None:
        self.unit_length = unit_length

    def normalize(self, logits: Tensor) -> Tensor:
        return functional.normalize(logits, dim=-1) if self.unit_length else logits

    def log_probs(self, logits: Tensor) -> Tensor:
        return self.normalize(logits)

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        return self._relative(first, second)

    def drift(self, outputs: Tensor, target: Target) -> Tensor:
        return self._relative(outputs, target[0]).square()

    def fisher_sample(self, logits: Tensor, uniform: Tensor) -> Tensor:
        drawn = (uniform * logits.shape[1]).long().clamp(max=logits.shape[1] - 1)
        return torch.zeros_like(logits).scatter_(1, drawn, 1)

    @staticmethod
    def _relative(first: Tensor, second: Tensor) -> Tensor:
        length = second.detach().norm(dim=-1).clamp(min=_TINY)
        found: Tensor = _VECTOR_SCALE * (first - second).norm(dim=-1) / length
        return found
