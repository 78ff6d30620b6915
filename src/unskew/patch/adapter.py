"""A bottleneck adapter. It is not linear, so it runs beside the model and never folds into it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from torch import Tensor, nn
from torch.nn.functional import gelu, linear

from unskew.patch.edit import Edit, are_floats


@dataclass(frozen=True, eq=False)
class Adapter(Edit):
    """Turns a layer's output `h` into `h + up(gelu(down(h)))`. A later adapter sits above it."""

    type = "adapter"

    down: Tensor
    down_bias: Tensor
    up: Tensor
    up_bias: Tensor

    @property
    def is_zero(self) -> bool:
        return not (self.up.any() or self.up_bias.any())

    @property
    def is_sound(self) -> bool:
        return (
            are_floats(2, self.down, self.up)
            and are_floats(1, self.down_bias, self.up_bias)
            and self.down.shape == self.up.T.shape == (len(self.down_bias), len(self.up_bias))
        )

    def scaled(self, strength: float) -> Self:
        return replace(self, up=self.up * strength, up_bias=self.up_bias * strength)

    def target(self, network: nn.Module) -> nn.Module:
        base: Any = network.get_submodule("base_model")
        with suppress(AttributeError):
            layer: nn.Module = base.get_submodule(self.path)
            if base.config.get_text_config().hidden_size == len(self.up):
                return layer
        raise self.misfit()

    @contextmanager
    def attached(self, network: nn.Module) -> Iterator[None]:
        def adapt(_: nn.Module, args: Any, output: Any) -> Any:
            states = output[0] if isinstance(output, tuple) else output
            down, down_bias, up, up_bias = (
                each.to(states.device) for each in self.tensors.values()
            )
            added = linear(gelu(linear(states.float(), down, down_bias)), up, up_bias)
            adapted = (states + added).to(states.dtype)
            return (adapted, *output[1:]) if isinstance(output, tuple) else adapted

        with self.target(network).register_forward_hook(adapt):
            yield
