"""Runs the model once, and keeps a row of features for every position where pronouns are read.

In the shapes below, "words" are the pronouns' tokens. A word's lead is its log-odds minus the mean
log-odds of all the words.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unskew.data.encoded import Query, token_count
from unskew.engine.forward import LayerCache
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.methods.pronoun_neurons.last_mlp import LastMLP, Trace, trace
from unskew.models.distributed import distributed
from unskew.models.weights import stored
from unskew.progress import Advance
from unskew.training.solvers import damped

_DRAWS, _DAMPING = 8, 0.05
_SHARE_OF_CHOICES = 0.1
_CANDIDATES_PER_NEURON = 3

Array = NDArray[np.float32]


@dataclass(frozen=True)
class Rows:
    """What the fit needs to predict the patched model's pronouns without running the model."""

    inputs: Tensor
    """(rows, width): the input of the last MLP."""
    outputs: Tensor
    """(rows, words): what the MLP's remaining neurons add to every word's lead."""
    log_odds: Tensor
    """(rows, words): every word against all other tokens, once the plan's neurons are cleared."""
    base_log_odds: Tensor
    """(rows, words): the same log-odds in the unpatched model, to first order."""
    responses: Tensor
    """(rows, words, words): how the log-odds respond to a step in each of the plan's directions."""

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def joined(self, other: Self) -> Self:
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(torch.cat, parts))


@dataclass(frozen=True)
class Plan:
    """Which neurons the patch takes over, and the directions in which the new neurons write."""

    words: Tensor
    neurons: Tensor
    """The neurons that are cleared and given a new use."""
    leads: Tensor
    """(words, all neurons): what every remaining neuron adds to a word's lead."""
    directions: Tensor
    """(width, words): a direction raises one word's log-odds by 1, and moves other tokens least."""
    cost: Tensor
    """(words, words): twice the KL divergence in other tokens for steps in the directions."""


class RowReader:
    def __init__(self, runner: Runner, mlp: LastMLP, words: Tensor, advance: Advance) -> None:
        self.runner, self.mlp, self.words, self.advance = runner, mlp, words, advance
        head = runner.forward.output_layer
        assert head is not None
        self.embeddings = stored(head, head.get_parameter("weight")).detach()
        self.weights, self.depth = mlp.weights(mlp.output), len(runner.model.blocks) - 1
        self._planned: list[tuple[Sequence[Query], Batch, LayerCache]] = []
        self._asked: set[Query] = set()
        self._inputs: dict[int, list[Array]] = {}

    def plan(self, choices: Sequence[Query], text: Sequence[Query], count: int, seed: int) -> Plan:
        """Chooses `count` neurons and the directions, from a sample of examples and retained text.

        The lower layers' outputs are cached, so that `read` runs only the last layer on these
        queries.
        """
        self._asked = {*choices, *text}
        sums = [
            self.runner.retry_on_oom(partial(self._sums, distributed().shard(each), seed))
            for each in (choices, text)
        ]
        rows = [max(1, sum(len(q.positions) for q in each)) for each in (choices, text)]
        (slopes, near), (_, far) = (
            [distributed().all_reduce(each) / n for each in own]
            for own, n in zip(sums, rows, strict=True)
        )
        fisher = far + _SHARE_OF_CHOICES * near
        self.runner.require_finite((fisher.sum() + slopes.sum()).item())
        [inputs] = _joined(self._inputs, [*choices, *text])
        idle = self.mlp.idlest(inputs, _CANDIDATES_PER_NEURON * count, seed)
        # Clearing does not scale with the strength, so it should hardly move the pronouns.
        activity = self.mlp.activations(inputs[: rows[0]])[:, idle].square().mean(0)
        effects = activity * (slopes @ self.weights[:, idle]).square().sum(0)
        neurons = idle[effects.topk(count, largest=False).indices].sort().values
        cheap = torch.linalg.solve(damped(fisher, _DAMPING), slopes.T)
        directions = cheap @ torch.linalg.inv(damped(slopes @ cheap, 1e-3))
        leads = ((slopes - slopes.mean(0)) @ self.weights).index_fill(1, neurons, 0)
        return Plan(self.words, neurons, leads, directions, directions.T @ fisher @ directions)

    def read(self, queries: Sequence[Query], plan: Plan) -> Rows:
        """The rows of all the queries' positions, in order, with the plan's neurons cleared."""
        found: dict[int, list[Array]] = {}
        cleared = self.mlp.cleared(plan.neurons).low_rank(self.weights)
        own = [q for planned, batch, _ in self._planned for q in _answered(planned, batch)]
        own += distributed().shard(sorted(set(queries) - self._asked))

        def add(asked: Sequence[Query], batch: Batch, cache: LayerCache | None) -> None:
            with cleared.attached(self.runner.model.network):
                traced = trace(self.runner, self.mlp, batch, cache)
            log_odds, slopes, _ = self._slopes(traced)
            removed = traced.neurons[:, plan.neurons] @ self.weights[:, plan.neurons].T
            base_log_odds = log_odds + (slopes * removed[:, None]).sum(2)
            outputs, responses = traced.neurons @ plan.leads.T, slopes @ plan.directions
            parts = traced.inputs, outputs, log_odds, base_log_odds, responses
            found.update(_by_query(asked, batch, parts))

        def run() -> None:
            while self._planned:
                add(*self._planned.pop())
            left = [each for each in own if hash(each) not in found]
            for batch in self.runner.batches(left):
                add(left, batch, None)
                self._report(left, batch)

        self.runner.retry_on_oom(run)
        rows = Rows(*_joined(found, queries))
        self.runner.require_finite(rows.responses.sum().item())
        return rows

    def _sums(self, queries: Sequence[Query], seed: int) -> list[Tensor]:
        """Sums the gradients of the words' log-odds, and the other tokens' Fisher information."""
        width = len(self.weights)
        total, fisher = torch.zeros(len(self.words), width), torch.zeros(width, width)
        for batch in self.runner.batches(queries):
            traced = trace(self.runner, self.mlp, batch, cache := LayerCache(self.depth))
            _, slopes, others = self._slopes(traced)
            total += slopes[batch.rows].sum(0)
            self._inputs |= _by_query(queries, batch, [traced.inputs])
            for gradient in self._drawn(traced, others, _uniform(queries, batch, seed)):
                fisher += gradient[batch.rows].T @ gradient[batch.rows] / _DRAWS
            self._planned.append((queries, batch, cache))
            self._report(queries, batch)
        return [total, fisher]

    def _slopes(self, traced: Trace) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
        """The words' log-odds, their gradients, and the other tokens' chances and mean gradient."""
        words = self.words.to(traced.logits.device)
        rest = traced.logits.index_fill(1, words, -torch.inf)
        log_odds = traced.logits[:, words] - rest.logsumexp(1, keepdim=True)
        chances = rest.softmax(1)
        mean = ((chances * traced.slopes).to(self.embeddings) @ self.embeddings).float()
        slopes = [
            traced.pull_back(self._gradient(traced, word.expand(len(mean))) - mean)
            for word in words
        ]
        return log_odds.cpu(), torch.stack(slopes, 1), (chances, mean)

    def _drawn(
        self, traced: Trace, others: tuple[Tensor, Tensor], uniform: Tensor
    ) -> Iterator[Tensor]:
        """Gradients of the log-probability of other tokens, drawn from the model's distribution."""
        chances, mean = others
        drawn = torch.searchsorted(chances.cumsum(1), uniform.to(chances))
        for tokens in drawn.clamp(max=chances.shape[1] - 1).T:
            yield traced.pull_back(self._gradient(traced, tokens) - mean)

    def _gradient(self, traced: Trace, tokens: Tensor) -> Tensor:
        own = self.embeddings[tokens.to(self.embeddings.device)].float()
        return own * traced.slopes.gather(1, tokens[:, None]).to(own)

    def _report(self, queries: Sequence[Query], batch: Batch) -> None:
        self.advance(distributed().world_size * token_count(_answered(queries, batch)))


def _answered(queries: Sequence[Query], batch: Batch) -> list[Query]:
    return [queries[number] for number in batch.queries]


def _by_query(
    queries: Sequence[Query], batch: Batch, parts: Sequence[Tensor]
) -> dict[int, list[Array]]:
    """Splits the rows by query. Hashes and NumPy arrays are cheap to pass between processes."""
    split = (np.split(each.numpy()[batch.rows], np.cumsum(batch.counts)[:-1]) for each in parts)
    keys = map(hash, _answered(queries, batch))
    return {key: own for key, *own in zip(keys, *split, strict=True)}


def _joined(own: dict[int, list[Array]], queries: Sequence[Query]) -> list[Tensor]:
    """Gathers every part from all processes, in the order of the queries."""
    found = distributed().all_gather(own)
    parts = zip(*(found[hash(query)] for query in queries), strict=True)
    return [torch.from_numpy(np.concatenate(each)) for each in parts]


def _uniform(queries: Sequence[Query], batch: Batch, seed: int) -> Tensor:
    """Random numbers seeded by the input, so that neither batches nor processes change a draw."""
    places = ((queries[n], at) for n in batch.queries for at in queries[n].positions)
    starts = torch.zeros(len(batch.reads), 1)
    for row, (query, at) in zip(batch.rows.tolist(), places, strict=True):
        starts[row] = random.Random(f"{seed} {query.tokens[: at + 1]}").random()
    return (starts + torch.arange(_DRAWS)) / _DRAWS
