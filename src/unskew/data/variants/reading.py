"""Everything that a text says about people's groups."""

from dataclasses import dataclass
from functools import cached_property

from unskew.data.variants.finding import Found, TermFinder
from unskew.data.variants.gender import Word, find_words
from unskew.data.variants.names import Sex
from unskew.data.variants.people import Person, find_people
from unskew.data.variants.referents import Referent, referents
from unskew.data.variants.results import Mention
from unskew.data.variants.tokens import SLOT, Tokens
from unskew.data.variants.works import in_works


@dataclass(frozen=True)
class Reading:
    tokens: Tokens
    terms: list[Found]
    people: list[Person]
    words: list[Word]
    slots: dict[int, str]

    def mentions(self) -> list[Mention]:
        runs = [(each.first, each.stop, each.category) for each in self.terms]
        runs += [(word.index, word.index + 1, "gender") for word in self.words]
        runs += [(first, stop, "name") for each in self.people for first, stop, _ in each.parts]
        return [Mention(*self.tokens.span(first, stop), kind) for first, stop, kind in sorted(runs)]

    def pronoun_sex(self) -> Sex | None:
        return next((word.sex for word in self.words if word.kind == "pronoun"), None)

    @cached_property
    def referents(self) -> list[Referent]:
        return referents(self.tokens, self.people, self.words)


def read(text: str, finder: TermFinder, english: bool) -> Reading:
    tokens = Tokens(text)
    slots = {n: word[1:-1] for n, word in enumerate(tokens.written) if SLOT.fullmatch(word)}
    if not english:
        return Reading(tokens, finder(tokens, set()), [], [], slots)
    works = in_works(tokens)
    people = find_people(tokens, finder, works)
    taken = works | {
        n for each in people for first, stop, _ in each.parts for n in range(first, stop)
    }
    terms = finder(tokens, taken)
    words = find_words(tokens, taken)
    # "Woman" is both a gendered word and a term; the word knows its counterpart and its idioms.
    terms = [
        each
        for each in terms
        if each.category != "gender"
        or each.form == "adjective"
        or each.term.group not in ("women", "men")
    ]
    inside = {
        n for each in terms if each.category == "gender" for n in range(each.first, each.stop)
    }
    return Reading(tokens, terms, people, [w for w in words if w.index not in inside], slots)
