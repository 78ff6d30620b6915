"""Merges a loaded model's PEFT adapters into its weights."""

import copy
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from unskew.errors import InputError
from unskew.io.faults import refusing

_FAULT = "cannot be merged into its base's weights"
_REMEDY = "Use an adapter that can, such as a LoRA, or the base alone."


def has_adapter(model: object) -> bool:
    """Whether the model carries a PEFT adapter. This avoids importing peft, which is slow."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    return any(_comes_from_peft(each) for each in modules)


def merged_copy(model: nn.Module) -> nn.Module:
    """Return a merged copy that shares the unchanged weights. `model` stays as it was."""
    if any(weight.is_meta for weight in model.parameters()):
        raise InputError(
            "This model has an adapter and offloaded weights, so it cannot be merged as it is. "
            "Give the adapter's folder or hub id."
        )
    shared: dict[int, Any] = {
        id(weight): nn.Parameter(weight.data, weight.requires_grad) for weight in model.parameters()
    }
    twin = merged(copy.deepcopy(model, shared))
    for network in (each for each in twin.modules() if isinstance(each, PreTrainedModel)):
        # That is the name of the base, which has other weights.
        network.name_or_path = network.config.name_or_path = ""
    return twin


def merged(model: nn.Module) -> nn.Module:
    """Merge in place. peft's merge_and_unload() misses adapters that transformers has loaded."""
    for module in model.modules():
        for config in getattr(module, "peft_config", {}).values():
            require_mergeable(config, "The adapter")
    errors = NotImplementedError, ValueError, TypeError
    with refusing(f"The adapter {_FAULT}", _REMEDY, *errors):
        plain: nn.Module = _unloaded(model)
    for network in (each for each in plain.modules() if isinstance(each, PreTrainedModel)):
        vars(network).pop("peft_config", None)
        if vars(network).pop("_hf_peft_config_loaded", False):
            # save_pretrained() would give the weights the names of the adapter's file.
            vars(network).pop("_weight_conversions", None)
        head = network.get_output_embeddings()
        if head is not None and head.weight is not network.get_input_embeddings().weight:
            for config in (network.config, network.config.get_text_config()):
                config.tie_word_embeddings = False
    return plain


def require_mergeable(config: Any, name: str) -> None:
    kind = config.peft_type.value
    if config.is_prompt_learning or config.is_adaption_prompt or kind == "XLORA":
        raise InputError(f"{name} {_FAULT} (it is of type {kind}). {_REMEDY}")


def _comes_from_peft(module: nn.Module) -> bool:
    return any(each.__module__.startswith("peft.") for each in type(module).__mro__)


def _unloaded(module: Any) -> Any:
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils.other import AuxiliaryTrainingWrapper

    if isinstance(module, BaseTunerLayer | AuxiliaryTrainingWrapper):
        return _unloaded(_merged_layer(module))
    if _comes_from_peft(module):  # It wraps the whole model.
        return _unloaded(next(m for m in module.modules() if not _comes_from_peft(m)))
    for name, child in module.named_children():
        setattr(module, name, _unloaded(child))
    return module


def _merged_layer(layer: Any) -> Any:
    # Merging writes in place, and a weight may be the caller's, or tied to another layer.
    for module in layer.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            setattr(module, name, nn.Parameter(weight.detach().clone(), weight.requires_grad))
    is_on = not layer.disable_adapters
    if not is_on and getattr(layer, "merged", False):
        layer.unmerge()
    if hasattr(layer, "unload_and_optionally_merge_module"):
        return layer.unload_and_optionally_merge_module(is_on, False, None)
    if is_on and not layer.merged:
        layer.merge()
    return layer.get_base_layer()
