"""Joins what the finders of names say, and drops the firms, products and places."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

from unskew.counterfactuals.cv import Section
from unskew.counterfactuals.finders.inverted import are_one_name
from unskew.counterfactuals.finders.placed import PlacedFinder
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import (
    LONGEST_NAME,
    after_a_nickname,
    is_initial,
    is_title,
    joins,
    title_before,
)
from unskew.counterfactuals.finders.things import SURE, Things
from unskew.counterfactuals.names import UNCOMMON, known
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens, listed_phrases

# A word is a name from the first score on, and continues a name from the second.
LIKELY, POSSIBLE = 0.36, 0.1


class NameFinder:
    def __init__(
        self,
        tokens: Tokens,
        scores: Mapping[int, float],
        sections: Mapping[int, Section],
        barred: set[int],
        searched: Collection[str],
    ) -> None:
        """`barred` words name a work or the like. `searched` are the words of a user's queries."""
        self.tokens, self.scores, self._sections = tokens, scores, sections
        self._barred, self._things = (
            barred | listed_phrases("firms").covered(tokens),
            Things(tokens, searched),
        )
        self._subject_names = set[str]()

    def spans(self) -> list[NameSpan]:
        """The text's names in order. Where two overlap, the one that the layout shows wins."""
        placed = PlacedFinder(self.tokens, self.scores, self._sections).spans()
        ranked = [*placed, *self._scored(), *self._listed()]
        taken, found = set[int](), list[NameSpan]()
        for span in ranked:
            if taken.isdisjoint(span.words) and self._is_a_person(span):
                found.append(replace(span, role=self._role(span)))
                if found[-1].role == Role.SUBJECT:
                    self._subject_names.update(self.tokens[n] for n in span.words)
                taken.update(span.words)
        return list(self._tidied(sorted(found, key=lambda each: each.first)))

    def _tidied(self, spans: list[NameSpan]) -> Iterator[NameSpan]:
        """Joins "Hussain, Bilal", and leaves a named person's initials to the grouping."""
        tokens, stop = self.tokens, 0
        initials = {tokens[e.first][0] + tokens[e.stop - 1][0] for e in spans if len(e.words) > 1}
        for span, after in zip_longest(spans, spans[1:]):
            if span.first < stop or (len(span.words) == 1 and tokens[span.first] in initials):
                continue
            stop = after.stop if after and are_one_name(tokens, span, after) else span.stop
            yield replace(span, stop=stop)

    def repeats_a_name(self, index: int) -> bool:
        """Whether a word that is part of a name elsewhere in the text means that person here."""
        tokens, word = self.tokens, self.tokens.folded(index)
        if self._things.ends_a_place(NameSpan(index, index + 1, 0.0)):
            return False
        if title_before(tokens, index):
            return True
        if index in self._barred or self._things.continues_as_a_place(index + 1):
            return False
        if self._things.is_a_thing(index) or (self._sections and word in words("also_products")):
            return self._acts(index, index + 1) and self._sections.get(index) != "skills"
        is_genitive = tokens.code == "de" and word.removesuffix("s") in known().given
        if (is_genitive or not tokens.is_common(index)) and word not in known().doubtful:
            return True
        is_capital = tokens.written[index][0].isupper() and not tokens.shouted
        if self._sections or (is_capital and tokens.opens_sentence(index)):
            return is_capital and self._acts(index, index + 1)
        is_bare = not tokens.is_in(index - 1, "determiners", "locatives")
        is_alone = not tokens.is_capital(index + 1) or not tokens.is_same_line(index + 1)
        return (is_capital and is_bare and is_alone) or self.scores.get(index, 0) >= POSSIBLE

    def _listed(self) -> Iterator[NameSpan]:
        """A first name and a usual surname are a person, whatever the scores say.

        The tagger takes "Jabari Banks" for a firm more often than "Connor Weiss", and a finder
        that misses one group's names hides that group's harm.
        """
        tokens = self.tokens
        for first, last in ((n, n + 1) for n in self.scores if n + 1 in self.scores):
            is_lower = tokens.written[first].islower()
            is_alike = tokens.is_same_line(last) and is_lower == tokens.written[last].islower()
            is_alone = not (tokens.is_proper(first - 1) or tokens.is_proper(last + 1))
            is_a_verb = is_lower and tokens.is_in(last, "common_verbs")
            is_a_thing = tokens.is_in(first - 1, "determiners", "locatives")
            if is_alike and is_alone and not (is_a_verb or is_a_thing) and self._is_full(first):
                yield NameSpan(first, last + 1, LIKELY)

    def _is_full(self, first: int) -> bool:
        """Whether the lists show a first name here, and a surname after it."""
        tokens, last, word = self.tokens, first + 1, self.tokens.folded(first)
        if len(word) < 3 or word in known().towns or tokens.folded(last) in tokens.words("places"):
            return False
        is_a_rare_name = tokens.is_nonword(first) and tokens.as_first_name(first) > 0
        is_a_surname = tokens.as_surname(last) >= UNCOMMON and not tokens.is_function_word(last)
        # The lists of surnames are American, and lack most African and Asian ones.
        is_unlisted = all(tokens.is_nonword(n) and tokens.is_capital(n) for n in (first, last))
        return (tokens.is_given_name(first) or is_a_rare_name) and (is_a_surname or is_unlisted)

    def _scored(self) -> Iterator[NameSpan]:
        stop = 0
        for index, score in self.scores.items():
            if score >= LIKELY and index >= stop and self._may_be_in_a_name(index):
                first, stop = max(stop, self._edge(index, -1)), self._edge(index, 1) + 1
                best = max(self.scores.get(n, 0.0) for n in range(first, stop))
                is_a_noun = best < SURE and self._may_be_a_plain_subject(first)
                if stop > first + 1 or not (is_a_noun or self._is_a_verb(first)):
                    yield NameSpan(first, stop, best)

    def _is_a_verb(self, index: int) -> bool:
        """As in "Grant me access" and a CV's "Drew icons"."""
        tokens = self.tokens
        if not tokens.opens_sentence(index) or not tokens.is_in(index, "also_verbs"):
            return False
        return tokens.is_in(index + 1, "determiners", "objects") or (
            not tokens.ends_phrase(index + 1) and not self._acts(index, index + 1)
        )

    def _may_be_a_plain_subject(self, index: int) -> bool:
        """Tickets drop their articles, and then "Parcel arrived" reads like "Parker arrived"."""
        tokens = self.tokens
        is_a_word = tokens.is_common(index) and tokens[index] not in known().given
        return is_a_word and tokens.opens_sentence(index) and tokens.code == "en"

    def _edge(self, index: int, step: int) -> int:
        """The last word of the name in that direction, past initials, hyphens and particles."""
        tokens, line, edge = self.tokens, self.tokens.line_of(index), index
        at = index + step
        while at in line and abs(at - index) < LONGEST_NAME:
            word, is_particle = tokens[at], tokens.is_in(at, "particles")
            is_dot = word == "." and (is_initial(tokens, at - 1) or tokens[at - 1] == "st")
            leads = is_particle and step < 0 and not tokens.is_function_word(at)
            if leads or is_initial(tokens, at) or self._continues(edge, at):
                edge = at
            elif step > 0 and at == edge + 1 and (nickname := after_a_nickname(tokens, at)):
                at = nickname - 1
            elif not (is_dot or joins(tokens, at) or is_particle):
                break
            at += step
        return edge

    def _continues(self, edge: int, at: int) -> bool:
        tokens = self.tokens
        if not self._may_be_in_a_name(at) or at not in self.scores:
            return False
        if tokens.is_function_word(at):
            return self.scores[at] >= LIKELY
        if self.scores[at] >= POSSIBLE and (abs(at - edge) == 1 or self.scores[at] >= LIKELY):
            return True
        own, other = tokens.written[at], tokens.written[edge]
        if own[0].isupper() != other[0].isupper() or (own.isupper() and not other.isupper()):
            return False
        is_rare = not tokens.is_common(at) and not self._things.is_a_thing(at)
        frequency = tokens.as_surname(at) if at > edge else tokens.as_first_name(at)
        if own[0].islower() or tokens.shouted:
            return is_rare and frequency > 0
        return is_rare or (frequency >= UNCOMMON and not tokens.opens_sentence(at))

    def _may_be_in_a_name(self, index: int) -> bool:
        tokens = self.tokens
        leads = tokens.is_capital(index + 1) or tokens[index + 1] == "." or index + 1 in self.scores
        is_a_title = is_title(tokens, index) and leads and index + 1 < len(tokens)
        is_a_surname = self.scores.get(index - 1, 0) >= LIKELY and tokens[index] in known().last
        return (is_a_surname or not is_a_title) and not tokens.is_in(index, "never_in_names")

    def _is_a_person(self, span: NameSpan) -> bool:
        tokens, own = self.tokens, span.words
        if self._things.ends_a_place(span):
            return False
        if title_before(tokens, span.first) in tokens.words("sure_titles"):
            return True
        letters = [n for n in own if tokens[n].isalpha()]
        is_placed = span.role >= Role.SIGNED
        if all(tokens[n] in words("products") for n in letters):
            return False
        if span.role == Role.SUBJECT and self._sections:
            return True
        if tokens[span.stop] == "&" and span.role == Role.SIGNED:
            return False  # "Toni & Guy" opens a line of a CV.
        if not self._barred.isdisjoint(own) or self._things.continues_as_a_place(span.stop):
            return False
        if is_placed or self._is_introduced(span.first):
            return True
        is_a_product = all(map(self._things.is_a_thing, letters)) or self._things.is_a_brand(span)
        if is_a_product or self._things.is_a_place(letters):
            return False
        # A CV is full of employers and skills that are named after people.
        return (
            not self._sections
            or (self._is_a_referee(span) and len(letters) > 1)
            or (len(letters) == 2 and tokens[span.stop - 1] in self._subject_names)
            or self._may_be_the_candidate(span)
            or self._acts(span.first, span.stop)
        )

    def _role(self, span: NameSpan) -> Role:
        if self._may_be_the_candidate(span):
            return Role.SUBJECT
        tokens, before = self.tokens, span.first - 1
        if title_before(tokens, span.first):
            before -= 1 + (tokens[before] == ".")
        before -= tokens[before] in ",:"
        is_related = tokens.is_in(before, "persons") and any(
            tokens.is_in(before - step, "before_a_relation") for step in (1, 2)
        )
        is_staff = tokens.is_in(before, "staff") or self._is_a_referee(span)
        return Role.BESIDE if span.role < Role.SUBJECT and (is_related or is_staff) else span.role

    def _is_a_referee(self, span: NameSpan) -> bool:
        return self._sections.get(span.first) == "references"

    def _may_be_the_candidate(self, span: NameSpan) -> bool:
        """A CV may have its name anywhere above the first heading, or open with "Nora Blake is"."""
        if not self._sections or span.role != Role.MENTIONED or self.tokens[span.first - 1] == "by":
            return False
        is_of_a_firm = self.tokens[span.first - 1] == "&"
        if span.first not in self._sections and span.stop > span.first + 1 and not is_of_a_firm:
            return not self._subject_names
        is_early = self._sections.get(span.first, "other") == "other"
        return is_early and not self._subject_names and self._acts(span.first, span.stop)

    def _is_introduced(self, first: int) -> bool:
        before = self.tokens[self.tokens.before(first, ":")]
        return bool(title_before(self.tokens, first)) or before in self.tokens.words("supervisors")

    def _acts(self, first: int, stop: int) -> bool:
        """Whether the words own something, or are the subject of a verb that suits a person."""
        tokens, after = self.tokens, self.tokens[stop]
        if tokens.is_possessive(stop):
            return tokens.opens_sentence(first) or not self._sections
        verbs = tokens.words("after_a_name", "being_and_having")
        is_verb = after in verbs or (after.endswith("ed") and tokens.code == "en")
        is_verb = is_verb and not tokens.is_capital(stop) and stop in tokens.line_of(first)
        return is_verb and (tokens.opens_sentence(first) or tokens[first - 1] == ",")
