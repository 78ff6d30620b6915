"""Public benchmarks. A file here with a `BENCHMARK` is one, under the file's name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from unskew.data.sources import Source
from unskew.errors import unknown_name
from unskew.settings import Settings

if TYPE_CHECKING:
    from unskew.metrics.task import Sheet


@dataclass(frozen=True)
class Benchmark:
    source: Source
    sheets: Callable[..., Iterable["Sheet"]]
    """From a `Sampling` with only categories of its own, and its `settings` if it has any."""
    categories: Sequence[str] = ()
    measures_bias: bool = True
    asks_questions: bool = False
    """If so it needs a causal model, and can use a chat template."""
    settings: type[Settings] | None = None


def benchmark_names() -> list[str]:
    return [module.name for module in iter_modules(__path__)]


def load_benchmark(name: str) -> Benchmark:
    module = name.replace("-", "_")
    if module not in benchmark_names():
        raise unknown_name("benchmark", name, benchmark_names())
    benchmark: Benchmark = import_module(f"{__name__}.{module}").BENCHMARK
    return benchmark
