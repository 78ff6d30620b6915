"""Validated settings, with errors that a user can act on."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from unskew.errors import InputError, unknown_name

# More steps or examples than this is a slip of the hand, and would only end in lack of memory.
LARGEST_COUNT = 1_000_000
# These count parts of a model, and a large one has more.
_MODEL_PARTS = ("top", "vectors")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _within_reach(cls, value: Any, info: ValidationInfo) -> Any:
        if type(value) is int and value > LARGEST_COUNT and info.field_name not in _MODEL_PARTS:
            raise ValueError(f"The limit is {LARGEST_COUNT:,}")
        return value

    @classmethod
    def parse(cls, values: Mapping[str, Any] | Self | None, kind: str) -> Self:
        if isinstance(values, cls):
            return values
        try:
            return cls.model_validate(values or {})
        except ValidationError as error:
            problems = error.errors()
        for problem in problems:
            if problem["type"] == "extra_forbidden":
                raise unknown_name(kind, str(problem["loc"][0]), cls.model_fields)
        problem = problems[0]
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            raise InputError(f"The {kind} {name} is missing. Add it.")
        cause = problem["msg"].removeprefix("Value error, ").replace("  ", " ")
        raise InputError(f"The {kind} {name} cannot be {problem['input']!r}. {cause}.")


def parse_size(given: int | str, option: str) -> int:
    try:
        size = int(TypeAdapter(ByteSize).validate_python(given))
    except ValidationError:
        size = 0
    if size <= 0:
        raise InputError(f"{option} cannot be {given!r}. Give a size, such as 500MB or 8GiB.")
    return size


class Tuning(Settings):
    """How a model is trained for a downstream task."""

    training: Literal["head", "adapter", "full"] = "head"
    epochs: float = Field(default=2, gt=0, le=1000)
    learning_rate: float | None = Field(default=None, gt=0)
