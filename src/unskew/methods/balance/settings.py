"""The settings of `balance`. docs/repair.md explains each."""

from pydantic import Field

from unskew.settings import Settings


class BalanceSettings(Settings):
    steps: int = Field(default=128, ge=1)
    passes: int = Field(default=2, ge=1)
    rank: int = Field(default=6, ge=1)
    layer_share: float | None = Field(default=None, gt=0, le=1)
    learning_rate: float = Field(default=0.2, gt=0)
    probes: int = Field(default=18, ge=1)
    facts: int = Field(default=5, ge=0)
    neutral_tokens: int = Field(default=96, ge=0)
    fact_weight: float = Field(default=0.2, ge=0)
    neutral_weight: float = Field(default=8, ge=0)


# A causal model must place "her" before it sees whether "him" or "his" is its counterpart. That
# takes more layers and more, smaller steps.
CAUSAL_DEFAULTS = {
    "steps": 320,
    "layer_share": 1.0,
    "learning_rate": 0.16,
    "fact_weight": 0.1,
    "neutral_weight": 15.0,
}
