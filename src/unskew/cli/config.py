"""Reads the --config file, and the options that are written as KEY=VALUE."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from unskew.errors import InputError, first_line
from unskew.io.decoding import read_text
from unskew.settings import Settings


class Config(Settings):
    settings: dict[str, Any] = Field(default_factory=dict)
    budget: dict[str, Any] = Field(default_factory=dict)
    family: dict[str, Any] | None = None
    require: list[str] | str = Field(default_factory=list)
    baseline: str | None = None


def read_config(file: Path | None) -> Config:
    try:
        tables = tomllib.loads(read_text(file)) if file else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not TOML ({first_line(error)}). Correct it.") from error
    config = Config.parse(tables, "table of --config")
    # An audit ignores a file's settings, and would ignore a gate that stood among them.
    if misplaced := sorted({"require", "baseline"} & config.settings.keys()):
        raise InputError(f"{file} has {misplaced[0]} under [settings]. Move it above every table.")
    return config


def assignments(option: str, given: Sequence[str] | None) -> dict[str, str]:
    values = {}
    for assignment in given or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{option} {assignment} has no value. Write it as KEY=VALUE.")
        values[key.strip().replace("-", "_")] = value.strip()
    return values
