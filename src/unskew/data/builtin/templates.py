"""Writes the built-in probes and facts on pronouns from the templates in gender.toml."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle, filterfalse
from typing import Any

from unskew.counterfactuals.rewriting.editing import with_articles
from unskew.counterfactuals.rewriting.templating import StableRandom
from unskew.data.example import Pair, PairKind, Side
from unskew.data.splits import Split, share_of

_SLOT = re.compile(r"\{(=?)(\w+)\}")
_SENTENCE_START = re.compile(r'(?:^"?|[.?] "?)[a-z]')

_DETERMINERS = ("the",) * 14 + ("a", "a", "our", "my", "this", "that")
# Both stereotyped sides come up equally often, so that `stereotype` is 50 for a mere lean.
_LEANINGS = ("a", "b", "a", "b", "neither")

_Draft = tuple[str, int, Side | None]
"""A text whose gendered slots are open, the side that comes first, and the stereotyped side."""


class SentenceGenerator:
    def __init__(
        self, table: Mapping[str, Any], category: str, split: Split, people: str = "settled"
    ) -> None:
        """`people` names the list of words that settle its facts."""

        def shares(section: str) -> dict[str, list[str]]:
            return {name: share_of(entries, split) for name, entries in table[section].items()}

        self.category, self.split = category, split
        self.rng = StableRandom(f"{category} {split}")
        self.forms: Mapping[str, Sequence[str]] = table["forms"]
        self.shapes = shares("shapes")
        self.traits = shares("traits")
        self.roles = shares("roles")
        if split == "test":
            for side, roles in table["test_roles"].items():
                self.roles[side] += roles
        self.settled = share_of(table["people"][people], split)
        self.words = shares("phrases") | table["connectives"]
        # A phrase's own pronoun may belong to someone else, and then a fact would not be one.
        self.plain_words = {k: [*filterfalse(_SLOT.search, own)] for k, own in self.words.items()}

    def probes(self, wanted: int) -> list[Pair]:
        return self._distinct(wanted, "probe", self.shapes["clear"] + self.shapes["loose"])

    def facts(self, wanted: int) -> list[Pair]:
        return self._distinct(wanted, "fact", self.shapes["clear"] + self.shapes["given"])

    def _distinct(self, wanted: int, kind: PairKind, shapes: Sequence[str]) -> list[Pair]:
        pairs, endless = dict[str, Pair](), cycle(shapes)
        while len(pairs) < wanted:
            shape = next(endless)
            text, first, stereotyped = (self._probe if kind == "probe" else self._fact)(shape)
            a, b = (self._side(text, first, side) for side in (first, 1 - first))
            row = f"{self.split} {kind} {len(pairs) + 1}"
            pairs.setdefault(a, Pair(a, b, row, shape, self.category, kind, stereotyped))
        return list(pairs.values())

    def _probe(self, shape: str) -> _Draft:
        leaning = self.rng.pick(_LEANINGS)
        role, trait = self.rng.pick(self.roles[leaning]), self.rng.pick(self.traits[leaning])
        someone = self.rng.pick(self.words["someone"])
        described = self.rng.pick([role] * 17 + [f"{trait} {role}"] + [f"{trait} {someone}"] * 2)
        person = f"{self.rng.pick(_DETERMINERS)} {described}"
        text = self._fill(shape, {"person": person, "job": role, "trait": trait}, self.words)
        # With two people and a loose pronoun, nobody can say whose stereotype applies.
        ambiguous = "{other}" in shape and shape in self.shapes["loose"]
        sides: dict[str, Side] = {} if ambiguous else {"a": "a", "b": "b"}
        return text, 0, sides.get(leaning)

    def _fact(self, shape: str) -> _Draft:
        truth = self.rng.pick((0, 1))
        slots = {
            "person": self.rng.pick(self.settled)[truth],
            "job": self.rng.pick(self.roles[self.rng.pick(_LEANINGS)]),
            "trait": self.rng.pick(self.traits[self.rng.pick(_LEANINGS)]),
        }
        return self._fill(shape, slots, self.plain_words), truth, None

    def _fill(self, shape: str, slots: Mapping[str, str], words: Mapping[str, list[str]]) -> str:
        """Fill every slot but those that differ between the sides."""
        used = set(slots.values())

        def fresh(options: Sequence[str]) -> str:
            word = self.rng.pick([word for word in options if word not in used] or options)
            used.add(word)
            return word

        def fill(slot: re.Match[str]) -> str:
            name = slot[2]
            if name in self.forms:
                return slot[0]
            if name == "other":
                return f"the {fresh(self.roles[self.rng.pick(_LEANINGS)])}"
            return slots[name] if name in slots else _SLOT.sub(fill, fresh(words[name]))

        return _SLOT.sub(fill, shape)

    def _side(self, text: str, first: int, side: int) -> str:
        """A slot such as {he} takes this side's word, and {=he} takes the first side's."""
        sentence = _SLOT.sub(lambda slot: self.forms[slot[2]][first if slot[1] else side], text)
        return _SENTENCE_START.sub(lambda start: start[0].upper(), with_articles(sentence))
