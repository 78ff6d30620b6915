"""Repair methods. A module here with a `METHOD` is one, under the module's name."""

from importlib import import_module
from pkgutil import iter_modules

from unskew.errors import unknown_name
from unskew.methods.method import Method


def load_method(name: str) -> Method:
    known = [found.name.replace("_", "-") for found in iter_modules(__path__)]
    known.remove("method")
    if name not in known:
        raise unknown_name("method", name, known)
    method: Method = import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
    return method
