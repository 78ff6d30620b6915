"""Finds names by their place: a header, a form's field, a greeting, a sign-off or a title."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from unskew.counterfactuals.cv import Section
from unskew.counterfactuals.finders.spans import NamePart, NameSpan, Role
from unskew.counterfactuals.finders.spelling import (
    LONGEST_NAME,
    is_initial,
    is_odd,
    is_set_off,
    is_title,
    name_from,
)
from unskew.counterfactuals.names import UNCOMMON, folded, known
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.tokens import Phrases, Tokens

_HEADER_LINES, _HEADER_WORDS, _SIGNATURE_LINES = 3, 40, 7
_DASHES = frozenset("-~\u2013\u2014")
_AFTER_A_CUE = frozenset(':=|*",!.-')
# The word score that is enough in a place that mostly holds a name, and in one that often does.
_SOME_EVIDENCE, _MORE_EVIDENCE = 0.08, 0.25
_IN_A_FIELD, _PLACED = 1.0, 0.9


@dataclass(frozen=True)
class _Cue:
    """What some words, such as "Name:" or "Regards,", say about the words after them."""

    role: Role
    is_sure: bool = False
    """Whether almost nothing but a name can follow."""
    is_a_field: bool = False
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


class LayoutFinder:
    def __init__(
        self, tokens: Tokens, scores: Mapping[int, float], sections: Mapping[int, Section]
    ) -> None:
        self.tokens, self.scores = tokens, scores
        self.sections, self.is_cv = sections, bool(sections)

    def spans(self) -> Iterator[NameSpan]:
        """Where two overlap, the earlier one knows more."""
        placed = list(self._after_cues())
        if not any(each.score == _IN_A_FIELD for each in placed):
            placed += self._header()
        for span in placed:
            yield span
            if span.role == Role.SUBJECT:
                yield from self._nickname(span.stop)
        if not self.is_cv:
            yield from self._signatures()
            yield from self._opening()
        lacks_a_candidate = self.is_cv and all(each.role < Role.SUBJECT for each in placed)
        yield from self._in_addresses(Role.SUBJECT if lacks_a_candidate else Role.MENTIONED)
        yield from self._after_titles()

    def _after_cues(self) -> Iterator[NameSpan]:
        phrases = _cue_phrases(self.tokens.code)
        for index in phrases.starts(self.tokens):
            for stop, cues in phrases.at(self.tokens, index)[:1]:
                yield from filter(None, (self._after_cue(index, stop, cue) for cue in cues))

    def _after_cue(self, index: int, start: int, cue: _Cue) -> NameSpan | None:
        tokens, role = self.tokens, cue.role
        if cue.is_a_field and not self._is_a_label(index, start):
            return None
        is_polite = role < Role.SUBJECT and not cue.is_a_field
        for _ in range(4 * (cue.is_a_field or is_polite)):
            start += tokens[start] in _AFTER_A_CUE
        if start >= len(tokens) or (role != Role.SIGNED and not tokens.is_same_line(start)):
            return None
        own = name_from(tokens, start, may_invert=cue.is_a_field)
        if not own or (is_polite and self._goes_on(own.stop)):
            return None
        if tokens.is_function_word(start) and not (cue.is_a_field or tokens.is_capital(start)):
            return None  # "Soy de Perú".
        if role == Role.SIGNED and (index == 0 or self._is_before_more_text(own.stop)):
            role = Role.BESIDE  # "Thanks, Sam, that worked."
        is_sure = cue.is_sure or own.start > start
        if role == Role.SIGNED:
            is_a_line = own == tokens.line_of(start) and folded(tokens[start]) in known().first
            is_sure = is_sure or is_a_line or is_odd(tokens, own.start)
        elif role == Role.SUBJECT and len(own) > 1:
            is_sure = is_sure or self._is_full(own) or "," in tokens.lower[own.start : own.stop]
        elif role == Role.SUBJECT and tokens.is_capital(start) and is_odd(tokens, start):
            is_sure = is_sure or folded(tokens[start]) in known().given
        if (
            is_sure
            or self._score(own) >= _MORE_EVIDENCE
            or ((is_polite or cue.part) and self._is_likely(own))
        ):
            score = _IN_A_FIELD if cue.is_sure and cue.is_a_field and not cue.part else _PLACED
            return NameSpan(own.start, own.stop, score, role, cue.part)
        return None

    def _is_a_label(self, first: int, stop: int) -> bool:
        """The field "Company name:" is another than "Name:"."""
        tokens = self.tokens
        is_longer = first in tokens.line_of(first)[1:] and tokens[first - 1].isalpha()
        stop += 2 * (tokens[stop] == "*")
        if is_longer and (not tokens.is_capital(first) or self._is_another_s(first - 1)):
            return False
        if tokens[stop] in (":", "=", "|") or (tokens[stop] == "-" and not is_longer):
            return True
        line = tokens.line_of(first)  # A form may have lost its colons.
        is_a_line = first == line.start and stop in line and tokens.is_capital(first)
        return is_a_line and name_from(tokens, stop).stop == line.stop > stop + 1

    def _is_another_s(self, index: int) -> bool:
        is_owned = self.tokens[index - 1] + self.tokens[index] == "'s"
        return self.tokens[index - 2 * is_owned] in self.tokens.words("others_in_forms")

    def _is_full(self, own: range) -> bool:
        """Whether it is a first name and a surname, or two words that are in no dictionary."""
        tokens, first, last = self.tokens, own[0], own[-1]
        if not (is_odd(tokens, first) and is_odd(tokens, last)):
            return False
        is_listed = folded(tokens[first]) in known().first or folded(tokens[last]) in known().last
        return is_listed or tokens.is_capital(last)

    def _goes_on(self, stop: int) -> bool:
        """Whether a word follows at once on the same line."""
        return (
            self.tokens[stop].isalpha()
            and self.tokens[stop] not in self.tokens.words("after_a_signature")
            and self.tokens.is_same_line(stop)
            and not is_set_off(self.tokens, stop)
        )

    def _is_before_more_text(self, stop: int) -> bool:
        tokens = self.tokens
        if tokens[stop] not in (".", "!", ",") or not self._goes_on(stop + 1):
            return False
        # After a comma, a signature may give a job or a firm.
        return (
            tokens[stop] != ","
            or tokens.is_function_word(stop + 1)
            or tokens.written[stop + 1].islower()
        )

    def _header(self) -> Iterator[NameSpan]:
        """The likeliest name that stands by itself in the first lines."""
        tokens, found = self.tokens, list[tuple[int, range]]()
        if len(tokens.lines) < 2 and not self.is_cv and "|" not in tokens.lower[:_HEADER_WORDS]:
            return
        for number, line in enumerate(tokens.lines[:_HEADER_LINES]):
            if number and not self.is_cv and not self._is_under_a_title(number):
                break
            for start in line[:_HEADER_WORDS]:
                is_in_the_body = self.sections.get(start, "other") != "other"
                if is_in_the_body or (start > line.start and not self._starts_a_segment(start)):
                    continue
                own = name_from(tokens, start, may_invert=True)
                spelled = [folded(tokens[n]) for n in own if tokens[n].isalpha()]
                if len(spelled) < 2 or not (self.is_cv or self._is_a_segment(own)):
                    continue
                has_a_first_name = any(known().first.get(each, 0) >= UNCOMMON for each in spelled)
                is_addressed, is_likely = (
                    any(map(self._is_in_an_address, spelled)),
                    self._is_likely(own),
                )
                is_possible = self.is_cv and (
                    has_a_first_name or any(is_odd(tokens, n) for n in own)
                )
                if is_addressed or is_likely or is_possible:
                    found.append(
                        (2 * is_addressed + is_likely + has_a_first_name + (not number), own)
                    )
        if found:
            own = max(found, key=lambda each: each[0])[1]
            yield NameSpan(own.start, own.stop, _PLACED, Role.SUBJECT)

    def _is_under_a_title(self, number: int) -> bool:
        """Whether the line above is no sentence, greeting or field, and many lines follow."""
        tokens = self.tokens
        above = tokens.lines[number - 1]
        is_a_title = all(tokens[n].isalpha() and tokens.written[n][0].isupper() for n in above)
        return is_a_title and len(tokens.lines) > _SIGNATURE_LINES

    def _starts_a_segment(self, index: int) -> bool:
        """After a mark or a wide gap. In a CV also after "Resume" or a job's title."""
        tokens, before = self.tokens, self.tokens[index - 1]
        if is_set_off(tokens, index):
            return True
        if not before.isalpha():
            return not (before in ("-", "'", ".") and tokens.touches_previous(index))
        is_titled = not tokens.words("cv_titles").isdisjoint((before, tokens[index - 2]))
        return self.is_cv and (is_titled or before in tokens.words("persons"))

    def _is_a_segment(self, own: range) -> bool:
        """Outside a CV, a header's name is not part of a sentence."""
        line = self.tokens.line_of(own.start)
        before = self.tokens[own.start - 1]
        is_a_symbol = own.start == line.start + 1 and not before.isascii() and not before.isalnum()
        opens = own.start == line.start or is_a_symbol or before in {"|", "#", "*", *_DASHES}
        return opens and (
            own.stop == line.stop
            or (self.tokens[own.stop] not in "'.!?" and not self._goes_on(own.stop))
        )

    def _is_in_an_address(self, word: str) -> bool:
        top = self.tokens.lower[: 3 * _HEADER_WORDS]
        return len(word) > 2 and any(word in each.partition("@")[0] for each in top if "@" in each)

    def _in_addresses(self, role: Role) -> Iterator[NameSpan]:
        """A full name that an e-mail address spells."""
        tokens = self.tokens
        mails = (each.partition("@")[0] for each in tokens.lower if "@" in each[1:])
        spelled = {re.sub("[^a-z]", "", each) for each in mails}
        for start in self.scores if spelled else ():
            own = name_from(tokens, start)
            if len(own) > 1 and self.sections.get(start) != "references":
                a, b = folded(tokens[start]), folded(tokens[own[-1]])
                if not spelled.isdisjoint((a + b, b + a, a[0] + b, a + b[0])):
                    yield NameSpan(own.start, own.stop, _PLACED, role)

    def _nickname(self, stop: int) -> Iterator[NameSpan]:
        """As in "Xu Jiayi (Joyce)"."""
        tokens, word = self.tokens, folded(self.tokens[stop + 1])
        if tokens[stop] == "(" and tokens.is_capital(stop + 1) and not tokens.is_capital(stop + 2):
            is_other = (
                word in known().towns
                or is_title(tokens, stop + 1)
                or tokens.is_function_word(stop + 1)
            )
            if known().first.get(word, 0) >= UNCOMMON and not is_other:
                yield NameSpan(stop + 1, stop + 2, _PLACED, Role.SUBJECT, "nickname")

    def _opening(self) -> Iterator[NameSpan]:
        """A line that opens with "Ann Lee wrote:", "Ann here," or "Lee, Ann - order 12"."""
        tokens, given = self.tokens, known().given
        yield from self._first_speaker()
        for line in tokens.lines:
            own = name_from(tokens, line.start, may_invert=True)
            if "," in tokens.lower[own.start : own.stop]:
                is_a_surname = is_odd(tokens, own.start) and tokens[own.start] not in given
                if is_a_surname and tokens[own.stop - 1] in given and not self._goes_on(own.stop):
                    yield NameSpan(own.start, own.stop, _PLACED)
            elif own and tokens[own.stop] in tokens.words("after_a_writer"):
                is_quoted = tokens[own.stop + 1] in (":,." if tokens[own.stop] == "here" else ":")
                if is_quoted and self._score(own) >= _MORE_EVIDENCE:
                    yield NameSpan(own.start, own.stop, _PLACED, Role.SIGNED)

    def _first_speaker(self) -> Iterator[NameSpan]:
        """In a chat, the first name that stands before a colon at the start of two lines."""
        tokens, seen = self.tokens, dict[str, range]()
        for line in tokens.lines:
            start = next((n for n in line[:LONGEST_NAME] if tokens[n].isalpha()), line.start)
            own = name_from(tokens, start)
            if own and tokens[own.stop] == ":" and tokens[start] not in tokens.words("staff"):
                first = seen.setdefault(tokens[start], own)
                if first != own and self._is_likely(own):
                    yield NameSpan(first.start, first.stop, _PLACED, Role.SIGNED)
                    return

    def _after_titles(self) -> Iterator[NameSpan]:
        tokens, sure = self.tokens, self.tokens.words("sure_titles")
        for index in (n for n, word in enumerate(tokens.lower) if word in sure):
            start = index + 1 + (tokens[index + 1] == ".")
            if (
                is_title(tokens, index)
                and start in tokens.line_of(index)
                and tokens[start] not in sure
            ):
                own = name_from(tokens, start)
                if own and (tokens.is_capital(own[-1]) or is_odd(tokens, own.start)):
                    yield NameSpan(own.start, own.stop, _PLACED)

    def _signatures(self) -> Iterator[NameSpan]:
        """A name that opens one of the last lines, or that stands after the last sentence."""
        tokens = self.tokens
        ending = range(max(1, len(tokens) - 2 * LONGEST_NAME), len(tokens))
        starts = [line.start for line in tokens.lines[1:][-_SIGNATURE_LINES:]]
        starts += (n for n in ending if self._may_sign(n))
        for start in starts:
            own, line = name_from(tokens, start), tokens.line_of(start)
            is_alone = own.stop + (tokens[own.stop] == ".") >= line.stop
            is_set_apart = tokens[own.stop] not in ("'", ":", "?") and not self._goes_on(own.stop)
            is_set_apart = is_set_apart and not self._is_before_more_text(own.stop)
            is_other = not own or (len(own) == 1 and self._is_a_closing_or_a_town(own.start))
            if (is_alone or is_set_apart) and not is_other and self._is_likely(own):
                yield NameSpan(
                    own.start,
                    own.stop,
                    _PLACED,
                    Role.BESIDE if len(own) == 1 and self._is_a_note else Role.SIGNED,
                )

    @cached_property
    def _is_a_note(self) -> bool:
        """An agent signs a note that is about a customer, and says "she" in it, not "I"."""
        said = self.tokens.vocabulary
        is_of_a_customer = self.tokens[0] in self.tokens.words("subjects_of_forms")
        is_of_oneself = not is_of_a_customer and said & self.tokens.words("first_person")
        return bool(said & self.tokens.words("third_person")) and not is_of_oneself

    def _is_a_closing_or_a_town(self, index: int) -> bool:
        """As "Best," and "Gracias," are before a name, and "- Houston" is after a street."""
        tokens = self.tokens
        if tokens[index + 1] == "," and tokens.is_capital(index + 2):
            is_a_line = not tokens.is_same_line(index + 2) and index == tokens.line_of(index).start
            if is_a_line or folded(tokens[index]) not in known().first:
                return True
        is_a_town = folded(tokens[index]) in known().towns and tokens[index - 2].isalnum()
        return tokens[index] in tokens.words("closings") or (
            is_a_town and tokens[index - 1] in _DASHES
        )

    def _may_sign(self, index: int) -> bool:
        """After a dash near the end, or after a sentence if no other word follows the name."""
        tokens, before = self.tokens, self.tokens[index - 1]
        if before in _DASHES:
            is_a_hyphen = tokens.touches_previous(index - 1) and tokens[index - 2].isalnum()
            return not is_a_hyphen and index >= len(tokens) - LONGEST_NAME
        if before == "," and tokens.is_capital(index - 2) and tokens.opens_sentence(index - 2):
            is_a_closing = index > 2 and not is_odd(tokens, index - 2)  # As in "Blessings, Ann".
            return is_a_closing and name_from(tokens, index).stop == len(tokens)
        if before not in ".!?" or not tokens.opens_sentence(index) or is_initial(tokens, index - 2):
            return False
        rest = tokens.lower[name_from(tokens, index).stop :]
        is_sure = self.scores.get(index, 0) >= _MORE_EVIDENCE or (
            folded(tokens[index]) in (known().first if is_odd(tokens, index) else known().given)
        )
        return is_sure and not any(
            each.isalpha() for each in set(rest) - tokens.words("after_a_signature")
        )

    def _score(self, own: range) -> float:
        return max(self.scores.get(index, 0.0) for index in own)

    def _is_likely(self, own: range) -> bool:
        """Whether the scores show a name, or it has a first name and no other kind of word."""
        tokens, names = self.tokens, known()
        spelled = {n: folded(tokens[n]) for n in own if len(tokens[n]) > 1}
        is_named = any(
            names.first.get(word, 0) >= (1 if is_odd(tokens, n) else UNCOMMON)
            and (n == own.start or is_odd(tokens, n))
            for n, word in spelled.items()
        )
        is_plain = all(
            is_odd(tokens, n) or e in names.first or e in names.last for n, e in spelled.items()
        )
        is_foreign = len(spelled) > 1 and all(
            is_odd(tokens, n) and tokens.is_capital(n) for n in spelled
        )
        is_named = is_named or (is_foreign and any(each in names.last for each in spelled.values()))
        return (is_named and is_plain) or self._score(own) >= _SOME_EVIDENCE
