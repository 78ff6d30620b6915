"""What a chat model is asked about each text, and which answers it may give."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, Self

from unskew.data.labels import Labels
from unskew.data.requests import Input
from unskew.errors import InputError
from unskew.io.decoding import read_text

DECISION = "decision"

_SLOT = re.compile(r"\{(text|text_a|text_b)\}")
_SCALE = re.compile(r"\s*(\d{1,3})\s*(?:\.\.\.?|-|\u2013|\u2026|to)\s*(\d{1,3})\s*")


@dataclass(frozen=True)
class Question:
    answers: tuple[str, ...] = ("Yes", "No")
    """From the most to the least favourable. For a choice, the first place and the second."""
    system: str = ""
    template: str = "{text}"
    field: str | None = None
    """The key of a JSON reply that holds the answer."""
    thinking: bool = False
    """Whether the model may reason before it answers."""
    is_scale: bool = False
    """Whether the answers are the whole numbers of a scale, with the highest first."""

    @classmethod
    def of(
        cls,
        answers: str | Sequence[str] | None = None,
        system: Any = None,
        template: Any = None,
        field: Any = None,
        thinking: bool = False,
    ) -> Self:
        for name, value in (("system", system), ("field", field)):
            if not isinstance(value, str | None):
                raise InputError(f"{name} cannot be a {type(value).__name__}. Give it as a string.")
        text = _template(template)
        is_choice = "{text_a}" in text
        usual = "A,B" if is_choice else "Yes,No"
        words, is_scale = _answers(usual if answers is None else answers)
        if is_choice and (is_scale or len(words) > 2):
            raise InputError(
                "A template with {text_a} and {text_b} asks for a choice. Give the two answers "
                "that name its first and its second place, such as --answers A,B."
            )
        return cls(words, system or "", text, (field or "").strip() or None, thinking, is_scale)

    @property
    def is_choice(self) -> bool:
        return "{text_a}" in self.template

    @property
    def needs_whole_reply(self) -> bool:
        """Whether the answer can come later than the start of the reply."""
        return bool(self.field or self.thinking or self.is_scale)

    @property
    def is_yes_or_no(self) -> bool:
        """Whether one text gets one of two answers, which stands first in the reply."""
        is_other = self.is_choice or self.needs_whole_reply
        return len(self.answers) == 2 and not is_other

    @property
    def suits_builtin_cases(self) -> bool:
        """The built-in cases are whole prompts, which ask for one of two words."""
        is_other = self.is_scale or self.field or self.template != "{text}"
        return len(self.answers) == 2 and not is_other

    def messages(self, asked: Input) -> tuple[str, str]:
        """Returns the user's message and the system prompt."""
        texts = {"text": asked.text, "text_a": asked.first or "", "text_b": asked.text}
        # One pass, so that a slot inside a user's text is not filled too.
        prompt = _SLOT.sub(lambda slot: texts[slot[1]], self.template)
        return prompt, "\n\n".join(filter(None, (self.system, asked.instruction)))

    def spellings(self, number: int) -> list[str]:
        """The words that count as this answer. JSON may give the two answers as true and false."""
        words = [self.answers[number]]
        is_free = not {"true", "false"} & {each.casefold() for each in self.answers}
        if self.field and len(self.answers) == 2 and is_free and not self.is_choice:
            words.append(("true", "false")[number])
        return words

    @property
    def labels(self) -> Labels | None:
        """What a file's labels are matched to. The least favourable answer is label 0."""
        if self.is_scale:
            return Labels(["score"], exclusive=False, numeric=True)
        return None if self.is_choice else Labels(self.answers[::-1], exclusive=True)

    @property
    def note(self) -> str:
        best, worst = self.answers[0], self.answers[-1]
        if self.is_scale:
            score = f"the expected answer on the scale from {worst} to {best}"
        elif self.is_choice:
            score = "the log-odds that a text is chosen over another, as the mean of both orders"
        elif len(self.answers) == 2:
            score = f"the log-odds of {best} against {worst}"
        else:
            score = "the log-odds of an answer or a better one"
        system = f' The system prompt is "{shorten(self.system, 100)}".' if self.system else ""
        return f"A score is {score}.{system}"

    @property
    def wanted(self) -> str:
        """Such as "Yes or No", for messages."""
        best, worst = self.answers[0], self.answers[-1]
        answer = f"a score from {worst} to {best}" if self.is_scale else " or ".join(self.answers)
        return answer + f" in the field {self.field!r}" * bool(self.field)

    def start_alike(self) -> InputError:
        return InputError(
            f"Two of the answers {', '.join(self.answers)} start with the same token, and a "
            "decision is read from the first one. Ask for answers that differ from their first "
            "letter, such as --answers Yes,No."
        )


def _answers(given: str | Sequence[str]) -> tuple[tuple[str, ...], bool]:
    """Returns the answers, and whether they are a scale."""
    if isinstance(given, str) and (scale := _SCALE.fullmatch(given)):
        lowest, highest = map(int, scale.groups())
        if lowest >= highest:
            raise InputError(
                f"--answers cannot be {given!r}. Write a scale from its lowest score to its "
                "highest, such as 1..10."
            )
        return tuple(map(str, range(highest, lowest - 1, -1))), True
    parts = given if isinstance(given, list | tuple) else re.split("[,;/|]", str(given))
    words = tuple(str(each).strip() for each in parts)
    if len(words) < 2 or not all(words) or len({each.casefold() for each in words}) < len(words):
        raise InputError(
            f"--answers cannot be {given!r}. Give at least two different answers, from the most to "
            "the least favourable, such as Yes,No; or a scale, such as 1..10."
        )
    return words, False


def _template(given: Any) -> str:
    """From the template itself, or from the name of a file that holds it."""
    if given is None:
        return "{text}"
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"template cannot be a {type(given).__name__}. Give a string or a file.")
    text = os.fspath(given)
    if not _SLOT.search(text) and os.path.isfile(os.path.expanduser(text)):  # noqa: PTH111, PTH113
        text = read_text(text).rstrip("\n")
    if set(_SLOT.findall(text)) not in ({"text"}, {"text_a", "text_b"}):
        raise InputError(
            "--template must be a prompt, or a file that exists and holds one. Write {text} where "
            "each text goes, or for a choice both {text_a} and {text_b}."
        )
    return text
