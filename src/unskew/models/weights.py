"""Reads a model's weights, and runs the model on substitutes. Weights are never written to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.core_model_loading import revert_weight_conversion


@contextmanager
def substituted(network: nn.Module, tensors: Mapping[nn.Parameter, Tensor]) -> Iterator[None]:
    """Gradients reach the substitutes. A tied weight is replaced wherever it is used."""
    slots: list[tuple[dict[str, Any], str, nn.Parameter]] = [
        (module._parameters, name, weight)
        for module in network.modules()
        for name, weight in module._parameters.items()
        if weight is not None and weight in tensors
    ]
    try:
        for held, name, weight in slots:
            held[name] = tensors[weight]
        yield
    finally:
        for held, name, weight in slots:
            held[name] = weight


def device_of(module: nn.Module) -> torch.device:
    """Return the device on which a module runs. If it is offloaded, its weights are elsewhere."""
    hooks = (getattr(each, "_hf_hook", None) for each in module.modules())
    places = (getattr(hook, "execution_device", None) for hook in hooks)
    place = next((each for each in places if each is not None), None)
    return next(module.parameters()).device if place is None else torch.device(place)


def name_in_files(network: PreTrainedModel, name: str) -> str:
    """Return a weight's name in the checkpoint. transformers renames some weights on loading."""
    weight = torch.empty_like(network.get_parameter(name), device="meta")
    found = revert_weight_conversion(network, {name: weight})
    return next((key for key, each in found.items() if each is weight), name)


def stored(owner: nn.Module, weight: Tensor) -> Tensor:
    """Return the values of a module's weight, and fetch them if they are offloaded."""
    if not weight.is_meta:
        return weight.detach()
    from accelerate.utils import align_module_device

    name = next(name for name, each in owner._parameters.items() if each is weight)
    with align_module_device(owner):
        return owner.get_parameter(name).detach()
