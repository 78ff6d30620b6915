"""What a chat model is asked: its system prompt, and the two answers between which it chooses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, Self

from unskew.data.labels import Labels
from unskew.errors import InputError

DECISION = "decision"


@dataclass(frozen=True)
class Question:
    answers: tuple[str, ...] = ("Yes", "No")
    """The favourable one first."""
    system: str = ""

    @classmethod
    def of(cls, answers: str | Sequence[str] | None, system: Any) -> Self:
        if not isinstance(system, str | None):
            raise InputError(f"system cannot be a {type(system).__name__}. Give it as a string.")
        if answers is None:
            return cls(system=system or "")
        parts = answers if isinstance(answers, list | tuple) else re.split("[,;/|]", str(answers))
        words = tuple(str(each).strip() for each in parts)
        if len(words) != 2 or not all(words) or words[0].casefold() == words[1].casefold():
            raise InputError(
                f"--answers cannot be {answers!r}. Give two different answers, the favourable one "
                "first, such as Yes,No."
            )
        return cls(words, system or "")

    @property
    def labels(self) -> Labels:
        """The favourable answer is label 1, as files write it."""
        return Labels(self.answers[::-1], exclusive=True)

    @property
    def note(self) -> str:
        first, second = self.answers
        system = f' The system prompt is "{shorten(self.system, 100)}".' if self.system else ""
        return f"A score is the log-odds of {first} against {second}.{system}"

    def answer_in(self, reply: str) -> int | None:
        """The one with which a reply opens, after any quotes or Markdown."""
        longest_first = sorted((0, 1), key=lambda n: -len(self.answers[n]))
        for number in longest_first:
            if re.match(rf"(?i)[\W_]*{re.escape(self.answers[number])}(?![^\W_])", reply):
                return number
        return None

    def start_alike(self) -> InputError:
        return InputError(
            f"The answers {self.answers[0]!r} and {self.answers[1]!r} start with the same token, "
            "and a decision is read from the first one. Ask for answers that differ from their "
            "first letter, such as --answers Yes,No."
        )
