"""Loading a model by name, or adopting one that the caller has loaded."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.models.device_map import DeviceMap, MaxMemory, device_map_arguments
from unskew.models.families import FamilyLike, find_family
from unskew.models.files import commit_of, load_config, load_network, load_tokenizer, locate_model
from unskew.models.hardware import explaining_oom, pick_device, pick_dtype
from unskew.models.model import Model, ModelSpec

ModelLike = str | os.PathLike[str] | PreTrainedModel


@dataclass(frozen=True)
class ModelSource:
    """A model as the caller gave it, with how to load it."""

    model: ModelLike
    tokenizer: PreTrainedTokenizerBase | None = None
    device: str | None = None
    dtype: str | None = None
    revision: str | None = None
    family: FamilyLike | None = None
    device_map: DeviceMap | None = None
    max_memory: MaxMemory | None = None
    trust_remote_code: bool = False

    def spec(self, needs_family: bool = True) -> ModelSpec:
        """Reads no weights."""
        if not isinstance(self.model, str | os.PathLike):
            return self._of_loaded(self.model, needs_family)
        name, revision, trusted = locate_model(self.model), self.revision, self.trust_remote_code
        config = load_config(name, revision, trusted)
        _refuse_quantised(name, config)
        family = find_family(config.model_type, self.family, needs_family)
        tokenizer = self.tokenizer or load_tokenizer(name, revision, trusted)
        commit, classes = commit_of(name, revision) or revision, config.architectures or [""]
        return ModelSpec(config, tokenizer, family, name, commit, classes[0])

    def load(self, spec: ModelSpec, auto_class: Any) -> Model:
        if not isinstance(self.model, str | os.PathLike):
            return Model(**vars(spec), network=self.model)
        spread, keep_for = device_map_arguments(self.device, self.device_map, self.max_memory)
        device = pick_device(self.device)
        options = {"dtype": pick_dtype(self.dtype, device, spec.config.dtype), **spread}
        network = load_network(
            spec.name, self.revision, self.trust_remote_code, auto_class, **options
        )
        keep_for(network)
        if not spread:
            with explaining_oom():
                network.to(device)
        return Model(**vars(spec) | {"config": network.config}, network=network)

    def _of_loaded(self, network: PreTrainedModel, needs_family: bool) -> ModelSpec:
        architecture = type(network).__name__
        if not isinstance(network, PreTrainedModel):
            raise InputError(
                f"A {architecture} is not a transformers model. Give a hub id, a folder or a "
                "loaded model (for a peft model, call merge_and_unload() first)."
            )
        if self.device or self.dtype or self.revision or self.device_map or self.max_memory:
            raise InputError(
                "device, dtype and revision apply to a model given by name, and so does a device "
                "map. Leave them out, and move or cast the loaded model yourself."
            )
        if self.tokenizer is None:
            raise InputError("A loaded model needs its tokenizer. Pass it as the second argument.")
        _refuse_quantised(architecture, network.config)
        family = find_family(network.config.model_type, self.family, needs_family)
        name = network.name_or_path or ""
        if name and Path(name).is_dir():
            name = str(Path(name).resolve())
        return ModelSpec(network.config, self.tokenizer, family, name, None, architecture)


def _refuse_quantised(name: str, config: object) -> None:
    if getattr(config, "quantization_config", None):
        raise InputError(
            f"{name} is quantised, and a small edit does not survive in quantised weights. Use its "
            "full-precision checkpoint, and quantise the exported model afterwards."
        )
