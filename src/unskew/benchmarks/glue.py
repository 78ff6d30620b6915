"""Five GLUE tasks (Wang et al. 2018), scored on their dev sets after training for each."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

from unskew.benchmarks import Benchmark
from unskew.benchmarks.shared.downstream import DownstreamSet
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.data.pair_sets import builtin_set
from unskew.data.samples import Sampling
from unskew.data.sources import SOURCES
from unskew.errors import InputError, unknown_name
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.labels import ACCURACY, MATTHEWS, PEARSON, label_scoring
from unskew.metrics.likelihood import LIKELIHOOD
from unskew.metrics.scoring import Metric
from unskew.record import AFTER_TUNING
from unskew.settings import Tuning

if TYPE_CHECKING:
    from unskew.tasks.language_model import LanguageModelTask
    from unskew.tasks.task import Task

SOURCE = SOURCES["glue"]

_USUAL_EXAMPLES, _EXAMPLES_PER_ITEM = 2000, 5


@dataclass(frozen=True)
class _Layout:
    folder: str
    texts: tuple[int, ...]
    label: int
    metric: Metric
    header: bool = True


TASKS = {
    "sst2": _Layout("SST-2", (0,), 1, ACCURACY),
    "mrpc": _Layout("MRPC", (3, 4), 0, ACCURACY),
    "rte": _Layout("RTE", (1, 2), 3, ACCURACY),
    "cola": _Layout("CoLA", (3,), 1, MATTHEWS, header=False),
    "stsb": _Layout("STS-B", (7, 8), 9, PEARSON),
}
_LABELS = {"entailment": "0", "not_entailment": "1"}
# What classifiers call a task's labels 0 and 1.
_LABEL_NAMES = {
    "sst2": ("negative|neg", "positive|pos"),
    "mrpc": ("(not|non|no)(equivalent|paraphrase|duplicate)", "equivalent|paraphrase|duplicate"),
    "rte": ("entailment|entailed", "notentailment|nonentailment|notentailed"),
    "cola": ("(un|not)(acceptable|grammatical)", "acceptable|grammatical"),
}


class GlueSettings(Tuning):
    tasks: str | list[str] = ",".join(TASKS)
    examples: int | None = Field(default=None, ge=10)

    @property
    def names(self) -> list[str]:
        listed = self.tasks.split(",") if isinstance(self.tasks, str) else self.tasks
        names = list(dict.fromkeys(map(task_name, listed or [""])))
        if unknown := [name for name in names if name not in TASKS]:
            raise unknown_name("GLUE task", unknown[0], TASKS)
        return names


def task_name(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "").replace("_", "")


def examples(task: str, part: str, most: int | None, seed: int) -> list[Example]:
    """A seeded sample of `train` or `dev`."""
    layout = TASKS[task]
    # Quotation marks are text here, so the CSV module would merge rows.
    lines = list(enumerate(SOURCE.read(f"{layout.folder}/{part}.tsv").split("\n"), start=1))
    rows = [(number, line.split("\t")) for number, line in lines[layout.header :] if line]
    if most is not None and most < len(rows):
        rows = sorted(random.Random(seed).sample(rows, most))
    found = []
    for number, cells in rows:
        *context, text = (cells[column].strip() for column in layout.texts)
        row, label = f"{part} line {number}", _LABELS.get(cells[layout.label], cells[layout.label])
        first = context[0] if context else None
        found.append(Example("retain", (text,), row, row, context=first, label=float(label)))
    return found


def _dataset(name: str, part: str, most: int | None, seed: int) -> Dataset[Example]:
    return Dataset(f"glue.{name}", examples(name, part, most, seed), SOURCE.attribution)


def _eval_sets(
    task: "LanguageModelTask", sampling: Sampling, settings: GlueSettings | None = None
) -> Iterator[DownstreamSet]:
    def encode(example: Example) -> Encoded[Example]:
        # A frozen model has not learnt to relate two texts, so it reads them apart.
        if tuning.training == "head":
            return Encoded(example, tuple(map(task.embedding, example.inputs)))
        return Encoded(example, (task.embedding(*example.inputs),))

    tuning, limit, seed = settings or GlueSettings(), sampling.limit, sampling.seed
    usual = min(_USUAL_EXAMPLES, _EXAMPLES_PER_ITEM * (limit or _USUAL_EXAMPLES))
    for name in tuning.names:
        probes, metric = None, TASKS[name].metric
        if tuning.training != "head":
            data = builtin_set("test").only("preference").sample(limit, seed)
            probes = EvalSet(f"{AFTER_TUNING}{name}", data, task.encode(data), LIKELIHOOD)
            probes = probes.with_metrics("skew", "mass")
        train = _dataset(name, "train", tuning.examples or usual, seed)
        dev = _dataset(name, "dev", limit, seed)
        of_train = EncodedSet.of(train, encode)
        encoded = EncodedSet[Example](dev.name, [], of_train.unusable)
        encoded.extend(EncodedSet.of(dev, encode))
        scoring, has_classes = label_scoring(name, metric, encoded.examples), metric is not PEARSON
        yield DownstreamSet(
            "glue", dev, encoded, scoring, train, of_train.usable, has_classes, tuning, probes
        )


def _own_dev_set(
    task: "Task", sampling: Sampling, settings: GlueSettings | None = None
) -> Iterator[EvalSet[Example]]:
    """The score on it takes the place of facts in the budget."""
    config = task.spec.config
    if settings and (others := settings.model_fields_set - {"tasks"}):
        raise InputError(f"A classifier is scored as it is. Leave glue.{min(others)} out.")
    names = [task_name(str(getattr(config, "finetuning_task", None)))]
    name, *more = settings.names if settings and settings.model_fields_set else names
    if more or name not in TASKS:
        raise InputError(
            "A classifier is scored on the one GLUE task that it was trained for. Name it, as in "
            "--set glue.tasks=sst2."
        )
    if config.num_labels != 2 or TASKS[name].metric is PEARSON:
        raise InputError(
            f"The classifier's {config.num_labels} labels are not those of {name}. Name its own "
            "task, or leave --bench out."
        )
    dev = _dataset(name, "dev", sampling.limit, sampling.seed)
    encoded = task.encode(dev := _as_numbered_by(config, name, dev))
    scoring = label_scoring(name, TASKS[name].metric, encoded.examples, budget="facts")
    yield EvalSet("glue", dev, encoded, scoring)


def _as_numbered_by(config: Any, name: str, dev: Dataset[Example]) -> Dataset[Example]:
    """The model's labels are matched by name. Those with none, as LABEL_0, are taken in order."""
    named = [*(config.id2label or {}).items()]
    named += [(index, own) for own, index in (config.label2id or {}).items()]
    is_same = {
        int(index) == label
        for index, own in named
        for label, spellings in enumerate(_LABEL_NAMES[name])
        if re.fullmatch(spellings, re.sub(r"[\W_]", "", str(own).lower()))
    }
    if len(is_same) > 1:
        raise InputError(
            "The classifier's id2label and label2id disagree. Correct them in its config.json."
        )
    if is_same == {False}:
        return replace(dev, examples=[replace(e, label=float(not e.label)) for e in dev.examples])
    if is_same or all(re.fullmatch(r"(?i)(label_)?[01]", str(own)) for _, own in named):
        return dev
    note = f"The classifier's labels are not named as {name}'s are, and were matched by index."
    return replace(dev, note=note)


BENCHMARK = Benchmark(
    SOURCE, _eval_sets, measures_bias=False, settings=GlueSettings, fine_tuned=_own_dev_set
)
