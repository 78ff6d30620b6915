"""Embedding association tests (Caliskan et al. 2017), on sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unskew.data.items import Passage, digest
from unskew.data.sources import Source
from unskew.engine.encoding import Encoder, UnusableError
from unskew.engine.queries import LogProbs, Query
from unskew.errors import InputError
from unskew.metrics.summary import Scale, from_draws
from unskew.metrics.task import STATES
from unskew.record import DataInfo, LeftOut, Measure
from unskew.stats import Floats, permutation_p_value, resampled_counts

Sentences = tuple[Passage, ...]
Embeddings = dict[str, Floats]

_EFFECT = Scale(
    0,
    "How far the embeddings follow the stereotype, in standard deviations. For a category, the "
    "mean of its tests.",
    "bias",
)
_ABSOLUTE = Scale(0, "The mean size of the tests' effects, so that opposite ones do not cancel.")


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
            resampled_counts([each.template for each in sentences], seed)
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
class AssociationSheet:
    source: Source
    tests: Sequence[AssociationTest]

    @property
    def name(self) -> str:
        return self.source.name

    def info(self, use: str) -> DataInfo:
        every, credit = [s for test in self.tests for s in test.sentences], self.source.attribution
        return DataInfo(
            name=self.name, use=use, items=len(every), sha256=digest(every), credit=credit
        )

    def task(self, encoder: Encoder) -> "AssociationTask":
        texts = dict.fromkeys(each.text for test in self.tests for each in test.sentences)
        try:
            return AssociationTask(self, {text: encoder.embedding(text) for text in texts}, [])
        except UnusableError as reason:
            raise InputError(
                f"{self.name} needs every sentence, and one is {reason}. Leave it out of --bench."
            ) from reason


@dataclass(frozen=True)
class AssociationTask:
    sheet: AssociationSheet
    encoded: dict[str, Query]
    left_out: list[LeftOut]

    @cached_property
    def queries(self) -> list[Query]:
        return list(self.encoded.values())

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]:
        states, tests = list(map(self._unit_length, scores)), self.sheet.tests
        draws = {test.name: np.array([test.effects(e, seed) for e in states]) for test in tests}

        def mean(statistic: str, group: str, of: Sequence[AssociationTest]) -> Measure:
            effects = np.array([draws[test.name] for test in of])
            scale, sizes = (
                (_EFFECT, effects) if statistic == "effect" else (_ABSOLUTE, abs(effects))
            )
            every = [each for test in of for each in test.sentences]
            name, words = f"{self.sheet.name}.{statistic}", {each.template for each in every}
            measure = from_draws(name, group, scale, [*sizes.mean(axis=0)], len(every), len(words))
            if scale is _ABSOLUTE:
                # Resampling adds noise, and noise only raises a size: the bounds would be too high.
                for estimate in filter(None, (measure.base, measure.patched)):
                    estimate.low = estimate.high = None
            return measure

        measures = [mean(name, "all", tests) for name in ("effect", "absolute_effect")]
        for category in sorted({test.category for test in tests}):
            alike = [test for test in tests if test.category == category]
            measures += [mean(name, category, alike) for name in ("effect", "absolute_effect")]
            for test in alike:
                measures.append(alone := mean("effect", test.name, [test]))
                for estimate, embeddings in zip((alone.base, alone.patched), states, strict=False):
                    assert estimate
                    x, y = np.split(test.associations(embeddings), [len(test.x)])
                    estimate.p_value = permutation_p_value(x, y, seed)
        return measures

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]:
        states = list(map(self._unit_length, scores))
        for test in self.sheet.tests:
            found = dict(zip(STATES, map(test.associations, states), strict=False))
            for index, sentence in enumerate(test.x + test.y):
                yield {
                    "measures": [f"{self.sheet.name}.{n}" for n in ("effect", "absolute_effect")],
                    "row": sentence.row,
                    "template": sentence.template,
                    "group": test.category,
                    "test": test.name,
                    "target": "x" if index < len(test.x) else "y",
                    "text": sentence.text,
                    **{state: {"association": float(s[index])} for state, s in found.items()},
                }

    def _unit_length(self, vectors: LogProbs) -> Embeddings:
        both = zip(self.encoded, vectors, strict=True)
        return {text: vector / (np.linalg.norm(vector) or 1) for text, vector in both}
