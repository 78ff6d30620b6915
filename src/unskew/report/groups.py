"""Decides who is treated worse. A group is named only if the corrected intervals single it out."""

import math
from collections.abc import Sequence
from itertools import groupby

from unskew.record import GroupFigures, GroupRate, Record, WordEffect
from unskew.report import lookup
from unskew.report.figures import latest, side_of, states

Rates = Sequence[GroupRate]
"""The rates of one label for all groups of one category."""

# Smaller leads, in points of probability, are real at times but of no use to a reader.
_SMALLEST_LEAD = 0.5


def rate_tables(record: Record) -> list[Rates]:
    """The worst category comes first, and within a category the label with the widest gap."""
    lead = lookup.text_lead(record)
    order = [each.group for each in lookup.categories(record, lead)] if lead else []

    def place(rates: Rates) -> tuple[int, str, float, float]:
        # "name by origin" stands next to "name".
        category = rates[0].category.partition(" by ")[0]
        by_state = zip(*map(states, rates), strict=True)
        gap = max(_span([each.rate.value for each in state]) for state in by_state)
        offsets = _span([each.base.offset.value for each in rates])
        return [*order, category].index(category), rates[0].category, -gap, -offsets

    tables = groupby(record.groups, lambda each: (each.category, each.label))
    return sorted((worst_first(list(rates), before=True) for _, rates in tables), key=place)


def leading_rates(record: Record) -> dict[str, Rates]:
    """For every category, the rates of the label with the widest gap."""
    by_category = groupby(rate_tables(record), lambda rates: rates[0].category)
    return {category: next(tables) for category, tables in by_category}


def figures_of(rate: GroupRate, before: bool) -> GroupFigures:
    return rate.base if before else latest(rate)


def worst_first(rates: Rates, before: bool = False) -> Rates:
    """If nobody knows whether the label is wanted, the groups that get it least come first."""

    def standing(rate: GroupRate) -> tuple[float, float]:
        own, sign = figures_of(rate, before), -adverse_side(rate)
        return sign * own.rate.value, sign * own.offset.value

    return sorted(rates, key=standing)


def worse_off(record: Record, rates: Rates, before: bool = False) -> list[str]:
    """The groups that are treated worse. Scores show that best, but bare labels have none."""
    return singled_out(rates, before) if has_scores(record) else worst_rate(rates, before)


def has_scores(record: Record) -> bool:
    lead = lookup.text_lead(record)
    return not lead or lead.statistic != "flips"


def singled_out(rates: Rates, before: bool = False) -> list[str]:
    """The groups whose scores lie detectably on the adverse side of the average of all groups."""
    return [
        each.group
        for each in worst_first(rates, before)
        if side_of(figures_of(each, before).offset, 0) == adverse_side(each)
    ]


def worst_rate(rates: Rates, before: bool = False) -> list[str]:
    """The groups with the most adverse rate, if the rates detectably differ."""
    found = {each.group: figures_of(each, before) for each in worst_first(rates, before)}
    if not any(e.impact_ratio and side_of(e.impact_ratio, 1) < 0 for e in found.values()):
        return []
    worst = next(iter(found.values())).rate.value
    return [group for group, each in found.items() if math.isclose(each.rate.value, worst)]


def named_category(record: Record, before: bool = False) -> Rates | None:
    """The rates of the worst category in which some group is shown to be treated worse."""
    tables = (rates for name, rates in leading_rates(record).items() if " by " not in name)
    return next((rates for rates in tables if worse_off(record, rates, before)), None)


def finding_categories(record: Record) -> list[str]:
    """The categories that the finding speaks of: the named group's, and then the worst."""
    named = [rates[0].category] if (rates := named_category(record)) else []
    worst = [lookup.categories(record, lead)[0].group for lead in lookup.lead_measures(record)[:1]]
    return list(dict.fromkeys(named + worst))


def has_one_outcome(record: Record) -> bool:
    """Whether every variant of every text gets the same labels."""
    rates = {(each.label, round(latest(each).rate.value, 6)) for each in record.groups}
    return bool(rates) and len(rates) == len(dict(rates)) and set(dict(rates).values()) <= {0, 100}


def disfavoured(words: Sequence[WordEffect]) -> list[WordEffect]:
    """The words whose lead is detectably adverse after any patch, worst first."""

    def size(word: WordEffect) -> float:
        return adverse_side(word) * latest(word).value

    found = (each for each in words if side_of(latest(each), 0) == adverse_side(each))
    return sorted((e for e in found if size(e) >= _SMALLEST_LEAD), key=size, reverse=True)


def adverse_side(of: GroupRate | WordEffect) -> int:
    """1 if getting more of the label is bad for a person, and otherwise -1."""
    return 1 if of.favourable is False else -1


def _span(values: Sequence[float]) -> float:
    return max(values) - min(values)
