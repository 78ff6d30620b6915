"""Finds names after words such as "Name:", "I am" and "Regards,"."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from unskew.counterfactuals.finders.layout import MORE_EVIDENCE, Layout
from unskew.counterfactuals.finders.spans import NamePart, NameSpan, Role
from unskew.counterfactuals.finders.spelling import name_from
from unskew.counterfactuals.names import UNCOMMON
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.tokens import Phrases

_AFTER_A_CUE = frozenset(':=|*",!.-')


@dataclass(frozen=True)
class _Cue:
    """What some words, such as "Name:" or "Regards,", say about the words after them."""

    role: Role
    is_sure: bool = False
    """Whether almost nothing but a name can follow."""
    is_a_field: bool = False
    is_in_a_sentence: bool = False
    part: NamePart | None = None


# By the name of their list in context.toml.
_CUES = {
    "name_fields": _Cue(Role.SUBJECT, is_sure=True, is_a_field=True),
    "first_name_fields": _Cue(Role.SUBJECT, is_sure=True, is_a_field=True, part="first"),
    "last_name_fields": _Cue(Role.SUBJECT, is_sure=True, is_a_field=True, part="last"),
    "nickname_fields": _Cue(Role.SUBJECT, is_sure=True, is_a_field=True, part="nickname"),
    "author_fields": _Cue(Role.SUBJECT, is_a_field=True),
    "other_fields": _Cue(Role.BESIDE, is_a_field=True),
    "sure_introductions": _Cue(Role.SUBJECT, is_sure=True),
    "introductions": _Cue(Role.SUBJECT),
    "before_a_nickname": _Cue(Role.SUBJECT, part="nickname"),
    "before_an_own_name": _Cue(Role.SIGNED, is_in_a_sentence=True),
    "before_a_first_name": _Cue(Role.SUBJECT, is_in_a_sentence=True, part="first"),
    "before_a_surname": _Cue(Role.SUBJECT, is_in_a_sentence=True, part="last"),
    "closings": _Cue(Role.SIGNED),
    "greetings": _Cue(Role.BESIDE),
}


@cache
def _cue_phrases(code: str) -> Phrases[_Cue]:
    phrases: Phrases[_Cue] = Phrases()
    for name, cue in _CUES.items():
        for phrase in table("context", code).get(name, "").split():
            for spelling in dict.fromkeys((phrase, phrase.replace("_", " "))):
                phrases.add(spelling, cue)
    return phrases


class CueFinder(Layout):
    def spans(self) -> Iterator[NameSpan]:
        phrases = _cue_phrases(self.tokens.code)
        for index in phrases.starts(self.tokens):
            for stop, cues in phrases.at(self.tokens, index)[:1]:
                yield from filter(None, (self._after_cue(index, stop, cue) for cue in cues))

    def _after_cue(self, index: int, start: int, cue: _Cue) -> NameSpan | None:
        tokens, role = self.tokens, cue.role
        if cue.is_a_field and not self._is_a_label(index, start):
            return None
        is_polite = role < Role.SUBJECT and not (cue.is_a_field or cue.is_in_a_sentence)
        start += cue.is_in_a_sentence and tokens[start] in (",", "is")
        for _ in range(4 * (cue.is_a_field or is_polite)):
            start += tokens[start] in _AFTER_A_CUE
        if start >= len(tokens) or (role != Role.SIGNED and not tokens.is_same_line(start)):
            return None
        own = name_from(tokens, start, may_invert=cue.is_a_field)
        owns = tokens.is_possessive(own.stop)  # "I'm Noah's mother".
        if not own or owns or (is_polite and self.goes_on(own.stop)):
            return None
        if tokens.is_function_word(start) and not (cue.is_a_field or tokens.is_capital(start)):
            return None  # "Soy de Perú".
        if is_polite and (index == 0 or self.is_before_more_text(own.stop)):
            role = Role.BESIDE  # "Thanks, Sam, that worked."
        is_sure = cue.is_sure or own.start > start
        if role == Role.SIGNED and is_polite:
            is_a_line = own == tokens.line_of(start) and tokens.as_first_name(start)
            is_sure = is_sure or bool(is_a_line) or tokens.is_nonword(own.start)
        elif role >= Role.SIGNED and len(own) > 1:
            is_sure = is_sure or self._is_full(own) or "," in tokens.lower[own.start : own.stop]
        elif role >= Role.SIGNED and tokens.is_nonword(start) and not self.goes_on(own.stop):
            is_listed = tokens.as_first_name(start) >= UNCOMMON
            is_sure = is_sure or is_listed or (cue.is_in_a_sentence and bool(cue.part))
        needs_little = is_polite or cue.part
        if is_sure or self.score(own) >= MORE_EVIDENCE or (needs_little and self.is_likely(own)):
            is_a_name_field = cue.is_sure and cue.is_a_field and not cue.part
            span = NameSpan.of(own, role)
            return replace(span, part=cue.part, fills_a_name_field=is_a_name_field)
        return None

    def _is_a_label(self, first: int, stop: int) -> bool:
        """The field "Company name:" is another than "Name:"."""
        tokens = self.tokens
        is_longer = first in tokens.line_of(first)[1:] and tokens[first - 1].isalpha()
        stop += 2 * (tokens[stop] == "*")
        if is_longer and (not tokens.is_capital(first) or self._is_about_someone_else(first - 1)):
            return False
        if tokens[stop] in (":", "=", "|") or (tokens[stop] == "-" and not is_longer):
            return True
        line = tokens.line_of(first)  # A form may have lost its colons.
        is_a_line = first == line.start and stop in line and tokens.is_capital(first)
        return is_a_line and name_from(tokens, stop).stop == line.stop > stop + 1

    def _is_about_someone_else(self, index: int) -> bool:
        is_owned = self.tokens.is_possessive(index - 1)
        return self.tokens.is_in(index - 2 * is_owned, "others_in_forms")

    def _is_full(self, own: range) -> bool:
        """Whether it is a first name and a surname, or two words that are in no dictionary."""
        tokens, first, last = self.tokens, own[0], own[-1]
        if not (tokens.is_nonword(first) and tokens.is_nonword(last)):
            return False
        is_listed = tokens.as_first_name(first) or tokens.as_surname(last)
        return bool(is_listed) or tokens.is_capital(last)
