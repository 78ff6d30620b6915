"""A causal model's first token, on which some park activations hundreds of times the usual size.

Its gradients then dwarf all others, and a training that follows them ruins the model.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from unskew.engine.engine import Engine
from unskew.engine.queries import Query
from unskew.models.model import Model

_HUGE = 20
_SAMPLE = 8
_MOST_STARTS, _SHARE_OF_STARTS = 128, 0.03
_LOUD = 2


def past_start(query: Query) -> Query:
    """Read at every place but the first, which says nothing of the text."""
    start = min(1, len(query.tokens) - 1)
    return Query(query.tokens, tuple(range(start, len(query.tokens))), query.tokens[start:])


def first_tokens(queries: Iterable[Query]) -> list[Query]:
    starts = islice(dict.fromkeys(query.tokens[:1] for query in queries), _MOST_STARTS)
    return [Query(start, (0,), start) for start in starts]


def loud_rows(starts: Tensor, typical: float) -> Tensor:
    """Unless these inputs are quietened, a small term turns into a huge one on the first token."""
    loud = starts[starts.norm(dim=1) > _LOUD * typical]
    return loud * math.sqrt(_SHARE_OF_STARTS / len(starts))


def has_massive_activations(engine: Engine, queries: Sequence[Query]) -> bool:
    openings = [query.tokens[:_SAMPLE] for query in queries if len(query.tokens) > 1][:_SAMPLE]
    if engine.encoder.masked or not openings:
        return False
    paths = engine.model.paths("mlp_out")

    def sizes(reads: list[Query]) -> Tensor:
        batches = engine.activations(reads, paths)
        norms = [torch.stack([rows[path].norm(dim=1) for path in paths]) for _, rows in batches]
        return torch.cat(norms, 1).median(1).values

    first = engine.retry_on_oom(lambda: sizes([Query(each, (0,), ()) for each in openings]))
    last = engine.retry_on_oom(
        lambda: sizes([Query(each, (len(each) - 1,), ()) for each in openings])
    )
    return bool((first > _HUGE * last).any())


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
