"""Repair methods. A module here with a `METHOD` is one, under the module's name."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from unskew.errors import InputError, unknown_name
from unskew.settings import Settings

if TYPE_CHECKING:
    from unskew.methods.method import Method
    from unskew.tasks.task import Task

_SHARED = ("method", "sites", "trained")


def method_names() -> list[str]:
    found = (module.name for module in iter_modules(__path__))
    return [name.replace("_", "-") for name in found if name not in _SHARED]


def load_method(name: str) -> "Method":
    if name not in method_names():
        raise unknown_name("method", name, method_names())
    method: Method = import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
    return method


@dataclass(frozen=True)
class MethodConfig:
    """A method, and the settings that a user gave it."""

    name: str
    method: "Method"
    settings: Settings

    def with_defaults(
        self, task: "Task", invariance: bool, texts: bool = False, lists: bool = False
    ) -> Settings:
        """What the user did not set is filled in for this task and data."""
        tables = [task.defaults, *([task.invariance_defaults] if invariance else [])]
        tables += [task.list_defaults] if lists else []
        tables += [task.text_defaults] if texts else []
        defaults = {k: v for table in tables for k, v in table.get(self.name, {}).items()}
        return self.settings.model_validate(defaults | self.settings.model_dump(exclude_unset=True))

    @classmethod
    def of(
        cls, name: str, settings: Mapping[str, Any] | None = None, top: int | None = None
    ) -> "MethodConfig":
        name = name.replace("_", "-")
        method, given = load_method(name), dict(settings or {})
        if top is not None:
            if "top" not in method.settings.model_fields:
                raise InputError(f"{name} does not edit the top sites. Leave --top out.")
            given = {key: value for key, value in given.items() if key != "k"} | {"top": top}
        return cls(name, method, method.settings.parse(given, f"setting of {name}"))
