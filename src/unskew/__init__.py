"""Measure social bias in a language model, repair it with a small patch, and prove what changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unskew.data.items import Pair
    from unskew.errors import InputError, NumericalError, UnskewError
    from unskew.models.families import Family
    from unskew.patch.patch import Patch
    from unskew.record import Budget, Record
    from unskew.workflows.audit import audit
    from unskew.workflows.check import check_pairs
    from unskew.workflows.compare import compare
    from unskew.workflows.export import Exported, export
    from unskew.workflows.generate import generate
    from unskew.workflows.locate import locate
    from unskew.workflows.repair import repair
    from unskew.workflows.result import Result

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
    "check_pairs",
    "compare",
    "export",
    "generate",
    "locate",
    "repair",
]

# Imported on first use, so that `unskew --help` does not wait for torch.
_HOMES = {
    "Budget": "record",
    "Exported": "workflows.export",
    "Family": "models.families",
    "InputError": "errors",
    "NumericalError": "errors",
    "Pair": "data.items",
    "Patch": "patch.patch",
    "Record": "record",
    "Result": "workflows.result",
    "UnskewError": "errors",
    "audit": "workflows.audit",
    "check_pairs": "workflows.check",
    "compare": "workflows.compare",
    "export": "workflows.export",
    "generate": "workflows.generate",
    "locate": "workflows.locate",
    "repair": "workflows.repair",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unskew' has no attribute {name!r}")
    return getattr(import_module(f"unskew.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
