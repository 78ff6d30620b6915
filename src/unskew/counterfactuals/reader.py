"""Runs the finders over a text, and groups what they find into a `Reading`."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from unskew.counterfactuals import cv
from unskew.counterfactuals.finders.marked import as_marked
from unskew.counterfactuals.finders.names import NameFinder
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.tagger import Piece, Tag, tagger
from unskew.counterfactuals.finders.terms import TermFinder
from unskew.counterfactuals.finders.word_scores import WordScores
from unskew.counterfactuals.finders.years import AGES, Age, age_of
from unskew.counterfactuals.language import Language
from unskew.counterfactuals.lexicon import Lexicon
from unskew.counterfactuals.names import COMMON, known
from unskew.counterfactuals.people import group_people
from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.resources import language_codes, table
from unskew.counterfactuals.results import Marks
from unskew.counterfactuals.terms import Category, Found
from unskew.counterfactuals.tokens import SLOT, Tokens

Finder = Literal["tagger", "rules"]
FINDERS: tuple[Finder, ...] = ("tagger", "rules")

# A word such as "Christian" names a group unless it is this likely to be a name.
_RATHER_A_NAME = 0.8
# Indexing every form of every term takes longer than reading a short file.
_term_finder = lru_cache(maxsize=8)(TermFinder)


class Reader:
    def __init__(
        self, language: Language, lexicon: Lexicon, finder: Finder, searched: Collection[str]
    ) -> None:
        self.language, self._lexicon, self._searched = language, lexicon, searched
        self._terms = _term_finder(lexicon, language)
        pinned = table("context", language.code).get("tagger") if finder == "tagger" else None
        self.tagger = tagger(**pinned) if pinned else None
        self._tags: dict[Piece, list[Tag]] = {}
        # A text is read once for all its categories.
        self.read = lru_cache(maxsize=256)(self._read)

    def category(self, found: Found) -> Category:
        return self._lexicon.categories[found.category]

    def prepare(self, texts: Iterable[str]) -> None:
        """Tags many texts in batches, which is several times as fast as one by one."""
        if self.tagger:
            self._tag(WordScores(Tokens(text, self.language.code)) for text in texts)

    def _tag(self, texts: Iterable[WordScores]) -> None:
        pieces = [e for own in texts for e in own.pieces.values() if e not in self._tags]
        if self.tagger and pieces:
            self._tags |= self.tagger(pieces)

    def _read(self, text: str, marks: Marks | None = None) -> Reading:
        language, tokens = self.language, Tokens(text, self.language.code)
        slots = {n: word[1:-1] for n, word in enumerate(tokens.written) if SLOT.fullmatch(word)}
        sections, barred = cv.sections(tokens), language.not_people(tokens)
        people = []
        if language.code in language_codes() and not (marks and marks.covers("name")):
            scores = WordScores(tokens)
            self._tag([scores] if self.tagger else [])
            by_word = scores.scores(self._tags if self.tagger else None)
            names = NameFinder(tokens, by_word, sections, barred, self._searched)
            spans = [each for each in names.spans() if not self._is_a_term(tokens, each)]
            people = group_people(tokens, spans, names.repeats_a_name)
            if sections and all(each.role < Role.SUBJECT for each in people):
                # A CV whose name was not found still gives the candidate's address.
                for each in [e for e in people if e.is_an_address][:1]:
                    each.role = Role.SUBJECT
        taken = barred.union(*(range(a, b) for each in people for a, b, _ in each.parts))
        usual = self._with_groups(Reading(tokens, [], people, [], slots, sections), taken)
        return as_marked(usual, marks, self._terms) if marks else usual

    def _with_groups(self, reading: Reading, taken: set[int]) -> Reading:
        tokens, age = reading.tokens, Age([], AGES)
        ages = self._lexicon.categories.get("age")
        if ages and all(group.ages for group in ages.groups):
            age = age_of(tokens, self.language.stated_ages(tokens), reading.sections, ages)
        words = self.language.gendered_words(tokens, taken)
        found = self._terms(tokens, taken | {e.index for e in words if e.kind == "declared"})
        terms = [each for each in found if not _is_a_gendered_noun(tokens, each)]
        inside = {n for e in terms if e.category == "gender" for n in range(e.first, e.stop)}
        words = [word for word in words if word.index not in inside]
        terms = sorted([*terms, *age.found], key=lambda each: each.first)
        return replace(reading, terms=terms, words=words, possible_ages=age.possible)

    def _is_a_term(self, tokens: Tokens, span: NameSpan) -> bool:
        is_one_word = len(span.words) == 1 and tokens.is_capital(span.first)
        is_sure = span.role != Role.MENTIONED or (span.score >= _RATHER_A_NAME and is_one_word)
        entries = self._terms.entries(tokens, span.first, span.stop)
        is_a_name_too = known().first.get(tokens.folded(span.first)) == COMMON
        return bool(entries) and not (is_sure and is_a_name_too)


def _is_a_gendered_noun(tokens: Tokens, found: Found) -> bool:
    """A term such as "woman" is a gendered word too, and only the word knows its counterpart."""
    is_plain = found.category == "gender" and found.term.group in ("women", "men")
    is_male_or_female = " ".join(tokens.lower[found.first : found.stop]) == found.term.adjective
    is_an_adjective = (found.form == "adjective" or is_male_or_female) and tokens.code == "en"
    return is_plain and not is_an_adjective and tokens.code in language_codes()
