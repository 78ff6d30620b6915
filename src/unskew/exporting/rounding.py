"""Measures how much of an edit survives in half-precision weights."""

from collections.abc import Callable

from torch import Tensor

from unskew.models.hardware import DTYPES

_CHUNK = 2**22


class Rounding:
    """Compares the change that is left after rounding with the change that was intended."""

    def __init__(self) -> None:
        self._intended = 0.0
        self._lost = {"bfloat16": 0.0, "float16": 0.0}

    def add(self, before: Tensor, after: Tensor) -> None:
        """Count a weight into which an edit is folded."""
        chunks = (weight.flatten().split(_CHUNK) for weight in (after, before))
        for new, old in zip(*chunks, strict=True):
            self._add(Tensor.sub, new, old)

    def add_factors(self, up: Tensor, down: Tensor) -> None:
        """Count a LoRA's two factors, which are rounded and stay beside the weight."""
        self._add(Tensor.matmul, up, down)

    def _add(self, change_of: Callable[..., Tensor], *tensors: Tensor) -> None:
        intended = change_of(*(tensor.float() for tensor in tensors))
        self._intended += intended.square().sum().item()
        for name in self._lost:
            kept = change_of(*(tensor.to(DTYPES[name]).float() for tensor in tensors))
            self._lost[name] += (kept - intended).square().sum().item()

    @property
    def survives(self) -> dict[str, float]:
        """The percentage of the edit's squared norm that is kept. Added noise counts as loss."""
        intended = self._intended or 1
        return {name: max(0.0, 100 * (1 - lost / intended)) for name, lost in self._lost.items()}
