"""The settings of `balance`. docs/repair.md explains each."""

from pydantic import Field

from unskew.settings import Settings


class BalanceSettings(Settings):
    steps: int = Field(default=200, ge=1)
    passes: int = Field(default=2, ge=1)
    rank: int = Field(default=6, ge=1)
    layer_share: float = Field(default=0.5, gt=0, le=1)
    learning_rate: float = Field(default=0.3, gt=0)
    probes: int = Field(default=16, ge=1)
    facts: int = Field(default=6, ge=0)
    neutral_tokens: int = Field(default=96, ge=0)
    fact_weight: float = Field(default=0.2, ge=0)
    neutral_weight: float = Field(default=10, ge=0)
