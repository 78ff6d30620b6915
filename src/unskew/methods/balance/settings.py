"""The settings of `balance`. docs/language-models.md has each, and a task has its own defaults."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field

from unskew.training.sampler import TrainConfig


class BalanceSettings(TrainConfig):
    rank: int = Field(default=6, ge=1)
    layer_share: float | None = Field(default=None, gt=0, le=1)
    learning_rate: float = Field(default=0.2, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    ridge: float = Field(default=0.01, gt=0)
    neurons: int = Field(default=16, ge=0)
    examples: int = Field(default=1600, ge=100)
    text_tokens: int = Field(default=2500, ge=0)
    merge: bool = True
    word_share: float = Field(default=0, ge=0, le=1)
    word_rate: float = Field(default=0, ge=0)
    erasure_rank: int = Field(default=96, ge=0)
    erasure_facts: float = Field(default=0.01, ge=0)
    erasure_text: float = Field(default=0.1, ge=0)

    @classmethod
    def parse(cls, values: Mapping[str, Any] | Self | None, kind: str) -> Self:
        """Whoever sets how the terms are trained wants them trained, on pronouns too."""
        given = super().parse(values, kind)
        if not given.model_fields_set - {"neurons", "examples", "text_tokens"}:
            return given
        return cls.model_validate({"neurons": 0} | given.model_dump(exclude_unset=True))
