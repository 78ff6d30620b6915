"""The settings that methods share. docs/methods.md describes every setting."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from pydantic import Field

from unskew.settings import Settings
from unskew.tasks.task import Task
from unskew.training.data import TrainData

Unread = Iterator[tuple[Iterable[str], str]]
"""The names of settings that have no effect, and the reason why they have none."""


class MethodSettings(Settings):
    """The base class of a method's settings."""

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        """The defaults for this task and data, where they differ from the fields' defaults."""
        return {}

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        """The settings that have no effect with this task, this data and the other settings."""
        yield from ()

    def with_defaults(self, task: Task, data: TrainData) -> Self:
        return self.model_validate(self.defaults(task, data) | self.model_dump(exclude_unset=True))

    def unread(self, task: Task, data: TrainData) -> dict[str, str]:
        """Maps every setting that has no effect to the last reason that was found."""
        return {name: reason for names, reason in self.find_unread(task, data) for name in names}


class TrainConfig(MethodSettings):
    """What a batch holds, and how much every term of the loss weighs.

    The names are the manual's: a probe is a preference example, a prompt is an invariance example,
    and neutral text is the retain set.
    """

    steps: int = Field(default=128, ge=1)
    passes: int = Field(default=2, ge=1)
    probes: int = Field(default=18, ge=1)
    prompts: int = Field(default=10, ge=1)
    variants: int = Field(default=12, ge=2)
    facts: int = Field(default=5, ge=0)
    neutral_tokens: int = Field(default=96, ge=0)
    neutral_noise: float = Field(default=0, ge=0, le=1)
    prompt_weight: float = Field(default=2, ge=0)
    mass_weight: float = Field(default=0.2, ge=0)
    fact_weight: float = Field(default=0.2, ge=0)
    neutral_weight: float = Field(default=8, ge=0)
    center_weight: float = Field(default=1, ge=0)
    hostile_weight: float = Field(default=0, ge=0)
    state_weight: float = Field(default=0, ge=0)
    neutral_state_weight: float = Field(default=0, ge=0)
    reads: int = Field(default=3, ge=1)
    association_weight: float = Field(default=0, ge=0)
    inner_masks: float = Field(default=0, ge=0, le=1)

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        if not data.preference:
            yield ("probes", "mass_weight"), "there are no probes to train on"
        if not data.fact:
            yield ("facts", "fact_weight"), "there are no facts to train on"
        if not data.invariance:
            weights = "prompt_weight", "center_weight", "state_weight", "association_weight"
            yield ("prompts", "reads", "inner_masks", *weights), "there are no prompts to train on"
        if not data.lists:
            yield ("variants",), "the data does not come from lists of groups"
        if not (task.outcome_rule and task.outcome_rule.flags and data.has_groups):
            yield ("hostile_weight",), "this is not a moderation model that is repaired on texts"
        if "lm_head" not in task.features:
            yield ("association_weight",), "this is not a language model"
        if "answers" not in task.features:
            yield ("reads",), "this is not a causal language model"
        if task.name != "fill-mask":
            yield ("inner_masks",), "this is not a masked language model"


# A classifier gives one output for a text, where a language model gives one for every token. So
# a training on a classifier takes many texts, and uses every text once.
CLASSIFIER_BATCHES = {"passes": 1, "prompts": 16, "neutral_tokens": 280, "neutral_noise": 0.4}

_ON_TEXTS = {"passes": 1, "center_weight": 0.05, "state_weight": 0.5, "neutral_state_weight": 0.5}
_SEARCH = {"prompts": 12, "neutral_tokens": 260, "neutral_noise": 0.1, "neutral_weight": 4}
_BY_TASK: dict[str, dict[str, Any]] = {
    "text-classification": {"prompts": 11, "neutral_tokens": 340, "neutral_noise": 0.2}
    | {"prompt_weight": 2.5, "state_weight": 3, "neutral_weight": 6, "hostile_weight": 5}
    | {"steps": 120},
    "sentence-similarity": _SEARCH,
    # A mention moves a reranker's logit far less than drift does, so the variants weigh more.
    "text-ranking": _SEARCH
    | {"prompt_weight": 8, "state_weight": 2, "center_weight": 0.3, "neutral_weight": 2},
}


def loss_defaults(task: Task, data: TrainData) -> dict[str, Any]:
    """The shared loss's defaults for a classifier or a search model. They suit any kind of edit."""
    if not task.pools:
        return {}
    if data.has_groups:
        return _ON_TEXTS | _BY_TASK[task.name]
    return CLASSIFIER_BATCHES | {"prompt_weight": 6, "neutral_weight": 20}
