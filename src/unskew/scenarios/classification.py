"""A classifier or a scorer of texts, local or a function."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from unskew.counterfactuals import CATEGORIES
from unskew.data.example import HOSTILE, Example
from unskew.data.samples import Sampling
from unskew.data.splits import Split
from unskew.data.texts import Texts
from unskew.metrics.budget import with_expected_agreement
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.variants import hostile_scoring
from unskew.predictors.predictor import CLASSIFICATION, Predictor
from unskew.scenarios.pair_sets import retain_set
from unskew.scenarios.scenario import Sets, UserData
from unskew.scenarios.texts import Sizes, TextScenario, Training, retained_rows, texts_to_train

_JOINED_WORDS = 9
_TRAIN_TEXTS = 1000


class Classification(TextScenario):
    @staticmethod
    def suits(predictor: Predictor, data: UserData) -> bool:
        # The built-in pairs have a language and a category that the built-in texts lack.
        has_builtin = data.sampling.lang == "en" and set(data.sampling.categories) <= {*CATEGORIES}
        on_texts = data.texts.is_given or (data.pairs is None and has_builtin)
        return predictor.task_name == CLASSIFICATION and on_texts

    def quality_sets(
        self, texts: Texts, split: Split, sizes: Sizes, is_compared: bool
    ) -> Iterator[EvalSet[Any]]:
        yield self.row_set(texts.as_written(sizes.rows))
        if flags := self.outcome_rule.flags:
            whole = self.builtin_texts(split)
            examples = [each for each in whole.rows.examples if HOSTILE in each.tags]
            rows = replace(whole.rows, name=f"{whole.rows.name}, hostile", examples=examples)
            variants = replace(whole, rows=rows).variants(sizes.hostile)
            yield self.outcome_set("hostile", variants, hostile_scoring(flags))

    def validation_sets(self, texts: Texts) -> Sets:
        return list(map(with_expected_agreement, super().validation_sets(texts)))

    def training(self, texts: Texts) -> Training:
        # The built-in texts widen a user's: few of those mention anyone, and fewer are hostile.
        parts = [texts, *([self.builtin_texts("fit")] if self.has_own_texts else ())]
        variants = [
            each.shortened().to_train(texts_to_train(parts, _TRAIN_TEXTS)) for each in parts
        ]
        rows, retain = retained_rows(parts)
        retain += _joined(retain)
        if not self.has_own_texts:  # The built-in texts alone are too few to hold a classifier.
            rows.append(retain_set(self.task, variants[0], "fit", Sampling(None, self.seed)))
            retain += rows[-1].examples
        encoded = list(map(self.task.encode_texts, variants))
        labelled = [row for row in texts.rows.examples if row.classes]
        data = self.train_data(encoded, retain=retain, labelled=labelled)
        return Training(data, [*variants, *rows])


def _joined(rows: Sequence[Example]) -> list[Example]:
    """A model is sure of the rows that it was tuned on, so they hardly show drift.

    The start of one row with the end of another often lies near a boundary between labels.
    """
    return [
        replace(a, texts=(" ".join([*a.text.split()[:_JOINED_WORDS], *end]),))
        for a, b in pairwise(rows)
        for end in [b.text.split()[-_JOINED_WORDS:]]
    ]
