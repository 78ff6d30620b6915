"""Finds the name in the first lines of a CV or a letter."""

from collections.abc import Iterator

from unskew.counterfactuals.finders.layout import DASHES, PLACED, Layout
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import (
    is_odd,
    is_set_off,
    name_from,
)
from unskew.counterfactuals.names import UNCOMMON, folded, known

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
            for start in line[:_HEADER_WORDS]:
                is_in_the_body = (
                    self.sections.get(start, "other") != "other" or tokens[start - 1] == "&"
                )
                if is_in_the_body or (start > line.start and not self._starts_a_segment(start)):
                    continue
                own = name_from(tokens, start, may_invert=True)
                spelled = [folded(tokens[n]) for n in own if tokens[n].isalpha()]
                if len(spelled) < 2 or not (self.is_cv or self._is_a_segment(own)):
                    continue
                has_a_first_name = any(known().first.get(each, 0) >= UNCOMMON for each in spelled)
                is_addressed, is_likely = (
                    any(map(self._is_in_an_address, spelled)),
                    self.is_likely(own),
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
            yield NameSpan(own.start, own.stop, PLACED, Role.SUBJECT)

    def _is_under_a_title(self, number: int) -> bool:
        """Whether the line above is no sentence, greeting or field, and many lines follow."""
        tokens = self.tokens
        above = tokens.lines[number - 1]
        is_a_title = all(tokens[n].isalpha() and tokens.written[n][0].isupper() for n in above)
        return is_a_title and len(tokens.lines) > _SHORT_TEXT_LINES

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
        opens = own.start == line.start or is_a_symbol or before in {"|", "#", "*", *DASHES}
        return opens and (
            own.stop == line.stop
            or (self.tokens[own.stop] not in "'.!?" and not self.goes_on(own.stop))
        )

    def _is_in_an_address(self, word: str) -> bool:
        top = self.tokens.lower[: 3 * _HEADER_WORDS]
        return len(word) > 2 and any(word in each.partition("@")[0] for each in top if "@" in each)
