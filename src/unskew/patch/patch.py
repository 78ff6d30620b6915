"""A patch is a value: edits, and the fingerprint of the model that they were made for."""

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from weakref import WeakKeyDictionary

from torch import nn
from transformers import PreTrainedModel

from unskew.errors import InputError
from unskew.folders import PathLike, require_free, staged
from unskew.models.loading import name_of, without_pipeline
from unskew.models.merging import has_adapter
from unskew.patch.base import Base
from unskew.patch.delta import Delta
from unskew.patch.edits import Edits
from unskew.patch.files import Origin, read_patch, tensor_bytes, write_patch
from unskew.patch.linear import Overwrite
from unskew.record import Record

# The patches on each model, oldest first. Its weights no longer show which base it is.
_APPLIED: WeakKeyDictionary[nn.Module, list["AppliedPatch"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Patch:
    edits: Edits
    base: Base
    origins: tuple[Origin, ...] = ()
    """How it was made: one entry for each patch in a stack."""

    @classmethod
    def load(cls, folder: PathLike) -> "Patch":
        """A patch does not name a local base. The record of its run does, if it lies beside it."""
        path = Path(os.path.expanduser(folder))  # noqa: PTH111 (Path's raises.)
        patch = cls(*read_patch(path))
        if not patch.base.name and (record := patch.record_in(path)):
            return replace(patch, base=patch.base.model_copy(update={"name": record.model.name}))
        return patch

    def record_in(self, folder: Path) -> Record | None:
        """The record in a run's folder, if it is readable and measured exactly this patch."""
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
        # One whose fingerprint covers a head says the most about the base.
        first = max(patches, key=lambda each: bool(each.base.head_digests))
        for other in patches:
            if not first.base.is_same(other.base):
                raise InputError(
                    f"These patches were made for different weights ({first.base.label} and "
                    f"{other.base.label}). Stack patches of one model only."
                )
        edits = Edits(tuple(edit for patch in patches for edit in patch.edits.items))
        overwrites = [edit for edit in edits.items if isinstance(edit, Overwrite)]
        if any(a.clashes(b) for a, b in combinations(overwrites, 2)):
            raise InputError(
                "Two of these patches repair the pronouns with the same neurons, and would undo "
                "each other. Keep one of them."
            )
        return cls(edits, first.base, tuple(o for patch in patches for o in patch.origins))

    def scaled(self, strength: float) -> "Patch":
        if not math.isfinite(strength):
            raise InputError(f"A patch cannot be scaled by {strength}. Use a finite number.")
        origins = tuple(o.model_copy(update={"scale": o.scale * strength}) for o in self.origins)
        return replace(self, edits=self.edits.scaled(strength), origins=origins)

    def transferred(self, model: PreTrainedModel) -> "Patch":
        """The same edits for a fine-tuned copy of the base. Their effect may not carry over.

        Only the family and the shapes can be checked. A classifier gets no edits to a head.
        """
        require_unpatched(model := _network_of(model))
        if model.config.model_type != self.base.model_type:
            raise InputError(
                f"The patch was made for {self.base.label}, a {self.base.model_type} model, and "
                f"this is a {model.config.model_type} model. Use a fine-tuned copy of its base."
            )
        has_head = model.get_output_embeddings() is not None
        kept = [e for e in self.edits.items if has_head or not (isinstance(e, Delta) and e.in_head)]
        for edit in kept:
            edit.target(model)
        origins = (
            o.model_copy(update={"made_for": o.made_for or self.base.label}) for o in self.origins
        )
        base = Base.of_network(model, self.base.family, name_of(model))
        return Patch(Edits(tuple(kept)), base, tuple(origins))

    def __add__(self, other: "Patch") -> "Patch":
        return Patch.stack([self, other])

    __mul__ = __rmul__ = scaled

    @property
    def parameters(self) -> int:
        return sum(edit.parameters for edit in self.edits.items)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(tensor_bytes(self.edits)).hexdigest()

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

    def apply(self, model: PreTrainedModel) -> "AppliedPatch":
        """Patch `model` in place, until `remove()` is called on the result."""
        self.check(model := _network_of(model))
        with ExitStack() as undo:
            undo.enter_context(self.edits.attached(model, fold=True))
            return AppliedPatch(self.base, undo.pop_all(), _APPLIED.setdefault(model, []))

    @contextmanager
    def applied(self, model: PreTrainedModel) -> Iterator[PreTrainedModel]:
        handle = self.apply(model)
        try:
            yield model
        finally:
            handle.remove()


class AppliedPatch:
    def __init__(self, base: Base, undo: ExitStack, stack: list["AppliedPatch"]) -> None:
        self.base, self._undo, self._stack = base, undo, stack
        stack.append(self)

    def remove(self) -> None:
        """Restore the weights bit for bit."""
        if self not in self._stack:
            return
        if self._stack[-1] is not self:
            raise InputError("A later patch is still applied. Remove patches in reverse order.")
        self._stack.pop()
        self._undo.close()


def _network_of(model: PreTrainedModel) -> PreTrainedModel:
    network: PreTrainedModel = without_pipeline(model)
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
    """The patch, once it is known to suit this model."""
    if transfer:
        return patch.transferred(network)
    require_unpatched(network)
    patch.check(network)
    return patch


PatchLike = Patch | PathLike


def as_patch(patches: PatchLike | Sequence[PatchLike]) -> Patch:
    """One patch from any number of patches and patch folders."""
    several = (
        patches if isinstance(patches, Sequence) and not isinstance(patches, str) else [patches]
    )
    return Patch.stack([each if isinstance(each, Patch) else Patch.load(each) for each in several])
