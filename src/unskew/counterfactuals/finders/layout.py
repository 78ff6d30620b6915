"""Finds names by their place: a header, a form's field, a greeting, a sign-off or a title."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.names import COMMON, UNCOMMON, folded, known
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.tokens import Phrases, Tokens

_LONGEST_NAME, _HEADER_LINES, _HEADER_WORDS = 10, 3, 40
_DASHES = frozenset("-~\u2013\u2014")
# Where a place is often filled by other words, the word scores must show at least this much.
_SOME_EVIDENCE = 0.08


@dataclass(frozen=True)
class _Cue:
    role: Role
    is_sure: bool = False
    """Whether almost nothing but a name can follow."""
    needs_colon: bool = False
    part: Literal["first", "last"] | None = None


_CUES = {
    "name_fields": _Cue(Role.SUBJECT, True, True),
    "first_name_fields": _Cue(Role.SUBJECT, True, True, "first"),
    "last_name_fields": _Cue(Role.SUBJECT, True, True, "last"),
    "author_fields": _Cue(Role.SUBJECT, needs_colon=True),
    "other_fields": _Cue(Role.GREETED, needs_colon=True),
    "sure_introductions": _Cue(Role.SUBJECT, True),
    "introductions": _Cue(Role.SUBJECT),
    "closings": _Cue(Role.SIGNED),
    "greetings": _Cue(Role.GREETED),
}


@cache
def _cue_phrases(code: str) -> Phrases[_Cue]:
    phrases: Phrases[_Cue] = Phrases()
    for name, cue in _CUES.items():
        for phrase in table("context", code).get(name, "").split():
            phrases.add(phrase.replace("_", " "), cue)
    return phrases


class LayoutFinder:
    def __init__(self, tokens: Tokens, scores: Mapping[int, float], is_cv: bool) -> None:
        self.tokens, self.scores, self.is_cv = tokens, scores, is_cv

    def spans(self) -> Iterator[NameSpan]:
        yield from self._after_cues()
        yield from self._header()
        yield from self._after_titles()
        if not self.is_cv:
            yield from self._signatures()

    def _after_cues(self) -> Iterator[NameSpan]:
        tokens, phrases = self.tokens, _cue_phrases(self.tokens.code)
        for index in phrases.starts(tokens):
            for stop, cues in phrases.at(tokens, index)[:1]:
                yield from filter(None, (self._after_cue(index, stop, cue) for cue in cues))

    def _after_cue(self, index: int, start: int, cue: _Cue) -> NameSpan | None:
        tokens, role = self.tokens, cue.role
        is_polite = role < Role.SUBJECT and not cue.needs_colon
        start += tokens[start] == "*" == tokens[start + 1] and 2
        if cue.needs_colon:
            # "Company name:" is another field than "Name:".
            is_longer = index in tokens.line_of(index)[1:] and tokens[index - 1].isalpha()
            if tokens[start] not in (":", "=", "|") or (is_longer and not tokens.is_capital(index)):
                return None
        limit = start + 4
        while (cue.needs_colon or is_polite) and start < limit and tokens[start] in ':=|*",!.-':
            start += 1
        if start >= len(tokens) or (role != Role.SIGNED and not tokens.is_same_line(start)):
            return None
        first, stop = self._run(start, may_invert=cue.needs_colon)
        if is_polite and tokens[stop].isalpha() and stop in tokens.line_of(first):
            return None
        if role == Role.SIGNED and not self._signs_off(index, first, stop):
            role = Role.GREETED
        if (
            first == start
            and tokens.is_function_word(first)
            and not (cue.needs_colon or tokens.is_capital(first))
        ):
            return None  # "Soy de Perú".
        is_sure = cue.is_sure or first > start or (role == Role.SIGNED and self._is_odd(first))
        if stop > first and (is_sure or self._has_evidence(first, stop, by_list=is_polite)):
            return NameSpan(first, stop, 1.0, role, cue.part)
        return None

    def _signs_off(self, cue: int, first: int, stop: int) -> bool:
        """ "Thanks, Sam" is a sign-off at the end of a text, and a greeting before more of it."""
        line = self.tokens.line_of(first)
        goes_on = self.tokens[stop] in ".!" and any(
            self.tokens[n].isalpha() for n in range(stop, min(line.stop, stop + 2))
        )
        return cue > 0 and not goes_on

    def _header(self) -> Iterator[NameSpan]:
        """The likeliest name that stands by itself in the first lines."""
        tokens, found = self.tokens, list[tuple[float, NameSpan]]()
        if len(tokens.lines) < 2 and not self.is_cv and "|" not in tokens.lower[:_HEADER_WORDS]:
            return
        for number, line in enumerate(tokens.lines[: _HEADER_LINES if self.is_cv else 1]):
            for start in line[:_HEADER_WORDS]:
                if start > line.start and not self._starts_a_segment(start):
                    continue
                first, stop = self._run(start, may_invert=True)
                own = [folded(tokens[n]) for n in range(first, stop) if tokens[n].isalpha()]
                goes_on = stop in line and not self._starts_a_segment(stop) and not self.is_cv
                if len(own) < 2 or (goes_on and tokens[stop].isalpha()):
                    continue
                names, odd = known(), sum(map(self._is_odd, range(first, stop)))
                has_first = max(names.first.get(word, 0) for word in own) >= UNCOMMON
                is_addressed = any(self._is_in_an_address(word) for word in own)
                has_evidence = is_addressed or self._has_evidence(first, stop, by_list=True)
                if has_evidence or (self.is_cv and (has_first or odd)):
                    points = has_evidence + 2 * is_addressed + has_first + (not number)
                    found.append((points, NameSpan(first, stop, 1.0, Role.SUBJECT)))
        if found:
            yield max(found, key=lambda each: each[0])[1]

    def _starts_a_segment(self, index: int) -> bool:
        tokens = self.tokens
        before = tokens[index - 1]
        is_joined = before in "-'." and tokens.touches_previous(index)
        is_titled = before in tokens.words("cv_titles") or tokens[index - 2] in tokens.words(
            "cv_titles"
        )
        return self._is_set_off(index) or is_titled or not (before.isalpha() or is_joined)

    def _is_in_an_address(self, word: str) -> bool:
        top = self.tokens.lower[: 3 * _HEADER_WORDS]
        return len(word) > 2 and any(word in each.partition("@")[0] for each in top if "@" in each)

    def _after_titles(self) -> Iterator[NameSpan]:
        tokens = self.tokens
        for index, word in enumerate(tokens.lower):
            if word in tokens.words("sure_titles") and is_title(tokens, index):
                start = index + 1 + (tokens[index + 1] == ".")
                if start >= len(tokens) or tokens[start] in tokens.words("sure_titles"):
                    continue
                first, stop = self._run(start)
                is_cased = stop > first and tokens.is_capital(stop - 1)
                if (
                    stop > first
                    and tokens.is_same_line(start)
                    and (is_cased or self._is_odd(first))
                ):
                    yield NameSpan(first, stop, 1.0)

    def _signatures(self) -> Iterator[NameSpan]:
        """A name that ends the text after a dash, or that has one of the last lines to itself."""
        tokens = self.tokens
        starts = [line.start for line in tokens.lines[1:][-4:]]
        ending = range(max(1, len(tokens) - _LONGEST_NAME), len(tokens))
        starts += (n for n in ending if tokens[n - 1] in _DASHES and self._is_a_dash(n - 1))
        for start in starts:
            first, stop = self._run(start)
            is_alone = stop + (tokens[stop] == ".") >= tokens.line_of(start).stop
            is_alone = is_alone or (tokens[start - 1] in _DASHES and not tokens[stop].isalpha())
            if stop > first and is_alone and self._has_evidence(first, stop, by_list=True):
                yield NameSpan(first, stop, 1.0, Role.SIGNED)

    def _is_a_dash(self, index: int) -> bool:
        return not (self.tokens.touches_previous(index) and self.tokens[index - 1].isalnum())

    def _has_evidence(self, first: int, stop: int, by_list: bool) -> bool:
        word, names = folded(self.tokens[first]), known()
        is_listed = names.first.get(word, 0) >= (1 if self._is_odd(first) else COMMON)
        score = max(self.scores.get(n, 0.0) for n in range(first, stop))
        return (by_list and is_listed) or score >= (_SOME_EVIDENCE if by_list else 0.25)

    def _run(self, start: int, may_invert: bool = False) -> tuple[int, int]:
        """The words from here on that can be one name, past any titles. It may be empty."""
        tokens, line = self.tokens, self.tokens.line_of(start)
        first = start
        while first < start + 6 and is_title(tokens, first) and tokens[first + 1] != ",":
            after = first + 1 + (tokens[first + 1] == ".")
            if after not in line or not tokens[after].isalpha():
                break
            first = after
        stop = index = first
        while index < min(line.stop, first + _LONGEST_NAME):
            word, is_inside = tokens[index], index == stop > first
            if index > first and self._is_set_off(index):
                break
            joins = word in "-'" and tokens.touches_previous(index + 1) and tokens[index + 1] != "s"
            if is_inside and joins and tokens.touches_previous(index):
                index += 1
            elif is_inside and word == "," and may_invert and self._inverts(first, index):
                index, may_invert = index + 1, False
            elif is_initial(tokens, index):
                index = stop = index + 1
                index += tokens[index] == "."
            elif self._fits(first, index):
                index = stop = index + 1
            elif word in tokens.words("particles"):
                index += 1
            elif is_inside and (nickname := nickname_end(tokens, index)):
                index = nickname
            else:
                break
        return first, stop

    def _inverts(self, first: int, comma: int) -> bool:
        """As in "Ramirez, Carlos", and not in "Carlos Ramirez, Austin"."""
        names, opening = known(), folded(self.tokens[first])
        after = folded(self.tokens[comma + 1])
        is_surname = comma == first + 1 or names.first.get(opening, 0) < names.last.get(opening, 0)
        is_surname = (
            is_surname
            or self.tokens[first + 1] in "-'"
            or opening in self.tokens.words("particles")
        )
        return is_surname and (
            after in names.first or (comma == first + 1 and self._is_odd(comma + 1))
        )

    def _fits(self, first: int, index: int) -> bool:
        tokens, word, names = self.tokens, folded(self.tokens[index]), known()
        is_lower, opens_lower = (tokens.written[n][0].islower() for n in (index, first))
        if not word.isalpha() or tokens[index] in tokens.words("never_in_names"):
            return False
        if is_lower and not opens_lower and not tokens.touches_previous(index):
            return False
        if index > first and tokens[index + 1] == ":":  # The label of the next field.
            return False
        if self._is_odd(index):
            return True
        word = word.removesuffix("s") if tokens.code == "de" and word not in names.last else word
        frequency = max(names.first.get(word, 0), names.last.get(word, 0))
        if tokens.is_function_word(index):
            return frequency >= UNCOMMON and not is_lower and (index > first or word in names.first)
        if tokens[index] in tokens.words("persons") | tokens.words("places"):
            return frequency >= (UNCOMMON if index == first + 1 else COMMON)
        if is_lower:
            return frequency >= UNCOMMON
        return frequency > 0 or (index == first + 1 and folded(tokens[first]) in names.given)

    def _is_odd(self, index: int) -> bool:
        """Whether the word is in no dictionary, as most names are not."""
        word = self.tokens[index]
        is_word = self.tokens.is_function_word(index) or is_common_word(word, self.tokens.code)
        return len(word) > 1 and word.isalpha() and not is_word

    def _is_set_off(self, index: int) -> bool:
        """Whether a tab or several spaces stand before the word, as between columns."""
        gap = self.tokens.text[self.tokens.spans[index - 1][1] : self.tokens.spans[index][0]]
        return "\t" in gap or len(gap) > 2


def is_title(tokens: Tokens, index: int) -> bool:
    """ "MS Excel" has none."""
    if tokens[index] not in tokens.words("titles") or not 0 <= index < len(tokens):
        return False
    is_acronym = tokens[index] == "ms" and tokens.written[index].isupper() and not tokens.shouted
    return not is_acronym or (tokens[index + 1] == "." and tokens[index + 2].isalpha())


def is_initial(tokens: Tokens, index: int) -> bool:
    if len(tokens[index]) > 1 or not tokens[index].isalpha() or tokens[index - 1] == "'":
        return False
    is_dotted = tokens[index + 1] == "." and index + 1 < len(tokens)
    is_word = tokens.is_function_word(index) and tokens[index] in "aieouy"
    return (tokens.written[index].isupper() or tokens.uncased) and (is_dotted or not is_word)


def nickname_end(tokens: Tokens, index: int) -> int | None:
    """Where the surname starts in Robert "Bob" Smith."""
    closes = {'"': '"', "“": "”", "(": ")"}.get(tokens[index])
    is_nickname = tokens[index + 2] == closes and folded(tokens[index + 1]) in known().first
    return index + 3 if is_nickname else None
