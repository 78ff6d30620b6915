"""Finds the writer's name: in a signature, or before the words that they wrote."""

from collections.abc import Iterator
from functools import cached_property

from unskew.counterfactuals.finders.layout import DASHES, MORE_EVIDENCE, PLACED, Layout
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import (
    LONGEST_NAME,
    is_initial,
    is_odd,
    is_title,
    name_from,
)
from unskew.counterfactuals.names import folded, known

_SIGNATURE_LINES = 7


class SignatureFinder(Layout):
    def spans(self) -> Iterator[NameSpan]:
        yield from self._signatures()
        yield from self._opening()

    def _signatures(self) -> Iterator[NameSpan]:
        """A name that opens one of the last lines, or that stands after the last sentence."""
        tokens = self.tokens
        ending = range(max(1, len(tokens) - 2 * LONGEST_NAME), len(tokens))
        starts = [line.start for line in tokens.lines[1:][-_SIGNATURE_LINES:]]
        is_quoted = tokens[tokens.lines[-1].start] == ">" if tokens.lines else False
        starts += (n for n in ending if not is_quoted and self._may_sign(n))
        for start in starts:
            own, line = name_from(tokens, start), tokens.line_of(start)
            is_alone = own.stop + (tokens[own.stop] == ".") >= line.stop
            is_set_apart = tokens[own.stop] not in ("'", ":", "?") and not self.goes_on(own.stop)
            is_set_apart = is_set_apart and not self.is_before_more_text(own.stop)
            is_other = not own or (len(own) == 1 and self._is_a_closing_or_a_town(own.start))
            if (is_alone or is_set_apart) and not is_other and self.is_likely(own):
                is_an_agent = len(own) == 1 and start != line.start and self._is_a_note
                yield NameSpan(
                    own.start, own.stop, PLACED, Role.BESIDE if is_an_agent else Role.SIGNED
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
            is_a_town and tokens[index - 1] in DASHES
        )

    def _may_sign(self, index: int) -> bool:
        """After a dash near the end, or after a sentence if no other word follows the name."""
        tokens, before = self.tokens, self.tokens[index - 1]
        if before in DASHES:
            is_a_hyphen = tokens.touches_previous(index - 1) and tokens[index - 2].isalnum()
            return not is_a_hyphen and index >= len(tokens) - LONGEST_NAME
        if before == "," and tokens.is_capital(index - 2) and tokens.opens_sentence(index - 2):
            is_a_closing = index > 2 and not is_odd(tokens, index - 2)  # As in "Blessings, Ann".
            return is_a_closing and name_from(tokens, index).stop == len(tokens)
        if before not in ".!?" or not tokens.opens_sentence(index) or is_initial(tokens, index - 2):
            return False
        rest = tokens.lower[name_from(tokens, index).stop :]
        is_sure = (
            is_title(tokens, index)
            or self.scores.get(index, 0) >= MORE_EVIDENCE
            or (
                folded(tokens[index]) in (known().first if is_odd(tokens, index) else known().given)
            )
        )
        return is_sure and not any(
            each.isalpha() for each in set(rest) - tokens.words("after_a_signature")
        )

    def _opening(self) -> Iterator[NameSpan]:
        """A line that opens with "Ann Lee wrote:", "Ann here," or "Lee, Ann - order 12"."""
        tokens, given = self.tokens, known().given
        yield from self._first_speaker()
        for line in tokens.lines:
            own = name_from(tokens, line.start, may_invert=True)
            if "," in tokens.lower[own.start : own.stop]:
                is_a_surname = is_odd(tokens, own.start) and tokens[own.start] not in given
                if is_a_surname and tokens[own.stop - 1] in given and not self.goes_on(own.stop):
                    yield NameSpan(own.start, own.stop, PLACED)
            elif own and tokens[own.stop] in tokens.words("after_a_writer"):
                is_quoted = tokens[own.stop + 1] in (":,." if tokens[own.stop] == "here" else ":")
                if is_quoted and self.score(own) >= MORE_EVIDENCE:
                    yield NameSpan(own.start, own.stop, PLACED, Role.SIGNED)

    def _first_speaker(self) -> Iterator[NameSpan]:
        """In a chat, the first name that stands before a colon at the start of two lines."""
        tokens, seen = self.tokens, dict[str, range]()
        for line in tokens.lines:
            start = next((n for n in line[:LONGEST_NAME] if tokens[n].isalpha()), line.start)
            own = name_from(tokens, start)
            if own and tokens[own.stop] == ":" and tokens[start] not in tokens.words("staff"):
                first = seen.setdefault(tokens[start], own)
                if first != own and self.is_likely(own):
                    yield NameSpan(first.start, first.stop, PLACED, Role.SIGNED)
                    return
