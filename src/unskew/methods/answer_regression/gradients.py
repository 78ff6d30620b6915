"""Measures how a decision's log-odds respond to a rank-one term on some projections."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from unskew.data.encoded import Query, token_count
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.models.distributed import distributed
from unskew.progress import Advance
from unskew.training.projections import Call, projection_gradients

_SAMPLED_PROMPTS, _SAMPLED_TOKENS = 16, 1500


class Linearised(NamedTuple):
    log_odds: Tensor
    """(prompts): the base model's log-odds of the favourable answer."""
    gradients: Tensor
    """(prompts, all inputs): the gradients on all projections' `down` vectors, concatenated."""
    ups: Mapping[str, Tensor]
    """For every projection, the output direction that raises the log-odds by about 1."""
    inputs: Mapping[str, Tensor]
    """For every projection, its inputs on a sample of the prompts' tokens."""


def linearised(
    runner: Runner, queries: Sequence[Query], paths: Sequence[str], advance: Advance
) -> Linearised:
    some = queries[:: -(-len(queries) // _SAMPLED_PROMPTS)]
    ups, inputs = runner.retry_on_oom(partial(_sampled, runner, some, paths))
    own, found = distributed().shard(range(len(queries))), dict[int, Tensor]()

    def run_the_rest() -> None:
        left = [number for number in own if number not in found]
        asked = [queries[number] for number in left]
        for batch in runner.batches(asked, backward=True):
            log_odds, calls = _run(runner, batch, paths)
            paths_of = torch.zeros(len(batch.queries), batch.tokens.size)
            for row, index in zip(paths_of, batch.queries, strict=True):
                row[batch.slots[asked[index].tokens]] = 1
            # A shared slot has the sum of its prompts' gradients, and each takes an equal part.
            shares = paths_of / paths_of.sum(0).clamp(min=1)
            parts = [
                ((shares.to(up) * (calls[path].gradients @ up)) @ calls[path].inputs).cpu()
                for path, up in ups.items()
            ]
            rows = torch.cat([log_odds.cpu()[:, None], *parts], 1)
            found.update(
                zip((left[n] for n in batch.queries), map(Tensor.clone, rows), strict=True)
            )
            advance(distributed().world_size * len(rows))

    runner.retry_on_oom(run_the_rest)
    gathered = distributed().all_gather(found)
    table = torch.stack([gathered.pop(number) for number in range(len(queries))])
    runner.require_finite(table.sum().item())
    return Linearised(table[:, 0], table[:, 1:], ups, inputs)


def _sampled(
    runner: Runner, queries: Sequence[Query], paths: Sequence[str]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The `ups`, from the mean gradient at the answer's position, and the sampled `inputs`."""
    gradients: dict[str, list[Tensor]] = {path: [] for path in paths}
    inputs: dict[str, list[Tensor]] = {path: [] for path in paths}
    step = -(-token_count(queries) // (2 * _SAMPLED_TOKENS))
    for batch in runner.batches(queries, backward=True):
        _, calls = _run(runner, batch, paths)
        slots = sorted({at for own in batch.slots.values() for at in own[::step]})
        for path in paths:
            gradients[path].append(calls[path].gradients[batch.reads])
            inputs[path].append(calls[path].inputs[slots].cpu())
    means = {path: torch.cat(each).mean(0) for path, each in gradients.items()}
    ups = {path: each / each.square().sum().clamp(min=1e-20) for path, each in means.items()}
    return ups, {path: torch.cat(each) for path, each in inputs.items()}


def _run(runner: Runner, batch: Batch, paths: Sequence[str]) -> tuple[Tensor, dict[str, Call]]:
    """The log-odds of the batch's prompts, and their gradients at every projection."""

    def forward() -> Tensor:
        logits = runner.forward.logits(batch, at=runner.tensor(batch.reads))
        of_answers = logits[runner.tensor(batch.rows), runner.tensor(batch.targets)]
        return runner.task.log_odds(of_answers.view(len(batch.queries), -1))

    log_odds, calls = projection_gradients(runner.model, paths, forward)
    return log_odds, {call.path: call for call in calls}
