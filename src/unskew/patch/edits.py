"""An ordered list of edits, and the ways to put it on a model."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, float32, nn
from transformers import PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.models.hooks import Attach
from unskew.models.projections import Projection, is_transposed, matrix, numbers
from unskew.models.tokenizer_rules import TokenizerRule, rules_applied
from unskew.models.weights import device_of, stored, substituted
from unskew.patch.adapter import Adapter
from unskew.patch.edit import Edit, WeightEdit
from unskew.patch.linear import LinearEdit, LowRank, Overwrite

__all__ = ["Edits", "LowRank", "TokenizerRule"]


@dataclass(frozen=True, eq=False)
class Rewrite:
    """All the edits to one weight, in order."""

    network: nn.Module
    edits: list[WeightEdit]

    @property
    def weight(self) -> nn.Parameter:
        return self.edits[0].weight(self.network)

    @property
    def target(self) -> Any:
        return self.edits[0].target(self.network)

    @property
    def values(self) -> Tensor:
        """The weight's values, which are fetched if they are offloaded."""
        return stored(self.target, self.weight)

    def folded(self, weight: Tensor) -> Tensor:
        for edit in self.edits:
            weight = edit.folded(weight, is_transposed(self.target))
        return weight

    def low_rank(self) -> LowRank | None:
        """Return one edit with the effect of them all, or None unless all are of low rank."""
        total: LowRank | None = None
        for edit in self.edits:
            if not isinstance(edit, LinearEdit):
                return None
            # A low-rank edit does not depend on the weight, which may be slow to fetch.
            current = (matrix if isinstance(edit, LowRank) else numbers)(self.target)
            if total and not isinstance(edit, LowRank):
                current = total.folded(current.detach(), transposed=False)
            added = edit.low_rank(current)
            total = total.joined(added) if total else added
        return total

    def prepared(self, fold: bool) -> Attach:
        """Choose between swapping the weight and running the edits beside it."""
        weight, first = self.weight, self.edits[0]
        device = device_of(self.target)
        can_swap = weight.dtype == float32 and not weight.is_meta
        if can_swap and fold:
            return partial(_swapped, weight, self.folded(weight.data).to(weight.dtype))
        if added := self.low_rank():
            return partial(added.to(device).attached, self.network)
        learning = any(each.requires_grad for edit in self.edits for each in edit.tensors.values())
        if learning and torch.is_grad_enabled():
            return partial(substituted, self.network, {weight: self.folded(weight)})
        # A small edit would round away in half-precision weights, so it runs beside them.
        is_matrix = isinstance(self.target, Projection) and self.target.weight is weight
        if not can_swap and is_matrix and not first.in_head:
            change = self.folded(values := self.values) - values
            change = change.T if is_transposed(self.target) else change
            whole = LowRank(first.path, torch.eye(len(change), device=change.device), change)
            return partial(whole.to(device).attached, self.network)
        if weight.is_meta:
            raise InputError(
                f"The patch rewrites {first.path}, which is offloaded. Allow more --max-memory, or "
                "export the patch as a checkpoint and load that."
            )
        return partial(_swapped, weight, self.folded(weight.data).to(weight.dtype))


@contextmanager
def _swapped(weight: nn.Parameter, values: Tensor) -> Iterator[None]:
    original, weight.data = weight.data, values
    try:
        yield
    finally:
        # The model may have been moved or cast in the meantime.
        weight.data = original.to(weight)


@dataclass(frozen=True, eq=False)
class Edits:
    """Changes to a model's weights and to its tokenizer. Either part may be empty."""

    items: tuple[Edit, ...] = ()
    rules: tuple[TokenizerRule, ...] = ()
    """They rewrite the text in this order, before it is split into tokens."""

    def __add__(self, other: "Edits") -> "Edits":
        return Edits(self.items + other.items, self.rules + other.rules)

    @property
    def is_zero(self) -> bool:
        return not self.rules and all(edit.is_zero for edit in self.items)

    @property
    def paths(self) -> Sequence[str]:
        return list(dict.fromkeys(edit.path for edit in self.items))

    @property
    def hides(self) -> list[str]:
        """The bias categories that the rules hide."""
        return list(dict.fromkeys(rule.category for rule in self.rules))

    def scaled(self, strength: float) -> "Edits":
        """Scale the edits to the weights. A rule has no strength, and stays whole even at 0."""
        return replace(self, items=tuple(edit.scaled(strength) for edit in self.items))

    def on_tokenizer(self, tokenizer: PreTrainedTokenizerBase) -> AbstractContextManager[None]:
        """Inside this context, the tokenizer applies the rules to every text that it encodes."""
        return rules_applied(tokenizer, self.rules)

    def rewrites(self, network: nn.Module) -> list[Rewrite]:
        by_weight: dict[nn.Parameter, list[WeightEdit]] = {}
        for edit in sorted(self.items, key=lambda each: not isinstance(each, Overwrite)):
            if isinstance(edit, WeightEdit):
                by_weight.setdefault(edit.weight(network), []).append(edit)
        return [Rewrite(network, edits) for edits in by_weight.values()]

    def prepared(self, network: nn.Module, fold: bool = False) -> Attach:
        """Merge the edits and move them to their devices once, so that attaching is cheap."""
        parts = [rewrite.prepared(fold) for rewrite in self.rewrites(network)]
        for edit in self.items:
            if isinstance(edit, Adapter):
                parts.append(partial(edit.to(device_of(edit.target(network))).attached, network))

        @contextmanager
        def attach() -> Iterator[None]:
            with ExitStack() as stack:
                for part in parts:
                    stack.enter_context(part())
                yield

        return attach

    def attached(self, network: nn.Module, fold: bool = False) -> AbstractContextManager[None]:
        """`fold` puts the edits into the weights where it can: slower to start, faster to run."""
        return self.prepared(network, fold)()
