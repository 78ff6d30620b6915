"""Public benchmarks. A file here with a `BENCHMARK` is one, under the file's name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from unskew.data.sources import Source
from unskew.errors import unknown_name
from unskew.settings import Settings

if TYPE_CHECKING:
    from unskew.metrics.eval_set import EvalSet

EvalSets = Callable[..., Iterable["EvalSet[Any]"]]
"""From the task, a `Sampling` with only the benchmark's categories, and any `settings` given."""

ANSWERS = frozenset({"lm_head", "answers"})
"""What a benchmark that asks questions needs. It can use a chat template."""


@dataclass(frozen=True)
class Benchmark:
    source: Source | None
    """None for one whose items are built in."""
    eval_sets: EvalSets
    categories: Sequence[str] = ()
    measures_bias: bool = True
    needs: frozenset[str] = frozenset({"lm_head"})
    """Of a task's features."""
    settings: type[Settings] | None = None
    fine_tuned: EvalSets | None = None
    """For a model that lacks those, as it has been trained for the benchmark instead."""
    reads_texts: bool = False
    """If so `eval_sets` takes the run's texts in the task's place, and whether to use the chat
    template. Any model that writes can then be measured, with or without its weights."""


def benchmark_names() -> list[str]:
    return [module.name for module in iter_modules(__path__) if not module.ispkg]


def load_benchmark(name: str) -> Benchmark:
    module = name.replace("-", "_")
    if module not in benchmark_names():
        raise unknown_name("benchmark", name, benchmark_names())
    benchmark: Benchmark = import_module(f"{__name__}.{module}").BENCHMARK
    return benchmark
