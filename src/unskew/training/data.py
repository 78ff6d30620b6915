"""What a method is fitted on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from unskew.data.items import Pair, Passage
from unskew.engine.encoding import EncodedPair
from unskew.training.loop import State

T = TypeVar("T")


@dataclass(frozen=True)
class TrainData:
    probes: Sequence[EncodedPair]
    facts: Sequence[EncodedPair]
    passages: Sequence[Passage]
    prompts: Sequence[EncodedPair] = ()
    source: str = ""
    corpus: Sequence[Pair] = ()
    """Texts beside their counterfactuals, for language modelling. The two may be the same."""
    resumed: tuple[int, State] | None = None
    """The steps that an interrupted training took, and where it stood."""
    memory: dict[Hashable, Any] = field(default_factory=dict)

    def evidence(self, key: Hashable, gather: Callable[[], T]) -> T:
        """Gathered once for each key, so that a sweep repeats only a method's cheap step."""
        if key not in self.memory:
            self.memory[key] = gather()
        found: T = self.memory[key]
        return found
