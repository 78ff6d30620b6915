"""The settings of `balance`. docs/repair.md explains each."""

from pydantic import Field

from unskew.settings import Settings


class BalanceSettings(Settings):
    steps: int = Field(default=100, ge=1)
    passes: int = Field(default=1, ge=1)
    rank: int = Field(default=8, ge=1)
    layer_share: float = Field(default=0.5, gt=0, le=1)
    learning_rate: float = Field(default=0.015, gt=0)
    probes: int = Field(default=16, ge=1)
    facts: int = Field(default=6, ge=0)
    neutral_tokens: int = Field(default=96, ge=0)
    fact_weight: float = Field(default=0.3, ge=0)
    neutral_weight: float = Field(default=10, ge=0)
    size_weight: float = Field(default=0.0, ge=0)
    probe_kl: float = 1
    down_lr: float = 3
    beta: float = 0.2
    parts: tuple[str, ...] = ("attention_out", "mlp_out")
    masked_share: float = 0.2
    whiten: float = 0
