"""Reads the JSON files that carry a format number: records and patches."""

import json
from pathlib import Path
from typing import Any

from unskew.errors import InputError, first_line


def read_versioned(file: Path, newest: int) -> dict[str, Any]:
    """A JSON object with a `format` that this release can read."""
    try:
        fields: dict[str, Any] = json.loads(file.read_bytes())
        too_new = fields["format"] > newest
    except FileNotFoundError as error:
        raise InputError(
            f"{file} does not exist. Give the --out folder of a run that wrote it."
        ) from error
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(file, error) from error
    if too_new:
        raise InputError(
            f"{file} has format {fields['format']}, and this release reads up to {newest}. "
            "Upgrade unskew."
        )
    return fields


def damaged(file: Path, cause: BaseException | str) -> InputError:
    reason = cause if isinstance(cause, str) else first_line(cause)
    return InputError(
        f"{file} is damaged or was edited ({reason}). Copy it again, or repeat its run."
    )
