"""Temporary changes to how a model runs. Every change is undone when its context ends."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import save_on_cpu

from unskew.models.model import Model

Attach = Callable[[], AbstractContextManager[None]]


class StopForward(Exception):
    """Raised by a hook, to end a forward pass that has given what was wanted."""


@contextmanager
def frozen(network: nn.Module) -> Iterator[None]:
    """Switch off dropout and the weights' gradients, and restore both afterwards."""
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
    """Allow a backward pass through the frozen model."""
    # The graph would hold every offloaded weight on the accelerator.
    offloads = model.is_offloaded and model.device.type != "cpu"
    with frozen(model.network), torch.enable_grad(), save_on_cpu() if offloads else nullcontext():
        yield


@contextmanager
def registered(hooks: Mapping[Any, Callable[..., Any]], before: bool = False) -> Iterator[None]:
    """Give every module its forward hook, or with `before` its forward pre-hook."""
    with ExitStack() as stack:
        for module, hook in hooks.items():
            register = module.register_forward_pre_hook if before else module.register_forward_hook
            stack.enter_context(register(hook))
        yield


def rows_of(states: Tensor, reads: Tensor) -> Tensor:
    return states.flatten(0, -2).index_select(0, reads.to(states.device))


@contextmanager
def last_layer_at(model: Model, reads: Tensor) -> Iterator[None]:
    """Run the rest of the last layer only on the slots that are read.

    After the last attention, no slot affects another slot.
    """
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
    gathering = {model.projection(path): gather for path in (attention, *mlp_in)}
    scattering = {model.projection(path): scatter for path in (attention, *mlp_out)}
    with registered(gathering, before=True), registered(scattering):
        yield


@contextmanager
def overridden(
    forwards: Mapping[nn.Module, Callable[..., Any]], name: str = "forward"
) -> Iterator[None]:
    """Replace the method `name` of every module by the given function."""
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
