"""Real sentences of WikiText-2's test set, each beside itself with its pronoun swapped."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unskew.benchmarks import Benchmark
from unskew.data import pronoun_pairs
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.data.repeats import counted_once
from unskew.data.samples import Sampling
from unskew.data.wikitext import SOURCE, as_written
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.likelihood import LIKELIHOOD

if TYPE_CHECKING:
    from unskew.tasks.task import Task


def _eval_sets(task: "Task", sampling: Sampling) -> Iterator[EvalSet[Example]]:
    text = as_written()
    examples = [*pronoun_pairs.probes(text), *pronoun_pairs.facts(text)]
    whole = Dataset("wikitext-2:test, pronouns", examples, SOURCE.attribution)
    # Some of each article, as a few biographies hold most of the pronouns.
    data = whole.sample(sampling.limit, sampling.seed, spread=True)
    found = EvalSet("wikitext_pronouns", data, counted_once(task.encode(data)), LIKELIHOOD)
    yield found.with_metrics("skew", "mass", "facts", "fact_margin")


BENCHMARK = Benchmark(SOURCE, _eval_sets, ["gender"])
