"""Reads every query as one small vector, so that any kind of model can be differentiated alike.

A query with targets gives their mean log-probability. Any other query gives the task's outcome: a
classifier's logits, an embedding, or the log-odds of a decision.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.models import hooks
from unskew.tasks.task import Task


def batch_outcomes(runner: Runner, batch: Batch, logits: Tensor, raw: bool = False) -> Tensor:
    """Return a row for every query of the batch. With `raw`, targets give their mean logit."""
    if len(batch.targets):
        return runner.mean_scores(batch, logits if raw else logits.log_softmax(-1))[:, None]
    return runner.task.outcome(logits)[runner.tensor(batch.rows)]


def outcomes_with_graph(runner: Runner, queries: Sequence[Query], raw: bool = False) -> Tensor:
    found: dict[int, Tensor] = {}
    for batch in runner.batches(queries):
        rows = batch_outcomes(runner, batch, runner.forward.logits(batch), raw)
        found |= zip(batch.queries, rows, strict=True)
    return torch.stack([found[number] for number in range(len(queries))])


def outcomes(runner: Runner, queries: Sequence[Query]) -> Tensor:
    """Return a row for every query. This process computes all the rows itself."""
    with hooks.frozen(runner.model.network), torch.no_grad():
        found = runner.retry_on_oom(lambda: outcomes_with_graph(runner, queries))
    runner.require_finite(found.sum().item())
    return found


def direction(task: Task, first: Tensor, second: Tensor) -> Tensor:
    """Return the rows whose products with `first - second` are the distances between the two."""
    with torch.enable_grad():
        first = first.detach().requires_grad_()
        return torch.autograd.grad(task.distance(first, second).sum(), first)[0]


def pair_directions(runner: Runner, sides: Sequence[Query]) -> Tensor:
    """Return, for both sides of every pair, the row by which the side's outcome becomes a score.

    A mean log-probability is a score already. Other outcomes are projected on the direction in
    which the pair differs. Side a then scores higher, by exactly the distance between the sides.
    """
    if not sides or sides[0].targets:
        return torch.ones(len(sides), 1)
    found = outcomes(runner, sides)
    return direction(runner.task, found[::2], found[1::2]).repeat_interleave(2, 0).cpu()
