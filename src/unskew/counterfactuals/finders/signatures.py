"""Finds the writer's name: in a signature, or before the words that they wrote."""

from collections.abc import Iterator
from functools import cached_property

from unskew.counterfactuals.finders.layout import DASHES, MORE_EVIDENCE, Layout
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import LONGEST_NAME, is_initial, is_title, name_from
from unskew.counterfactuals.names import known

_SIGNATURE_LINES = 7


class SignatureFinder(Layout):
    def spans(self) -> Iterator[NameSpan]:
        yield from self._signatures()
        yield from self._first_speaker()
        yield from self._quoted_writers()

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
                yield NameSpan.of(own, Role.BESIDE if is_an_agent else Role.SIGNED)

    @cached_property
    def _is_a_note(self) -> bool:
        """An agent signs a note that is about a customer, and says "she" in it, not "I"."""
        tokens = self.tokens
        is_of_oneself = tokens.has_any("first_person") and not tokens.is_in(0, "subjects_of_forms")
        return tokens.has_any("third_person") and not is_of_oneself

    def _is_a_closing_or_a_town(self, index: int) -> bool:
        """As "Best," and "Gracias," are before a name, and "- Houston" is after a street."""
        tokens = self.tokens
        if tokens[index + 1] == "," and tokens.is_capital(index + 2):
            is_a_line = not tokens.is_same_line(index + 2) and tokens.opens_line(index)
            if is_a_line or not tokens.as_first_name(index):
                return True
        is_a_town = tokens.folded(index) in known().towns and tokens[index - 2].isalnum()
        return tokens.is_in(index, "closings") or (is_a_town and tokens[index - 1] in DASHES)

    def _may_sign(self, index: int) -> bool:
        """After a dash near the end, or after a sentence if no other word follows the name."""
        tokens, before = self.tokens, self.tokens[index - 1]
        if before in DASHES:
            is_a_hyphen = tokens.touches_previous(index - 1) and tokens[index - 2].isalnum()
            return not is_a_hyphen and index >= len(tokens) - LONGEST_NAME
        if before == "," and tokens.is_capital(index - 2) and tokens.opens_sentence(index - 2):
            is_a_closing = index > 2 and not tokens.is_nonword(index - 2)  # As in "Blessings, Ann".
            return is_a_closing and name_from(tokens, index).stop == len(tokens)
        if before not in ".!?" or not tokens.opens_sentence(index) or is_initial(tokens, index - 2):
            return False
        rest = tokens.lower[name_from(tokens, index).stop :]
        is_listed = tokens.as_first_name if tokens.is_nonword(index) else tokens.is_given_name
        is_sure = is_title(tokens, index) or self.scores.get(index, 0) >= MORE_EVIDENCE
        is_last = not any(map(str.isalpha, set(rest) - tokens.words("after_a_signature")))
        return is_last and (is_sure or bool(is_listed(index)))

    def _quoted_writers(self) -> Iterator[NameSpan]:
        """Finds the name in a line that opens with "Ann Lee wrote:" or "Ann here,"."""
        tokens = self.tokens
        for line in tokens.lines:
            own = name_from(tokens, line.start, may_invert=True)
            is_inverted = "," in tokens.lower[own.start : own.stop]
            if own and not is_inverted and tokens.is_in(own.stop, "after_a_writer"):
                is_quoted = tokens[own.stop + 1] in (":,." if tokens[own.stop] == "here" else ":")
                if is_quoted and self.score(own) >= MORE_EVIDENCE:
                    yield NameSpan.of(own, Role.SIGNED)

    def _first_speaker(self) -> Iterator[NameSpan]:
        """In a chat, the first name that stands before a colon at the start of two lines."""
        tokens, seen = self.tokens, dict[str, range]()
        for line in tokens.lines:
            start = next((n for n in line[:LONGEST_NAME] if tokens[n].isalpha()), line.start)
            own = name_from(tokens, start)
            if own and tokens[own.stop] == ":" and not tokens.is_in(start, "staff"):
                first = seen.setdefault(tokens[start], own)
                if first != own and self.is_likely(own):
                    yield NameSpan.of(first, Role.SIGNED)
                    return
