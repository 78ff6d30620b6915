"""Every query's own gradient, from backward passes that whole batches share.

Sequences in a batch do not affect each other, so one pass on their summed scores serves them all.
Queries on one sequence share its forward pass, and take turns in the backward passes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from unskew.engine import hooks
from unskew.engine.engine import Engine
from unskew.engine.packing import Batch
from unskew.engine.queries import Query, Tokens
from unskew.engine.setup import backward_limits
from unskew.errors import InputError
from unskew.models.model import Model

_TURNS = 2  # A pair's two sides.


@dataclass(frozen=True)
class Gradients:
    scores: Tensor
    """Each query's mean log-probability."""
    values: Tensor
    """(queries, layers, sites in a layer)"""


@dataclass(frozen=True)
class _Watched:
    logits: Tensor
    tensors: Sequence[Tensor]
    per_sequence: Callable[[Tensor], Tensor]
    """From the gradient on one of the tensors to (sequences, sites)."""


def attention_norms(engine: Engine, queries: Sequence[Query]) -> Gradients:
    """The Frobenius norm of each score's gradient on each head's attention probabilities."""
    model = engine.model

    def watch(batch: Batch, owners: Tensor) -> _Watched:
        embeddings = model.network.get_input_embeddings()
        with embeddings.register_forward_hook(lambda _, __, out: out.requires_grad_().clone()):
            logits, output = engine.runner.outputs(batch, output_attentions=True)
        attentions = [each for each in output.attentions or () if each is not None]
        if len(attentions) != len(model.blocks) or not all(a.requires_grad for a in attentions):
            raise InputError(
                f"{type(model.network).__name__} does not give its attention probabilities. Load "
                'it with attn_implementation="eager", or locate neurons instead.'
            )
        together = (owners[:, :, None] == owners[:, None, :])[:, None]

        def norms(gradient: Tensor) -> Tensor:
            squares = gradient.to(together.device, torch.float32).square() * together
            squares = squares.sum(-1).transpose(1, 2).flatten(0, 1)
            totals = squares.new_zeros(int(owners.max()) + 1, squares.shape[1])
            return totals.index_add_(0, owners.flatten(), squares).sqrt()

        return _Watched(logits, attentions, norms)

    with _eager_attention(model):
        return _per_query(engine, queries, watch)


def neuron_gradients(engine: Engine, queries: Sequence[Query], multipliers: Tensor) -> Gradients:
    """Each score's derivative by each neuron's multiplier, at these (layers, neurons) values."""
    model = engine.model

    def watch(batch: Batch, owners: Tensor) -> _Watched:
        slots, reads = owners.flatten(), engine.runner.tensor(batch.reads)
        # One copy of the multipliers for each sequence, whose gradient is then its own.
        copies = [
            row.to(model.device).repeat(int(owners.max()) + 1, 1).requires_grad_()
            for row in multipliers
        ]

        def multiply(copy: Tensor, _: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor]:
            rows = args[0].flatten(0, -2)
            own = slots if len(rows) == len(slots) else slots[reads]
            return (
                (rows * copy.index_select(0, own).to(rows.device)).to(rows.dtype).view_as(args[0]),
            )

        with ExitStack() as stack:
            for path, copy in zip(model.paths("mlp_out"), copies, strict=True):
                hook = partial(multiply, copy)
                stack.enter_context(model.projection(path).register_forward_pre_hook(hook))
            return _Watched(engine.runner.logits(batch), copies, lambda gradient: gradient)

    return _per_query(engine, queries, watch)


def _per_query(
    engine: Engine, queries: Sequence[Query], watch: Callable[[Batch, Tensor], _Watched]
) -> Gradients:
    # A shared prefix would mix the gradients of the sequences that share it.
    packer = replace(engine.packer, shares_prefixes=False)
    found: dict[Query, tuple[Tensor, Tensor]] = {}

    def run_the_rest() -> None:
        limits = backward_limits(engine.model, engine.limits)
        for turns, dealt in _decks([query for query in queries if query not in found]):
            for batch in packer.batches(dealt, limits):
                asked = [dealt[index] for index in batch.queries]
                found.update(zip(asked, _run(engine, batch, asked, turns, watch), strict=True))

    with hooks.frozen(engine.model.network), hooks.recording(engine.model):
        engine.retry_on_oom(run_the_rest)
    scores, values = (torch.stack(each) for each in zip(*map(found.get, queries), strict=True))
    engine.require_finite((scores.sum() + values.sum()).item())
    return Gradients(scores, values)


def _decks(queries: Sequence[Query]) -> Iterator[tuple[int, list[Query]]]:
    """Lists in which every sequence has equally many queries, so that no pass runs half empty."""
    by_sequence: dict[Tokens, list[Query]] = {}
    for query in dict.fromkeys(queries):
        by_sequence.setdefault(query.tokens, []).append(query)
    decks: dict[tuple[int, int], list[Query]] = {}
    for alike in by_sequence.values():
        for start in range(0, len(alike), _TURNS):
            hand = alike[start : start + _TURNS]
            decks.setdefault((len(hand), start), []).extend(hand)
    return ((turns, deck) for (turns, _), deck in decks.items())


def _run(
    engine: Engine,
    batch: Batch,
    asked: list[Query],
    turns: int,
    watch: Callable[[Batch, Tensor], _Watched],
) -> list[tuple[Tensor, Tensor]]:
    """`asked` lists each sequence's queries side by side."""
    tensor = engine.runner.tensor
    # Positions start again with each sequence, and with each slot of padding.
    owners = tensor((batch.positions == 0).cumsum().reshape(batch.positions.shape) - 1)
    watched = watch(batch, owners)
    counts = tensor([len(query.targets) for query in asked])
    rows = tensor(batch.target_reads)
    each = watched.logits.log_softmax(-1)[rows, tensor(batch.targets)]
    totals = each.new_zeros(len(asked))
    scores = totals.index_add(0, torch.repeat_interleave(counts), each) / counts
    sequences = owners.flatten()[tensor(batch.reads)[rows[counts.cumsum(0) - 1]]]
    values: dict[int, Tensor] = {}
    for turn in range(turns):
        total, own = scores[turn::turns].sum(), sequences[turn::turns]
        gradients = torch.autograd.grad(total, watched.tensors, retain_graph=turn + 1 < turns)
        stacked = torch.stack([watched.per_sequence(g)[own] for g in gradients], 1).cpu()
        values |= zip(range(turn, len(asked), turns), stacked, strict=True)
    return [(score, values[index]) for index, score in enumerate(scores.detach().cpu())]


@contextmanager
def _eager_attention(model: Model) -> Iterator[None]:
    """Fused attention never forms the probabilities."""
    earlier = model.network.config._attn_implementation
    model.network.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.network.set_attn_implementation(earlier)
