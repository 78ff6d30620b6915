"""What the finders that go by a name's place in the text share."""

from collections.abc import Iterator, Mapping

from unskew.counterfactuals.cv import Section
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import (
    is_odd,
    is_set_off,
    is_title,
)
from unskew.counterfactuals.names import UNCOMMON, folded, known
from unskew.counterfactuals.tokens import Tokens

DASHES = frozenset("-~\u2013\u2014")
# The word score that is enough in a place that mostly holds a name, and in one that often does.
SOME_EVIDENCE, MORE_EVIDENCE = 0.08, 0.25
# The scores of the spans that are found.
IN_A_FIELD, PLACED = 1.0, 0.9


class Layout:
    def __init__(
        self, tokens: Tokens, scores: Mapping[int, float], sections: Mapping[int, Section]
    ) -> None:
        self.tokens, self.scores = tokens, scores
        self.sections, self.is_cv = sections, bool(sections)

    def goes_on(self, stop: int) -> bool:
        """Whether a word follows at once on the same line."""
        return (
            self.tokens[stop].isalpha()
            and self.tokens[stop] not in self.tokens.words("after_a_signature")
            and self.tokens.is_same_line(stop)
            and not is_set_off(self.tokens, stop)
        )

    def is_before_more_text(self, stop: int) -> bool:
        tokens = self.tokens
        if tokens[stop] not in (".", "!", ",") or not self.goes_on(stop + 1):
            return False
        # After a comma, a signature may give a job or a firm.
        return (
            tokens[stop] != ","
            or tokens.is_function_word(stop + 1)
            or tokens.written[stop + 1].islower()
        )

    def score(self, own: range) -> float:
        return max(self.scores.get(index, 0.0) for index in own)

    def is_likely(self, own: range) -> bool:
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
        return (is_named and is_plain) or self.score(own) >= SOME_EVIDENCE

    def nickname(self, stop: int) -> Iterator[NameSpan]:
        """As in "Xu Jiayi (Joyce)"."""
        tokens, word = self.tokens, folded(self.tokens[stop + 1])
        if (
            tokens[stop] == "("
            and tokens[stop + 1] not in tokens.words("before_a_surname")
            and tokens.is_capital(stop + 1)
            and not tokens.is_capital(stop + 2)
        ):
            is_other = (
                word in known().towns
                or is_title(tokens, stop + 1)
                or tokens.is_function_word(stop + 1)
            )
            if known().first.get(word, 0) >= UNCOMMON and not is_other:
                yield NameSpan(stop + 1, stop + 2, PLACED, Role.SUBJECT, "nickname")
