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

# Imported on first use, so that `unskew --help` does not wait for torch. The rest is in `api`.
_HOMES = {
    "data.example": ("Pair",),
    "errors": ("InputError", "NumericalError", "UnskewError"),
    "models.families": ("Family",),
    "patch.patch": ("Patch",),
    "pipeline.blind": ("blind",),
    "pipeline.export": ("Exported", "export"),
    "pipeline.result": ("Result",),
    "pipeline.variants": ("variants",),
    "record": ("Budget", "Record"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'unskew' has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names), "api")
    return getattr(import_module(f"unskew.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
