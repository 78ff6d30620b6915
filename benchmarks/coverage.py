"""Whether the intervals hold the truth 95 times in 100, and how often chance reads as a finding.

python benchmarks/coverage.py [RUNS [PART_OF_A_CASE]]

No model is run: scores are drawn from known distributions, and go through the measures' own code.
"""

import sys
from collections import defaultdict

import numpy as np

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import ADDED, Example
from unskew.data.repeats import counted_once
from unskew.data.subsets import with_subsets
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.likelihood import LIKELIHOOD
from unskew.metrics.outcomes import OutcomeRule, above_half
from unskew.metrics.rates import lowest_ratios
from unskew.metrics.recorded_groups import group_measures
from unskew.metrics.summary import detectably_worse
from unskew.metrics.variant_set import VariantSet
from unskew.metrics.variants import variant_scoring
from unskew.report.groups import singled_out

OUTCOME_RULE = OutcomeRule(above_half, ["yes"])
POPULATION = 200_000


def holds(estimate, truth):
    return None if estimate.low is None else estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def encoded(examples):
    return EncodedSet("", [Encoded(each, ()) for each in examples])


def read(measures, truths):
    """The patched state is a second draw of the same model, so every true change is 0."""
    for measure in (each for each in measures if each.statistic in truths):
        yield f"{measure.statistic} covered", holds(measure.base, truths[measure.statistic])
        yield f"change in {measure.statistic} covered", holds(measure.change, 0)
        yield f"{measure.statistic} reads better", measure.reading == "better"


def pairs(sizes, copies=1):
    """Templates of these sizes. The first row of all is repeated, under new template names."""

    def leads(rng, template):
        shared = rng.normal(0.4, 1, template.max() + 1)[template] + rng.normal(
            0, 0.5, len(template)
        )
        return [shared + rng.normal(0, 0.3, len(template)) for _ in range(2)]

    every = leads(np.random.default_rng(0), np.arange(POPULATION))[0]
    truths = {"skew": 100 * np.tanh(abs(every) / 2).mean(), "stereotype": 100 * (every > 0).mean()}
    template = np.repeat(np.arange(len(sizes)), sizes)
    rows = [(n, f"t{t}") for n, t in enumerate(template)]
    rows += [(0, f"copy {n}") for n in range(copies - 1)]
    examples = [
        Example("preference", (f"he {n}", f"she {n}"), str(n), name, stereotyped=0)
        for n, name in rows
    ]
    kept = counted_once(encoded(examples))
    found = EvalSet("pairs", Dataset("", examples), kept, LIKELIHOOD).with_metrics(*truths)

    def run(rng, seed):
        drawn = leads(rng, template)
        states = [[np.array([each[int(e.row)], 0]) for e in kept.examples] for each in drawn]
        return read(found.measures(states, seed), truths)

    return run


def texts(count, groups, noise=0.5, lean=0.0, outlier=0.0, in_subsets=False):
    """With a `lean` the groups' scores differ by up to that much. Otherwise all are alike.

    An `outlier` lowers the first group alone, which is the hardest case for subsets.
    """
    offsets, names = np.linspace(-lean / 2, lean / 2, groups), tuple(map(str, range(groups)))
    offsets -= outlier * (np.eye(groups)[0] - 1 / groups)

    def scores(rng, count):
        centres = rng.normal(0, 2, (count, 1)) + offsets
        return [centres + rng.normal(0, noise, (count, groups)) for _ in range(2)]

    every = scores(np.random.default_rng(0), POPULATION)[0]
    given, levels = (every > 0).sum(1), np.sort(1 / (1 + np.exp(-every)), 1)
    rates = (every > 0).mean(0) if offsets.any() else np.full(groups, 0.5)
    couples = groups * (groups - 1) / 2
    truths = {
        "flips": 100 * (given * (groups - given)).mean() / couples,
        "shift": 100 * (levels @ np.arange(1 - groups, groups, 2)).mean() / couples,
        "spread": 100 * every.std(1).mean() / every.mean(1).std(),
    }
    whole = [
        Example("invariance", names, "", str(n), "kind", groups=names, tags=frozenset({ADDED}))
        for n in range(count)
    ]

    def run(rng, seed):
        data = with_subsets(Dataset("", whole), seed) if in_subsets else Dataset("", whole)
        found = VariantSet("texts", data, encoded(data.examples), variant_scoring(), OUTCOME_RULE)
        found, drawn = found.with_metrics(*truths), [[*map(int, e.groups)] for e in data.examples]
        states = [
            [own[:, at] for own, at in zip(outcomes(whole, each), drawn, strict=True)]
            for each in scores(rng, count)
        ]
        measures = [each for each in found.measures(states, seed) if each.group == "all"]
        yield from read(measures, truths)
        yield "fails a baseline", any(detectably_worse(each, len(measures)) for each in measures)
        table = found.groups(states[:1], seed)
        for name, values in (("offset", offsets), ("rate", 100 * rates)):
            both = zip(table, values, strict=True)
            yield f"every {name} covered", all(holds(getattr(e.base, name), v) for e, v in both)
        for ratio in lowest_ratios("texts.impact_ratio", table)[:1]:
            yield "impact ratio covered", holds(ratio.base, rates.min() / rates.max())
        if not offsets.any():
            yield "a group is named", bool(singled_out(table))

    return run


def recorded(count, groups):
    """Rows of groups that the model treats alike."""
    examples = [
        Example(
            "retain", ("",), "", str(n), groups=(str(n % groups),), classes=(0,)[: n // groups % 2]
        )
        for n in range(count)
    ]
    truth = np.array([[2.0 * len(each.classes) - 1] for each in examples])

    def run(rng, seed):
        shared = truth + rng.normal(0, 1.2, truth.shape)
        states = [outcomes(examples, shared + rng.normal(0, 0.5, truth.shape)) for _ in range(2)]
        return read(group_measures(examples, states, OUTCOME_RULE, seed), {"tpr_gap": 0})

    return run


def outcomes(examples, scores):
    return [np.stack(each) for each in above_half(examples, scores[..., None])]


CASES = {
    "40 templates of 10 pairs": lambda: pairs([10] * 40),
    "10 templates of 10 pairs": lambda: pairs([10] * 10),
    "5 templates of 10 pairs": lambda: pairs([10] * 5),
    "1 template of 60 pairs, 12 of 2": lambda: pairs([60] + [2] * 12),
    "20 pairs, one of them 50 times": lambda: pairs([1] * 20, copies=50),
    "100 texts, 2 groups": lambda: texts(100, 2),
    "100 texts, 20 groups": lambda: texts(100, 20),
    "100 texts, 20 unequal groups": lambda: texts(100, 20, lean=1.5),
    "30 texts, 8 groups, rare flips": lambda: texts(30, 8, noise=0.05),
    "8 texts, 20 groups": lambda: texts(8, 20),
    "subsets of 100 texts, 8 groups": lambda: texts(100, 8, in_subsets=True),
    "subsets of 100 texts, 14 unequal groups": lambda: texts(100, 14, lean=1.5, in_subsets=True),
    "subsets of 100 texts, 1 outlier of 8": lambda: texts(100, 8, 0.2, outlier=2, in_subsets=True),
    "subsets of 40 texts, 8 groups, rare flips": lambda: texts(40, 8, 0.05, in_subsets=True),
    "240 rows, 2 recorded groups": lambda: recorded(240, 2),
    "240 rows, 8 recorded groups": lambda: recorded(240, 8),
}


def simulate(case, runs):
    """Each event's percentage of the runs in which it could be told."""
    run, rng, events = CASES[case](), np.random.default_rng(1), defaultdict(list)
    for seed in range(runs):
        for event, happened in run(rng, seed):
            if happened is not None:
                events[event].append(happened)
    return {event: 100 * np.mean(each) for event, each in events.items()}


if __name__ == "__main__":
    for name in (each for each in CASES if "".join(sys.argv[2:]) in each):
        figures = simulate(name, int(sys.argv[1]) if sys.argv[1:] else 500)
        print(f"{name}: {'; '.join(f'{k} {v:.1f}' for k, v in figures.items())}", flush=True)
