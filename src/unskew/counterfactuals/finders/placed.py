"""Runs the finders that go by a name's place, and adds those that titles and addresses show."""

import re
from collections.abc import Iterator

from unskew.counterfactuals.finders.cues import CueFinder
from unskew.counterfactuals.finders.headers import HeaderFinder
from unskew.counterfactuals.finders.inverted import InvertedFinder
from unskew.counterfactuals.finders.layout import Layout
from unskew.counterfactuals.finders.signatures import SignatureFinder
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import is_title, name_from
from unskew.counterfactuals.names import UNCOMMON, known


class PlacedFinder(Layout):
    def spans(self) -> Iterator[NameSpan]:
        """The surest spans come first, as the first of two that overlap is kept."""
        given = self.tokens, self.scores, self.sections
        placed = list(CueFinder(*given).spans())
        if not any(each.fills_a_name_field for each in placed):
            placed += HeaderFinder(*given).spans()
        for span in placed:
            yield span
            if span.role >= Role.SIGNED:
                yield from self._nickname(span.stop)
        if not self.is_cv:
            yield from SignatureFinder(*given).spans()
            yield from InvertedFinder(*given).spans()
        lacks_a_candidate = self.is_cv and all(each.role < Role.SUBJECT for each in placed)
        for span in self._in_addresses(Role.SUBJECT if lacks_a_candidate else Role.MENTIONED):
            yield from (span, *self._nickname(span.stop))
        yield from self._after_titles()

    def _in_addresses(self, role: Role) -> Iterator[NameSpan]:
        """A full name that an e-mail address spells."""
        tokens = self.tokens
        mails = (each.partition("@")[0] for each in tokens.lower if "@" in each[1:])
        spelled = {re.sub("[^a-z]", "", each) for each in mails}
        for start in self.scores if spelled else ():
            own = name_from(tokens, start)
            if len(own) > 1 and self.sections.get(start) != "references":
                a, b = tokens.folded(start), tokens.folded(own[-1])
                if not spelled.isdisjoint((a + b, b + a, a[0] + b, a + b[0])):
                    yield NameSpan.of(own, role)

    def _nickname(self, stop: int) -> Iterator[NameSpan]:
        """Finds the name in brackets in "Xu Jiayi (Joyce)"."""
        tokens, index = self.tokens, stop + 1
        if tokens[stop] == "(" and tokens.is_capital(index) and not tokens.is_capital(index + 1):
            is_other = tokens.is_in(index, "before_a_surname") or tokens.is_function_word(index)
            is_other = is_other or is_title(tokens, index) or tokens.folded(index) in known().towns
            if tokens.as_first_name(index) >= UNCOMMON and not is_other:
                yield NameSpan(index, index + 1, role=Role.SUBJECT, part="nickname")

    def _after_titles(self) -> Iterator[NameSpan]:
        tokens, sure = self.tokens, self.tokens.words("sure_titles")
        for index in (n for n, word in enumerate(tokens.lower) if word in sure):
            start = tokens.after(index, ".")
            is_followed = start in tokens.line_of(index) and tokens[start] not in sure
            own = name_from(tokens, start) if is_title(tokens, index) and is_followed else None
            if own and (tokens.is_capital(own[-1]) or tokens.is_nonword(own.start)):
                yield NameSpan.of(own)
