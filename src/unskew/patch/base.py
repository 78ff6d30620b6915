"""Which model a patch was made for."""

from collections.abc import Iterable
from typing import Self

import torch
import xxhash
from pydantic import BaseModel, ConfigDict
from torch import Tensor
from transformers import PreTrainedModel

from unskew.models.families import Family
from unskew.models.hardware import DTYPES, dtype_name
from unskew.models.model import Model
from unskew.models.weights import stored

_CHUNK = 2**20


class Base(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    revision: str | None
    model_type: str
    family: Family
    dtype: str
    digests: dict[str, str]
    """A hash of all the weights, as they are and as rounded to each half precision."""

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls.of_network(model.network, model.family, model.name, model.revision)

    @classmethod
    def of_network(
        cls, network: PreTrainedModel, family: Family, name: str, revision: str | None = None
    ) -> Self:
        own = dtype_name(network.dtype)
        precisions = DTYPES if own not in ("bfloat16", "float16") else [own]
        return cls(
            name=name,
            revision=revision,
            model_type=network.config.model_type,
            family=family,
            dtype=own,
            digests={precision: _digest(network, precision) for precision in precisions},
        )

    def matches(self, network: PreTrainedModel) -> bool:
        """Compared in the coarser precision, so that a cast of the same checkpoint passes."""
        if network.config.model_type != self.model_type:
            return False
        own = dtype_name(network.dtype)
        precision = own if own in self.digests else self.dtype
        return _digest(network, precision) == self.digests.get(precision)

    def is_same(self, other: Self) -> bool:
        if self.model_type != other.model_type:
            return False
        shared = [name for name in DTYPES if name in self.digests and name in other.digests]
        return bool(shared) and self.digests[shared[0]] == other.digests[shared[0]]

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the same weights in the same precision."""
        return self.digests, self.dtype

    @property
    def label(self) -> str:
        return self.name or f"an unnamed {self.model_type} model"


def _digest(network: PreTrainedModel, precision: str) -> str:
    hasher = xxhash.xxh3_128()
    for weight in _body_weights(network):
        for chunk in weight.flatten().split(_CHUNK):
            hasher.update(chunk.to("cpu", DTYPES[precision]).view(torch.uint8).numpy().data)
    return hasher.hexdigest()


def _body_weights(network: PreTrainedModel) -> Iterable[Tensor]:
    # Heads and poolers come and go with the class that loads a checkpoint.
    body = network.base_model
    weights = dict(body.named_parameters())
    for name in sorted(weights):
        if not name.startswith("pooler."):
            yield stored(body.get_submodule(name.rpartition(".")[0]), weights[name])
