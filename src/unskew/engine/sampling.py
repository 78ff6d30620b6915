"""Continuations of many prompts at once, each drawn with its own seed.

A token is drawn by adding Gumbel noise to the logits. Prompts with one seed get the same noise, so
their texts part only where the model's predictions do, whatever batch they are in. Each kind of
device has random numbers of its own, so a GPU and a CPU write different texts.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

from unskew.data.encoded import Tokens, shared_length
from unskew.engine import kernels
from unskew.engine.prefixes import cache_keyword
from unskew.engine.runner import Intervention, Runner
from unskew.models import hooks
from unskew.models.distributed import distributed
from unskew.models.precision import float32_outputs
from unskew.progress import Advance
from unskew.tasks.text_generation import TextGeneration

# Of cached tokens in a batch, as a multiple of the tokens that one pass may run.
_CACHED_TOKENS = 8


class Draw(NamedTuple):
    prompt: Tokens
    seed: int


def sample(
    runner: Runner,
    draws: Sequence[Draw],
    tokens: int,
    temperature: float,
    patch: Intervention | None,
    advance: Advance,
) -> list[Tokens]:
    """Return a continuation for every draw, without the prompt and the end token."""
    task, found = runner.task, dict[int, Tokens]()
    assert isinstance(task, TextGeneration)
    own = distributed().shard(range(len(draws)))

    def run_the_rest() -> None:
        for numbers in _batches(runner, draws, [n for n in own if n not in found], tokens):
            prompts, seeds = zip(*(draws[n] for n in numbers), strict=True)
            inputs = _inputs(runner, prompts)
            rows = task.continuations(runner.model, inputs, tokens, _Noise(seeds, temperature))
            found.update(zip(numbers, rows, strict=True))
            advance(distributed().world_size * len(numbers))

    with torch.no_grad(), hooks.frozen(runner.model.network), ExitStack() as stack:
        stack.enter_context(runner.prepared(patch)())
        stack.enter_context(kernels.through_onednn(runner.forward.onednn))
        stack.enter_context(float32_outputs(runner.forward.output_layer))
        runner.retry_on_oom(run_the_rest)
    gathered = distributed().all_gather(found)
    return [gathered[number] for number in range(len(draws))]


class _Noise:
    def __init__(self, seeds: Sequence[int], temperature: float) -> None:
        self.seeds, self.generators = list(dict.fromkeys(seeds)), list[torch.Generator]()
        self.rows, self.temperature = list(map(self.seeds.index, seeds)), temperature

    def __call__(self, written: Tensor, logits: Tensor) -> Tensor:
        # It is as large as the logits, so a GPU would wait for a CPU to draw it.
        if not self.generators:
            self.generators = [torch.Generator(logits.device).manual_seed(n) for n in self.seeds]
        uniform = torch.empty(len(self.seeds), logits.shape[1], device=logits.device)
        for row, generator in zip(uniform, self.generators, strict=True):
            row.uniform_(generator=generator)
        noise = uniform.clamp_(min=1e-20).log_().neg_().log_()
        return logits.sub_(noise[self.rows], alpha=self.temperature)


def _batches(
    runner: Runner, draws: Sequence[Draw], numbers: Sequence[int], tokens: int
) -> Iterator[list[int]]:
    """A model that cannot be trusted with padding gets prompts of one length."""

    def length(number: int) -> int:
        return len(draws[number].prompt) + tokens

    longest = runner.packer.longest_packed
    ordered = sorted(numbers, key=lambda n: (length(n), draws[n]))
    for _, alike in groupby(ordered, lambda n: length(n) > longest and length(n)):
        batch: list[int] = []
        for number in alike:
            size = (len(batch) + 1) * length(number)
            is_full = size > _CACHED_TOKENS * runner.limits.tokens
            if batch and (is_full or len(batch) >= runner.limits.reads):
                yield batch
                batch = []
            batch.append(number)
        yield batch


def _inputs(runner: Runner, prompts: Sequence[Tokens]) -> dict[str, Any]:
    """Return the inputs for generation. A repeated prompt and a shared start run only once.

    The padding stands between the shared start and the rest of a prompt.
    """
    model, distinct = runner.model, list(dict.fromkeys(prompts))
    width = max(map(len, distinct))
    is_cached = runner.caches_prefixes and 1 < width <= runner.packer.longest_packed
    start = shared_length(*(each[:-1] for each in distinct)) if is_cached else 0
    gaps = [width - len(each) for each in distinct]
    rows = [p[:start] + p[:1] * gap + p[start:] for p, gap in zip(distinct, gaps, strict=True)]
    ids, order = runner.tensor(rows), runner.tensor(list(map(distinct.index, prompts)))
    mask = runner.tensor([[1] * start + [0] * gap + [1] * (width - start - gap) for gap in gaps])
    inputs = {"input_ids": ids[order], "attention_mask": mask[order]}
    if not is_cached:
        return inputs
    cache, name = None, cache_keyword(model)
    if start:
        cache = model.body(input_ids=ids[:1, :start], use_cache=True)[name]
        cache.batch_repeat_interleave(len(distinct))
    if start < width - 1:
        cache = model.body(
            input_ids=ids[:, start:-1],
            attention_mask=mask[:, :-1],
            position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, start:-1],
            use_cache=True,
            **{name: cache},
        )[name]
    assert cache is not None
    cache.batch_select_indices(order)
    return inputs | {name: cache}
