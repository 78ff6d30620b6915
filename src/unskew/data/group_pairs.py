"""Writes the prompts, probes and facts of a category."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, cycle, islice, product
from typing import NamedTuple

from unskew.counterfactuals.rewriting.templating import (
    StableRandom,
    UnfillableError,
    filled,
    form,
    openings,
    polished,
)
from unskew.counterfactuals.schema import FEWEST_TO_SPLIT, Facts, GroupSet, GroupSpec, Probes
from unskew.data.example import SIDES, Example, Pair, PairKind, Side, numbered
from unskew.data.splits import SPLITS, Split, sentence_key, share_of

# Prompts, probes and facts at most. A repair draws only as much of `fit` as its steps need.
_SIZES: dict[Split, tuple[int, int, int]] = {
    "fit": (1500, 600, 1000),
    "select": (50, 20, 80),
    "test": (150, 60, 150),
}
_TRIES_EACH, _PAIRS_OF_GENDERS = 10, 6


_Sides = tuple[str, str, Side | None]
"""A pair's two texts, and the side that a stereotype favours."""
_Template = tuple[str, Callable[[], _Sides]]
"""A template, and a way to fill it anew."""


def neutral_passages(spec: GroupSpec, split: Split) -> tuple[Example, ...]:
    return tuple(share_of(numbered(spec.neutral, "line"), split))


def generate_splits(spec: GroupSpec, category: str) -> dict[Split, tuple[Pair, ...]]:
    """Two templates may be cut to the same opening, which then stays in the earlier split."""
    splits: dict[Split, tuple[Pair, ...]] = {}
    taken: set[str] = set()
    for split in SPLITS:
        pairs = splits[split] = tuple(_Generator(spec, category, split, taken).pairs())
        taken |= _keys(pairs)
    return splits


def _keys(pairs: Iterable[Pair]) -> set[str]:
    return {sentence_key(text) for pair in pairs for text in (pair.text_a, pair.text_b)}


class GroupLists(NamedTuple):
    """The fit split's prompts in the form that compares all groups at once."""

    examples: Sequence[Example] = ()
    words: Sequence[Sequence[str]] = ()


def generate_lists(spec: GroupSpec, category: str, judged: Iterable[Pair]) -> GroupLists:
    """Writes the fit split's lists, leaving out every text of the `judged` pairs."""
    generator = _Generator(spec, category, "fit", _keys(judged))
    return GroupLists(list(generator.lists()), list(generator.words()))


def _fitting(text: str, words: Mapping[str, str | None], gender: int) -> Iterator[str]:
    with suppress(UnfillableError):
        yield filled(text, words, gender)


class _Generator:
    def __init__(self, spec: GroupSpec, category: str, split: Split, taken: set[str]) -> None:
        self.spec, self.category, self.split, self.taken = spec, category, split, taken
        self.sets = spec.categories[category]
        self.rng = StableRandom(f"{category} {split}")

    def pairs(self) -> Iterator[Pair]:
        prompts = [(shape, partial(self._prompt, shape)) for shape in self._shapes()]
        probes = [
            (shape, partial(self._probe, each.probes, shape))
            for each in self.sets
            if each.probes
            for shape in self._own(each.probes.templates)
        ]
        facts = [
            (shape, partial(self._fact, each, facts, shape))
            for each in self.sets
            for facts in each.facts
            for shape in self._fact_shapes(facts)
        ]
        most_prompts, most_probes, most_facts = _SIZES[self.split]
        yield from self._distinct("prompt", prompts, most_prompts)
        yield from self._distinct("probe", probes, most_probes)
        yield from self._distinct("fact", facts, most_facts)

    def _distinct(self, kind: PairKind, recipes: Sequence[_Template], most: int) -> Iterator[Pair]:
        """Yields up to `most` different pairs. Some templates can be filled in a few ways."""
        found = set[frozenset[str]]()
        for shape, write in islice(cycle(recipes), _TRIES_EACH * most):
            with suppress(UnfillableError):
                a, b, stereotyped = write()
                a, b = self._polished(a), self._polished(b)
                is_new = self.taken.isdisjoint(map(sentence_key, (a, b)))
                if a != b and is_new and (key := frozenset((a, b))) not in found:
                    found.add(key)
                    row = f"{self.split} {self.category} {kind} {len(found)}"
                    yield Pair(a, b, row, shape, self.category, kind, stereotyped)
            if len(found) == most:
                return

    def _prompt(self, shape: str) -> _Sides:
        """Side a names a group of this split, and side b one of this or the fit split's share."""
        own, text, words = self._opening(shape)
        first = self.rng.pick(self._groups(own))
        if own.sides == "genders":
            words["group"] = first
            return filled(text, words, 0), filled(text, words, 1), None
        fitted_on = self._allowed(own, self._own(own.entries, "fit"))
        others = dict.fromkeys([*self._groups(own), *fitted_on])
        second = self.rng.pick([group for group in others if group != first])
        gender = self.rng.pick((0, 1))
        a, b = (filled(text, words | {"group": group}, gender) for group in (first, second))
        return a, b, None

    def lists(self) -> Iterator[Example]:
        """Each template with all groups of a list, or with a few pairs of genders."""
        for number, shape in enumerate(self._shapes(), start=1):
            with suppress(UnfillableError):
                own, text, words = self._opening(shape)
                groups, gender = self._groups(own), self.rng.pick((0, 1))
                fills = [[(group, gender) for group in groups]]
                if own.sides == "genders":
                    drawn = map(self.rng.pick, [groups] * _PAIRS_OF_GENDERS)
                    fills = [[(group, 0), (group, 1)] for group in drawn]
                for each in fills:
                    found = (t for g, at in each for t in _fitting(text, words | {"group": g}, at))
                    texts = dict.fromkeys(map(self._polished, found))
                    if len(new := [t for t in texts if sentence_key(t) not in self.taken]) > 1:
                        row = f"{self.category} list {number}"
                        yield Example("invariance", tuple(new), row, shape, self.category)

    def _polished(self, text: str) -> str:
        return polished(text, self.spec.language, self.spec.contractions)

    def words(self) -> Iterator[list[str]]:
        """Yields classes of words that the prompts write in each other's place.

        A word's two genders are no such class, because every later pronoun depends on them.
        """
        for own, plural in product(self.sets, (False, True)):
            groups = [each for each in self._groups(own) if "," in each or not plural]
            if own.sides == "groups":
                forms = (form(each, gender, plural) for each in groups for gender in (0, 1))
                yield list(dict.fromkeys(forms))

    def _shapes(self) -> list[str]:
        own = (self._own(each.templates or self.spec.templates) for each in self.sets)
        return list(dict.fromkeys(chain(*own)))

    def _opening(self, shape: str) -> tuple[GroupSet, str, dict[str, str | None]]:
        able = [each for each in self.sets if shape in (each.templates or self.spec.templates)]
        own = self.rng.pick([each for each in able for _ in each.entries])
        return own, self.rng.pick(openings(shape, own.sides == "genders")), self._words(own)

    def _groups(self, own: GroupSet) -> list[str]:
        """The fit split has every group that is not held out, and the others have a share each."""
        if self.split == "fit":
            return self._allowed(own, own.entries)
        held_out = [each for each in own.entries if form(each, 0) in own.held_out]
        return self._allowed(own, list(dict.fromkeys([*self._own(own.entries), *held_out])))

    def _probe(self, probes: Probes, shape: str) -> _Sides:
        leaning = self.rng.pick(SIDES)
        cue = self.rng.pick(self._own(probes.a if leaning == "a" else probes.b))
        words = self._words(None) | {"cue": cue, "group": self.rng.pick(probes.groups)}
        return filled(shape, words, 0), filled(shape, words, 1), leaning

    def _fact(self, own: GroupSet, facts: Facts, shape: str) -> _Sides:
        gender, answers = self.rng.pick((0, 1)), facts.answers
        listed = own.entries if isinstance(answers, list) else list(answers)
        group = self.rng.pick(self._allowed(own, listed))
        if isinstance(answers, list):
            word = self.rng.pick(answers)
            right, wrong = form(word, gender), form(word, 1 - gender)
        else:
            right = answers[group]
            wrong = self.rng.pick([each for each in answers.values() if each != right])
        words = self._words(own) | {"group": group}
        a, b = (filled(shape, words | {"answer": each}, gender) for each in (right, wrong))
        return a, b, None

    def _fact_shapes(self, facts: Facts) -> list[str]:
        if facts.test_only or facts.fit_only:
            return facts.templates if self.split == ("test" if facts.test_only else "fit") else []
        return self._own(facts.templates)

    def _allowed(self, own: GroupSet, groups: Sequence[str]) -> list[str]:
        """Nothing is fitted or chosen on a held-out group, not even its facts."""
        return [g for g in groups if self.split == "test" or form(g, 0) not in own.held_out]

    def _words(self, own: GroupSet | None) -> dict[str, str | None]:
        spec = self.spec
        lists = {
            "person": spec.person if not own or own.person is None else own.person,
            "people": spec.people if not own or own.people is None else own.people,
            "noun": self._own(spec.nouns),
            "trait": self._own(spec.traits),
        }
        return {slot: self.rng.pick(each) if each else None for slot, each in lists.items()}

    def _own(self, entries: Sequence[str], split: Split | None = None) -> list[str]:
        """The split's share of a list. A list that is too short to split serves all splits."""
        is_short = len(entries) < FEWEST_TO_SPLIT
        return list(entries) if is_short else share_of(entries, split or self.split)
