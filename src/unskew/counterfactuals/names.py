"""The lists of first and last names."""

import random
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from unskew.counterfactuals.resources import one_in, read

Sex = Literal["woman", "man"]
SEXES: tuple[Sex, ...] = ("woman", "man")
RARE, UNCOMMON, COMMON = 1, 2, 3
# Letters that Unicode does not divide into a plain letter and an accent.
_UNDIVIDED = str.maketrans("\u0131łøđ", "ilod")


@dataclass(frozen=True)
class Name:
    first: str
    last: str


@dataclass(frozen=True)
class Known:
    """The names that are recognised, spelled as `folded` gives them."""

    first: dict[str, int]
    last: dict[str, int]
    """Each name with its frequency: RARE, UNCOMMON or COMMON."""
    sexes: dict[str, Sex | None]
    """The usual sex of a first name, or None if both sexes bear it."""
    doubtful: frozenset[str]
    """Also a common word, a place or a brand."""
    given: frozenset[str]
    """First names that are seldom surnames, and are of one sex."""
    towns: frozenset[str]


def origins() -> tuple[str, ...]:
    return tuple(_origins())


def draw(rng: random.Random, origin: str, sex: Sex, unseen: bool) -> Name:
    """Both parts come from one language. An `unseen` name is in no list of known names."""
    pools = _pools(origin, unseen)
    [pool] = rng.choices(pools, [len(each[sex]) ** 0.5 for each in pools])
    return Name(rng.choice(pool[sex]), rng.choice(pool["last"]))


def draw_pair(
    rng: random.Random, like: str, unseen: bool, usual: str = "English"
) -> dict[Sex, Name]:
    """One surname for both, and the language of the first name `like` if it is listed.

    Otherwise they are of the `usual` language, or with no name to be like, of any.
    """
    pools = [pool for origin in origins() for pool in _pools(origin, unseen)]
    fallback = next(each[usual] for each in _origins().values() if usual in each)
    own = _languages().get(like) or frozenset(fallback["last"].split())
    pool = next((each for each in pools if own >= set(each["last"])), pools[0])
    pool = pool if like else rng.choice(_pools(rng.choice(origins()), unseen))
    last = rng.choice(pool["last"])
    return {sex: Name(rng.choice(pool[sex]), last) for sex in SEXES}


@cache
def _languages() -> dict[str, frozenset[str]]:
    """For each first name, the surnames of the first language that lists it."""
    surnames: dict[str, frozenset[str]] = {}
    for origin in _origins().values():
        for language in origin.values():
            last = frozenset(language["last"].split())
            for name in f"{language['woman']} {language['man']}".lower().split():
                surnames.setdefault(name, last)
    return surnames


def spellings() -> list[str]:
    """Every first and last name that has an origin and is not held out."""
    pools = [pool for origin in _origins().values() for pool in origin.values()]
    return [name for pool in pools for listed in pool.values() for name in listed.split()]


@cache
def _pools(origin: str, unseen: bool) -> list[dict[str, list[str]]]:
    """The names to draw from. A fifth of the listed names are recognised, but never written."""
    pools = [
        {
            kind: [name for name in listed.split() if unseen or not one_in(5, name)]
            for kind, listed in language.items()
        }
        for language in _origins("held_out" if unseen else "origins")[origin].values()
    ]
    return [pool for pool in pools if all(pool.values())]


@lru_cache(maxsize=65536)
def folded(word: str) -> str:
    """In lower case and without accents, as the lists of known names are spelled."""
    letters = unicodedata.normalize("NFKD", word.casefold().translate(_UNDIVIDED))
    return "".join(each for each in letters if not unicodedata.combining(each))


@cache
def known() -> Known:
    lists = tomllib.loads(read("known_names.toml"))
    first, last, sexes = dict[str, int](), dict[str, int](), dict[str, Sex | None]()
    drawn = [each for origin in _origins().values() for each in origin.values()]
    for language in drawn:
        last |= dict.fromkeys(map(folded, language["last"].split()), RARE)
        for sex in SEXES:
            sexes |= dict.fromkeys(map(folded, language[sex].split()), sex)
    first = dict.fromkeys(sexes, RARE)
    for frequency, name in ((RARE, "rare"), (UNCOMMON, "uncommon"), (COMMON, "common")):
        last |= dict.fromkeys(lists[name]["last"].split(), frequency)
        for usual in (*SEXES, None):
            listed = lists[name][usual or "either"].split()
            first |= dict.fromkeys(listed, frequency)
            sexes |= dict.fromkeys(listed, usual)
    rest = (frozenset(lists[key].split()) for key in ("doubtful", "given", "towns"))
    return Known(first, last, sexes, *rest)


@cache
def _origins(part: str = "origins") -> dict[str, dict[str, dict[str, str]]]:
    return dict(tomllib.loads(read("names.toml"))[part])
