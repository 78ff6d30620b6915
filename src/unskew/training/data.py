"""What a method is fitted on."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded
from unskew.data.example import Example
from unskew.record import LeftOut

T = TypeVar("T")
Examples = Sequence[Encoded[Example]]
State = Mapping[str, Tensor]
"""All that a later process needs to go on with a training."""


@dataclass(frozen=True)
class TrainData:
    """The train split, by what is wanted of each example."""

    preference: Examples = ()
    fact: Examples = ()
    invariance: Examples = ()
    lists: Examples = ()
    """The same prompts with all of a list's groups at once, which a training takes if it can."""
    hostile: Examples = ()
    """For a moderation model, the select split's hostile texts. They only set its threshold."""
    retain: Sequence[Example] = ()
    interchangeable: Sequence[Sequence[str]] = ()
    """Classes of words that its variants write in each other's place."""
    corpus: Sequence[Example] = ()
    """Texts beside their counterfactuals, for language modeling. The two may be the same."""
    on_pronouns: bool = False
    """Whether all its pairs are English "he" and "she", with "he" on a probe's side a."""
    source: str = ""
    left_out: Sequence[LeftOut] = ()
    resume_from: tuple[int, State] | None = None
    """The steps that an interrupted training took, and its state."""
    cache: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def has_groups(self) -> bool:
        """Whether its variants were made from texts, by the rewriter."""
        return any(each.example.groups for each in self.invariance)

    @property
    def biased(self) -> Dataset[Example]:
        """The examples that can show a bias, for methods that encode them in their own way."""
        return Dataset(self.source, [e.example for e in (*self.preference, *self.invariance)])

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Computed once for each key, so that a sweep repeats only a method's cheap step."""
        if key not in self.cache:
            self.cache[key] = compute()
        found: T = self.cache[key]
        return found
