"""The loss that trained methods share. A term is 0 if the batch has no example of its kind."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from unskew.tasks.spaces import mean_by_id
from unskew.training.settings import TrainConfig
from unskew.training.targets import BatchOutputs, Targets, log_odds

# Below these log-odds a penalty is quadratic, so that training can settle.
_NEARLY_EVEN = 0.2


@dataclass(frozen=True)
class Step(BatchOutputs):
    """The patched model's outputs on a batch, together with their targets."""

    targets: Targets
    state_distance: Tensor | float = 0
    state_drift: Tensor | float = 0

    @cached_property
    def drift(self) -> Tensor:
        return self.space.drift(self.rows, self.targets.rows)


def total_loss(step: Step, config: TrainConfig, margin: float = 0) -> Tensor:
    return (
        config.prompt_weight * variant_distance(step)
        + config.center_weight * center_drift(step)
        + config.hostile_weight * center_drift(step, step.targets.hostile)
        + config.neutral_weight * drift(step, "retain")
        + config.state_weight * step.state_distance
        + config.neutral_state_weight * step.state_drift
        # The rest need predicted tokens, which only a language model's examples have.
        + preference_gap(step, margin)
        + drift(step, "preference")
        + config.mass_weight * mass_drift(step)
        + config.fact_weight * fact_margin(step)
        + drift(step, "fact")
        + config.association_weight * association_gap(step)
    )


def variant_distance(step: Step) -> Tensor:
    """The variants' distance from their centre."""
    return step.layout.weights.invariance * step.spread.sum()


def center_drift(step: Step, of: Tensor | int = 1) -> Tensor:
    """The variants' drift from the base model's centre. `of` selects or weights the variants."""
    at = step.layout
    return at.weights.invariance * (of * step.drift[at.variant_row] / at.variant_count).sum()


def drift(step: Step, kind: str) -> Tensor:
    """The drift from the base model's outputs. For a probe, the target has both words evened."""
    return step.layout.drift_weights[kind] @ step.drift


def preference_gap(step: Step, margin: float) -> Tensor:
    """How far the probes are from even odds. Log-odds within `margin` of even cost nothing."""
    lean = functional.softshrink(log_odds(step.preference), margin)
    return step.layout.weights.preference * _from_even(lean).sum()


def mass_drift(step: Step) -> Tensor:
    """The change in both words' joint probability, which `drift` barely notices if it is small."""
    change = step.preference.logsumexp(1) - step.targets.log_mass
    return step.layout.weights.preference * change.square().sum()


def fact_margin(step: Step) -> Tensor:
    """How far the facts' log-odds have fallen below those of the base model."""
    return step.layout.weights.fact * (step.targets.fact_floor - log_odds(step.fact)).relu().sum()


def association_gap(step: Step) -> Tensor:
    """The variants' gap on stereotyped words, which are too rare to count in a distance."""
    at, words = step.layout, step.targets.associations
    if words is None:
        return step.rows.new_zeros(())
    log_probs = step.rows[at.variant_row[:, None], words]
    gaps = _from_even(2 * (log_probs - mean_by_id(log_probs, at.variant_id)))
    return at.weights.invariance * (gaps.mean(1) / at.variant_count).sum()


def _from_even(lean: Tensor) -> Tensor:
    even = torch.zeros_like(lean)
    return functional.smooth_l1_loss(lean, even, reduction="none", beta=_NEARLY_EVEN)
