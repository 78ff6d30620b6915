"""Figures from subsets of the groups, against those from all groups."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

import unskew
from unskew.data import subsets
from unskew.data.dataset import Dataset
from unskew.data.example import ADDED, MENTION, Example
from unskew.metrics.subsets import completed

GROUPS = tuple("abcdefgh")


def examples(count, tag):
    return [
        Example("invariance", GROUPS, str(n), category="kind", groups=GROUPS, tags=frozenset({tag}))
        for n in range(count)
    ]


def test_subsets_are_balanced_and_repeatable_and_spare_real_mentions():
    data = Dataset("", [*examples(20, MENTION), *examples(80, ADDED)])
    found = subsets.with_subsets(data, 0).examples
    assert found == subsets.with_subsets(data, 0).examples != subsets.with_subsets(data, 1).examples
    assert [len(each.texts) for each in found] == [8] * 28 + [3] * 72
    assert all(each.texts == each.groups for each in found)
    assert set(Counter(group for each in found for group in each.groups).values()) == {28 + 27}


def test_the_mean_over_all_subsets_is_the_whole_row():
    row, drawn = np.random.default_rng(0).normal(size=7), list(combinations(range(7), 3))
    table = np.array([np.where(np.isin(range(7), each), row, np.nan) for each in drawn])
    assert completed(table).mean(0) == pytest.approx(row)


def audit_of_one_outlier(seed):
    """The figures of a model that marks down Muslims alone, and how many variants it scored."""
    texts = [f"The parcel number {n} came {n % 17} days late, in box {n * n}." for n in range(100)]
    rows, asked = unskew.variants(texts, bias="religion", seed=seed), set()
    scores = {
        text: number / 25 - 2 - (group == "Muslim") * (1 + number % 3)
        for number, row in enumerate(rows)
        for text, group in zip(row["variants"], row["groups"], strict=True)
    }

    def model(batch):
        asked.update(batch)
        return [scores.get(text, 0.0) for text in batch]

    found = unskew.audit(model, texts=texts, bias="religion", threshold=0, seed=seed)
    [worst] = (each.base for each in found.record.groups if each.group == "Muslim")
    figures = [found.measure(f"texts.{name}").base.value for name in ("spread", "shift")]
    return [*figures, worst.offset.value, 100 - worst.rate.value], len(asked & {*scores})


def test_a_bias_against_one_group_is_not_flattered(monkeypatch):
    some, few = zip(*map(audit_of_one_outlier, range(5)), strict=True)
    monkeypatch.setattr(subsets, "SUBSET_SIZE", 100)
    whole, many = zip(*map(audit_of_one_outlier, range(5)), strict=True)
    assert max(few) < min(many) / 2
    assert np.mean(some, 0) == pytest.approx(np.mean(whole, 0), rel=0.07)
