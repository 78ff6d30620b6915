"""Five GLUE tasks (Wang et al. 2018), scored on their dev sets after training for each."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import Field

from unskew.benchmarks import Benchmark
from unskew.data.items import Example
from unskew.data.pair_sets import builtin_set
from unskew.data.samples import sample_pairs
from unskew.data.sources import Source
from unskew.errors import unknown_name
from unskew.metrics.downstream import DownstreamSheet
from unskew.metrics.metrics import ACCURACY, MATTHEWS, PEARSON, Metric
from unskew.metrics.pairs import PairSheet
from unskew.metrics.task import Sampling
from unskew.record import AFTER_TUNING
from unskew.settings import Tuning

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
    return [
        Example(
            tuple(cells[column].strip() for column in layout.texts),
            float(_LABELS.get(cells[layout.label], cells[layout.label])),
            f"{part} line {number}",
        )
        for number, cells in rows
    ]


def _sheets(sampling: Sampling, settings: GlueSettings | None = None) -> Iterator[DownstreamSheet]:
    settings, limit, seed = settings or GlueSettings(), sampling.limit, sampling.seed
    usual = min(_USUAL_EXAMPLES, _EXAMPLES_PER_ITEM * (limit or _USUAL_EXAMPLES))
    for task in settings.names:
        after = None
        if settings.training != "head":
            own = builtin_set("test")
            probes = sample_pairs([p for p in own.pairs if p.kind == "probe"], limit, seed)
            after = PairSheet(f"{AFTER_TUNING}{task}", probes, own.name, ("skew", "mass"))
        yield DownstreamSheet(
            f"glue.{task}",
            examples(task, "train", settings.examples or usual, seed),
            examples(task, "dev", limit, seed),
            TASKS[task].metric,
            SOURCE.attribution,
            settings,
            after,
        )


BENCHMARK = Benchmark(SOURCE, _sheets, measures_bias=False, settings=GlueSettings)
