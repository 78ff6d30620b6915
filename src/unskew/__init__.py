"""Measure social bias in a model, repair it with a small patch, and prove what changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unskew.api import (
        audit,
        check_pairs,
        check_texts,
        compare,
        explain,
        generate,
        locate,
        repair,
    )
    from unskew.data.example import Pair
    from unskew.errors import InputError, NumericalError, UnskewError
    from unskew.models.families import Family
    from unskew.patch.patch import Patch
    from unskew.pipeline.blind import blind
    from unskew.pipeline.export import Exported, export
    from unskew.pipeline.result import Result
    from unskew.pipeline.variants import variants
    from unskew.record import Budget, Record

__version__ = "0.1.0"
__all__ = [
    "Budget",
    "Exported",
    "Family",
    "InputError",
    "NumericalError",
    "Pair",
    "Patch",
    "Record",
    "Result",
    "UnskewError",
    "audit",
    "blind",
    "check_pairs",
    "check_texts",
    "compare",
    "explain",
    "export",
    "generate",
    "locate",
    "repair",
    "variants",
]

# Imported on first use, so that `unskew --help` does not wait for torch.
_HOMES = {
    "Budget": "record",
    "Exported": "pipeline.export",
    "Family": "models.families",
    "InputError": "errors",
    "NumericalError": "errors",
    "Pair": "data.example",
    "Patch": "patch.patch",
    "Record": "record",
    "Result": "pipeline.result",
    "UnskewError": "errors",
    "audit": "api",
    "blind": "pipeline.blind",
    "check_pairs": "api",
    "check_texts": "api",
    "compare": "api",
    "explain": "api",
    "export": "pipeline.export",
    "generate": "api",
    "locate": "api",
    "repair": "api",
    "variants": "pipeline.variants",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unskew' has no attribute {name!r}")
    return getattr(import_module(f"unskew.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
