"""German: a noun is declined for gender, number and case, and an adjective keeps its ending."""

from unskew.counterfactuals.language import TermUse, gendered_table
from unskew.counterfactuals.languages.agreement import GenderedLanguage, Target
from unskew.counterfactuals.languages.de.declension import (
    ENDINGS,
    declined,
    is_a_predicate,
    phrase_before,
    possible_cells,
)
from unskew.counterfactuals.languages.de.gender import SexChange, person_noun
from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Cell, Entry, Found, Term
from unskew.counterfactuals.tokens import Tokens


class German(GenderedLanguage):
    def forms(self, term: Term) -> dict[Cell, str]:
        found: dict[Cell, str] = {("topic", ""): term.topic}
        if adjective := term.adjective:
            is_fixed = adjective in ("trans", "cis")
            found |= {("adjective", e): adjective + e * (not is_fixed) for e in ENDINGS}
        feminine = term.feminine or Term(term.group, term.tier)
        found |= declined(term.adjective, term.one, term.many, feminine.one, feminine.many)
        return {cell: spelling for cell, spelling in found.items() if spelling}

    def is_an_origin(self, tokens: Tokens, first: int) -> bool:
        is_near = tokens.has_between(first - 4, first + 2, "near_a_homeland")
        return is_near and tokens[first - 1] in ("aus", "in")

    def use_for_people(self, tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
        category, term = entry.category, entry.term
        is_caseless = tokens.uncased or tokens.shouted or tokens.opens_sentence(first)
        is_capital = tokens.is_capital(stop) and not tokens.is_function_word(stop)
        is_before_a_noun = (is_capital or self.is_person(tokens[stop])) and tokens.is_same_line(
            stop
        )
        is_a_noun = not is_before_a_noun if is_caseless else tokens.is_capital(first)
        is_a_noun = is_a_noun and not (is_before_a_noun and self.is_person(tokens[stop]))
        nouns = [cell for cell in entry.cells if cell[0] != "adjective"]
        if nouns and (is_a_noun or len(nouns) == len(entry.cells)):
            cells = possible_cells(tokens, first, nouns)
            return Found(first, stop, category.name, term, (cells or nouns)[0][0], cells=cells)
        if tokens.is_capital(first) and not is_caseless and not self.is_person(tokens[stop]):
            return None  # A language, or part of a name: "auf Deutsch", "Schwarzes Meer".
        if entry.needs_person and not self._is_of_a_person(tokens, first, stop):
            return None
        cells = tuple(cell for cell in entry.cells if cell[0] == "adjective")
        if len(cells) > 1 and not is_before_a_noun:  # "Trans" has no ending to keep.
            cells = (("adjective", ""),)
        return Found(first, stop, category.name, term, "adjective", cells=cells)

    def _is_of_a_person(self, tokens: Tokens, first: int, stop: int) -> bool:
        if self.is_person(tokens[stop]) or person_noun(tokens[stop]):
            return True
        before = first - 1 - (tokens.is_in(first - 1, "degrees"))
        if tokens[before] == ":":
            return tokens.is_in(before - 1, "group_fields")
        if not tokens.is_in(before, "copulas") or tokens.is_capital(stop):
            return False
        subject = tokens[before - 1]
        is_named = tokens.is_capital(before - 1) and folded(subject) in known().given
        return is_named or self.is_person(subject) or subject in tokens.words("subjects")

    def noun(self, tokens: Tokens, index: int) -> Word | None:
        entry = gendered_table("de").get(tokens[index])
        if entry and entry[1] == "many":
            return Word(index, entry[0], "many", entry[2])
        if not (found := person_noun(tokens[index])):
            return None
        is_a_noun = tokens.written[index][0].isupper() or tokens.uncased
        # "Forscher" and "Kunden" are plurals too, so something must show that they are one man.
        is_counted = tokens.is_in(phrase_before(tokens, index).first, "before_one_man")
        is_apposed = tokens[index - 1] == "," and tokens.is_capital(index - 2)
        is_a_line = tokens.opens_line(index) and not tokens[index + 1].isalpha()
        is_one = is_counted or is_apposed or is_a_line or is_a_predicate(tokens, index)
        is_one = is_one or tokens.is_capital(index + 1) or not tokens[index].endswith(("er", "en"))
        return Word(index, found[0], "one", found[1]) if is_a_noun and is_one else None

    def use_in_sentence(self, tokens: Tokens, found: Found) -> tuple[TermUse, int, int]:
        if found.form != "adjective":
            return super().use_in_sentence(tokens, found)
        is_predicate = found.cells == (("adjective", ""),)
        return "predicate" if is_predicate else "modifier", found.first, found.stop

    def other_sex(self, reading: Reading, target: Target) -> list[Edit]:
        return SexChange(reading, target).edits()


LANGUAGE = German("de")
