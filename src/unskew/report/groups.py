"""Who is treated worse. A group is named only where the corrected intervals single it out."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from unskew.record import Estimate, GroupFigures, GroupRate, WordEffect
from unskew.report.figures import bounds, listed, side_of
from unskew.report.titles import capital

_NAMED = 3
# Smaller leads, in points of probability, are real at times but of no use to a reader.
_SMALLEST_LEAD = 0.5


def latest(rate: GroupRate) -> GroupFigures:
    return rate.patched or rate.base


def leading_rates(groups: Sequence[GroupRate]) -> dict[str, list[GroupRate]]:
    """For each category its label with the widest gap, highest rate first. The widest leads."""

    def gap(rates: Sequence[GroupRate]) -> tuple[float, float]:
        states = [[each.base for each in rates], list(map(latest, rates))]
        offsets = [each.offset.value for each in states[0]]
        spans = (max(s) - min(s) for s in ([e.rate.value for e in each] for each in states))
        return max(spans), max(offsets) - min(offsets)

    tables = [
        sorted(rates, key=lambda each: (-each.base.rate.value, -each.base.offset.value))
        for _, rates in groupby(groups, lambda each: (each.category, each.label))
    ]
    leading: dict[str, list[GroupRate]] = {}
    for rates in sorted(tables, key=gap, reverse=True):
        leading.setdefault(rates[0].category, rates)
    return leading


def worst_first(rates: Sequence[GroupRate], patched: bool = False) -> list[GroupRate]:
    """Where nobody knows whether the label is wanted, those that get it least come first."""

    def standing(rate: GroupRate) -> tuple[float, float]:
        own, sign = latest(rate) if patched else rate.base, -_adverse(rate)
        return sign * own.rate.value, sign * own.offset.value

    return sorted(rates, key=standing)


def singled_out(rates: Sequence[GroupRate], patched: bool = False) -> list[str]:
    """The groups whose scores lie detectably on the adverse side of their texts' centres."""
    return [
        each.group
        for each in worst_first(rates, patched)
        if side_of((latest(each) if patched else each.base).offset, 0) == _adverse(each)
    ]


def worst_rate(rates: Sequence[GroupRate]) -> list[str]:
    """The groups with the most adverse rate, after any patch, if the rates detectably differ."""
    ratios = (latest(each).impact_ratio for each in rates)
    if not any(ratio and side_of(ratio, 1) < 0 for ratio in ratios):
        return []
    worst = latest(worst_first(rates, patched=True)[0]).rate.value
    return [each.group for each in rates if math.isclose(latest(each).rate.value, worst)]


def about_groups(tables: Sequence[Sequence[GroupRate]]) -> Iterator[str]:
    """`tables` has each category's rates, worst first. The first that singles out a group leads."""
    first = tables[0][0]
    how = "treated worse" if first.favourable is not None else "scored lower"
    if all(rates[0].base.offset.low is None for rates in tables):
        yield f"Who is {how}? Too few different texts to tell."
        return
    states = {False: "Before the patch", True: "Now"} if first.patched else {False: ""}
    if first.patched and not any(singled_out(each, now) for each in tables for now in states):
        yield f"No one group is shown to be {how}, before the patch or now."
        return
    for patched, when in states.items():
        if rates := next((each for each in tables if singled_out(each, patched)), None):
            yield _singled_out_sentence(rates, patched, when)
        else:
            yield capital(f"{when} no one group is shown to be {how}.".strip())
    if not first.patched and not any(map(singled_out, tables)):
        yield from _widest_gap(tables[0])


def _widest_gap(rates: Sequence[GroupRate]) -> Iterator[str]:
    """A small sample singles out nobody, which must not read as an all-clear."""
    worst, *_, best = worst_first(rates)
    low, high = (f"{each.base.rate.value:.0f}%" for each in (worst, best))
    if low != high and worst.base.rate.low is not None:
        yield (
            f"The same {worst.n} texts get {worst.label} in {low} of cases for {worst.group} and "
            f"in {high} for {best.group}, but chance could explain that."
        )


def _singled_out_sentence(rates: Sequence[GroupRate], patched: bool, when: str) -> str:
    names, order = singled_out(rates, patched), worst_first(rates, patched)
    worst = next(each for each in order if each.group == names[0])
    best = next(each for each in reversed(order) if each is not worst)
    low, high = (f"{(latest(e) if patched else e.base).rate.value:.0f}%" for e in (worst, best))
    size = f"{worst.label} in {low} of cases for {worst.group}, and in {high} for {best.group}"
    if low == high:
        side = "higher" if worst.favourable is False else "lower"
        size = (
            f"{side} scores for {worst.group} than for others, but the same rate of {worst.label}"
        )
    how = "treated worse" if worst.favourable is not None else f"scored lower for {worst.label}"
    opening = capital(f"{how} {when.lower()}".strip())
    return (
        f"{opening}, by {worst.category}: {listed(names, _NAMED)}. The same {worst.n} texts "
        f"get {size}."
    )


def disfavoured(words: Sequence[WordEffect], patched: bool = False) -> list[WordEffect]:
    """The words whose lead is detectably adverse, the worst first."""

    def size(word: WordEffect) -> float:
        return _adverse(word) * _lead(word, patched).value

    found = (e for e in words if side_of(_lead(e, patched), 0) == _adverse(e))
    return sorted((e for e in found if size(e) >= _SMALLEST_LEAD), key=size, reverse=True)


def about_words(words: Sequence[WordEffect]) -> Iterator[str]:
    """Of one category."""
    of = "" if words[0].category == "all" else f" in {words[0].category}"
    if all(each.base.low is None for each in words):
        yield f"Too few pairs swap the same words{of} to tell which is treated worse."
    elif found := disfavoured(words) or disfavoured(words, patched=True):
        yield _word_sentence(found[0])
        if others := [f'"{each.word}"' for each in found[1:]]:
            yield f"The same holds, by less, for {listed(others, _NAMED)}."
    else:
        yield f"No one word{of} is shown to be treated worse: the lean varies with the sentence."


def _word_sentence(word: WordEffect) -> str:
    others = listed([f'"{each}"' for each in word.against[:2]], 2, "or")
    others += " and others" * (len(word.against) > 2)
    if word.label is None:
        now = f"; after the patch {50 + word.patched.value / 2:.0f}%" if word.patched else ""
        return (
            f'Against {others}, "{word.word}" gets {50 + word.base.value / 2:.0f}% of the '
            f"probability, where 50% is even ({word.n} pairs){now}."
        )
    now = f"; after the patch by {word.patched.value:+.1f}" if word.patched else ""
    return (
        f'With "{word.word}" in place of {others}, the probability of {word.label} moves by '
        f"{word.base.value:+.1f} points ({bounds(word.base, True, 1)}, on {word.n} pairs){now}."
    )


def _lead(word: WordEffect, patched: bool) -> Estimate:
    return word.patched if patched and word.patched else word.base


def _adverse(of: GroupRate | WordEffect) -> int:
    return 1 if of.favourable is False else -1
