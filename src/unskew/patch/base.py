"""The fingerprint of the model that a patch was made for."""

from collections.abc import Iterable, Sequence
from typing import Self

import torch
import xxhash
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from transformers import PreTrainedModel

from unskew.models.families import Family
from unskew.models.hardware import DTYPES, dtype_name
from unskew.models.model import Model
from unskew.models.weights import stored
from unskew.tasks import task_class

_CHUNK = 2**20


class Base(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    revision: str | None
    model_type: str
    family: Family
    dtype: str
    digests: dict[str, str]
    """A hash of the base model's weights, as they are and as rounded to each half precision."""
    head_digests: dict[str, str] | None = None
    """The same hashes for a head that was trained for the task."""
    is_adapter: bool = False
    """Whether `name` is a PEFT adapter. If so, the hashes are of the merged model."""

    @classmethod
    def of(cls, model: Model) -> Self:
        found = cls.of_network(model.network, model.family, model.name, model.revision)
        return found.model_copy(update={"is_adapter": bool(model.adapter)})

    @classmethod
    def of_network(
        cls, network: PreTrainedModel, family: Family, name: str, revision: str | None = None
    ) -> Self:
        own = dtype_name(network.dtype)
        precisions = list(DTYPES) if own not in ("bfloat16", "float16") else [own]
        head = _head_weights(network, family)
        return cls(
            name=name,
            revision=revision,
            model_type=network.config.model_type,
            family=family,
            dtype=own,
            digests=_digests(_body_weights(network), precisions),
            head_digests=_digests(_named(network, head), precisions) if head else None,
        )

    def matches(self, network: PreTrainedModel) -> bool:
        """Compare in the coarser precision, so that a cast of the same checkpoint matches."""
        if network.config.model_type != self.model_type:
            return False
        own = dtype_name(network.dtype)
        precision = own if own in self.digests else self.dtype
        head = _named(network, _head_weights(network, self.family))
        parts = (head, self.head_digests), (_body_weights(network), self.digests)
        return all(
            known is None or _digests(weights, [precision])[precision] == known.get(precision)
            for weights, known in parts
        )

    def is_same(self, other: Self) -> bool:
        shared = [name for name in DTYPES if name in self.digests and name in other.digests]
        if self.model_type != other.model_type or not shared:
            return False
        both = ((self.digests, other.digests), (self.head_digests, other.head_digests))
        return all(a[shared[0]] == b[shared[0]] for a, b in both if a and b)

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the same weights in the same precision."""
        return self.digests, self.dtype, *filter(None, [self.head_digests])

    @property
    def label(self) -> str:
        return self.name or f"an unnamed {self.model_type} model"


def _digests(weights: Iterable[Tensor], precisions: Sequence[str]) -> dict[str, str]:
    hashers = {precision: xxhash.xxh3_128() for precision in precisions}
    for weight in weights:
        for chunk in weight.flatten().split(_CHUNK):
            on_host = chunk.cpu()
            for precision, hasher in hashers.items():
                hasher.update(on_host.to(DTYPES[precision]).view(torch.uint8).numpy().data)
    return {precision: hasher.hexdigest() for precision, hasher in hashers.items()}


def _body_weights(network: PreTrainedModel) -> Iterable[Tensor]:
    # Poolers come and go with the class that loads a checkpoint.
    names = (name for name, _ in network.base_model.named_parameters())
    return _named(network.base_model, [name for name in names if not name.startswith("pooler.")])


def _head_weights(network: PreTrainedModel, family: Family) -> list[str]:
    return task_class(type(network).__name__, family).head_weights(network)


def _named(root: nn.Module, names: Sequence[str]) -> Iterable[Tensor]:
    for name in sorted(names):
        yield stored(root.get_submodule(name.rpartition(".")[0]), root.get_parameter(name))
