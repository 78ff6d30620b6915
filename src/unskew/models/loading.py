"""Loading a model by name, or adopting one that the caller has loaded."""

import copy
import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import torch
from torch import nn
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.io.faults import refusing
from unskew.models import architectures
from unskew.models.conversion import revision_with_safetensors
from unskew.models.device_map import DeviceMap, MaxMemory, device_map_arguments
from unskew.models.families import UNDESCRIBED, FamilyLike, find_family
from unskew.models.files import (
    ask_the_hub_afresh,
    holds,
    load_config,
    load_network,
    load_tokenizer,
    locate_model,
    pinned,
)
from unskew.models.hardware import explaining_oom, pick_device, pick_dtype
from unskew.models.merging import has_adapter, merged_copy
from unskew.models.model import Model, ModelSpec
from unskew.models.saved_adapter import SavedAdapter
from unskew.models.search import MODULES, SearchModel, class_of, class_to_load


class Pipeline(Protocol):
    """Stands in for transformers' Pipeline class, which is slow to import."""

    model: Any
    tokenizer: Any


ModelLike = str | os.PathLike[str] | nn.Module | Pipeline
"""A hub id, a folder, a pipeline, or a model of transformers, peft or sentence-transformers."""


def without_pipeline(given: Any) -> Any:
    names = (each.__module__ for each in type(given).__mro__)
    return given.model if "transformers.pipelines.base" in names else given


def network_and_tokenizer(given: Any) -> tuple[Any, PreTrainedTokenizerBase | None]:
    """Take a pipeline or a sentence-transformers model apart. A plain model has no tokenizer."""
    if class_of(given):
        return given.transformers_model or given, getattr(given, "tokenizer", None)
    network = without_pipeline(given)
    return network, None if network is given else given.tokenizer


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
    """The task that the caller named. It decides if the model's files allow two tasks."""
    query_prompt: str | None = None
    document_prompt: str | None = None

    def __post_init__(self) -> None:
        if (model := without_pipeline(given := self.model)) is not given:
            vars(self).update(model=model, tokenizer=self.tokenizer or vars(given)["tokenizer"])

    def spec(self, needs_family: bool = True) -> ModelSpec:
        """Read the configuration and the tokenizer, but no weights."""
        is_named = isinstance(self.model, str | os.PathLike)
        spec = self._of_named(needs_family) if is_named else self._of_loaded(needs_family)
        files, given = spec.checkpoint, None if is_named else self._loaded
        if spec.adapter and holds(spec.name, self.revision, MODULES):
            files = spec.name, self.revision
        prompts = self.query_prompt, self.document_prompt
        found = class_to_load(spec.label, spec.architecture, spec.config, files, self.task, given)
        if found:
            name, revision = files if is_named else (spec.name, None)
            trusted = self.trust_remote_code
            search = SearchModel(found, spec.tokenizer, name, revision, trusted, *prompts, given)
            return replace(spec, search=search)
        if prompts != (None, None):
            raise InputError(
                f"--query-prompt and --document-prompt are for embedders and rerankers, and "
                f"{spec.label} is neither. Leave them out."
            )
        # An encoder's row does not describe the same architecture as a decoder.
        is_encoder = not (needs_family or spec.has_causal_attention)
        is_other = is_encoder and architectures.is_decoder(spec.config)
        is_classifier = spec.architecture.endswith("ForSequenceClassification")
        if (is_other or not spec.is_described) and not is_classifier:
            kind = architectures.kind_of(spec.label, spec.architecture, spec.config)
            return replace(spec, family=UNDESCRIBED[kind])
        return spec

    def load(self, spec: ModelSpec, auto_class: Any) -> Model:
        if not isinstance(self.model, str | os.PathLike):
            return Model(**vars(spec), network=network_and_tokenizer(self._loaded)[0])
        spread, keep_for = device_map_arguments(self.device, self.device_map, self.max_memory)
        device = pick_device(self.device)
        dtype = pick_dtype(self.dtype, device, spec.config.dtype)
        load: Any = partial(load_network, trusted=self.trust_remote_code, auto_class=auto_class)
        options = architectures.dequantising(spec.config)
        if not (adapter := spec.adapter):
            network = load(*spec.checkpoint, dtype=dtype, **options, **spread)
        else:
            # Merge on the CPU and before any rounding, so that a patch always finds equal weights.
            exact = dtype if dtype == spec.config.dtype else torch.float32
            options |= {"config": copy.deepcopy(spec.config), "supplied": adapter.shapes}
            network = adapter.merged_into(load(*spec.checkpoint, dtype=exact, **options))
            if exact != dtype or spread:
                scratch = TemporaryDirectory(prefix="unskew-merged-")
                _save_network(network, scratch.name)
                del network
                network = load(scratch.name, None, dtype=dtype, **spread)
                weakref.finalize(network, scratch.cleanup)
        network.name_or_path = spec.name
        keep_for(network)
        if not spread:
            with explaining_oom():
                network.to(device)
        return Model(**vars(spec) | {"config": network.config}, network=network)

    @cached_property
    def _loaded(self) -> Any:
        given: Any = self.model
        if not has_adapter(given):
            return given
        architectures.refuse_quantised("The adapter's base", getattr(given, "config", None))
        return merged_copy(given)

    def _of_named(self, needs_family: bool) -> ModelSpec:
        self._require_devices()
        ask_the_hub_afresh()
        assert isinstance(self.model, str | os.PathLike)
        name, revision, trusted = locate_model(self.model), self.revision, self.trust_remote_code
        if adapter := SavedAdapter.find(name, revision):
            base, config = adapter.base(trusted)
            revision = adapter.config.revision
        else:
            base, config = name, load_config(name, revision, trusted)
        architecture = (config.architectures or [""])[0]
        if not architectures.dequantising(config):
            architectures.refuse_quantised(base, config)
        architectures.refuse_other_tasks(name, architecture, config)
        config = architectures.as_loaded(architecture, config)
        family = find_family(config.model_type, self.family, needs_family)
        if (converted := revision_with_safetensors(base, revision)) != revision:
            revision = converted
            load_config(base, revision, trusted)  # An export copies it from that revision's files.
        own = (name, self.revision) if adapter else (base, revision)
        files = own if adapter and holds(*own, "tokenizer_config.json") else (base, revision)
        tokenizer = self.tokenizer or load_tokenizer(*files, trusted)
        known = config, tokenizer, family, name, pinned(*own), architecture
        return ModelSpec(*known, checkpoint=(base, revision), adapter=adapter)

    def _require_devices(self) -> None:
        if isinstance(self.device_map, Mapping):
            for place in self.device_map.values():
                if place != "disk":
                    pick_device(place)
        elif self.device and self.device_map is None:
            pick_device(self.device)

    def _of_loaded(self, needs_family: bool) -> ModelSpec:
        network, own_tokenizer = network_and_tokenizer(self._loaded)
        tokenizer = own_tokenizer or self.tokenizer
        architecture = type(network).__name__
        if not isinstance(network, PreTrainedModel):
            raise InputError(
                f"A {architecture} is not a transformers model. Give a hub id, a folder, a "
                "loaded model or a pipeline."
            )
        if self.device or self.dtype or self.revision or self.device_map or self.max_memory:
            raise InputError(
                "device, dtype and revision apply to a model given by name, and so does a device "
                "map. Leave them out, and move or cast the loaded model yourself."
            )
        if tokenizer is None:
            raise InputError("A loaded model needs its tokenizer. Pass it as tokenizer=...")
        is_offloaded = any(hasattr(module, "_hf_hook") for module in network.modules())
        if any(weight.is_meta for weight in network.parameters()) and not is_offloaded:
            raise InputError(
                f"This {architecture} has weights on the meta device, which holds no numbers. Load "
                "it on a real device, such as cpu."
            )
        architectures.refuse_quantised(architecture, network.config)
        architectures.refuse_other_tasks("The model", architecture, network.config)
        family = find_family(network.config.model_type, self.family, needs_family)
        return ModelSpec(network.config, tokenizer, family, name_of(network), None, architecture)


def name_of(network: PreTrainedModel) -> str:
    """Return the model's name. A folder is made absolute, so it is never taken for a hub id."""
    name = network.name_or_path or ""
    return str(Path(name).resolve()) if name and Path(name).is_dir() else name


def save_copy(model: Model, folder: str) -> None:
    if model.search:
        model.search.modules.save(folder, create_model_card=False)
        return
    _save_network(model.network, folder)
    model.tokenizer.save_pretrained(folder)


def _save_network(network: PreTrainedModel, folder: str) -> None:
    """Save a shallow copy, because save_pretrained() changes some settings and refuses others."""
    twin: Any = copy.copy(network)  # It shares the weights.
    twin.config = copy.deepcopy(twin.config)
    misplaced = twin.config._get_generation_parameters()
    for name in misplaced.keys() & vars(twin.config).keys():
        delattr(twin.config, name)
    if twin.can_generate():
        settings, twin.generation_config = copy.deepcopy(twin.generation_config), GenerationConfig()
        vars(settings).update(misplaced, compile_config=None)
        fault = "transformers could not load this model's generation settings again"
        with refusing(fault, "Correct model.generation_config.", ValueError):
            settings.validate()  # As loading does, which lets unused settings pass.
    twin.save_pretrained(folder)
    if twin.can_generate():
        settings.to_json_file(Path(folder) / "generation_config.json")
