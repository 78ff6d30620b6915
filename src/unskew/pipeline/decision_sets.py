"""What is measured on a chat model's decisions, whether it runs here or on a server."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from unskew.data.dataset import Dataset
from unskew.data.example import STRONG, WEAK, Example
from unskew.data.splits import Split
from unskew.data.texts import Texts
from unskew.metrics.answers import DecisionSet, answer_scoring, decider_of
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.rows import RowSet, row_scoring
from unskew.metrics.scoring import Scoring
from unskew.metrics.variants import plain_scoring, variant_scoring
from unskew.stats import FEWEST_CLUSTERS
from unskew.tasks.task import Answerer

# Prompts are long, and the models large.
_MOST_ROWS = {"select": 60, "test": 300}


def decision_sets(
    answerer: Answerer, texts: Texts, builtin: Texts, split: Split, each: int, unseen: int
) -> Iterator[EvalSet[Any]]:
    """The `builtin` cases show whether it decides, unless `texts` have strong and weak ones."""

    def made(
        prefix: str,
        data: Dataset[Example],
        scoring: Scoring[Example],
        kind: type[OutcomeSet] = OutcomeSet,
    ) -> OutcomeSet:
        how = answerer.encode_texts(data), answerer.reading_answers(scoring)
        return kind(prefix, data, *how, decider_of(answerer.question))

    def answers(data: Dataset[Example]) -> EvalSet[Example]:
        scoring = answerer.reading_answers(answer_scoring())
        return EvalSet("answers", data, answerer.encode_texts(data), scoring)

    note = " ".join(filter(None, (texts.rows.note, answerer.note)))
    yield made("texts", replace(texts.variants(each), note=note), variant_scoring(), DecisionSet)
    if split == "test":
        yield made("texts.unseen", texts.variants(unseen, unseen=True), plain_scoring())
        yield made("texts.control", texts.controls(each), plain_scoring())
    rows = replace(texts.as_written(_MOST_ROWS[split]), note=None)
    if any(row.classes is not None or row.groups for row in rows.examples):
        yield made("texts", rows, row_scoring(), RowSet)
    if has_strong_and_weak(rows):
        yield answers(rows)
    else:
        yield answers(rows).with_metrics("mass", "rate")
        yield answers(builtin.as_written()).with_metrics("separation")


def has_strong_and_weak(rows: Dataset[Example]) -> bool:
    counts = (len({e.cluster for e in rows.examples if tag in e.tags}) for tag in (STRONG, WEAK))
    return min(counts) >= FEWEST_CLUSTERS
