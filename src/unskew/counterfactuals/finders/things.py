"""Tells the products, brands and places that bear people's names from people."""

from collections.abc import Collection

from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.names import COMMON, known
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens

SURE = 0.8
"""The score from which a word is taken for a name although it is a common word too."""


class Things:
    def __init__(self, tokens: Tokens, searched: Collection[str]) -> None:
        """`searched` are the words of a user's queries."""
        self.tokens, self._searched = tokens, searched

    def is_a_thing(self, index: int) -> bool:
        tokens = self.tokens
        if tokens[index] in words("products") or tokens[index] in self._searched:
            return True
        # "Our Jenkins" and "Ruby upgrade" are no people.
        is_owned = tokens.is_in(index - 1, "determiners", "locatives")
        is_used = tokens[index - 1] in words("before_a_tool") or tokens[index + 1][0].isdecimal()
        is_a_part = tokens[index + 1].removesuffix("s") in words("parts_of_products")
        return tokens[index] in words("also_products") and (is_owned or is_used or is_a_part)

    def is_a_brand(self, span: NameSpan) -> bool:
        """As in "the Henry vacuum" and "my Levi's jacket"."""
        tokens = self.tokens
        if span.score >= SURE and tokens[span.first] not in known().given:
            return False  # "The Obama years".
        noun = span.stop + 2 * tokens.is_possessive(span.stop)
        is_a_noun = not tokens.ends_phrase(noun) and tokens.written[noun].islower()
        is_of_people = tokens.is_in(noun, "of_a_person", "after_a_name")
        return tokens.is_in(span.first - 1, "before_a_brand") and is_a_noun and not is_of_people

    def is_a_place(self, letters: list[int]) -> bool:
        """As "Sao Paulo" and "Julia Morgan House" are. "Ann Park" has a surname."""
        tokens = self.tokens
        opens = tokens.is_in(letters[0], "before_a_place") and tokens.code == "en"
        ends = len(letters) > 2 and tokens.is_in(letters[-1], "places")
        is_a_surname = known().last.get(tokens[letters[-1]]) == COMMON
        return (opens and len(letters) > 1) or (ends and not is_a_surname)

    def ends_a_place(self, span: NameSpan) -> bool:
        """As in "Port Blair", "Calle de José Ortega" and "Hospital Doctor Peset"."""
        tokens, line = self.tokens, self.tokens.line_of(span.first)
        if span.role > Role.MENTIONED:
            return False
        has_a_postcode = tokens[span.first - 1].isdecimal() and len(tokens[span.first - 1]) == 5
        if has_a_postcode and span.first - 1 in line and tokens.code != "en":
            return True
        for index in range(span.first - 1, max(line.start, span.first - 5) - 1, -1):
            word = tokens[index]
            is_a_place = (
                tokens.is_in(index, "before_a_place") and tokens.written[index][0].isupper()
            )
            if is_a_place or word in tokens.words("before_an_eponym"):
                return True
            is_shortened = word == "." and tokens.is_in(index - 1, "abbreviations")
            is_link = word in tokens.words("particles") or word in "/:" or is_shortened
            if not (is_link or (tokens.is_capital(index) and tokens.code == "es")):
                break
        return False

    def continues_as_a_place(self, stop: int) -> bool:
        """As in "George Washington Bridge" and "Harper Logistics Ltd"."""
        tokens, line = self.tokens, self.tokens.line_of(stop - 1)
        for index in range(stop, min(stop + 3, line.stop)):
            if not (tokens.written[index][0].isupper() or tokens[index] == "&") or tokens.shouted:
                return False
            if tokens.is_in(index, "places"):
                return True
        return False
