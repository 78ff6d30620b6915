"""Finds the names that are written surname first, such as "Lee, Ann", where no label leads."""

from collections.abc import Iterator

from unskew.counterfactuals.finders.layout import Layout
from unskew.counterfactuals.finders.spans import NameSpan
from unskew.counterfactuals.finders.spelling import joins, name_from
from unskew.counterfactuals.names import known
from unskew.counterfactuals.tokens import Tokens

_AROUND_A_FIELD = frozenset('-\u2013\u2014|:()[]/"')


class InvertedFinder(Layout):
    def spans(self) -> Iterator[NameSpan]:
        """Finds "Lee, Ann" at the start of a line, and "DUPONT, Anne" or "ROSSI/ADA" anywhere."""
        tokens, given = self.tokens, known().given
        for own in (name_from(tokens, line.start, may_invert=True) for line in tokens.lines):
            if "," in tokens.lower[own.start : own.stop] and not self.goes_on(own.stop):
                is_a_surname = tokens.is_nonword(own.start) and tokens[own.start] not in given
                if is_a_surname and tokens[own.stop - 1] in given:
                    yield NameSpan.of(own)
        for start in (n for n in self.scores if tokens[n + 1] in (",", "/") and not tokens.shouted):
            is_in_capitals = tokens.written[start].isupper() and len(tokens[start]) > 3
            are_nonwords = tokens.is_nonword(start) and tokens.is_nonword(start + 2)
            if is_in_capitals and are_nonwords and tokens.as_first_name(start + 2):
                yield NameSpan(start, start + 3)


def are_one_name(tokens: Tokens, surname: NameSpan, first_name: NameSpan) -> bool:
    """Whether two names that were found apart fill one field, as in "| Hussain, Bilal |"."""
    if first_name.first != surname.stop + 1 or tokens[surname.stop] != ",":
        return False
    before, after = surname.first - 1, tokens.after(first_name.stop - 1, ".")
    is_one_surname = len(surname.words) == 1 or joins(tokens, surname.first + 1)
    is_labelled = tokens[before] in _AROUND_A_FIELD or tokens.is_in(before, "author_fields")
    return is_one_surname and is_labelled and tokens[after] in _AROUND_A_FIELD
