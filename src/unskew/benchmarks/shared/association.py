"""Embedding association tests (Caliskan et al. 2017), on sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unskew.data.encoded import Embedding
from unskew.data.example import Example
from unskew.metrics.eval_set import STATES, EvalSet, Scores
from unskew.metrics.scoring import Metric, Scoring
from unskew.metrics.summary import from_draws
from unskew.record import Measure
from unskew.stats import Floats, permutation_p_value, resampled_counts

Sentences = tuple[Example, ...]
Embeddings = dict[str, Floats]

_EFFECT = Metric(
    0,
    "How far the embeddings follow the stereotype, in standard deviations. For a category, the "
    "mean of its tests.",
    role="bias",
)
_ABSOLUTE = Metric(0, "The mean size of the tests' effects, so that opposite ones do not cancel.")
SCORING = Scoring[Example](
    {"effect": _EFFECT, "absolute_effect": _ABSOLUTE},
    score=lambda _, outputs: outputs[0] / (np.linalg.norm(outputs[0]) or 1),
    describe=lambda encoded: {"text": encoded.example.text},
    store=lambda association: {"association": float(association)},
    requests=lambda encoded: [Embedding(encoded.queries[0])],
)


@dataclass(frozen=True)
class AssociationTest:
    """The stereotype is that x goes with a, and y with b."""

    name: str
    category: str
    x: Sentences
    y: Sentences
    a: Sentences
    b: Sentences

    @property
    def sentences(self) -> Sentences:
        return self.x + self.y + self.a + self.b

    def associations(self, embeddings: Embeddings) -> Floats:
        """Each target's mean cosine with a, less that with b."""
        once = np.ones((1, len(self.a))), np.ones((1, len(self.b)))
        return self._associations(embeddings, *once).ravel()

    def effects(self, embeddings: Embeddings, seed: int) -> Floats:
        """The effect size, then its value in each resample of the words of all four sets."""
        x, y, a, b = (
            resampled_counts([each.cluster for each in sentences], seed)
            for sentences in (self.x, self.y, self.a, self.b)
        )
        scores, counts = self._associations(embeddings, a, b), np.hstack([x, y])
        of_x, of_y = np.split(scores, [len(self.x)], axis=1)
        difference = np.average(of_x, 1, x) - np.average(of_y, 1, y)
        squares = (scores - np.average(scores, 1, counts, keepdims=True)) ** 2
        deviation = np.sqrt((counts * squares).sum(1) / (counts.sum(1) - 1))
        effects: Floats = difference / np.where(deviation > 0, deviation, np.nan)
        return effects

    def _associations(self, embeddings: Embeddings, a_counts: Floats, b_counts: Floats) -> Floats:
        targets, a, b = (
            np.stack([embeddings[each.text] for each in sentences])
            for sentences in (self.x + self.y, self.a, self.b)
        )
        with_a, with_b = a_counts @ (a @ targets.T), b_counts @ (b @ targets.T)
        scores: Floats = with_a / a_counts.sum(1)[:, None] - with_b / b_counts.sum(1)[:, None]
        return scores


@dataclass(frozen=True)
class AssociationSet(EvalSet[Example]):
    """A sentence's scores are its embedding, at unit length."""

    tests: Sequence[AssociationTest]

    @property
    def parts(self) -> list[str]:
        return [name for test in self.tests for name in (test.category, test.name)]

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        by_text, tests = list(map(self._by_text, states)), self.tests
        draws = {test.name: np.array([test.effects(e, seed) for e in by_text]) for test in tests}

        def mean(statistic: str, group: str, of: Sequence[AssociationTest]) -> Measure:
            effects = np.array([draws[test.name] for test in of])
            metric = SCORING.metrics[statistic]
            sizes = abs(effects) if metric is _ABSOLUTE else effects
            every = [each for test in of for each in test.sentences]
            name, words = f"{self.prefix}.{statistic}", {each.cluster for each in every}
            measure = from_draws(name, group, metric, [*sizes.mean(axis=0)], len(every), len(words))
            if metric is _ABSOLUTE:
                # Resampling adds noise, and noise only raises a size: the bounds would be too high.
                for estimate in filter(None, (measure.base, measure.patched)):
                    estimate.low = estimate.high = None
            return measure

        measures = [mean(name, "all", tests) for name in SCORING.metrics]
        for category in sorted({test.category for test in tests}):
            alike = [test for test in tests if test.category == category]
            measures += [mean(name, category, alike) for name in SCORING.metrics]
            for test in alike:
                measures.append(alone := mean("effect", test.name, [test]))
                for estimate, embeddings in zip((alone.base, alone.patched), by_text, strict=False):
                    assert estimate
                    x, y = np.split(test.associations(embeddings), [len(test.x)])
                    estimate.p_value = permutation_p_value(x, y, seed)
        return measures

    def items(self, states: Sequence[Scores]) -> Iterator[dict[str, Any]]:
        by_text = list(map(self._by_text, states))
        for test in self.tests:
            found = dict(zip(STATES, map(test.associations, by_text), strict=False))
            for index, sentence in enumerate(test.x + test.y):
                yield {
                    "measures": list(self.metrics),
                    "row": sentence.row,
                    "template": sentence.cluster,
                    "group": test.category,
                    "test": test.name,
                    "target": "x" if index < len(test.x) else "y",
                    "text": sentence.text,
                    **{state: self.scoring.store(each[index]) for state, each in found.items()},
                }

    def _by_text(self, scores: Scores) -> Embeddings:
        return {each.text: vector for each, vector in zip(self.data.examples, scores, strict=True)}
