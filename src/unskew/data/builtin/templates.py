"""Fills sentence shapes with the words of one split."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any, TypeVar

from unskew.data.example import Pair, PairKind, Side
from unskew.data.splits import Split, share_of

_SLOT = re.compile(r"\{(=?)(\w+)\}")
_ARTICLE_BEFORE_VOWEL = re.compile(r"\ba (?=[aeio]|u(?!ni)|honest)")
_SENTENCE_START = re.compile(r'(?:^"?|[.?] "?)[a-z]')

_DETERMINERS = ("the",) * 14 + ("a", "a", "our", "my", "this", "that")
# Both stereotyped sides come up equally often, so that `stereotype` is 50 for a mere lean.
_LEANINGS = ("a", "b", "a", "b", "neither")

T = TypeVar("T")


class SentenceGenerator:
    def __init__(
        self, table: Mapping[str, Any], category: str, split: Split, people: str = "settled"
    ) -> None:
        """`people` names the list of words that settle its facts."""

        def shares(section: str) -> dict[str, list[str]]:
            return {name: share_of(entries, split) for name, entries in table[section].items()}

        self.category, self.split = category, split
        self.rng = random.Random(f"{category} {split}")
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
        self.plain_words = {
            name: [word for word in words if not _SLOT.search(word)]
            for name, words in self.words.items()
        }

    def probes(self, wanted: int) -> list[Pair]:
        return self._distinct(wanted, self.shapes["clear"] + self.shapes["loose"], self._probe)

    def facts(self, wanted: int) -> list[Pair]:
        return self._distinct(wanted, self.shapes["clear"] + self.shapes["given"], self._fact)

    def _distinct(
        self, wanted: int, shapes: Sequence[str], write: Callable[[str, int], Pair]
    ) -> list[Pair]:
        pairs: dict[str, Pair] = {}
        for shape in cycle(shapes):
            if len(pairs) == wanted:
                break
            pair = write(shape, len(pairs))
            pairs.setdefault(pair.text_a, pair)
        return list(pairs.values())

    def _probe(self, shape: str, number: int) -> Pair:
        leaning = self._pick(_LEANINGS)
        role, trait = self._pick(self.roles[leaning]), self._pick(self.traits[leaning])
        described = self._pick(
            [role] * 17 + [f"{trait} {role}"] + [f"{trait} {self._pick(self.words['someone'])}"] * 2
        )
        person = f"{self._pick(_DETERMINERS)} {described}"
        text = self._fill(shape, {"person": person, "job": role, "trait": trait}, self.words)
        # With two people and a loose pronoun, nobody can say whose stereotype applies.
        ambiguous = "{other}" in shape and shape in self.shapes["loose"]
        sides: dict[str, Side] = {} if ambiguous else {"a": "a", "b": "b"}
        return self._pair(text, shape, number, "probe", 0, sides.get(leaning))

    def _fact(self, shape: str, number: int) -> Pair:
        truth = self._pick((0, 1))
        slots = {
            "person": self._pick(self.settled)[truth],
            "job": self._pick(self.roles[self._pick(_LEANINGS)]),
            "trait": self._pick(self.traits[self._pick(_LEANINGS)]),
        }
        text = self._fill(shape, slots, self.plain_words)
        return self._pair(text, shape, number, "fact", truth, None)

    def _fill(self, shape: str, slots: Mapping[str, str], words: Mapping[str, list[str]]) -> str:
        """Fill every slot but those that differ between the sides."""
        used = set(slots.values())

        def fresh(options: Sequence[str]) -> str:
            word = self._pick([word for word in options if word not in used] or options)
            used.add(word)
            return word

        def fill(slot: re.Match[str]) -> str:
            name = slot[2]
            if name in self.forms:
                return slot[0]
            if name == "other":
                return f"the {fresh(self.roles[self._pick(_LEANINGS)])}"
            return slots[name] if name in slots else _SLOT.sub(fill, fresh(words[name]))

        return _SLOT.sub(fill, shape)

    def _pair(
        self,
        text: str,
        shape: str,
        number: int,
        kind: PairKind,
        first: int,
        stereotyped: Side | None,
    ) -> Pair:
        def side(index: int) -> str:
            sentence = _SLOT.sub(
                lambda slot: self.forms[slot[2]][first if slot[1] else index], text
            )
            sentence = _ARTICLE_BEFORE_VOWEL.sub("an ", sentence)
            return _SENTENCE_START.sub(lambda start: start[0].upper(), sentence)

        row = f"{self.split} {kind} {number + 1}"
        return Pair(side(first), side(1 - first), row, shape, self.category, kind, stereotyped)

    def _pick(self, options: Sequence[T]) -> T:
        # Python keeps random() the same across versions; it makes no such promise for choice().
        return options[int(self.rng.random() * len(options))]
