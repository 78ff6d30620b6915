"""Repair methods. Every module here that defines `METHOD` is a method with the module's name."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from unskew.errors import unknown_name

if TYPE_CHECKING:
    from unskew.methods.method import Method
    from unskew.training.settings import MethodSettings

DEFAULT = "balance"
"""The name that stands for a scenario's default method."""
_HELPERS = ("method", "request", "sites", "trained")


def algorithm_names() -> list[str]:
    modules = (module.name for module in iter_modules(__path__))
    return [name.replace("_", "-") for name in modules if name not in _HELPERS]


def method_names() -> list[str]:
    """The names that `--method` accepts."""
    return [DEFAULT, *algorithm_names()]


def load_method(name: str) -> "Method":
    if name not in algorithm_names():
        raise unknown_name("method", name, method_names())
    method: Method = import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
    return method


@dataclass(frozen=True)
class MethodConfig:
    """An algorithm, and the settings that a user gave it."""

    name: str
    method: "Method"
    settings: "MethodSettings"

    @classmethod
    def of(cls, name: str, **settings: Any) -> "MethodConfig":
        method = load_method(name)
        return cls(name, method, method.settings.parse(settings, f"setting of {name}"))
