"""A bottleneck adapter. It is not linear, so it runs beside the model and never folds into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn.functional import gelu, linear

from unskew.patch.edit import Edit


@dataclass(frozen=True, eq=False)
class Adapter(Edit):
    """Turns a layer's output `h` into `h + up(gelu(down(h)))`. A later adapter sits above it."""

    type, linear_in = "adapter", ("up", "up_bias")
    axes: ClassVar = {"down": ("inner", "outer"), "down_bias": ("inner",)}
    axes |= {"up": ("outer", "inner"), "up_bias": ("outer",)}

    down: Tensor
    down_bias: Tensor
    up: Tensor
    up_bias: Tensor

    def fits(self, module: nn.Module, network: Any) -> bool:
        return bool(network.base_model.config.get_text_config().hidden_size == len(self.up))

    @contextmanager
    def attached(self, network: nn.Module) -> Iterator[None]:
        def adapt(_: nn.Module, args: Any, output: Any) -> Any:
            states = output[0] if isinstance(output, tuple) else output
            own = self.to(states.device)
            added = linear(
                gelu(linear(states.float(), own.down, own.down_bias)), own.up, own.up_bias
            )
            adapted = (states + added).to(states.dtype)
            return (adapted, *output[1:]) if isinstance(output, tuple) else adapted

        with self.target(network).register_forward_hook(adapt):
            yield
