"""A causal model's first token, on which some have activations hundreds of times the usual size.

Its gradients then dwarf all others, and a training that follows them ruins the model.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.activations import layer_outputs, projection_inputs
from unskew.engine.runner import Runner
from unskew.models.model import Model

_MASSIVE = 20
_SAMPLE = 8
_MOST_STARTS, _SHARE_OF_STARTS = 128, 0.03
_LARGE = 2


def past_first_token(query: Query) -> Query:
    """Read at every position but the first, which says nothing of the text unless it is pooled."""
    is_pooled = query.positions == (0,) and not query.targets
    start = 0 if is_pooled else min(1, len(query.tokens) - 1)
    return Query(query.tokens, tuple(range(start, len(query.tokens))))


def first_tokens(queries: Iterable[Query]) -> list[Query]:
    starts = islice(dict.fromkeys(query.tokens[:1] for query in queries), _MOST_STARTS)
    return [Query(start, (0,)) for start in starts]


def large_rows(starts: Tensor, typical: float) -> Tensor:
    """Unless these inputs are whitened, a small term turns into a huge one on the first token."""
    large = starts[starts.norm(dim=1) > _LARGE * typical]
    return large * math.sqrt(_SHARE_OF_STARTS / len(starts))


def has_massive_activations(runner: Runner, queries: Sequence[Query]) -> bool:
    openings = [query.tokens[:_SAMPLE] for query in queries if len(query.tokens) > 1][:_SAMPLE]
    if not runner.model.has_causal_attention or not openings:
        return False
    paths = runner.model.paths("mlp_out")

    def sizes(reads: list[Query]) -> Tensor:
        if runner.model.family.has_experts:  # They cannot be looked into, but write to the layer.
            cut = [Query(each.tokens[: each.positions[0] + 1], (0,)) for each in reads]
            states = layer_outputs(runner, cut)
            return torch.stack([each.norm(dim=1).median().cpu() for each in states])
        batches = projection_inputs(runner, reads, paths)
        norms = [torch.stack([rows[p].norm(dim=1).cpu() for p in paths]) for _, rows in batches]
        return torch.cat(norms, 1).median(1).values

    first = runner.retry_on_oom(lambda: sizes([Query(each, (0,)) for each in openings]))
    last = runner.retry_on_oom(lambda: sizes([Query(each, (len(each) - 1,)) for each in openings]))
    return bool((first > _MASSIVE * last).any())


@contextmanager
def no_gradient_at(model: Model, slots: Tensor) -> Iterator[None]:
    """In any layer. `slots` is a mask of a batch's shape."""

    def cut(_: object, args: object, output: Any) -> Any:
        states = output[0] if isinstance(output, tuple) else output
        kept = torch.where(slots.to(states.device)[..., None], states.detach(), states)
        return (kept, *output[1:]) if isinstance(output, tuple) else kept

    with ExitStack() as stack:
        for block in model.blocks:
            stack.enter_context(block.register_forward_hook(cut))
        yield
