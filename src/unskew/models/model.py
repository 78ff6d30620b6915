"""A model with its tokenizer and family, so that all architectures are addressed alike."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.models.families import UNDESCRIBED, Family, Part, find_family
from unskew.models.projections import Projection, find_projection, matrix
from unskew.models.saved_adapter import SavedAdapter
from unskew.models.search import SearchModel
from unskew.models.weights import device_of

# A small change to a router sends tokens to other experts, so it has no small effect.
_ROUTERS = {"router", "gate", "shared_expert_gate"}
# DeBERTa runs these on its position embeddings.
_OF_POSITIONS = {"pos_key_proj", "pos_query_proj"}


@dataclass(frozen=True)
class ModelSpec:
    """All that is known of a model before its weights are loaded."""

    config: PreTrainedConfig
    tokenizer: PreTrainedTokenizerBase
    family: Family
    name: str
    """The hub id or folder it came from; empty for a model built in memory."""
    revision: str | None
    architecture: str
    """The name of the model's class."""
    search: SearchModel | None = field(default=None, kw_only=True)
    checkpoint: tuple[str, str | None] = field(default=("", None), kw_only=True)
    """The name and revision to load weights from. An adapter's are its base's."""
    adapter: SavedAdapter | None = field(default=None, kw_only=True)

    @property
    def label(self) -> str:
        return self.name or self.architecture

    @property
    def serving_tokenizer(self) -> PreTrainedTokenizerBase:
        """The tokenizer that serves the model. sentence-transformers configures its own."""
        return self.search.modules.tokenizer if self.search else self.tokenizer

    @property
    def is_described(self) -> bool:
        return self.family is not UNDESCRIBED[self.family.kind]

    @property
    def text_config(self) -> PreTrainedConfig:
        """The language model's configuration, which a multimodal model keeps apart."""
        return self.config.get_text_config()

    @property
    def has_causal_attention(self) -> bool:
        return self.family.kind == "causal"

    @property
    def vocabulary_size(self) -> int:
        return int(self.text_config.vocab_size)

    @property
    def first_position(self) -> int:
        return int(self.config.pad_token_id) + 1 if self.family.positions_follow_padding else 0

    @property
    def max_tokens(self) -> int:
        positions = getattr(self.text_config, "max_position_embeddings", None)
        stated = int(self.tokenizer.model_max_length)
        if not self.is_described:  # Its positions may not count from 0, or have no limit.
            return min(stated, positions if positions and positions > 0 else stated)
        return int(positions or stated) - self.first_position

    @property
    def attention_window(self) -> int:
        """Up to this length, every token can attend to every other."""
        limits = ("sliding_window", "attention_chunk_size", "window_size")
        windows = [getattr(self.text_config, limit, None) for limit in limits]
        return min([self.max_tokens, *(window for window in windows if window)])

    def require_sites(self, level: str | None, who: str) -> None:
        """Refuse a model in which the method `who` cannot rank or edit sites of this `level`."""
        remedy = "Use --method balance or adapter, or locate {}."
        if self.family.has_experts and level == "neurons":
            raise InputError(
                f"{self.label} is a mixture of experts, where a token meets only a few experts' "
                f"neurons, so {who} cannot compare them. {remedy.format('heads or weights')}"
            )
        if self.family.has_experts and level == "all weights":
            raise InputError(
                f"{self.label} is a mixture of experts. {who} would train them, and transformers "
                "fuses them on loading, so the result could not be exported. Use --method balance "
                "or pcgu, which leave the experts alone."
            )
        layer_types = getattr(self.text_config, "layer_types", None) or ()
        if level == "heads" and "linear_attention" in layer_types:
            raise InputError(
                f"{self.label} has layers of linear attention, which forms no attention "
                f"probabilities for {who} to rank heads by. {remedy.format('neurons')}"
            )


@dataclass(frozen=True)
class Model(ModelSpec):
    network: PreTrainedModel

    def __post_init__(self) -> None:
        # Touching every part now turns a wrong description into an error before any work.
        for layer in range(len(self.blocks) if self.is_described else 0):
            self.path(layer, "attention_out")
            for inside in self.family.mlp_in:
                self.projection(self.path_in(layer, inside))
            if not self.family.has_experts:
                self.path(layer, "mlp_out")

    @property
    def body(self) -> nn.Module:
        """The module that gives the last hidden states. Llama 4's `base_model` is too much."""
        found: nn.Module = self.network.base_model
        if found is not self.network or self.network.get_output_embeddings() is None:
            return found
        return next((each for each in found.children() if isinstance(each, PreTrainedModel)), found)

    @cached_property
    def blocks(self) -> nn.ModuleList:
        if not self.is_described:
            find_family(self.config.model_type)  # It says how to describe one.
        blocks = dict(self.network.base_model.named_modules()).get(self.family.blocks)
        if not isinstance(blocks, nn.ModuleList) or not blocks:
            raise self.misdescribed(f"list of layers at {self.family.blocks!r}")
        return blocks

    def path_in(self, layer: int, inside: str) -> str:
        return f"{self.family.blocks}.{layer}.{inside}"

    def find_path(self, layer: int, part: Part) -> str | None:
        names = self.family.names(part)
        found = (name for name in names if find_projection(self.blocks[layer], name))
        return next((self.path_in(layer, name) for name in found), None)

    def path(self, layer: int, part: Part) -> str:
        if path := self.find_path(layer, part):
            return path
        names = " or ".join(repr(self.path_in(layer, name)) for name in self.family.names(part))
        raise self.misdescribed(f"linear layer at {names or part}")

    def projection(self, path: str) -> Projection:
        if not (projection := find_projection(self.network.base_model, path)):
            raise self.misdescribed(f"linear layer at {path!r}")
        return projection

    def layer_of(self, path: str) -> int:
        """The first layer whose output a change to this module can reach."""
        prefix = f"{self.family.blocks}."
        return int(path.removeprefix(prefix).split(".")[0]) if path.startswith(prefix) else 0

    @property
    def device(self) -> torch.device:
        """The device on which the inputs must be."""
        return device_of(self.network.get_input_embeddings())

    @cached_property
    def is_offloaded(self) -> bool:
        return any(weight.is_meta for weight in self.network.parameters())

    def require_resident(self) -> None:
        if self.is_offloaded:
            raise InputError(
                "This needs a gradient for every weight, and some weights are offloaded. Allow "
                "more --max-memory, or use balance, adapter, heads or neurons."
            )

    @property
    def dtype(self) -> torch.dtype:
        return self.network.dtype

    @property
    def width(self) -> int:
        return len(matrix(self.projection(self.path(0, "attention_out"))))

    def paths(self, *parts: Part) -> list[str]:
        """Return the paths of these parts, layer by layer. A layer may lack a part."""
        found = (self.find_path(n, part) for n in range(len(self.blocks)) for part in parts)
        return list(filter(None, found))

    @cached_property
    def matrices(self) -> list[str]:
        """The paths of the layers' linear layers that read tokens, in order, but for routers."""
        skipped = {*(_ROUTERS if self.family.has_experts else {"router"}), *_OF_POSITIONS}
        return [
            self.path_in(layer, name)
            for layer, block in enumerate(self.blocks)
            for name, module in block.named_modules()
            if isinstance(module, Projection) and skipped.isdisjoint(name.split("."))
        ]

    def inputs(self, part: Part) -> int:
        """How many inputs this projection has in every layer."""
        widths = {matrix(self.projection(path)).shape[1] for path in self.paths(part)}
        if len(widths) > 1:
            raise InputError(
                f"The layers of {type(self.network).__name__} differ in width, so their neurons "
                "cannot be compared. Use --method balance, or if it was pruned, the whole model."
            )
        return widths.pop()

    @property
    def heads(self) -> int:
        """The number of heads in a layer. With grouped-query attention, the query heads."""
        return int(self.text_config.num_attention_heads)

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def misdescribed(self, missing: str) -> InputError:
        return InputError(
            f"{type(self.network).__name__} has no {missing}. Correct its [family] description "
            "(print(model) shows the names)."
        )
