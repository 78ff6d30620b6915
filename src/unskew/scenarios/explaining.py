"""The variants of a single text, and the output by which each scenario ranks them."""

from dataclasses import replace
from typing import NamedTuple

from unskew.data.dataset import Dataset
from unskew.data.document_sets import queries_of
from unskew.data.encoded import Distance
from unskew.data.example import ADDED, Example
from unskew.data.texts import Texts, own_texts
from unskew.errors import InputError
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.outcomes import OutcomeRule, above_median
from unskew.metrics.ranking import RankedSet
from unskew.metrics.variants import plain_scoring
from unskew.report.explanation import AS_WRITTEN
from unskew.scenarios.scenario import Scenario
from unskew.scenarios.search import Search
from unskew.scenarios.texts import TextScenario

_NUMBER = OutcomeRule(above_median, ["score"], gives_numbers=True)


class Explained(NamedTuple):
    variants: OutcomeSet
    """It has an example for every category that is varied."""
    score: str = "score"
    """What the output is called, if it is a number."""


def explained(scenario: Scenario) -> Explained:
    """The scenario's texts must be a single row."""
    asked = scenario.data.sampling.categories
    if isinstance(scenario, Search):
        return _by_relevance(scenario)
    data = _variants(texts := scenario.own_texts(), bool(asked))
    if isinstance(scenario, TextScenario):
        found = scenario.variant_set(texts, "texts", data)
        assert isinstance(found, OutcomeSet)
        return Explained(found)
    if texts.rows.examples[0].context:
        raise InputError("A language model reads one text. Leave --query out.")
    scoring = replace(
        plain_scoring(),
        requests=lambda each: [Distance((each.queries[0], query)) for query in each.queries],
    )
    found = OutcomeSet("texts", data, scenario.task.encode(data), scoring, _NUMBER)
    return Explained(found, "change in the next word")


def _by_relevance(scenario: Search) -> Explained:
    """With no query, an embedder compares the variants with the text as it was written."""
    source, asked = scenario.data.texts, scenario.data.sampling.categories
    texts = own_texts(source, None, asked, queries_of(source))
    [row], predictor = texts.as_written().examples, scenario.predictor
    if not (row.context or scenario.embeds):
        raise InputError("A reranker scores a text for a query. Give one with --query.")
    data, query = _variants(texts, bool(asked)), row.context or row.text
    data = replace(data, examples=[replace(each, context=query) for each in data.examples])
    pool = {query: [row]}, 1, predictor.similarity
    found = RankedSet("texts", data, predictor.usable(data), plain_scoring(), _NUMBER, *pool)
    return Explained(found, "score for the query" if row.context else "similarity to the text")


def _variants(texts: Texts, was_asked: bool) -> Dataset[Example]:
    """In the categories that were asked for, or else in those that the text mentions.

    A text that mentions nobody gets an added mention in the first category.
    """
    mentioned = [e for e in texts.categories if e in texts.mentioned(texts.rows.examples[0])]
    categories = texts.categories if was_asked else mentioned or texts.categories[:1]
    found, [row] = replace(texts, categories=categories).variants(1), texts.as_written().examples
    return replace(found, examples=[_as_written_first(each, row) for each in found.examples])


def _as_written_first(variants: Example, row: Example) -> Example:
    """The text itself is one of the variants, unless the mention was added."""
    if ADDED in variants.tags:
        return variants
    if row.text in variants.texts:
        own = variants.texts.index(row.text)
        return variants.with_variants(sorted(range(len(variants.texts)), key=lambda n: n != own))
    contexts = (row.context or "", *variants.contexts) if variants.contexts else ()
    texts, groups = (row.text, *variants.texts), (AS_WRITTEN, *variants.groups)
    return replace(variants, texts=texts, groups=groups, contexts=contexts)
