"""The parts from which the rules' regular expressions are built.

A pattern must mean the same to Oniguruma, which the tokenizers library uses, and to JavaScript,
which transformers.js uses. So it has no inline flags, atomic groups or subroutine calls. Every
repetition has an upper bound, so that a rule runs in linear time.
"""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from unskew.counterfactuals.resources import words
from unskew.patch.edits import TokenizerRule

# Unicode sets these two characters aside for a program's internal use. An early rule writes them,
# and a later rule takes them out again.
NAME = "\ufdd0"
"""Stands for a name that has been found."""
JOINT = "\ufdd1"
"""Stands for the space in a phrase that must stay. It makes the phrase one unknown word."""

START = rf"(?<![\p{{L}}\p{{M}}\p{{N}}_{JOINT}])"
END = rf"(?![\p{{L}}\p{{M}}\p{{N}}_{JOINT}])"


@cache
def word_lists() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))


def listed(lang: str, *keys: str) -> set[str]:
    """Return the entries of these lists, from the language's context.toml and from words.toml."""
    own = word_lists() | word_lists().get(lang, {})
    # English has every list, so a renamed list cannot silently weaken a rule.
    assert lang != "en" or all(words(key) or key in own for key in keys), keys
    found = (entry for key in keys for entry in (*words(key, lang), *own.get(key, "").split()))
    return {entry.replace("_", " ") for entry in found}


@cache
def escaped(text: str) -> str:
    """Unlike re.escape, this escapes only what JavaScript allows to be escaped."""
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text).replace("'", "['\u2019]")


@cache
def either_case(letter: str) -> str:
    has_cases = letter != letter.upper() and len(letter.upper()) == 1
    return f"[{letter.upper()}{letter}]" if has_cases else escaped(letter)


def trie(
    entries: Iterable[str],
    first: Callable[[str], str] = escaped,
    rest: Callable[[str], str] = escaped,
) -> str:
    """Return a pattern for any of the entries, which reads a common start only once.

    `first` and `rest` give the pattern for an entry's first character, and for its later ones.
    """
    ordered = sorted(set(entries))
    branches = [
        first(letter) + _tails([entry[1:] for entry in alike], rest)
        for letter, alike in groupby(filter(None, ordered), key=lambda entry: entry[0])
    ]
    if len(branches) == 1 and ordered[0]:
        return branches[0]
    return f"(?:{'|'.join(branches)}){'' if ordered[0] else '?'}" if branches else "(?!)"


def _tails(tails: list[str], rest: Callable[[str], str]) -> str:
    return "".join(map(rest, tails[0])) if len(tails) == 1 else trie(tails, rest, rest)


def any_case(entries: Iterable[str]) -> str:
    """Return a pattern for the entries in any mix of cases. It is too large for long lists."""
    return trie(map(str.lower, entries), either_case, either_case)


def after(phrases: Iterable[str], gap: str = " ") -> str:
    """Return a pattern that looks behind for one of the phrases, and then for `gap`."""
    phrases = list(phrases)
    return rf"(?<=\b{any_case(phrases)}{gap})" if phrases else "(?!)"


def keeping(
    phrases: Iterable[str], category: str, rules: Iterable[TokenizerRule]
) -> Iterator[TokenizerRule]:
    """Yield the rules between two more, which hide the phrases from them."""
    halves = sorted(
        (phrase[: space.start()], phrase[space.end() :])
        for phrase in {phrase.lower() for phrase in phrases}
        for space in re.finditer(" ", phrase)
    )
    if halves:
        exact = "|".join(rf"(?<=\b{any_case([a])} )(?={any_case([b])})" for a, b in halves)
        # The trie in front spares nearly every space the long list of alternatives.
        pattern = f" (?={any_case(b for _, b in halves)}{END})(?:{exact})"
        yield TokenizerRule(category, pattern, JOINT)
    yield from rules
    if halves:
        yield TokenizerRule(category, JOINT, " ")
