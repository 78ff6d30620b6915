"""Merges --config with --set and --budget, which win."""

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


def read_config(
    file: Path | None, settings: Sequence[str] | None, budget: Sequence[str] | None
) -> Config:
    config = Config.parse(_read(file) if file else {}, "table of --config")
    # An audit ignores a file's settings, and would ignore a gate that stood among them.
    if misplaced := sorted({"require", "baseline"} & config.settings.keys()):
        raise InputError(f"{file} has {misplaced[0]} under [settings]. Move it above every table.")
    merged = {
        "settings": config.settings | assignments("--set", settings),
        "budget": config.budget | assignments("--budget", budget),
    }
    return config.model_copy(update=merged)


def _read(file: Path) -> dict[str, Any]:
    text = read_text(file)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not TOML ({first_line(error)}). Correct it.") from error


def assignments(option: str, given: Sequence[str] | None) -> dict[str, str]:
    values = {}
    for assignment in given or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{option} {assignment} has no value. Write it as KEY=VALUE.")
        values[key.strip().replace("-", "_")] = value.strip()
    return values
