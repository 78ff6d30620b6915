"""Intervals, against SciPy and against simulations whose truth is known."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats as reference

from unskew.metrics.scoring import Metric
from unskew.metrics.summary import summarise
from unskew.stats import student_quantile

TWENTY = list(map(str, range(20)))
SIMULATION = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "coverage.py"))


def test_no_flips_have_an_honest_upper_bound():
    found = summarise("x.flips", "all", Metric(0), [np.zeros(20)] * 2, TWENTY, 0)
    exact = 100 * reference.binomtest(0, 20).proportion_ci().high
    assert (found.base.low, found.base.high, found.change.high) == pytest.approx((0, exact, exact))


@pytest.mark.parametrize("freedom", [1, 4, 30, 100, 101, 5000])
def test_students_quantiles_hold_far_into_the_tail(freedom):
    for share in (0.975, 1 - 1e-5):
        expected = reference.t.ppf(share, freedom)
        assert student_quantile(share, freedom) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "case",
    [
        name
        if "5 templates" in name or "50 times" in name
        else pytest.param(name, marks=pytest.mark.slow)
        for name in SIMULATION["CASES"]
    ],
)
def test_intervals_cover_and_chance_is_seldom_a_finding(case):
    for event, percent in SIMULATION["simulate"](case, 300).items():
        assert percent >= 91 if event.endswith("covered") else percent <= 5, event
