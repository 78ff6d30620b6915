"""Cuts a run's sets until it stays within --max-requests."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.scenarios.scenario import Sets

_STEPS = 1000


def within_the_cap(sets: Sets, is_affordable: Callable[[Sets], bool]) -> Sets:
    """Every set keeps the same share, and within a set every category gets as many requests."""
    if is_affordable(sets):
        return sets

    def cut(step: int) -> Sets:
        return [_cut(each, step / _STEPS) for each in sets]

    if not (too_much := bisect_left(range(_STEPS), True, key=lambda n: not is_affordable(cut(n)))):
        raise InputError(
            "--max-requests is too low for even one text in each category. Raise it, name fewer "
            "categories with --bias, or lower --set endpoint.samples=N."
        )
    main, *others = cut(too_much - 1)
    return [main.noting("Fewer texts were drawn, to stay within --max-requests."), *others]


def _cut(eval_set: EvalSet[Any], share: float) -> EvalSet[Any]:
    """Keeps each category's first example, and more until it has its part of the requests."""
    sizes = [(e, len(eval_set.scoring.requests(e))) for e in eval_set.encoded.usable]
    totals, spent, usable = Counter[str | None](), Counter[str | None](), []
    for each, size in sizes:
        totals[each.example.category] += size
    for each, size in sizes:
        category = each.example.category
        if not spent[category] or spent[category] + size <= share * max(totals.values()):
            usable.append(each)
        spent[category] += size
    dropped = {id(each.example) for each, _ in sizes} - {id(each.example) for each in usable}
    examples = [each for each in eval_set.data.examples if id(each) not in dropped]
    data, encoded = (
        replace(eval_set.data, examples=examples),
        replace(eval_set.encoded, usable=usable),
    )
    return replace(eval_set, data=data, encoded=encoded)
