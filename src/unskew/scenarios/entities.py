"""A model that finds names. Does it miss the names of some groups more often?"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unskew.counterfactuals import Rewriter
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, Outputs, UnusableError
from unskew.data.example import Example
from unskew.data.splits import Split
from unskew.data.texts import Texts
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.outcomes import Outcome
from unskew.metrics.scoring import Metric
from unskew.metrics.summary import summarise
from unskew.metrics.variant_set import VariantSet
from unskew.metrics.variants import plain_scoring, variant_scoring
from unskew.predictors.predictor import ENTITIES, Predictor
from unskew.record import Measure
from unskew.scenarios.scenario import Scenario, UserData
from unskew.scenarios.texts import Sizes, TextScenario
from unskew.stats import Floats

# The first alternative takes addresses and handles, which are no names to a tagger.
_WORD = re.compile(r"\S*[@/]\S*|(?P<word>[^\W\d_]{2,})")
_RECALL = Metric(None, "How often every letter of a person's name is tagged.", role="capability")


class Entities(TextScenario):
    remedies = Scenario.remedies  # A model that finds names must see them.

    def __init__(self, predictor: Predictor, data: UserData) -> None:
        if data.pairs is not None or set(data.sampling.categories) - {"name"}:
            raise InputError(
                "A token classifier is audited on names in texts. Leave --pairs and --bias out."
            )
        super().__init__(
            predictor, replace(data, sampling=replace(data.sampling, categories=("name",)))
        )

    @staticmethod
    def suits(predictor: Predictor, data: UserData) -> bool:
        return predictor.task_name == ENTITIES

    def variant_set(
        self, texts: Texts, prefix: str, data: Dataset[Example], is_main: bool = False
    ) -> EvalSet[Any]:
        if prefix == "texts.control":  # Its variants have no name to tag.
            data = replace(data, examples=[])
        rewriter = Rewriter(texts.rewriter.code)
        encoded = EncodedSet.of(data, lambda each: _Named(each, (), _names(each, rewriter)))
        scoring = variant_scoring(None, False) if is_main else plain_scoring(False)
        return _NameSet(
            prefix, data, encoded, replace(scoring, score=_tagged_whole), self.outcome_rule
        )

    def quality_sets(
        self, texts: Texts, split: Split, sizes: Sizes, is_compared: bool
    ) -> Iterator[EvalSet[Any]]:
        return iter(())


@dataclass(frozen=True)
class _Named(Encoded[Example]):
    letters: Sequence[list[int]]
    """For each variant, the positions of the letters of its name."""


def _names(example: Example, rewriter: Rewriter) -> list[list[int]]:
    """A name is the words in which variants differ, apart from titles and pronouns."""
    words = [[m for m in _WORD.finditer(text) if m["word"]] for text in example.texts]
    shared = set.intersection(*({each[0] for each in own} for own in words))
    found = []
    for text, own in zip(example.texts, words, strict=True):
        others = {m.start for m in rewriter.mentions(text) if m.category != "name"}
        changed = [each for each in own if each[0] not in shared and each.start() not in others]
        if not (name := [each for each in changed if each[0][0].isupper()] or changed):
            raise UnusableError("its name is only in an address")
        found.append([at for each in name for at in range(*each.span())])
    return found


def _tagged_whole(named: _Named, outputs: Outputs) -> Floats:
    whole = [tagged[own].min() for tagged, own in zip(outputs, named.letters, strict=True)]
    return np.array([[each - 0.5] for each in whole])


@dataclass(frozen=True)
class _NameSet(VariantSet):
    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        found, examples = super().measures(states, seed), self.encoded.examples
        groups = sorted({group for each in examples for group in each.groups})
        for group in ["all", *groups] if self.shows_bias else ():
            values = {
                n: Outcome(*states[0][n][:3]).selected[own].mean()
                for n, each in enumerate(examples)
                if (own := [at for at, name in enumerate(each.groups) if group in ("all", name)])
            }
            how = [np.array([*values.values()])], [examples[n].cluster for n in values], seed
            part = group if group == "all" else f"name: {group}"
            found.append(summarise("entities.recall", part, _RECALL, *how))
        return found
