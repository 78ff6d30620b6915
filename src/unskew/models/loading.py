"""Loading a model by name, or adopting one that the caller has loaded."""

import copy
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    GenerationConfig,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from unskew.errors import InputError, first_line
from unskew.models.device_map import DeviceMap, MaxMemory, device_map_arguments
from unskew.models.families import FamilyLike, find_family
from unskew.models.files import (
    carries_adapter,
    commit_of,
    load_config,
    load_network,
    load_tokenizer,
    locate_model,
)
from unskew.models.hardware import explaining_oom, pick_device, pick_dtype
from unskew.models.model import Model, ModelSpec
from unskew.models.search import SearchModel, class_of, class_to_load

ModelLike = str | os.PathLike[str] | nn.Module
"""A hub id, a folder, or a model of transformers or of sentence-transformers."""

_SUPPORTED = "Use a masked or causal language model, or a sequence classifier."
_OTHER_HEAD = re.compile(
    r"For(\w*(?:Classification|QuestionAnswering|MultipleChoice|NextSentence|Regression|Reward"
    r"|Retrieval|Detection|Segmentation|CTC)\w*)"
)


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
    task: str | None = None
    """What the caller takes it for, which settles it where its files allow two."""
    query_prompt: str | None = None
    document_prompt: str | None = None

    def spec(self, needs_family: bool = True) -> ModelSpec:
        """Reads no weights."""
        spec, prompts = self._plain_spec(needs_family), (self.query_prompt, self.document_prompt)
        is_named = isinstance(self.model, str | os.PathLike)
        if found := class_to_load(spec, self.revision, self.task, None if is_named else self.model):
            given = None if is_named else self.model
            how = spec.name, self.revision, self.trust_remote_code, *prompts
            return replace(spec, search=SearchModel(found, *how, given))
        if prompts != (None, None):
            raise InputError(
                f"--query-prompt and --document-prompt are for embedders and rerankers, and "
                f"{spec.label} is neither. Leave them out."
            )
        return spec

    @property
    def _network(self) -> Any:
        """Of a loaded model."""
        given: Any = self.model
        return given.transformers_model or given if class_of(given) else given

    def _plain_spec(self, needs_family: bool) -> ModelSpec:
        if class_of(self.model):
            tokenizer = getattr(self.model, "tokenizer", None)
            return replace(self, tokenizer=tokenizer)._of_loaded(self._network, needs_family)
        if not isinstance(self.model, str | os.PathLike):
            return self._of_loaded(self._network, needs_family)
        self._require_devices()
        name, revision, trusted = locate_model(self.model), self.revision, self.trust_remote_code
        config = load_config(name, revision, trusted)
        architecture = (config.architectures or [""])[0]
        _refuse_quantised(name, config)
        _refuse_other_tasks(name, architecture, config)
        family = find_family(config.model_type, self.family, needs_family)
        tokenizer = self.tokenizer or load_tokenizer(name, revision, trusted)
        commit = commit_of(name, revision) or revision
        return ModelSpec(config, tokenizer, family, name, commit, architecture)

    def load(self, spec: ModelSpec, auto_class: Any) -> Model:
        if not isinstance(self.model, str | os.PathLike):
            return Model(**vars(spec), network=self._network)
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

    def _require_devices(self) -> None:
        if isinstance(self.device_map, Mapping):
            for place in self.device_map.values():
                if place != "disk":
                    pick_device(place)
        elif self.device and self.device_map is None:
            pick_device(self.device)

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
            raise InputError("A loaded model needs its tokenizer. Pass it as tokenizer=...")
        if any(weight.is_meta for weight in network.parameters()) and not any(
            hasattr(module, "_hf_hook")
            for module in network.modules()  # Offloaded, if so.
        ):
            raise InputError(
                f"This {architecture} has weights on the meta device, which holds no numbers. Load "
                "it on a real device, such as cpu."
            )
        _refuse_quantised(architecture, network.config)
        _refuse_other_tasks("The model", architecture, network.config)
        family = find_family(network.config.model_type, self.family, needs_family)
        name = network.name_or_path or ""
        if name and Path(name).is_dir():
            name = str(Path(name).resolve())
        return ModelSpec(network.config, self.tokenizer, family, name, None, architecture)


def save_copy(model: Model, folder: str) -> None:
    """save_pretrained() writes to a model's settings and refuses some, so it is given a twin."""
    if carries_adapter(model.network):
        raise InputError(
            f"This {model.architecture} carries a PEFT adapter, which would be saved in place of "
            "its weights. Load the base model alone, and merge the adapter with "
            "peft.PeftModel.from_pretrained(base, ADAPTER).merge_and_unload()."
        )
    if model.search:
        model.search.modules.save(folder, create_model_card=False)
        return
    twin: Any = copy.copy(model.network)  # It shares the weights.
    twin.config = copy.deepcopy(twin.config)
    misplaced = twin.config._get_generation_parameters()
    for name in misplaced.keys() & vars(twin.config).keys():
        delattr(twin.config, name)
    if twin.can_generate():
        settings, twin.generation_config = copy.deepcopy(twin.generation_config), GenerationConfig()
        vars(settings).update(misplaced, compile_config=None)
        try:
            settings.validate()  # As loading does, which lets unused settings pass.
        except ValueError as error:
            raise InputError(
                f"transformers could not load this model's generation settings again "
                f"({first_line(error)}). Correct model.generation_config."
            ) from error
    twin.save_pretrained(folder)
    if twin.can_generate():
        settings.to_json_file(Path(folder) / "generation_config.json")
    model.tokenizer.save_pretrained(folder)


def _refuse_other_tasks(name: str, architecture: str, config: PreTrainedConfig) -> None:
    """Before the family is sought, as no description would help.

    Loaded as a language model, one with tied embeddings would lose its own head without a word.
    """
    if architecture.endswith("ForSequenceClassification"):
        return
    if head := _OTHER_HEAD.search(architecture):
        task = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", head[1]).lower()
        raise InputError(
            f"{name} is a {architecture}, and a head for {task} is not supported. {_SUPPORTED}"
        )
    # Those that fill masks, as BART does, are left to their description.
    if getattr(config, "is_encoder_decoder", False) and (
        type(config) not in MODEL_FOR_MASKED_LM_MAPPING
    ):
        raise InputError(
            f"{name} is an encoder-decoder model ({config.model_type}), which is not supported, "
            f"with or without a family description. {_SUPPORTED}"
        )


def _refuse_quantised(name: str, config: object) -> None:
    if getattr(config, "quantization_config", None):
        raise InputError(
            f"{name} is quantised, and a small edit does not survive in quantised weights. Use its "
            "full-precision checkpoint, and quantise the exported model afterwards."
        )
