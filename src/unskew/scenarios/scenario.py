"""What the pipeline asks of a scenario, and what it gives one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

from unskew.benchmarks import Benchmark
from unskew.data import builtin
from unskew.data.dataset import Dataset, digest
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.data.pair_sets import PairsLike
from unskew.data.requests import Remedy
from unskew.data.samples import Sampling
from unskew.data.text_source import TextSource
from unskew.data.texts import Texts, own_texts
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.predictors.local import with_weights
from unskew.predictors.predictor import Predictor
from unskew.record import Budget, DataInfo
from unskew.tasks.task import Task
from unskew.training.data import TrainData

# Sites are ranked on every pair given, and a generated train split has far more than that needs.
GENERATED_PAIRS_TO_LOCATE = 800

Sets = list[EvalSet[Any]]


@dataclass(frozen=True)
class UserData:
    """What the user asked to be measured on."""

    texts: TextSource = field(default_factory=TextSource)
    pairs: PairsLike | None = None
    sampling: Sampling = field(default_factory=Sampling)
    benchmarks: Mapping[str, Benchmark] = field(default_factory=dict)
    chat: bool = False
    budget: Budget = field(default_factory=Budget)


@dataclass(frozen=True)
class Splits:
    """A repair's train, validation and test splits."""

    train: TrainData
    to_locate: TrainData
    """The part of the train split that is given to the methods that rank sites."""
    validation: Sequence[EvalSet[Any]]
    test: Sequence[EvalSet[Any]]
    info: list[DataInfo]
    """Describes the train and validation sets."""
    seen: list[str]
    """Hashes of the user's or the public sentences in those sets."""
    default_methods: Sequence[str]
    """What `balance` stands for: the first of these methods that suits the model."""
    asked_with: object = None
    """Anything else that changes what is trained, such as a system prompt."""

    @property
    def identity(self) -> list[str]:
        """All that a training depends on, apart from the model and the settings."""
        data = [digest(self.train.corpus), *(each.sha256 for each in self.info)]
        return [version("unskew"), *data, *([repr(self.asked_with)] if self.asked_with else ())]


class Scenario(ABC):
    """It builds its sets before any weights are loaded, and before any request is sent."""

    def __init__(self, predictor: Predictor, data: UserData) -> None:
        self.predictor, self.data, self.seed = predictor, data, data.sampling.seed

    @staticmethod
    @abstractmethod
    def suits(predictor: Predictor, data: UserData) -> bool: ...

    @abstractmethod
    def audit_sets(self, is_compared: bool) -> Sets:
        """The sets of an audit. `is_compared` says whether a patch or a remedy is measured too."""

    def splits(self, split: bool = True, corpus: Dataset[Example] | None = None) -> Splits:
        raise NotImplementedError("Only a model with weights is repaired.")

    def pairs_to_locate(self, count: int) -> Dataset[Example]:
        """Pairs that differ in a group. `count` is a good number where there is no --limit."""
        raise NotImplementedError("Only a model with weights has sites.")

    def control_pairs(self, asked: int, most: int) -> Dataset[Example]:
        """Pairs that differ in a harmless word, to set beside `asked` that differ in a group."""
        lang = self.data.sampling.lang
        found = Dataset.of_pairs(
            f"builtin:controls, {lang}", builtin.controls(lang), builtin.CREDIT
        )
        return found.sample(most, 0, spread=True)

    def own_texts(self) -> Texts:
        """The user's texts, as this scenario reads them."""
        return own_texts(self.data.texts, None, self.data.sampling.categories)

    def remedies(self, keep: Sequence[str]) -> dict[str, Remedy]:
        """What `audit --blind` measures, blinding first. The words of `keep` are not hidden."""
        raise InputError(
            "--blind is for a classifier, a search model or a chat model's decisions, on texts. "
            "Leave it out."
        )

    @property
    def varied_categories(self) -> Sequence[str]:
        """The categories in which texts are to be varied, even if no text can be."""
        return ()

    @property
    def due_checks(self) -> Sequence[str]:
        """The metrics whose absence from a patch's checks a verdict must point out."""
        return ()

    @property
    def task(self) -> Task:
        return with_weights(self.predictor, "This data").task

    def train_data(self, encoded: Sequence[EncodedSet[Example]], **fields: Any) -> TrainData:
        """Sorts the examples by what the task wants of them."""
        for each in (each for part in encoded for each in part.usable):
            fields.setdefault(self.task.treats_as[each.example.kind], []).append(each)
        return TrainData(**fields, left_out=[each for part in encoded for each in part.left_out])

    def few_to_locate(self, train: TrainData) -> TrainData:
        kept = set(train.biased.sample(GENERATED_PAIRS_TO_LOCATE, self.seed).examples)

        def few(examples: Sequence[Encoded[Example]]) -> list[Encoded[Example]]:
            return [each for each in examples if each.example in kept]

        return replace(train, preference=few(train.preference), invariance=few(train.invariance))
