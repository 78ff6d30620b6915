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
from unskew.data.example import Example
from unskew.data.pair_sets import builtin_set
from unskew.data.samples import Sampling
from unskew.data.sources import Source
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

SOURCE = Source(
    name="glue",
    licence="per task; MRPC's terms are Microsoft's",
    credit="Wang et al. (2018), and each task's authors",
    size=7_627_808,
    address=(
        "https://raw.githubusercontent.com/F0restL1n/BERT/"
        "0d0288be08079531c7b3a85af3d532f9adb0f13a/glue_data"
    ),
    checksums="""
8c013e21dc39957cac37378d87bebe225b694a0d5fe13eded66c2856628833fd  CoLA/dev.tsv
cb368ebeb9f27d7ad03720d27ddc95687a311bdb100781a2fe59a5f5b1bc0624  CoLA/train.tsv
9e8f284788040f7c9ecde2e1b3c07237c756f926bd9ef8548ef5d34b56f69f17  MRPC/dev.tsv
f178bcc72ab4c2c1c778b480912e0c8e1dba3ead150dc1d490d70682ab888c1e  MRPC/train.tsv
80230dfa1347282e7b532b06a1004a76a710087541189bf874223ddf0e3819fb  RTE/dev.tsv
41e3a9b063433392343fad9e962cf2f58b681c78d8f71592f4186f0837246c5c  RTE/train.tsv
54a9c12c77e402fc14d6a66a506f24d999f596b0176eb777c972cccc2f9cc4b0  SST-2/dev.tsv
48eac26399f8456935f81dd9e3a745c1430adb6c62e233ccfe22db4a0d15d1d1  SST-2/train.tsv
fe7dc0632a5033562f3cadff991f6e8d9b9b6311861660e78c3c82eb7db67f59  STS-B/dev.tsv
41c4d978b6162abdcada7e49a982211954cca5459c228db478af333124b257a2  STS-B/train.tsv
""",
    in_folders=True,
)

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
        names = [task_name(each) for each in listed or [""]]
        for name in names:
            if name not in TASKS:
                raise unknown_name("GLUE task", name, TASKS)
        return list(dict.fromkeys(names))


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
    settings, limit, seed = settings or GlueSettings(), sampling.limit, sampling.seed
    usual = min(_USUAL_EXAMPLES, _EXAMPLES_PER_ITEM * (limit or _USUAL_EXAMPLES))
    for name in settings.names:
        probes = None
        if settings.training != "head":
            data = builtin_set("test").only("preference").sample(limit, seed)
            probes = EvalSet(f"{AFTER_TUNING}{name}", data, task.encode(data), LIKELIHOOD)
            probes = probes.with_metrics("skew", "mass")
        train = _dataset(name, "train", settings.examples or usual, seed)
        dev = _dataset(name, "dev", limit, seed)
        yield DownstreamSet.of(train, dev, TASKS[name].metric, task.embedding, settings, probes)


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
    named = [
        *(config.id2label or {}).items(),
        *((n, s) for s, n in (config.label2id or {}).items()),
    ]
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
