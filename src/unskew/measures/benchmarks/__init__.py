"""Public benchmarks. A file here with `sheets(sampling)` is one, under the file's name."""

from importlib import import_module
from pkgutil import iter_modules

from unskew.errors import unknown_name
from unskew.measures.task import Sampling, Sheet


def load_benchmark(name: str, sampling: Sampling) -> list[Sheet]:
    known = [module.name for module in iter_modules(__path__)]
    if name not in known:
        raise unknown_name("benchmark", name, known)
    return list(import_module(f"{__name__}.{name}").sheets(sampling))
