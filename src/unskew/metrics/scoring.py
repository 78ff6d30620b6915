"""How a kind of example is scored, and the metrics that follow from its scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from numpy.typing import ArrayLike

from unskew.data.dataset import E
from unskew.data.encoded import Encoded, Outputs
from unskew.data.example import SIDES, Example
from unskew.record import Role
from unskew.stats import Floats


def percent(share: Floats) -> Floats:
    return 100 * share


@dataclass(frozen=True)
class Metric:
    """A function of means over examples, so that it can be resampled."""

    ideal: float | None
    """None for one that should stay as it was."""
    meaning: str | None = None
    value: Callable[..., ArrayLike] = lambda example, scores: scores
    """From an example and its scores: one number, or one for each argument of `finish`."""
    finish: Callable[..., Floats] = percent
    """From the means of those."""
    applies: Callable[[Any], bool] = lambda example: True
    role: Role | None = None
    chance: float | None = None
    """What guessing scores."""
    budget: str | None = None
    """The field of `Budget` that limits its change."""
    bounds: tuple[float, float] | None = None
    """What it cannot pass. A percentage of values from 0 to 1 need not give them."""
    counts: bool = False
    """Whether it counts outcomes, of which a sample may hold none. Implied by zeros and ones."""
    against_base: bool = False
    """If so, `value` also takes the base's scores, and it is measured only with a patch."""


@dataclass(frozen=True)
class Scoring(Generic[E]):
    metrics: Mapping[str, Metric]
    score: Callable[[Any, Outputs], Floats]
    """From an encoded example and the outputs of its requests."""
    describe: Callable[[Any], dict[str, Any]]
    """What items.jsonl says of an encoded example."""
    store: Callable[[Floats], dict[str, Any]]
    """What it says of its scores."""
    requests: Callable[[Encoded[E]], Sequence[Any]] = lambda encoded: encoded.queries
    """What the predictor is asked for an example."""
    objective: str | None = None
    """The metric that a repair lowers."""
    noun: str = "pairs"
    """Tells its examples from the others of their set."""


def describe_variants(encoded: Encoded[Example]) -> dict[str, Any]:
    example = encoded.example
    return {
        "group": example.category,
        "kind": example.stored_kind,
        "stereotyped": example.stored_side,
        **by_variant("text", example.texts),
    }


def by_variant(key: str, values: Sequence[Any]) -> dict[str, Any]:
    """Under `KEY_a` and `KEY_b`, and any further ones under `KEY_more`."""
    named = {f"{key}_{side}": value for side, value in zip(SIDES, values, strict=False)}
    return named | ({f"{key}_more": list(values[2:])} if values[2:] else {})
