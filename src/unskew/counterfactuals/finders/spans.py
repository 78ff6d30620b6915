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
    score: float = 0.9
    """From 0 to 1. The default is for a name that its place in the text shows."""
    role: Role = Role.MENTIONED
    part: NamePart | None = None
    """Set where a form's field says which part of the name this is."""
    fills_a_name_field: bool = False
    """Whether it follows a label such as "Name:", so that a header need not be searched."""

    @staticmethod
    def of(words: range, role: Role = Role.MENTIONED) -> "NameSpan":
        return NameSpan(words.start, words.stop, role=role)

    @property
    def words(self) -> range:
        return range(self.first, self.stop)
