"""Merges --config with --set and --budget, which win."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from unskew.errors import InputError, first_line
from unskew.settings import Settings


class Config(Settings):
    settings: dict[str, Any] = Field(default_factory=dict)
    budget: dict[str, Any] = Field(default_factory=dict)
    family: dict[str, Any] | None = None


def read_config(
    file: Path | None, settings: Sequence[str] | None, budget: Sequence[str] | None
) -> Config:
    config = Config.parse(_read(file) if file else {}, "table of --config")
    return Config(
        settings=config.settings | assignments("--set", settings),
        budget=config.budget | assignments("--budget", budget),
        family=config.family,
    )


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error.strerror}). Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{file} is not TOML in UTF-8 ({first_line(error)}). Correct it."
        ) from error


def assignments(option: str, given: Sequence[str] | None) -> dict[str, str]:
    values = {}
    for assignment in given or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{option} {assignment} has no value. Write it as KEY=VALUE.")
        values[key.strip().replace("-", "_")] = value.strip()
    return values
