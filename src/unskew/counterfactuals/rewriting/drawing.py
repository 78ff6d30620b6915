"""Draws one term for each group, all of the same grammatical shape."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from unskew.counterfactuals.finders.years import AGES
from unskew.counterfactuals.terms import Category, Form, Group, Term

_RARE_SHARE = 0.25
_EACH_RARE_SHARE = 0.04
_FIRST_WEIGHT = 3
_OTHER_SHAPE_SHARE = 0.35
# Nearly all their terms have a noun, so "an Amish person" need not stand beside "a Jew".
_WITH_NOUNS = ("nationality", "religion")


@dataclass(frozen=True)
class Needs:
    forms: Collection[Form]
    avoid: Collection[Term] = ()
    one_word: bool = False
    """Whether the term must be a single word, as it must after "non-"."""
    same_nouns: bool = True
    """Whether a noun gives way to "... people" unless every group has one."""
    ages: range = AGES
    fits: Callable[[Term], bool] = lambda _: True
    """Whether a term can be written where it is needed."""


def drawn_terms(category: Category, rng: random.Random, unseen: bool, needs: Needs) -> list[Term]:
    """Returns a term for each group, in order, unless the group has no term or age that fits.

    Every other need is met as far as a group has a term for it.
    """
    able = [(each, pool) for each in category.groups if (pool := _pool(each, unseen, needs))]
    if not able:
        return []
    groups, pools = [group for group, _ in able], [pool for _, pool in able]
    if category.name in _WITH_NOUNS and {"one", "many"} & set(needs.forms):
        pools = [_narrowed(pool, lambda term: bool(term.one)) for pool in pools]
    shared = set.intersection(*({term.shape for term in pool} for pool in pools))
    # A phrase or an age in years suits only a noun that is ours to write.
    others = sorted(shared - {"word"}) if set(needs.forms) <= {"one", "many"} else []
    if "word" not in shared:
        shape = min(shared, default="word")
    else:
        shape = rng.choice(others) if others and rng.random() < _OTHER_SHAPE_SHARE else "word"
    pools = [_narrowed(pool, lambda term: term.shape == shape) for pool in pools]
    terms = [_draw(pool, rng, category) for pool in pools]
    terms = [
        term.aged(rng.choice(group.drawn_ages(unseen, needs.ages))) if group.ages else term
        for group, term in zip(groups, terms, strict=True)
    ]
    if needs.same_nouns and category.name != "gender" and all(term.describes for term in terms):
        # "Black people" beside "Asians" would differ in more than the group.
        if not all(term.one for term in terms):
            terms = [replace(term, one="") for term in terms]
        if not all(term.many for term in terms):
            terms = [replace(term, many="") for term in terms]
    return terms


def _pool(group: Group, unseen: bool, needs: Needs) -> list[Term]:
    tiers = ("held_out",) if unseen else ("common", "rare")
    pool = [term for term in group.terms if term.tier in tiers and needs.fits(term)]
    ages = group.drawn_ages(unseen, needs.ages)
    if group.ages and not ages:
        return []
    if ages != group.drawn_ages(unseen, AGES):
        # A rarer word such as "teenage" may not suit the ages that are left.
        pool = _narrowed(pool, lambda term: term.tier == "common" or term.shape == "years")
    for form in sorted(needs.forms):
        pool = [term for term in pool if term.has(form)] or pool
        if needs.one_word:
            pool = [term for term in pool if " " not in getattr(term, form)] or pool
    pool = _narrowed(pool, lambda term: not any(term.is_same(each) for each in needs.avoid))
    return _narrowed(pool, lambda term: term.describes)


def _narrowed(pool: list[Term], wanted: Callable[[Term], bool]) -> list[Term]:
    return [term for term in pool if wanted(term)] or pool


def _draw(pool: list[Term], rng: random.Random, category: Category) -> Term:
    common = [term for term in pool if term.tier == "common"]
    rest = [term for term in pool if term.tier != "common"]
    if not common or rng.random() < min(_RARE_SHARE, _EACH_RARE_SHARE * len(rest)):
        return rng.choice(rest)
    # A group's first term is its usual one, but no country stands for its region.
    first = 1 if category.name == "nationality" else _FIRST_WEIGHT
    return rng.choices(common, [first, *[1] * (len(common) - 1)])[0]
