"""Finds the name in the first lines of a CV or a letter."""

from collections.abc import Iterator

from unskew.counterfactuals.finders.layout import DASHES, Layout
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import is_set_off, name_from
from unskew.counterfactuals.names import UNCOMMON

_HEADER_LINES, _HEADER_WORDS, _SHORT_TEXT_LINES = 3, 40, 7


class HeaderFinder(Layout):
    def spans(self) -> Iterator[NameSpan]:
        """The likeliest name that stands by itself in the first lines."""
        tokens, found = self.tokens, list[tuple[int, range]]()
        if len(tokens.lines) < 2 and not self.is_cv and "|" not in tokens.lower[:_HEADER_WORDS]:
            return
        for number, line in enumerate(tokens.lines[:_HEADER_LINES]):
            if number and not self.is_cv and not self._is_under_a_title(number):
                break
            for start in filter(self._starts_a_segment, line[:_HEADER_WORDS]):
                own = name_from(tokens, start, may_invert=True)
                if (evidence := self._evidence(own)) is not None:
                    found.append((evidence + (not number), own))
        if found:
            yield NameSpan.of(max(found, key=lambda each: each[0])[1], Role.SUBJECT)

    def _evidence(self, own: range) -> int | None:
        """How much speaks for these words as the header's name, or None if they cannot be it."""
        tokens, spelled = self.tokens, [n for n in own if self.tokens[n].isalpha()]
        if len(spelled) < 2 or not (self.is_cv or self._is_a_segment(own)):
            return None
        has_a_first_name = any(tokens.as_first_name(n) >= UNCOMMON for n in spelled)
        is_possible = self.is_cv and (has_a_first_name or any(map(tokens.is_nonword, own)))
        is_addressed = any(self._is_in_an_address(tokens.folded(n)) for n in spelled)
        evidence = 2 * is_addressed + self.is_likely(own)
        return evidence + has_a_first_name if evidence or is_possible else None

    def _is_under_a_title(self, number: int) -> bool:
        """Whether the line above is no sentence, greeting or field, and many lines follow."""
        tokens = self.tokens
        above = tokens.lines[number - 1]
        is_a_title = all(tokens[n].isalpha() and tokens.written[n][0].isupper() for n in above)
        return is_a_title and len(tokens.lines) > _SHORT_TEXT_LINES

    def _starts_a_segment(self, index: int) -> bool:
        """Whether a name may start here: at a line's start, after a mark or after a wide gap.

        In a CV it may also start after "Resume" or after a job's title.
        """
        tokens, before = self.tokens, self.tokens[index - 1]
        if self.sections.get(index, "other") != "other" or before == "&":
            return False
        if tokens.opens_line(index) or is_set_off(tokens, index):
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
        opens = own.start == line.start or is_a_symbol or before in {"|", "#", "*", *DASHES}
        is_set_apart = self.tokens[own.stop] not in "'.!?" and not self.goes_on(own.stop)
        return opens and (own.stop == line.stop or is_set_apart)

    def _is_in_an_address(self, word: str) -> bool:
        top = self.tokens.lower[: 3 * _HEADER_WORDS]
        return len(word) > 2 and any(word in each.partition("@")[0] for each in top if "@" in each)
