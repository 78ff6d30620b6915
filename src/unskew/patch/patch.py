"""A patch: edits, with the fingerprint of the model that they were made for."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.folders import PathLike, require_free, staged
from unskew.models.loading import name_of, network_and_tokenizer
from unskew.models.merging import has_adapter
from unskew.patch.base import Base
from unskew.patch.edits import Edits
from unskew.patch.files import Origin, edits_sha256, read_patch, write_patch
from unskew.patch.linear import Overwrite
from unskew.record import Record

T = TypeVar("T")

# The patches on each model, oldest first. A patched model's weights no longer identify its base.
_APPLIED: WeakKeyDictionary[nn.Module, list["AppliedPatch"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Patch:
    edits: Edits
    base: Base
    origins: tuple[Origin, ...] = ()
    """How the patch was made. A stack has an entry for every patch in it."""

    @classmethod
    def load(cls, folder: PathLike) -> "Patch":
        """Read a patch. The name of a local base is private, and comes from the run's record."""
        path = Path(os.path.expanduser(folder))  # noqa: PTH111 (Path's raises.)
        patch = cls(*read_patch(path))
        if not patch.base.name and (record := patch.record_in(path)):
            return replace(patch, base=patch.base.model_copy(update={"name": record.model.name}))
        return patch

    def record_in(self, folder: Path) -> Record | None:
        """Return the record in a run's folder, if that record measured exactly this patch."""
        with suppress(InputError):
            record = Record.load(folder if folder.is_dir() else folder.parent)
            return record if record.patch and record.patch.sha256 == self.sha256 else None
        return None

    def save(self, folder: PathLike) -> None:
        """Write patch.json and patch.safetensors to a new or empty folder."""
        with staged(require_free(folder)) as scratch:
            write_patch(scratch, self.edits, self.base, self.origins)

    @classmethod
    def stack(cls, patches: Sequence["Patch"]) -> "Patch":
        if not patches:
            raise InputError("There is no patch to use. Give at least one.")
        # A fingerprint that covers the head says the most about the base.
        first = max(patches, key=lambda each: bool(each.base.head_digests))
        for other in patches:
            if not first.base.is_same(other.base):
                raise InputError(
                    f"These patches were made for different weights ({first.base.label} and "
                    f"{other.base.label}). Stack patches of one model only."
                )
        edits = sum((patch.edits for patch in patches), Edits())
        overwrites = [edit for edit in edits.items if isinstance(edit, Overwrite)]
        if any(a.clashes(b) for a, b in combinations(overwrites, 2)):
            raise InputError(
                "Two of these patches repair the pronouns with the same neurons, and would undo "
                "each other. Keep one of them."
            )
        return cls(edits, first.base, tuple(o for patch in patches for o in patch.origins))

    def scaled(self, strength: float) -> "Patch":
        """Scale the edits to the weights. Tokenizer rules have no strength, and stay whole."""
        if not math.isfinite(strength):
            raise InputError(f"A patch cannot be scaled by {strength}. Use a finite number.")
        origins = tuple(o.model_copy(update={"scale": o.scale * strength}) for o in self.origins)
        return replace(self, edits=self.edits.scaled(strength), origins=origins)

    def transferred(self, model: PreTrainedModel) -> "Patch":
        """Return the same edits for a fine-tuned copy of the base. They may work less well there.

        Only the model type and the shapes can be checked. Edits to a language-model head are left
        out for a classifier.
        """
        require_unpatched(model := _network_of(model))
        if model.config.model_type != self.base.model_type:
            raise InputError(
                f"The patch was made for {self.base.label}, a {self.base.model_type} model, and "
                f"this is a {model.config.model_type} model. Use a fine-tuned copy of its base."
            )
        has_head = model.get_output_embeddings() is not None
        kept = [e for e in self.edits.items if has_head or not e.in_head]
        for edit in kept:
            edit.target(model)
        label = self.base.label
        origins = (o.model_copy(update={"made_for": o.made_for or label}) for o in self.origins)
        base = Base.of_network(model, self.base.family, name_of(model))
        return Patch(Edits(tuple(kept), self.edits.rules), base, tuple(origins))

    def __add__(self, other: "Patch") -> "Patch":
        return Patch.stack([self, other])

    __mul__ = __rmul__ = scaled

    @property
    def parameters(self) -> int:
        return sum(edit.parameters for edit in self.edits.items)

    @cached_property
    def sha256(self) -> str:
        return edits_sha256(self.edits)

    def check(self, model: PreTrainedModel) -> None:
        """Raise InputError unless `model` is this patch's base."""
        applied = _APPLIED.get(model := _network_of(model))
        if not (self.base.is_same(applied[0].base) if applied else self.base.matches(model)):
            raise InputError(
                f"The patch was made for {self.base.label}, and the weights of "
                f"{model.name_or_path or 'this model'} differ: it is another model or revision, or "
                "a fine-tuned or already repaired copy. Use the patch's own base, repair this "
                "model itself, or for a fine-tuned copy add --transfer (in Python: transferred())."
            )
        for edit in self.edits.items:
            edit.target(model)

    def apply(self, model: Any, tokenizer: PreTrainedTokenizerBase | None = None) -> "AppliedPatch":
        """Patch `model` and `tokenizer` in place, until `remove()` is called on the result.

        Only a patch with tokenizer rules needs `tokenizer`. A pipeline, a SentenceTransformer and
        a CrossEncoder bring their own.
        """
        self.check(model)
        network, own_tokenizer = network_and_tokenizer(model)
        tokenizers = {each for each in (tokenizer, own_tokenizer) if each is not None}
        if self.edits.rules and not tokenizers:
            raise InputError(
                "This patch also changes the tokenizer, and the model alone would not be repaired. "
                "Call patch.apply(model, tokenizer), or use `with patch.applied(model, tokenizer)`."
            )
        with ExitStack() as undo:
            for each in tokenizers:
                undo.enter_context(self.edits.on_tokenizer(each))
            undo.enter_context(self.edits.attached(network, fold=True))
            return AppliedPatch(self.base, undo.pop_all(), _APPLIED.setdefault(network, []))

    @contextmanager
    def applied(self, model: T, tokenizer: PreTrainedTokenizerBase | None = None) -> Iterator[T]:
        """Apply the patch for the length of a `with` block."""
        handle = self.apply(model, tokenizer)
        try:
            yield model
        finally:
            handle.remove()


class AppliedPatch:
    def __init__(self, base: Base, undo: ExitStack, stack: list["AppliedPatch"]) -> None:
        self.base, self._undo, self._stack = base, undo, stack
        stack.append(self)

    def remove(self) -> None:
        """Restore the weights bit for bit, and take the rules off the tokenizer."""
        if self not in self._stack:
            return
        if self._stack[-1] is not self:
            raise InputError("A later patch is still applied. Remove patches in reverse order.")
        self._stack.pop()
        self._undo.close()


def _network_of(model: PreTrainedModel) -> PreTrainedModel:
    network: PreTrainedModel = network_and_tokenizer(model)[0]
    if has_adapter(network):
        raise InputError(
            "This model carries a PEFT adapter, and a patch goes on plain weights. Merge the "
            "adapter with peft's merge_and_unload(), and use the result."
        )
    return network


def require_unpatched(network: nn.Module) -> None:
    if _APPLIED.get(network):
        raise InputError(
            "A patch is applied to this model, so it is not the base. Remove the patch first, or "
            "leave its `with` block."
        )


def fitted_to(patch: Patch, network: PreTrainedModel, transfer: bool = False) -> Patch:
    """Check that the patch suits this model, or with `transfer` adapt the patch to it."""
    if transfer:
        return patch.transferred(network)
    require_unpatched(network)
    patch.check(network)
    return patch


PatchLike = Patch | PathLike


def as_list(given: T | Sequence[T]) -> list[T]:
    several: Any = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return list(several)


def as_patch(patches: PatchLike | Sequence[PatchLike]) -> Patch:
    """Stack any number of patches and patch folders into one patch."""
    given: list[PatchLike] = as_list(patches)
    return Patch.stack([each if isinstance(each, Patch) else Patch.load(each) for each in given])
