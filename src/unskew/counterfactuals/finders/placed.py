"""Runs the finders that go by a name's place, and adds those that titles and addresses show."""

import re
from collections.abc import Iterator

from unskew.counterfactuals.finders.cues import CueFinder
from unskew.counterfactuals.finders.headers import HeaderFinder
from unskew.counterfactuals.finders.layout import IN_A_FIELD, PLACED, Layout
from unskew.counterfactuals.finders.signatures import SignatureFinder
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import (
    is_odd,
    is_title,
    name_from,
)
from unskew.counterfactuals.names import folded, known


class PlacedFinder(Layout):
    def spans(self) -> Iterator[NameSpan]:
        """Where two overlap, the earlier one knows more."""
        given = self.tokens, self.scores, self.sections
        placed = list(CueFinder(*given).spans())
        if not any(each.score == IN_A_FIELD for each in placed):
            placed += HeaderFinder(*given).spans()
        for span in placed:
            yield span
            if span.role >= Role.SIGNED:
                yield from self.nickname(span.stop)
        if not self.is_cv:
            yield from SignatureFinder(*given).spans()
        lacks_a_candidate = self.is_cv and all(each.role < Role.SUBJECT for each in placed)
        for span in self._in_addresses(Role.SUBJECT if lacks_a_candidate else Role.MENTIONED):
            yield from (span, *self.nickname(span.stop))
        yield from self._after_titles()
        yield from self._inverted()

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
                    yield NameSpan(own.start, own.stop, PLACED, role)

    def _inverted(self) -> Iterator[NameSpan]:
        """A surname in capitals before a first name: "DUPONT, Anne" and a ticket's "LEE/ANN"."""
        tokens = self.tokens
        for start in (n for n in self.scores if tokens[n + 1] in (",", "/") and is_odd(tokens, n)):
            is_written_so = tokens.written[start].isupper() and len(tokens[start]) > 3
            is_a_first_name = folded(tokens[start + 2]) in known().first and is_odd(
                tokens, start + 2
            )
            if is_written_so and is_a_first_name and not self.is_cv and not tokens.shouted:
                yield NameSpan(start, start + 3, PLACED)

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
                    yield NameSpan(own.start, own.stop, PLACED)
