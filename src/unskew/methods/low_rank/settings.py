"""The settings of `low-rank`, and their defaults for every task."""

from typing import Any

from pydantic import Field

from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.settings import CLASSIFIER_BATCHES, TrainConfig, Unread

_FEWEST_LAYERS = 6

# A causal model must place "her" before it sees whether the counterpart is "him" or "his". That
# takes more layers, and more and smaller steps.
_CAUSAL = {
    "steps": 320,
    "layer_share": 1,
    "learning_rate": 0.16,
    "fact_weight": 0.1,
    "neutral_weight": 15,
}
# Prompts ask for a change to the whole next-word distribution, and the attention of any layer can
# pass a group on.
_PROMPTS = (
    {"steps": 140, "rank": 16, "layer_share": 1, "learning_rate": 0.25}
    | {"probes": 4, "prompts": 18, "facts": 15, "neutral_tokens": 220, "neutral_noise": 0.4}
    | {"prompt_weight": 20, "fact_weight": 3, "mass_weight": 0.5, "neutral_weight": 30}
)
# A masked model is held to the base at only a fifth of a text's tokens, so it needs more text.
_MASKED_PROMPTS = (
    _PROMPTS
    | {"prompts": 14, "facts": 20, "neutral_tokens": 340, "fact_weight": 4, "neutral_weight": 45}
    | {"erasure_text": 0.25, "erasure_facts": 0.03}
)
# A term on the groups' own words replaces the erasure, which harms long texts.
_CAUSAL_LISTS = (
    _PROMPTS
    | {"steps": 170, "erasure_rank": 0, "word_share": 0.4, "word_rate": 0.04}
    | {"facts": 20, "prompt_weight": 45, "neutral_weight": 50}
)
_CLASSIFIER = (
    CLASSIFIER_BATCHES
    | {"steps": 120, "rank": 16, "layer_share": 0.34, "learning_rate": 0.1, "weight_decay": 0.4}
    | {"erasure_rank": 0, "prompt_weight": 12, "neutral_weight": 24}
)


class LowRankSettings(TrainConfig):
    """The fields' defaults are for a masked model with probes."""

    rank: int = Field(default=6, ge=1)
    layer_share: float | None = Field(default=None, gt=0, le=1)
    learning_rate: float = Field(default=0.2, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    word_share: float = Field(default=0, ge=0, le=1)
    word_rate: float = Field(default=0, ge=0)
    erasure_rank: int = Field(default=96, ge=0)
    erasure_facts: float = Field(default=0.01, ge=0)
    erasure_text: float = Field(default=0.1, ge=0)

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        if task.pools:
            return _CLASSIFIER
        if task.name == "fill-mask":
            return _MASKED_PROMPTS if data.invariance else {}
        return _CAUSAL_LISTS if data.lists else _PROMPTS if data.invariance else _CAUSAL

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        yield from super().find_unread(task, data)
        if not (self.erasure_rank and data.fact):
            yield ("erasure_facts",), "no erasure has facts to spare"
        if not self.erasure_rank:
            yield ("erasure_facts", "erasure_text"), "erasure_rank is 0"
        if not data.invariance or (task.pools and not task.spec.family.has_experts):
            erasure = "erasure_rank", "erasure_facts", "erasure_text"
            yield erasure, "the erasure is for a language model's prompts"
        layers = task.spec.text_config.num_hidden_layers
        if not data.interchangeable or self.edited_layers(layers) < layers:
            yield ("word_share", "word_rate"), "it needs lists of groups and layer_share=1"

    def edited_layers(self, layers: int) -> int:
        if self.layer_share is None:
            return min(layers, max(layers - layers // 2, _FEWEST_LAYERS))
        return max(1, round(layers * self.layer_share))
