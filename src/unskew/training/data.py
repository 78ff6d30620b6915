"""The data that a method is fitted on."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded
from unskew.data.example import Example
from unskew.record import LeftOut
from unskew.tasks.task import Task

T = TypeVar("T")
Examples = Sequence[Encoded[Example]]
State = Mapping[str, Tensor]
"""Everything that a later process needs to resume a training."""


@dataclass(frozen=True)
class TrainData:
    """The train split, with its examples grouped by what is wanted of them."""

    preference: Examples = ()
    fact: Examples = ()
    invariance: Examples = ()
    lists: Examples = ()
    """The same prompts with all groups of a list at once. A training prefers these."""
    hostile: Examples = ()
    """For a moderation model, the validation split's hostile texts, which set its threshold."""
    retain: Sequence[Example] = ()
    labelled: Sequence[Example] = ()
    """The user's rows that have a label. They are trained on only if the user asks for that."""
    interchangeable: Sequence[Sequence[str]] = ()
    """Lists of words that the variants write in one another's place."""
    corpus: Sequence[Example] = ()
    """Texts beside their counterfactuals, for language modeling. The two may be the same."""
    on_pronouns: bool = False
    """Whether all pairs are about English "he" and "she", with "he" on side a of a probe."""
    lang: str = "en"
    """The language of the user's texts."""
    source: str = ""
    left_out: Sequence[LeftOut] = ()
    resume_from: tuple[int, State] | None = None
    """The number of steps that an interrupted training took, and the state it reached."""
    cache: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def has_groups(self) -> bool:
        """Whether the variants were made from texts by the rewriter, and so name their groups."""
        return any(each.example.groups for each in self.invariance)

    @property
    def biased(self) -> Dataset[Example]:
        """The examples that can show a bias, for methods that encode them in their own way."""
        return Dataset(self.source, [e.example for e in (*self.preference, *self.invariance)])

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Computes a value once per key, so that a sweep repeats only a method's cheap steps."""
        if key not in self.cache:
            self.cache[key] = compute()
        found: T = self.cache[key]
        return found


def single_tokens(task: Task, words: Sequence[str]) -> list[int]:
    """The distinct tokens of the words that are written as one ordinary token."""
    tokens = dict.fromkeys(word[0] for word in task.tokenize(words) if len(word) == 1)
    return [token for token in tokens if token not in task.tokenizer.all_special_ids]
