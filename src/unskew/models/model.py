"""A model, its tokenizer and its family, behind one vocabulary."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.models.families import UNDESCRIBED, Family, Part
from unskew.models.projections import Projection, find_projection, matrix
from unskew.models.search import SearchModel
from unskew.models.weights import device_of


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
    """The name of its class."""
    search: SearchModel | None = field(default=None, kw_only=True)

    @property
    def label(self) -> str:
        return self.name or self.architecture

    @property
    def is_described(self) -> bool:
        return self.family is not UNDESCRIBED

    @property
    def has_causal_attention(self) -> bool:
        return self.family.kind == "causal"

    @property
    def vocabulary_size(self) -> int:
        return int(self.config.get_text_config().vocab_size)

    @property
    def first_position(self) -> int:
        return int(self.config.pad_token_id) + 1 if self.family.positions_follow_padding else 0

    @property
    def max_tokens(self) -> int:
        positions = getattr(self.config, "max_position_embeddings", None)
        stated = int(self.tokenizer.model_max_length)
        if not self.is_described:  # Its positions may not count from 0, or have no limit.
            return min(stated, positions if positions and positions > 0 else stated)
        return int(positions or stated) - self.first_position

    @property
    def attention_window(self) -> int:
        """Up to this length, every token can attend to every other."""
        limits = ("sliding_window", "attention_chunk_size", "window_size")
        windows = [getattr(self.config, limit, None) for limit in limits]
        return min([self.max_tokens, *(window for window in windows if window)])


@dataclass(frozen=True)
class Model(ModelSpec):
    network: PreTrainedModel

    def __post_init__(self) -> None:
        # Touching every part now turns a wrong description into an error before any work.
        for layer in range(len(self.blocks) if self.is_described else 0):
            for inside in (self.family.attention_out, *self.family.mlp_in, self.family.mlp_out):
                self.projection(self.path_in(layer, inside))

    @cached_property
    def blocks(self) -> nn.ModuleList:
        blocks = dict(self.network.base_model.named_modules()).get(self.family.blocks)
        if not isinstance(blocks, nn.ModuleList) or not blocks:
            raise self.misdescribed(f"list of layers at {self.family.blocks!r}")
        return blocks

    def path_in(self, layer: int, inside: str) -> str:
        return f"{self.family.blocks}.{layer}.{inside}"

    def path(self, layer: int, part: Part) -> str:
        return self.path_in(layer, getattr(self.family, part))

    def projection(self, path: str) -> Projection:
        projection = find_projection(self.network.base_model, path)
        if projection is None:
            raise self.misdescribed(f"linear layer at {path!r}")
        return projection

    def layer_of(self, path: str) -> int:
        """The first layer whose output a change to this module can reach."""
        prefix = f"{self.family.blocks}."
        return int(path.removeprefix(prefix).split(".")[0]) if path.startswith(prefix) else 0

    @property
    def device(self) -> torch.device:
        """Where inputs go."""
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
        return len(matrix(self.projection(self.path(0, "mlp_out"))))

    def paths(self, part: Part) -> list[str]:
        return [self.path(layer, part) for layer in range(len(self.blocks))]

    @cached_property
    def matrices(self) -> list[str]:
        """The paths of all linear layers inside the layers, in order."""
        return [
            self.path_in(layer, name)
            for layer, block in enumerate(self.blocks)
            for name, module in block.named_modules()
            if isinstance(module, Projection)
        ]

    def inputs(self, part: Part) -> int:
        """How many inputs this projection has in every layer."""
        widths = {matrix(self.projection(path)).shape[1] for path in self.paths(part)}
        if len(widths) > 1:
            raise InputError(
                f"The layers of {type(self.network).__name__} differ in width, so their heads and "
                "neurons cannot be compared. Use the unpruned model, or --method balance."
            )
        return widths.pop()

    @property
    def heads(self) -> int:
        """In one layer. With grouped keys and values, these are the query heads."""
        return int(self.network.config.num_attention_heads)

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def misdescribed(self, missing: str) -> InputError:
        return InputError(
            f"{type(self.network).__name__} has no {missing}. If it is wrapped or carries "
            "adapters, merge them first; otherwise correct its [family] description "
            "(print(model) shows the names)."
        )
