"""Ways to make a stock model do less work. Each is undone when its context ends."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from unskew.models.model import Model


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
def recording(model: Model) -> Iterator[None]:
    """For a backward pass. Its graph would hold every offloaded weight on the accelerator."""
    spills = model.is_offloaded and model.device.type != "cpu"
    with torch.enable_grad(), torch.autograd.graph.save_on_cpu() if spills else nullcontext():
        yield


def rows_of(states: Tensor, reads: Tensor) -> Tensor:
    return states.flatten(0, -2).index_select(0, reads.to(states.device))


@contextmanager
def head_at(model: Model, reads: Tensor) -> Iterator[None]:
    """Project only the slots that are read onto the vocabulary."""
    with model.head.register_forward_pre_hook(lambda _, args: (rows_of(args[0], reads)[None],)):
        yield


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

    block, family = model.blocks[-1], model.family
    with ExitStack() as stack:
        for name in (family.attention_out, *family.mlp_in):
            stack.enter_context(block.get_submodule(name).register_forward_pre_hook(gather))
        for name in (family.attention_out, family.mlp_out):
            stack.enter_context(block.get_submodule(name).register_forward_hook(scatter))
        yield


@contextmanager
def output_gradients(
    model: Model, paths: Sequence[str], receive: Callable[[str, Tensor], None]
) -> Iterator[None]:
    """In a backward pass, hand over the gradient at each projection's output, a row per slot."""

    def watch(path: str, _: nn.Module, args: Any, output: Tensor) -> Tensor:
        watched = output if output.requires_grad else output.detach().requires_grad_()
        watched.register_hook(lambda gradient: receive(path, gradient.flatten(0, -2).float()))
        return watched.clone()  # The model may go on to change it in place.

    with ExitStack() as stack:
        for path in paths:
            stack.enter_context(model.projection(path).register_forward_hook(partial(watch, path)))
        yield


def replaced(blocks: Sequence[nn.Module], output: Any) -> AbstractContextManager[None]:
    """Make these blocks return a stored output at no cost."""
    return overridden(dict.fromkeys(blocks, lambda *args, **kwargs: output))


@contextmanager
def overridden(forwards: Mapping[nn.Module, Callable[..., Any]]) -> Iterator[None]:
    # Accelerate and others already override `forward` on the instance.
    earlier = {module: vars(module).get("forward") for module in forwards}
    for module, forward in forwards.items():
        vars(module)["forward"] = forward
    try:
        yield
    finally:
        for module, override in earlier.items():
            del vars(module)["forward"]
            if override is not None:
                vars(module)["forward"] = override
