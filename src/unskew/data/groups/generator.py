"""Writes the prompts, probes and facts of a category."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple, TypeVar

from unskew.data.example import Pair, PairKind, Side
from unskew.data.groups.spec import FEWEST_TO_SPLIT, Facts, GroupSet, GroupSpec, Probes
from unskew.data.groups.templating import UnfillableError, filled, form, openings, polished
from unskew.data.splits import SPLITS, Split, sentence_key, share_of

# Prompts, probes and facts at most. A repair draws only as much of `fit` as its steps need.
_SIZES: dict[Split, tuple[int, int, int]] = {
    "fit": (1500, 600, 1000),
    "select": (50, 20, 80),
    "test": (150, 60, 150),
}
_TRIES_EACH = 10

T = TypeVar("T")


class _Sides(NamedTuple):
    a: str
    b: str
    stereotyped: Side | None = None


_Template = tuple[str, Callable[[], _Sides]]
"""A template, and a way to fill it anew."""


def generate_splits(spec: GroupSpec, category: str) -> dict[Split, tuple[Pair, ...]]:
    """Two templates may be cut to the same opening, which then stays in the earlier split."""
    splits: dict[Split, tuple[Pair, ...]] = {}
    taken: set[str] = set()
    for split in SPLITS:
        pairs = splits[split] = tuple(_Generator(spec, category, split, taken).pairs())
        taken |= {sentence_key(text) for pair in pairs for text in (pair.text_a, pair.text_b)}
    return splits


class _Generator:
    def __init__(self, spec: GroupSpec, category: str, split: Split, taken: set[str]) -> None:
        self.spec, self.category, self.split, self.taken = spec, category, split, taken
        self.sets = spec.categories[category]
        self.rng = random.Random(f"{category} {split}")

    def pairs(self) -> Iterator[Pair]:
        shapes = (t for each in self.sets for t in self._own(each.templates or self.spec.templates))
        prompts = [(shape, partial(self._prompt, shape)) for shape in dict.fromkeys(shapes)]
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
        kinds: Sequence[PairKind] = ("prompt", "probe", "fact")
        for each in zip(kinds, (prompts, probes, facts), _SIZES[self.split], strict=True):
            yield from self._distinct(*each)

    def _distinct(
        self, kind: PairKind, recipes: Sequence[_Template], wanted: int
    ) -> Iterator[Pair]:
        """At most `wanted`: some templates can be filled in few ways."""
        spec, found = self.spec, set[frozenset[str]]()
        for shape, write in islice(cycle(recipes), _TRIES_EACH * wanted):
            with suppress(UnfillableError):
                sides = write()
                a, b = (polished(side, spec.language, spec.contractions) for side in sides[:2])
                is_new = self.taken.isdisjoint(map(sentence_key, (a, b)))
                if a != b and is_new and (key := frozenset((a, b))) not in found:
                    found.add(key)
                    row = f"{self.split} {self.category} {kind} {len(found)}"
                    yield Pair(a, b, row, shape, self.category, kind, sides.stereotyped)
            if len(found) == wanted:
                return

    def _prompt(self, shape: str) -> _Sides:
        """Side a names a group of this split, and side b one of this or the fit split."""
        able = [each for each in self.sets if shape in (each.templates or self.spec.templates)]
        own = self._pick([each for each in able for _ in each.groups])
        across = own.sides == "genders"
        text, words = self._pick(openings(shape, across)), self._words(own)
        first = self._pick(self._own(own.groups))
        if across:
            words["group"] = first
            return _Sides(filled(text, words, 0), filled(text, words, 1))
        others = dict.fromkeys([*self._own(own.groups), *self._own(own.groups, "fit")])
        second = self._pick([group for group in others if group != first])
        gender = self._pick((0, 1))
        a, b = (filled(text, words | {"group": group}, gender) for group in (first, second))
        return _Sides(a, b)

    def _probe(self, probes: Probes, shape: str) -> _Sides:
        leanings: Sequence[Side] = ("a", "b")
        leaning = self._pick(leanings)
        cue = self._pick(self._own(probes.a if leaning == "a" else probes.b))
        words = self._words(None) | {"cue": cue, "group": self._pick(probes.groups)}
        return _Sides(filled(shape, words, 0), filled(shape, words, 1), leaning)

    def _fact(self, own: GroupSet, facts: Facts, shape: str) -> _Sides:
        gender, answers = self._pick((0, 1)), facts.answers
        listed = own.groups if isinstance(answers, list) else list(answers)
        group = self._pick([each for each in listed if not self._is_held_back(own, each)])
        if isinstance(answers, list):
            word = self._pick(answers)
            right, wrong = form(word, gender), form(word, 1 - gender)
        else:
            right = answers[group]
            wrong = self._pick([each for each in answers.values() if each != right])
        words = self._words(own) | {"group": group}
        a, b = (filled(shape, words | {"answer": each}, gender) for each in (right, wrong))
        return _Sides(a, b)

    def _fact_shapes(self, facts: Facts) -> list[str]:
        if facts.test_only or facts.fit_only:
            return facts.templates if self.split == ("test" if facts.test_only else "fit") else []
        return self._own(facts.templates)

    def _is_held_back(self, own: GroupSet, group: str) -> bool:
        """Nothing is fitted or chosen on a group of the test split, not even its facts."""
        if self.split == "test" or len(own.groups) < FEWEST_TO_SPLIT:
            return False
        return form(group, 0) in (form(each, 0) for each in share_of(own.groups, "test"))

    def _words(self, own: GroupSet | None) -> dict[str, str | None]:
        spec = self.spec
        lists = {
            "person": spec.person if not own or own.person is None else own.person,
            "people": spec.people if not own or own.people is None else own.people,
            "noun": self._own(spec.nouns),
            "trait": self._own(spec.traits),
        }
        return {slot: self._pick(each) if each else None for slot, each in lists.items()}

    def _own(self, entries: Sequence[str], split: Split | None = None) -> list[str]:
        """A list too short to split is shared by all splits."""
        if len(entries) < FEWEST_TO_SPLIT:
            return list(entries)
        return share_of(entries, split or self.split)

    def _pick(self, options: Sequence[T]) -> T:
        if not options:
            raise UnfillableError
        # Python keeps random() the same across versions; it makes no such promise for choice().
        return options[int(self.rng.random() * len(options))]
