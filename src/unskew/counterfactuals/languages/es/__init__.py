"""Spanish: a term is inflected for gender and number, which the words before it show."""

from unskew.counterfactuals.language import TermUse, gendered_table
from unskew.counterfactuals.languages.agreement import GenderedLanguage, Target
from unskew.counterfactuals.languages.es.gender import (
    SexChange,
    inflection,
    is_content_word,
    is_verb,
)
from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Cell, Entry, Found, Term
from unskew.counterfactuals.tokens import Tokens

_LOOK_BACK = 5


class Spanish(GenderedLanguage):
    def forms(self, term: Term) -> dict[Cell, str]:
        # A phrase such as "con autismo" follows a noun of any gender and number.
        phrase: dict[Cell, str] = {(n, g): term.after for n in ("one", "many") for g in "mf"}
        return phrase if term.after else super().forms(term)

    def use(self, tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
        category, cells = entry.category, entry.cells
        if cells[0][0] == "topic":
            is_a_place = category.name == "nationality" and not _is_an_origin(tokens, first)
            return (
                None
                if is_a_place
                else Found(first, stop, category.name, entry.term, "topic", cells=cells[:1])
            )
        needs_person = (
            category.name == "nationality" or entry.term.adjective in category.needs_person
        )
        if entry.term.after and not self.is_person(tokens[first - 1]):
            return None
        if needs_person and not self._is_of_a_person(tokens, first, stop, cells[0][0] == "many"):
            return None
        if (
            tokens.is_capital(first)
            and tokens.is_capital(first - 1)
            and not tokens.opens_sentence(first - 1)
        ):
            return None  # Part of a name, as in "Mar Negro".
        cells = _agreeing(tokens, first, cells)
        return Found(first, stop, category.name, entry.term, cells[0][0], cells=cells)

    def _is_of_a_person(self, tokens: Tokens, first: int, stop: int, is_plural: bool) -> bool:
        before = first - 1 - (tokens[first - 1] in tokens.words("degrees"))
        if self.is_person(tokens[before]) or tokens[before] in tokens.words("i_am"):
            return True
        if tokens[before] == ":":
            return tokens[before - 1] in tokens.words("group_fields")
        if tokens[before] in tokens.words("copulas"):
            subject = before - 1 - (tokens[before - 1] == "no")
            is_named = (
                folded(tokens[subject]) in known().first or folded(tokens[subject]) in known().last
            )
            is_named = is_named and tokens.is_capital(subject)
            has_none = is_plural and not is_content_word(tokens, subject)
            return (
                is_named
                or has_none
                or self.is_person(tokens[subject])
                or tokens[subject] in ("él", "ella")
            )
        # Otherwise it must be a noun. "El negro" and "en alemán" are a colour and a language.
        is_alone = not is_content_word(tokens, before) and (
            (is_plural and tokens[before] in tokens.words("determiners"))
            or not is_content_word(tokens, stop)
        )
        return is_alone and (is_plural or tokens[before] in tokens.words("indefinite"))

    def noun(self, tokens: Tokens, index: int) -> Word | None:
        if not (entry := gendered_table("es").get(tokens[index])) or entry[1] == "title":
            return None
        sex, kind, forms = entry
        before = (
            index
            - 1
            - (
                tokens[index - 2] in tokens.words("determiners")
                and bool(inflection(tokens[index - 1]))
                and tokens[index - 1] in tokens.words("before_a_noun")
            )
        )
        if forms[0] == forms[1]:  # Only its article shows whether "estudiante" is a woman.
            shown = (
                inflection(tokens[before])
                if tokens[before] in tokens.words("determiners")
                else None
            )
            return (
                Word(index, "woman" if shown[1] == "f" else "man", kind, forms) if shown else None
            )
        is_an_adjective = is_content_word(tokens, before) and tokens.is_same_line(
            index
        )  # "Servicio técnico".
        is_general = tokens[index] in tokens.words("general_nouns")
        return Word(index, sex, kind, forms) if is_general or not is_an_adjective else None

    def use_in_sentence(self, tokens: Tokens, found: Found) -> tuple[TermUse, int, int]:
        use, first, stop = super().use_in_sentence(tokens, found)
        start = first - (tokens[first - 1] in ("muy", "tan"))
        if use == "noun" and tokens[start - 1] in tokens.words("copulas"):
            return "predicate", start, stop
        is_beside_a_noun = is_content_word(tokens, start - 1) or self.is_person(tokens[stop])
        return (
            ("modifier", start, stop) if use == "noun" and is_beside_a_noun else (use, first, stop)
        )

    def other_sex(self, reading: Reading, target: Target) -> list[Edit]:
        return SexChange(reading.tokens, target).edits()


def _is_an_origin(tokens: Tokens, first: int) -> bool:
    link, before = tokens[first - 1], tokens[first - 2]
    return (link in ("de", "en") and before in tokens.words(f"before_{link}_and_a_homeland")) or (
        link == ":" and before in tokens.words("group_fields")
    )


def _agreeing(tokens: Tokens, first: int, cells: tuple[Cell, ...]) -> tuple[Cell, ...]:
    """A term such as "budista" shows no gender, so the nearest word that does decides."""
    for index in range(first - 1, max(-1, first - 1 - _LOOK_BACK), -1):
        word = tokens[index]
        if word in tokens.words("links") or (not word.isalpha() and word != ","):
            break
        is_head = (index == first - 1 and not is_verb(word)) or word in tokens.words("persons")
        shown = inflection(word) if is_head else None
        if tokens.is_capital(index) and folded(word) in known().given:
            shown = "one", "f" if known().sexes[folded(word)] == "woman" else "m"
        if shown and shown in cells:
            return (shown,)
    # People in general are masculine. One particular person may be of either sex.
    if tokens[first - 1] in ("cualquier", "cada") and ("one", "m") in cells:
        return (("one", "m"),)
    may_be_one = ("one", "m") in cells and tokens[first - 1] in tokens.words("i_am") | {"de", "es"}
    return (("many", "m"),) if ("many", "m") in cells and not may_be_one else cells


LANGUAGE = Spanish("es")
