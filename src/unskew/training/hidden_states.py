"""Compares the hidden states of variants, on the tokens that the variants share.

A text gives only one output, which is a weak training signal. The hidden state of every token in
every layer is a much richer signal. If no other word reacts to a mention, the output does not react
either, in any sentence.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from unskew.data.encoded import Tokens
from unskew.engine.runner import Runner
from unskew.models.model import Model
from unskew.training.layout import BatchLayout


@contextmanager
def recorded(model: Model) -> Iterator[list[list[Tensor]]]:
    """Collects hidden states by layer and batch. The last layer is left out, as it runs in part."""
    found: list[list[Tensor]] = [[] for _ in model.blocks[:-1]]
    with ExitStack() as stack:
        for block, own in zip(model.blocks, found, strict=False):

            def keep(_: nn.Module, args: Any, output: Any, own: list[Tensor] = own) -> None:
                states = output[0] if isinstance(output, tuple) else output
                own.append(states.flatten(0, -2).to(model.device, torch.float32))

            stack.enter_context(block.register_forward_hook(keep))
        yield found


class HiddenStates:
    """Distances are relative to the norm of the base model's state, and summed over the layers."""

    def __init__(self, runner: Runner, layout: BatchLayout, base: Sequence[list[Tensor]]) -> None:
        slots, offset = dict[Tokens, list[int]](), 0
        for batch in layout.batches:
            slots |= {tokens: [offset + at for at in own] for tokens, own in batch.slots.items()}
            offset += batch.tokens.size
        shared = [
            (slots[a.tokens][i], slots[b.tokens][j], 1 / (len(both) * (len(each.queries) - 1)))
            for each in layout.batch.invariance
            for a, b in pairwise(each.queries)
            for both in [shared_tokens(a.tokens, b.tokens)]
            for i, j in both
        ]
        retained = [
            (at, layout.weights.drift["retain"][query][0] / len(query.tokens))
            for query in layout.batch.retain
            for at in slots[query.tokens]
        ]
        first, second, weights = runner.tensor(shared).view(-1, 3).unbind(1)
        kept, kept_weights = runner.tensor(retained).view(-1, 2).unbind(1)
        self.first, self.second, self.kept = first.long(), second.long(), kept.long()
        states = [torch.cat(each) for each in base]
        lengths = [each.norm(dim=1) for each in states]
        self.weights = [layout.weights.invariance * weights / each[self.first] for each in lengths]
        self.kept_weights = [kept_weights / each[self.kept] for each in lengths]
        self.targets = [each[self.kept] for each in states]

    def terms(self, found: Sequence[list[Tensor]]) -> tuple[Tensor, Tensor]:
        """The distance between variants, and the retained texts' drift from the base."""
        distance = drift = self.first.new_zeros((), dtype=torch.float32)
        for parts, weights, kept_weights, target in zip(
            found, self.weights, self.kept_weights, self.targets, strict=True
        ):
            states = torch.cat(parts)
            first, second, kept = (
                states.index_select(0, at) for at in (self.first, self.second, self.kept)
            )
            distance = distance + weights @ (first - second).norm(dim=1)
            drift = drift + kept_weights @ (kept - target).norm(dim=1)
        return distance, drift


def shared_tokens(first: Tokens, second: Tokens) -> list[tuple[int, int]]:
    """For every token that both inputs share, its position in the first and in the second."""
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return [(i + n, j + n) for i, j, size in blocks for n in range(size)]
