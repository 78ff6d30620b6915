"""What the finders that go by a name's place in the text share."""

from collections.abc import Mapping

from unskew.counterfactuals.cv import Section
from unskew.counterfactuals.finders.spelling import is_set_off
from unskew.counterfactuals.names import UNCOMMON
from unskew.counterfactuals.tokens import Tokens

DASHES = frozenset("-~\u2013\u2014")
# The word score that is enough in a place that mostly holds a name, and in one that often does.
SOME_EVIDENCE, MORE_EVIDENCE = 0.08, 0.25


class Layout:
    def __init__(
        self, tokens: Tokens, scores: Mapping[int, float], sections: Mapping[int, Section]
    ) -> None:
        self.tokens, self.scores = tokens, scores
        self.sections, self.is_cv = sections, bool(sections)

    def goes_on(self, stop: int) -> bool:
        """Whether a word follows at once on the same line."""
        tokens = self.tokens
        is_a_word = tokens[stop].isalpha() and not tokens.is_in(stop, "after_a_signature")
        return is_a_word and tokens.is_same_line(stop) and not is_set_off(tokens, stop)

    def is_before_more_text(self, stop: int) -> bool:
        tokens = self.tokens
        if tokens[stop] not in (".", "!", ",") or not self.goes_on(stop + 1):
            return False
        # After a comma, a signature may give a job or a firm.
        is_prose = tokens.is_function_word(stop + 1) or tokens.written[stop + 1].islower()
        return tokens[stop] != "," or is_prose

    def score(self, own: range) -> float:
        return max(self.scores.get(index, 0.0) for index in own)

    def is_likely(self, own: range) -> bool:
        """Whether the scores show a name, or it has a first name and no other kind of word."""
        tokens = self.tokens
        spelled = [n for n in own if len(tokens[n]) > 1]
        nonwords = list(filter(tokens.is_nonword, spelled))
        has_a_first_name = any(map(tokens.as_first_name, nonwords)) or (
            own.start in spelled and tokens.as_first_name(own.start) >= UNCOMMON
        )
        is_foreign = len(nonwords) == len(spelled) > 1 and all(map(tokens.is_capital, spelled))
        is_named = has_a_first_name or (is_foreign and any(map(tokens.as_surname, spelled)))
        words = (n for n in spelled if n not in nonwords)
        is_plain = all(tokens.as_first_name(n) or tokens.as_surname(n) for n in words)
        return (is_named and is_plain) or self.score(own) >= SOME_EVIDENCE
