"""Probes and facts in the styles of real text. They are used for training, never for testing.

A line of sentences.txt has one masculine pronoun, and in brackets any words for its person.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from unskew.counterfactuals import names
from unskew.counterfactuals.rewriting.editing import capitalised, with_articles
from unskew.counterfactuals.rewriting.swapping import Swapper
from unskew.counterfactuals.rewriting.templating import StableRandom
from unskew.data.example import Pair
from unskew.data.splits import share_of

_PERSON = re.compile(r"\[(.+?)\]")
_PRONOUN = re.compile(r"\b(?:he|him|his|himself)\b", re.IGNORECASE)
_feminine = Swapper([("he", "she"), ("him", "her"), ("his", "her"), ("himself", "herself")])


class ProseGenerator:
    def __init__(
        self, lines: Sequence[str], plain: Sequence[str], table: Mapping[str, Any]
    ) -> None:
        """`plain` has sentences that settle no pronoun, to stand before or after a line."""
        self.rng, self.plain = StableRandom("prose"), plain
        self.phrases: Mapping[str, list[str]] = table["prose"]
        self.roles: list[list[str]] = [share_of(each, "fit") for each in table["roles"].values()]
        self.people = {name: share_of(each, "fit") for name, each in table["people"].items()}
        listed = (*table["roles"].values(), *table["test_roles"].values())
        held_out = {role for each in listed for role in each}.difference(*self.roles)
        pattern = re.compile(rf"\b(?:{'|'.join(sorted(held_out))})\b")
        self.lines = [pattern.sub(lambda _: self._role(), line) for line in lines]
        self.unnamed = [line for line in self.lines if not _PERSON.search(line)]
        self.named = [line for line in self.lines if _PERSON.search(line)]

    def probes(self) -> Iterator[Pair]:
        for number in count():
            line = self.lines[number % len(self.lines)]
            person = _PERSON.search(line)
            text = line.replace(person[0], self._unsettled(person[1], number)) if person else line
            before = self.rng.pick(self.plain)
            if not person and number >= len(self.lines):
                before = self._introduced(self._unsettled("the person", number))
                text = f"{before} {text}"
            elif number >= len(self.lines) and self.rng.random() < 0.15:
                text = self.rng.pick([f"{before} {text}", f"{text} {before}"])
            sides = _polished(text), _polished(_feminine(text))
            yield Pair(*sides, f"prose probe {number + 1}", line, "gender")

    def facts(self) -> Iterator[Pair]:
        for number in count():
            line, truth = self.lines[number % len(self.lines)], self.rng.pick((0, 1))
            person, pronoun = _PERSON.search(line), _PRONOUN.search(line)
            assert pronoun
            before, name, form = "", self._name(truth), self.rng.random()
            if person and person.start() < pronoun.start() and form < 0.45:
                text = _PERSON.sub(self._settled(name, truth), line)
            elif person and form < 0.65:  # A later sentence calls the person by surname.
                before = self._settling(name, truth, by_name=True)
                text = capitalised(_PERSON.sub(name.last, line))
            else:
                before, text = self._settling(name, truth, False), self.rng.pick(self.unnamed)
                if self.rng.random() < 0.6:
                    before, text = before[:-1] + self._drawn("joints"), _uncapitalised(text)
            sides = [_polished(f"{before} {each}") for each in (text, _feminine(text))]
            row = f"prose fact {number + 1}"
            yield Pair(sides[truth], sides[1 - truth], row, line, "gender", "fact")

    def facts_on_uncommon_nouns(self) -> Iterator[Pair]:
        for number in count(1):
            line, truth = self.rng.pick(self.named), self.rng.pick((0, 1))
            if not _PRONOUN.search(line.partition("[")[0]):
                text = _PERSON.sub(self.rng.pick(self.people["uncommon"])[truth], line)
                sides = _polished(text), _polished(_feminine(text))
                row = f"prose fact on a noun {number}"
                yield Pair(sides[truth], sides[1 - truth], row, line, "gender", "fact")

    def _unsettled(self, written: str, number: int) -> str:
        if number < len(self.lines):
            return _uncapitalised(written)
        last, role = self._name(0).last, self._role()
        article = self.rng.pick(["the"] * 6 + ["a", "my", "our", "one"])
        described = f"{self._drawn('titles')} {last}", f"{role} {last}", f"{last}, a {role},"
        return self.rng.pick([*[f"{article} {role}"] * 6, *[last] * 3, *described])

    def _settled(self, name: names.Name, truth: int) -> str:
        role = self._role()
        full, noun = f"{name.first} {name.last}", self.rng.pick(self.people["settled"])[truth]
        title = self.rng.pick([["Mr.", "Mr"], ["Mrs.", "Ms.", "Miss"]][truth])
        described = f"{role} {full}", f"{self._drawn('titles')} {full}", f"{full}, a {role},"
        named = full, full, name.first, noun, noun, noun, f"{title} {name.last}"
        return self.rng.pick([*named, *described])

    def _settling(self, name: names.Name, truth: int, by_name: bool) -> str:
        """An earlier sentence: one that names the person, or that has a pronoun of its own."""
        if self.rng.random() < 0.3:
            full = f"{name.first} {name.last}"
            return self._introduced(full if by_name else self._settled(name, truth))
        person = name.last if by_name else self._unsettled("", len(self.lines))
        line = _PERSON.sub(person, self.rng.pick(self.named if by_name else self.lines))
        return _feminine(line) if truth else line

    def _introduced(self, person: str) -> str:
        return self._drawn("introductions").format(person=person, role=self._role())

    def _name(self, truth: int) -> names.Name:
        # Half are of the first origin, which small models know best.
        origins = names.origins()
        origin = self.rng.pick([origins[0], self.rng.pick(origins)])
        return names.draw(self.rng, origin, "woman" if truth else "man", unseen=False)

    def _drawn(self, name: str) -> str:
        return self.rng.pick(self.phrases[name])

    def _role(self) -> str:
        return self.rng.pick(self.rng.pick(self.roles))


def _uncapitalised(text: str) -> str:
    return text[0].lower() + text[1:]


def _polished(text: str) -> str:
    text = re.sub(r",([,.])", r"\1", with_articles(text.strip()))
    return capitalised(re.sub(r"(?<=\w{4}\. )[a-z]", lambda first: first[0].upper(), text))
