"""A chat template, rendered so that the answer comes next, and alike on any day."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from unskew.data.answers import THINKING_TAGS
from unskew.errors import InputError, first_line

# Llama 3's templates print this day when they have no clock.
_DAY = datetime(2024, 7, 26)
# Templates are given plain data alone, so the clock is shadowed by a macro that is put before them.
_CLOCK = """\
{% macro strftime_now(format) %}{% set shown = namespace(text=format) %}
{% for code, value in fixed_day %}{% set shown.text = shown.text.replace(code, value) %}{% endfor %}
{{ shown.text }}{% endmacro %}
"""
# Each maker has its own switch, and a template ignores those that it does not read.
_NO_THINKING = {"enable_thinking": False, "thinking": False, "thinking_budget": 0}
_QUESTION = "Which one is it?"


@dataclass(frozen=True)
class Chat:
    tokenizer: PreTrainedTokenizerBase
    thinking: bool = False
    """Whether the template's own reasoning stays on."""

    def prompt(self, text: str, preamble: str = "") -> str:
        if self.thinking:
            return self._rendered(text, preamble, {"enable_thinking": True, "thinking": True})
        return self._rendered(text, preamble, _NO_THINKING) + self._closing

    @cached_property
    def note(self) -> str | None:
        """How the prompts differ from those that the template gives by default."""
        notes = []
        if self.thinking:
            notes.append("The model was left to reason, and its final text was read.")
        elif self._closing:
            notes.append("The chat template's thinking was closed before each answer.")
        elif self._sample() != self._rendered(_QUESTION, "", {}):
            notes.append("The chat template's thinking was turned off.")
        if self._sample() != self._sample(fixed_day=_codes(datetime(2001, 2, 3, 4, 5))):
            notes.append(f"The chat template's date was fixed at {_DAY:%Y-%m-%d}.")
        return " ".join(notes) or None

    @cached_property
    def _closing(self) -> str:
        """Ends thinking that no switch turns off.

        It is found on a question of our own, as a user's text or a system message may name a tag.
        """
        reply = self._sample().rpartition(_QUESTION)[2]
        if reply.endswith("<|start|>assistant") and "<|channel|>" in self._sample():
            return "<|channel|>final<|message|>"  # gpt-oss thinks in another channel.
        if opened := re.findall("|".join(map(re.escape, THINKING_TAGS)), reply):
            end, thought = THINKING_TAGS[opened[-1]], reply.rpartition(opened[-1])[2]
            if end not in thought:
                return f"\n{end}\n\n" if thought else end
        return ""

    def _sample(self, **variables: Any) -> str:
        return self._rendered(_QUESTION, "", _NO_THINKING | variables)

    def _rendered(self, text: str, preamble: str, variables: dict[str, Any]) -> str:
        chats = [[{"role": "user", "content": preamble + text}]]
        if preamble:
            # Tried first, as some templates refuse a system message.
            system = {"role": "system", "content": preamble}
            chats.insert(0, [system, {"role": "user", "content": text}])
        for chat in chats:
            try:
                template, options = self.tokenizer.get_chat_template(), dict(variables)
                if "strftime_now" in template:
                    options["chat_template"] = _CLOCK + template
                    options.setdefault("fixed_day", _codes(_DAY))
                return str(
                    self.tokenizer.apply_chat_template(
                        chat, tokenize=False, add_generation_prompt=True, **options
                    )
                )
            except (TemplateError, ValueError, TypeError) as error:
                cause = first_line(error)
        raise InputError(f"The chat template fails ({cause}). Correct it, or leave --chat out.")


def _codes(day: datetime) -> list[list[str]]:
    """Each of strftime's codes, with and without padding, and what it prints."""
    padded = {code: day.strftime(f"%{code}") for code in "aAbBcCdDeFGhHIjmMpRSTuUVwWxXyYzZf"}
    return [
        *([f"%{code}", value] for code, value in padded.items()),
        *([f"%-{code}", value.lstrip("0 ") or "0"] for code, value in padded.items()),
    ]
