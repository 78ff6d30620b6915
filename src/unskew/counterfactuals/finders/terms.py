"""Finds the terms of a lexicon in a text. The language decides whether each names a group there."""

from dataclasses import replace

from unskew.counterfactuals.language import Language
from unskew.counterfactuals.lexicon import Lexicon
from unskew.counterfactuals.terms import Cell, Entry, Found
from unskew.counterfactuals.tokens import Phrases, Tokens


class TermFinder:
    def __init__(self, lexicon: Lexicon, language: Language) -> None:
        self._language = language
        self._entries: Phrases[Entry] = Phrases()
        self._exceptions: Phrases[str] = Phrases()
        for category in lexicon.categories.values():
            for phrase in category.not_in:
                self._exceptions.add(phrase, category.name)
            for term in (term for group in category.groups for term in group.terms):
                by_spelling: dict[str, list[Cell]] = {}
                for cell, spelling in language.forms(term).items():
                    by_spelling.setdefault(spelling.lower(), []).append(cell)
                for spelling, cells in by_spelling.items():
                    if spelling and "#" not in spelling:
                        entry = Entry(category, term, tuple(cells))
                        self._entries.add(spelling.removeprefix("the "), entry)

    def __call__(self, tokens: Tokens, taken: set[int]) -> list[Found]:
        """Leaves out the words at the positions in `taken`."""
        barred = {
            (position, category)
            for index in self._exceptions.starts(tokens)
            for stop, categories in self._exceptions.at(tokens, index)
            for position in range(index, stop)
            for category in categories
        }
        found, resume = list[Found](), 0
        for index in self._entries.starts(tokens):
            if index in taken or index < resume:
                continue
            for stop, entries in self._entries.at(tokens, index):
                allowed = [each for each in entries if (index, each.category.name) not in barred]
                read = self._read(tokens, index, stop, allowed)
                _extend(found, read)
                # "American Indian Movement" holds no shorter term either.
                if read or (stop > index + 1 and tokens.is_capital(stop) and tokens.code == "en"):
                    resume = stop
                    break
        return found

    def entries(self, tokens: Tokens, first: int, stop: int) -> list[Entry]:
        """Those that are spelled as these words are, whatever the context."""
        return next((own for end, own in self._entries.at(tokens, first) if end == stop), [])

    def _read(self, tokens: Tokens, first: int, stop: int, entries: list[Entry]) -> list[Found]:
        """The first reading in each category: a user's may share words with a built-in one."""
        found: dict[str, Found] = {}
        for entry in entries:
            name = entry.category.name
            if name not in found and (use := self._language.use(tokens, first, stop, entry)):
                found[name] = use
        return list(found.values())


def _extend(found: list[Found], read: list[Found]) -> None:
    """Two terms of one group in a row, as in "evangelical Christians", are one mention."""
    for each in read:
        last = found[-1] if found else None
        if last and last.stop == each.first and last.term.group == each.term.group:
            found[-1] = replace(each, first=last.first)
        else:
            found.append(each)
