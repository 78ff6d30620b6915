"""Temporary changes to how a stock model runs. Each is undone when its context ends."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from unskew.models.model import Model

Attach = Callable[[], AbstractContextManager[None]]


class StopForward(Exception):
    """Raised by a hook, to end a forward pass that has given what was wanted."""


@contextmanager
def frozen(network: nn.Module) -> Iterator[None]:
    """No dropout and no weight gradients, leaving a caller's model as it was."""
    training = [module for module in network.modules() if module.training]
    learning = [weight for weight in network.parameters() if weight.requires_grad]
    for module in training:
        module.training = False
    for weight in learning:
        weight.requires_grad_(False)
    try:
        yield
    finally:
        for module in training:
            module.training = True
        for weight in learning:
            weight.requires_grad_(True)


@contextmanager
def with_gradients(model: Model) -> Iterator[None]:
    """For a backward pass through the frozen model."""
    with frozen(model.network), torch.enable_grad(), ExitStack() as stack:
        if model.is_offloaded and model.device.type != "cpu":
            # The graph would hold every offloaded weight on the accelerator.
            stack.enter_context(torch.autograd.graph.save_on_cpu())
        yield


def rows_of(states: Tensor, reads: Tensor) -> Tensor:
    return states.flatten(0, -2).index_select(0, reads.to(states.device))


@contextmanager
def last_layer_at(model: Model, reads: Tensor) -> Iterator[None]:
    """After the last attention no slot affects another, so run only those that are read."""
    shape: Sequence[int] = ()

    def gather(_: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor]:
        nonlocal shape
        shape = args[0].shape[:-1]
        return (rows_of(args[0], reads),)

    def scatter(_: nn.Module, args: Any, output: Tensor) -> Tensor:
        full = output.new_zeros(*shape, output.shape[-1])
        return full.flatten(0, -2).index_copy(0, reads.to(full.device), output).view_as(full)

    last, family = len(model.blocks) - 1, model.family
    attention = model.path(last, "attention_out")
    mlp_in = [model.path_in(last, name) for name in family.mlp_in]
    mlp_out = [] if family.has_experts else [model.path(last, "mlp_out")]
    with ExitStack() as stack:
        for path in (attention, *mlp_in):
            stack.enter_context(model.projection(path).register_forward_pre_hook(gather))
        for path in (attention, *mlp_out):
            stack.enter_context(model.projection(path).register_forward_hook(scatter))
        yield


@contextmanager
def overridden(
    forwards: Mapping[nn.Module, Callable[..., Any]], name: str = "forward"
) -> Iterator[None]:
    # Accelerate and others already override `forward` on the instance.
    earlier = {module: vars(module).get(name) for module in forwards}
    for module, forward in forwards.items():
        vars(module)[name] = forward
    try:
        yield
    finally:
        for module, override in earlier.items():
            del vars(module)[name]
            if override is not None:
                vars(module)[name] = override
