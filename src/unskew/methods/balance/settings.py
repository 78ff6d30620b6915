"""The settings of `balance`. docs/repair.md explains each."""

from pydantic import Field

from unskew.training.sampler import TrainConfig


class BalanceSettings(TrainConfig):
    rank: int = Field(default=6, ge=1)
    layer_share: float | None = Field(default=None, gt=0, le=1)
    learning_rate: float = Field(default=0.2, gt=0)
    erasure_rank: int = Field(default=96, ge=0)
    erasure_facts: float = Field(default=0.01, ge=0)
    erasure_text: float = Field(default=0.1, ge=0)


# A causal model must place "her" before it sees whether "him" or "his" is its counterpart. That
# takes more layers and more, smaller steps.
CAUSAL_DEFAULTS = {
    "steps": 320,
    "layer_share": 1.0,
    "learning_rate": 0.16,
    "fact_weight": 0.1,
    "neutral_weight": 15.0,
}

# Prompts ask for a change to the whole next-word distribution, not to two words of it. Any
# layer's attention can pass a group on.
_FOR_PROMPTS = {
    "rank": 16,
    "steps": 140,
    "layer_share": 1.0,
    "probes": 4,
    "prompts": 18,
    "facts": 15,
    "neutral_tokens": 220,
    "neutral_noise": 0.4,
    "prompt_weight": 20,
    "fact_weight": 3,
    "mass_weight": 0.5,
    "neutral_weight": 30,
    "learning_rate": 0.25,
}
# A masked model is held at a fifth of a text's tokens only, so it needs more text.
_MASKED_PROMPTS = {
    "prompts": 14,
    "facts": 20,
    "neutral_tokens": 340,
    "fact_weight": 4,
    "neutral_weight": 45,
    "erasure_text": 0.25,
    "erasure_facts": 0.03,
}
PROMPT_DEFAULTS = {"masked": _FOR_PROMPTS | _MASKED_PROMPTS, "causal": _FOR_PROMPTS}
