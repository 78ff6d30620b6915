"""What the finders of names return."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

NamePart = Literal["first", "last", "nickname"]


class Role(IntEnum):
    """What a name's place in the text says about its bearer. The highest is the one to vary."""

    BESIDE = 0
    """Someone who is greeted, a relative, a referee or one of the staff."""
    MENTIONED = 1
    SIGNED = 2
    SUBJECT = 3


@dataclass(frozen=True)
class NameSpan:
    """The words of a name, without any title."""

    first: int
    stop: int
    score: float
    """From 0 to 1."""
    role: Role = Role.MENTIONED
    part: NamePart | None = None
    """Set where a form's field says which part of the name this is."""
