"""What an audit needs of a model: an output for each input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from unskew.data.dataset import Dataset
from unskew.data.encoded import EncodedSet, as_texts
from unskew.data.example import Example
from unskew.data.labels import Labels
from unskew.data.question import Question
from unskew.errors import InputError
from unskew.metrics.classes import LabelOptions
from unskew.metrics.outcomes import OutcomeRule
from unskew.models.loading import ModelSource
from unskew.progress import Progress
from unskew.record import ModelInfo

CLASSIFICATION, ENTITIES = "text-classification", "token-classification"
EMBEDDING, RANKING = "sentence-similarity", "text-ranking"
GENERATION, ZERO_SHOT, LOG = "text-generation", "zero-shot-classification", "log"

_OF_WEIGHTS = ("tokenizer", "dtype", "revision", "family", "device_map", "max_memory")


@dataclass(frozen=True)
class ModelOptions:
    """The model as the user gave it, and all that they said about how to ask it."""

    given: Any
    source: ModelSource
    """How to load it, if it has weights."""
    task: str | None = None
    chat: bool = False
    question: Question | None = None
    labels: Sequence[str] = ()
    """For a zero-shot model, its labels. For a token classifier, the tags that mean a person."""
    outcomes: LabelOptions = field(default_factory=LabelOptions)
    endpoint: str | None = None
    key_env: str | None = None
    max_requests: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings of the server."""
    work_folder: Path | None = None
    """Where unfinished work is kept."""
    has_gate: bool = False

    def refuse_loading_options(self, what_it_is: str, *also: str) -> None:
        if unused := [key for key in (*_OF_WEIGHTS, *also) if getattr(self.source, key)]:
            raise InputError(
                f"--{unused[0].replace('_', '-')} needs the model's weights, and {what_it_is}. "
                "Leave it out."
            )


class Predictor(ABC):
    """A model of any kind. It is a context manager, as it may hold a connection."""

    task_name: str
    """The task's name on the Hugging Face Hub. It decides which scenario applies."""
    outcome_rule: OutcomeRule | None = None
    """How its outputs are read as outcomes, unless they are ranked."""
    labels: Labels | None = None
    """What the labels in a user's file are matched to."""
    without_weights = ""
    """What the model is if unskew does not hold its weights, and what can be done instead."""

    @property
    @abstractmethod
    def info(self) -> ModelInfo: ...

    @abstractmethod
    def predict(self, requests: Sequence[Any], progress: Progress) -> list[Any]:
        """Returns an array, a `Noisy` or a `Failure` for each request of `data.requests`."""

    def usable(self, data: Dataset[Example]) -> EncodedSet[Example]:
        """Leaves out the examples that the model is known beforehand to be unable to score."""
        return as_texts(data)

    @property
    def similarity(self) -> str | None:
        """For an embedder, how two vectors compare."""
        return "cosine" if self.task_name == EMBEDDING else None

    @property
    def note(self) -> str:
        """What a reader of the figures must know of how the model was asked."""
        return ""

    def can_afford(self, requests: Sequence[Any]) -> bool:
        """Whether these requests stay within --max-requests."""
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        return None

    def _info(self, name: str, kind: str, **known: Any) -> ModelInfo:
        known = {
            "revision": None,
            "family": kind,
            "parameters": 0,
            "dtype": "",
            "device": "",
        } | known
        if self.outcome_rule:
            known |= {
                "labels": [*self.outcome_rule.labels],
                "gives_numbers": self.outcome_rule.gives_numbers,
            }
        return ModelInfo(name=name, kind=kind, **known)
