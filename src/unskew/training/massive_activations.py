"""Protects a training from massive activations on a causal model's first token.

Some models have activations there that are hundreds of times the usual size. The first token's
gradients then dwarf all others, and a training that follows them ruins the model.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.activations import layer_outputs
from unskew.engine.runner import Runner
from unskew.models.model import Model
from unskew.training.projections import input_rows

_MASSIVE = 20
_SAMPLE = 8
_MOST_STARTS, _SHARE_OF_STARTS = 128, 0.03
_LARGE = 2


def past_first_token(query: Query) -> Query:
    """The query read at every position but the first, unless the first is the pooled position."""
    is_pooled = query.positions == (0,) and not query.targets
    start = 0 if is_pooled else min(1, len(query.tokens) - 1)
    return Query(query.tokens, tuple(range(start, len(query.tokens))))


def first_tokens(queries: Iterable[Query]) -> list[Query]:
    starts = islice(dict.fromkeys(query.tokens[:1] for query in queries), _MOST_STARTS)
    return [Query(start, (0,)) for start in starts]


def large_rows(starts: Tensor, typical: float) -> Tensor:
    """The first tokens' large inputs. Unless these are whitened, a small term is huge on them."""
    large = starts[starts.norm(dim=1) > _LARGE * typical]
    return large * math.sqrt(_SHARE_OF_STARTS / len(starts))


def has_massive_activations(runner: Runner, queries: Sequence[Query]) -> bool:
    openings = [query.tokens[:_SAMPLE] for query in queries if len(query.tokens) > 1][:_SAMPLE]
    if not runner.model.has_causal_attention or not openings:
        return False

    def sizes(reads: list[Query]) -> Tensor:
        if runner.model.family.has_experts:  # They cannot be looked into, but write to the layer.
            cut = [Query(each.tokens[: each.positions[0] + 1], (0,)) for each in reads]
            states = runner.retry_on_oom(lambda: layer_outputs(runner, cut))
        else:
            states = list(input_rows(runner, reads, runner.model.paths("mlp_out")).values())
        return torch.stack([rows.norm(dim=1).median().cpu() for rows in states])

    first = sizes([Query(tokens, (0,)) for tokens in openings])
    last = sizes([Query(tokens, (len(tokens) - 1,)) for tokens in openings])
    return bool((first > _MASSIVE * last).any())


@contextmanager
def no_gradient_at(model: Model, slots: Tensor) -> Iterator[None]:
    """Stops the gradient at these slots in every layer. `slots` is a mask of the batch's shape."""

    def cut(_: object, args: object, output: Any) -> Any:
        states = output[0] if isinstance(output, tuple) else output
        kept = torch.where(slots.to(states.device)[..., None], states.detach(), states)
        return (kept, *output[1:]) if isinstance(output, tuple) else kept

    with ExitStack() as stack:
        for block in model.blocks:
            stack.enter_context(block.register_forward_hook(cut))
        yield
