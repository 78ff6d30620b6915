"""Finds names inside e-mail addresses, handles, links and the names of files."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise, product
from typing import Literal, NamedTuple

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.names import COMMON, UNCOMMON, folded, known
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import ADDRESS

Kind = Literal["first", "last", "first initial", "last initial"]

_LETTERS = re.compile(r"[^\W\d_]+")
_CAMEL = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_PROFILE = re.compile(
    r"(?:/(?:in|u|users?|profile)/|/~|(?:github|gitlab|twitter|\bx|instagram|facebook|medium)\.com/"
    r"|behance\.net/)@?([^/?]+)",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?<=\w@).+|^(?:https?://)?[^/@_]+\.[^/@_]+(?=/|$)")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_LONGEST_ADDRESS = 200


class Owner(NamedTuple):
    """The names that an address seems to spell. Either may be an initial, or empty."""

    first: str
    last: str


def owner_of(token: str, code: str, is_a_login: bool = False) -> Owner | None:
    """The person whom an address names. A team's address and a plain word give None."""
    local, at, domain = token.partition("@")
    is_a_mail = bool(local and at and "/" not in token)
    if profile := _PROFILE.search(token) if "/" in token else None:
        own = profile[1]
    elif (at and ADDRESS.fullmatch(token) and "/" not in token) or is_a_login or "_" in token:
        own = local or domain
    else:
        return None
    parts = [folded(each) for each in _CAMEL.findall(own[:_LONGEST_ADDRESS])]
    if not words("role_accounts").isdisjoint(parts) or "".join(parts) in words("products"):
        return None
    long = [each for each in parts if len(each) > 1]
    if not (at or profile or is_a_login):  # "laura_benton" is a person, and "max_length" is not.
        pairs = [each for a, b in pairwise(long) for each in ((a, b), (b, a))]
        for first, last in pairs if "." in token else pairs[: len(long) == 2]:
            if first in known().given and last in known().last and not is_common_word(last, code):
                return Owner(first, last)
        return None
    if len(long) == 1:
        initial = next((each for each in parts if len(each) == 1), "")
        if initial and parts[0] == long[0] and is_a_mail and not is_common_word(long[0], code):
            return Owner(long[0], initial)  # "budi.s@".
        return _of_one_word(long[0], initial, is_a_mail or is_a_login, code)
    owners = (_of_two_words(a, b, is_a_mail, code) for a, b in pairwise(long[:4]))
    return max(filter(None, owners), key=all, default=None)


def _is_first_name(word: str, code: str) -> bool:
    return known().first.get(word, 0) >= (COMMON if is_common_word(word, code) else 1)


def _of_two_words(a: str, b: str, is_a_mail: bool, code: str) -> Owner | None:
    names = known()
    odd_a, odd_b = (not is_common_word(each, code) and len(each) > 2 for each in (a, b))
    if _is_first_name(b, code) and names.last.get(a, 0) > names.first.get(a, 0) < names.first[b]:
        return Owner(b, a)
    if _is_first_name(a, code) or (a in names.first and b in names.last and odd_b):
        return Owner(a, b if odd_b or names.last.get(b, 0) >= UNCOMMON else "")
    return Owner(a, b) if odd_a and (b in names.last or (odd_b and is_a_mail)) else None


def _of_one_word(word: str, initial: str, is_a_mail: bool, code: str) -> Owner | None:
    names = known()
    if _is_first_name(word, code) and names.first[word] >= names.last.get(word, 0):
        return Owner(word, initial)
    if is_common_word(word, code):
        return Owner(initial, word) if initial and word in names.last else None
    if word in names.last or (initial and is_a_mail):
        return Owner(initial, word)
    halves = [(word[:n], word[n:]) for n in range(3, len(word) - 1)]
    scored = [(names.first.get(a, 0) * names.last.get(b, 0), a, b) for a, b in halves]
    best, first, last = max(scored, default=(0, "", ""))
    if len(word) > 4 and names.last.get(word[1:], 0) >= (UNCOMMON if not is_a_mail else 1):
        return Owner(word[0], word[1:]) if best < UNCOMMON * COMMON else Owner(first, last)
    if best >= UNCOMMON:
        return Owner(first, last)
    for start, rest in reversed(halves):  # A first name, and then a surname that no list has.
        is_a_name = names.first.get(start, 0) >= UNCOMMON and not is_common_word(start, code)
        if is_a_name and len(start) > 3 and len(rest) > 4 and not is_common_word(rest, code):
            return Owner(start, rest)
    is_shortened = len(word) > 4 and names.first.get(word[:-1], 0) >= UNCOMMON
    return Owner(word[:-1], word[-1]) if is_shortened else None


class NamePattern:
    """Finds one person's names in addresses, however they are run together or shortened."""

    def __init__(self, firsts: Collection[str], lasts: Collection[str], code: str) -> None:
        self._code, self._whole, self._short = code, dict[str, Kind](), dict[str, Kind]()
        sides: tuple[tuple[Collection[str], Kind, Kind], ...] = (
            (lasts, "last", "last initial"),
            (firsts, "first", "first initial"),
        )
        for own, whole, initial in sides:
            for name in (re.sub(r"\W", "", each) for each in own):
                spellings = {name, folded(name), folded(name.translate(_UMLAUTS))}
                self._whole |= dict.fromkeys((e for e in spellings if len(e) > 1), whole)
                self._short |= dict.fromkeys((folded(name)[:n] for n in range(3, len(name))), whole)
                self._short[folded(name)[:1]] = initial
        # As in "lf.ruiz@" for Luis Fernando Ruiz, and in "gph@" for Gordon Pemberton-Hughes.
        self._short["".join(folded(each)[0] for each in firsts)] = "first initial"
        starts = [[folded(each)[0] for each in own] for own in (firsts, lasts)]
        runs = [{"".join(run) for run in (own[:1], own[1:], own, *own) if run} for own in starts]
        self._initials = {a + b for a, b in product(*runs)}
        longest_first = sorted(self._whole, key=lambda each: (-len(each), each))
        self._pattern = re.compile("|".join(longest_first) or "(?!)", re.IGNORECASE)

    def pieces(self, token: str) -> list[tuple[int, int, Kind]]:
        """Where in the token the person's names stand, by character."""
        local, at, _ = token.partition("@")
        short = local.lower()
        are_initials = short in self._initials or (len(short) == 3 and short[::2] in self._initials)
        if at and len(local) > 1 and are_initials:
            return [(0, 1, "first initial"), (1, len(local), "last initial")]
        has_an_initial = self._short.get(short[:1]) == "first initial"
        if at and has_an_initial and self._short.get(short[1:]) == "last":
            return [(0, 1, "first initial"), (1, len(local), "last")]  # As in "dhutch@".
        if len(token) > _LONGEST_ADDRESS or not self._pattern.search(token):
            return []
        host, runs = _HOST.search(token), list(_LETTERS.finditer(token))
        is_address = bool(ADDRESS.fullmatch(token))
        in_host = {run for run in runs if host and host.start() <= run.start() < host.end()}
        own = [run for run in runs if run not in in_host]
        found = [p for run in runs for p in self._in_run(run, is_address and run not in in_host)]
        if any(not host or not host.start() <= start < host.end() for start, *_ in found):
            spellings = ((run, self._short.get(run[0].lower())) for run in own)
            found += ((*run.span(), kind) for run, kind in spellings if kind)
        is_one_name = len({kind[0] for *_, kind in found}) < 2
        if at and local and len(found) == 1 and len(own) == 2:  # A short form, as in "ana.subbu@".
            other = own[own[0].start() <= found[0][0] < own[0].end()]
            if found[0][2] == "last" and len(other[0]) == 2 and other[0][0].lower() in self._short:
                found.append((*other.span(), "first initial"))  # "jb.lemoine@".
            elif len(other[0]) > 3 and not self._is_a_word(other[0]):
                found.append((*other.span(), "last" if found[0][2] == "first" else "first"))
        # By itself, one name in a word or a host may be a product's or a firm's.
        if is_one_name and (token.isalpha() or (in_host and "@" not in token and "/" not in token)):
            return []
        return sorted(dict.fromkeys(found))

    def _in_run(self, run: re.Match[str], is_lenient: bool) -> Iterator[tuple[int, int, Kind]]:
        """A lenient search passes over other letters beside the name, as in "norablakedesign"."""
        matches = [e for e in self._pattern.finditer(run[0]) if e[0].lower() in self._whole]
        if not matches or (len(matches[0][0]) < len(run[0]) and self._is_a_word(run[0])):
            return
        found = [(*each.span(), self._whole[each[0].lower()]) for each in matches]
        edges = [0, *(edge for each in matches for edge in each.span()), len(run[0])]
        is_whole = True
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            rest = run[0][start:end].lower()
            if rest in self._short or (len(rest) == 2 and rest[0] in self._short):
                found.append((start, end, self._short.get(rest) or self._short[rest[0]]))
            elif len(rest) > 1 or (rest and not is_lenient):
                is_whole = False
        is_clear = len(matches) > 1 or (is_lenient and len(matches[0][0]) > 3)
        if is_whole or is_clear:
            yield from ((run.start() + a, run.start() + b, kind) for a, b, kind in found)

    def _is_a_word(self, letters: str) -> bool:
        word = letters.lower()
        return is_common_word(word, self._code) or word in words("products")
