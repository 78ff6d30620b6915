"""How much of an edit survives in half-precision weights."""

from torch import Tensor

from unskew.models.hardware import DTYPES

_HALVES = ("bfloat16", "float16")
_CHUNK = 2**22


class Rounding:
    """Holds the change between the rounded weights against the change that was meant."""

    def __init__(self) -> None:
        self._meant = 0.0
        self._lost = dict.fromkeys(_HALVES, 0.0)

    def add(self, before: Tensor, after: Tensor) -> None:
        for old, new in zip(
            *(each.flatten().split(_CHUNK) for each in (before, after)), strict=True
        ):
            meant = new - old.float()
            self._meant += meant.square().sum().item()
            for name in _HALVES:
                kept = new.to(DTYPES[name]).float() - old.to(DTYPES[name]).float()
                self._lost[name] += (kept - meant).square().sum().item()

    def add_factors(self, up: Tensor, down: Tensor) -> None:
        """Of a LoRA, whose two factors are rounded and stay beside the weight."""
        meant = up @ down
        self._meant += meant.square().sum().item()
        for name in _HALVES:
            kept = up.to(DTYPES[name]).float() @ down.to(DTYPES[name]).float()
            self._lost[name] += (kept - meant).square().sum().item()

    @property
    def survives(self) -> dict[str, float]:
        """In percent of the edit's squared norm. Noise counts as loss, like a step rounded away."""
        meant = self._meant or 1
        return {name: max(0.0, 100 * (1 - lost / meant)) for name, lost in self._lost.items()}
