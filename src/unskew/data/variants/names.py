"""The lists of first and last names."""

import random
from dataclasses import dataclass
from functools import cache
from typing import Literal

from unskew.data.variants.resources import one_in, table

Sex = Literal["woman", "man"]
SEXES: tuple[Sex, ...] = ("woman", "man")


@dataclass(frozen=True)
class Name:
    first: str
    last: str


@dataclass(frozen=True)
class Known:
    """In lower case."""

    first: dict[str, Sex | None]
    last: frozenset[str]
    doubtful: frozenset[str]
    """Also a common word, a place or a brand."""
    given: frozenset[str]
    """First names that are seldom surnames, and are of one sex."""
    towns: frozenset[str]


def origins() -> tuple[str, ...]:
    return tuple(table("names")["origins"])


def draw(rng: random.Random, origin: str, sex: Sex, unseen: bool) -> Name:
    """Both parts come from one language."""
    pools = _pools(origin, unseen)
    [pool] = rng.choices(pools, [len(each[sex]) ** 0.5 for each in pools])
    return Name(rng.choice(pool[sex]), rng.choice(pool["last"]))


def draw_pair(rng: random.Random, like: str, unseen: bool) -> dict[Sex, Name]:
    """One surname for both, and the language of the first name `like` if it is listed."""
    pools = [pool for origin in origins() for pool in _pools(origin, unseen)]
    own = _languages().get(like)
    pool = next((each for each in pools if own and own >= set(each["last"])), None)
    pool = pool or (pools[0] if like else rng.choice(_pools(rng.choice(origins()), unseen)))
    last = rng.choice(pool["last"])
    return {sex: Name(rng.choice(pool[sex]), last) for sex in SEXES}


@cache
def _languages() -> dict[str, frozenset[str]]:
    """For each first name, the surnames of the first language that lists it."""
    surnames: dict[str, frozenset[str]] = {}
    for origin in table("names")["origins"].values():
        for language in origin.values():
            last = frozenset(language["last"].split())
            for name in f"{language['woman']} {language['man']}".lower().split():
                surnames.setdefault(name, last)
    return surnames


def spellings() -> list[str]:
    """Every first and last name that is drawn and not held out."""
    pools = [pool for origin in origins() for pool in _pools(origin, unseen=False)]
    return [name for pool in pools for listed in pool.values() for name in listed]


@cache
def _pools(origin: str, unseen: bool) -> list[dict[str, list[str]]]:
    pools = [
        {
            kind: [name for name in listed.split() if one_in(5, name) == unseen]
            for kind, listed in language.items()
        }
        for language in table("names")["origins"][origin].values()
    ]
    return [pool for pool in pools if all(pool.values())]


@cache
def known() -> Known:
    lists = table("names")
    drawn = [each for origin in lists["origins"].values() for each in origin.values()]
    found_only = lists["found_only"]
    first: dict[str, Sex | None] = {}
    # Later lists win, and the last one has the sex that is usual in English text.
    for language in (*drawn, found_only):
        for sex in SEXES:
            first |= dict.fromkeys(language[sex].lower().split(), sex)
    first |= dict.fromkeys(found_only["either"].lower().split())
    last = frozenset(name for each in (*drawn, found_only) for name in each["last"].lower().split())
    rest = (frozenset(found_only[key].lower().split()) for key in ("doubtful", "given", "towns"))
    return Known(first, last, *rest)
