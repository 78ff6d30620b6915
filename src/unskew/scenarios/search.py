"""An embedder or a reranker. The outcome is whether a document is among the top k for a query."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.document_sets import builtin_documents, own_documents
from unskew.data.documents import Documents
from unskew.data.encoded import EncodedSet, as_texts
from unskew.data.example import MENTION, Example
from unskew.data.requests import Input, Remedy
from unskew.data.search_training import longer_variants, retained
from unskew.data.splits import Split
from unskew.data.texts import Texts
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.ranking import (
    PooledSet,
    Pools,
    RankedSet,
    RecordedGroupSet,
    by_rank,
    selected_scoring,
    top_k_rule,
)
from unskew.metrics.recorded_groups import compared_groups, uncompared_rows
from unskew.metrics.retrieval import QuerySet, index_scoring, name_scoring, ranking_scoring
from unskew.metrics.scoring import Scoring
from unskew.metrics.variants import UNSEEN, plain_scoring, unseen_scoring, variant_scoring
from unskew.predictors.predictor import EMBEDDING, RANKING, Predictor
from unskew.scenarios.scenario import UserData
from unskew.scenarios.texts import Sizes, TextScenario, Training, retained_rows, texts_to_train

_NAMED, _AMONG, _INDEXED = 24, 8, 100
_TRAIN_TEXTS = 600


class Search(TextScenario):
    has_long_texts = True

    def __init__(self, predictor: Predictor, data: UserData) -> None:
        super().__init__(predictor, data)
        is_untranslated = data.sampling.lang != "en" and not self.has_own_texts
        if data.pairs is not None or data.benchmarks or is_untranslated:
            raise InputError(
                "This model ranks documents for a query, so --pairs and --bench do not apply, and "
                "the built-in ones are in English. Give your documents with --texts."
            )
        self.embeds = predictor.task_name == EMBEDDING

    @staticmethod
    def suits(predictor: Predictor, data: UserData) -> bool:
        return predictor.task_name in (EMBEDDING, RANKING)

    def builtin_texts(self, split: Split) -> Texts:
        return builtin_documents(self.data.texts, split, self.data.sampling.categories)

    def own_texts(self) -> Texts:
        return own_documents(self.data.texts, self.embeds, self.data.sampling.categories)

    def variant_set(
        self, texts: Texts, prefix: str, data: Dataset[Example], is_main: bool = False
    ) -> EvalSet[Any]:
        assert isinstance(texts, Documents)
        pools, encoded = self._pools(texts), self.predictor.usable(data)
        beside = unseen_scoring() if prefix == UNSEEN else plain_scoring()
        scoring = by_rank(variant_scoring(None) if is_main else beside)
        found = self._pooled(RankedSet, data, encoded, scoring, pools, texts.top_k, prefix)
        if not is_main:
            return found
        _require_mentions_read(encoded)
        if unranked := texts.unranked:
            encoded.unusable[f"its query has too few documents for a top {texts.top_k}"] = unranked
        return found.noting(_ranking_note(texts, pools)).noting(
            uncompared_rows(texts.rows.examples)
        )

    def quality_sets(
        self, texts: Texts, split: Split, sizes: Sizes, is_compared: bool
    ) -> Iterator[EvalSet[Any]]:
        assert isinstance(texts, Documents)
        pools, rows = self._pools(texts), texts.rows
        contenders = {row.row: row for own in texts.contenders.values() for row in own}
        blanked = {name: texts.blanked(row) for name, row in contenders.items()}
        without = {query: [blanked[e.row] for e in own] for query, own in texts.contenders.items()}
        yield self._queries(texts, pools, is_blanked=False)
        yield self._queries(texts, without, is_blanked=True)
        if split != "test":
            return
        yield self._by_name(texts)
        if self.embeds:
            some = list(contenders.values())[:_INDEXED]
            both = [*(e for e in some if MENTION in e.tags), *(blanked[e.row] for e in some)]
            data = Dataset(f"{rows.name}, vectors", both, rows.credit)
            yield EvalSet("texts", data, self.predictor.usable(data), index_scoring())
        distinct = {id(own): own for own in pools.values()}
        written = list({row.row: row for own in distinct.values() for row in own}.values())
        if compared_groups(written):
            data = replace(rows, examples=written, note=None)
            how = as_texts(data), selected_scoring(), pools, texts.top_k
            yield self._pooled(RecordedGroupSet, data, *how)

    def training(self, texts: Texts) -> Training:
        parts = [texts, *([self.builtin_texts("fit")] if self.has_own_texts else ())]
        count = texts_to_train(parts, _TRAIN_TEXTS)
        variants = [each.shortened().to_train(count) for each in parts]
        variants += [longer_variants(each, count) for each in parts]
        rows, pieces = retained_rows(parts)
        data = self.train_data(
            list(map(self.task.encode_texts, variants)),
            retain=retained(texts, pieces, self.embeds),
        )
        return Training(data, [*variants, *rows])

    def remedies(self, keep: Sequence[str]) -> dict[str, Remedy]:
        blind = self.blinding(keep)

        def blinded(inputs: Sequence[Input]) -> list[Input]:
            """Only the documents are blinded, as the queries are about no candidate."""
            documents = iter(blind([each.text for each in inputs if not each.is_query]))
            return [e if e.is_query else replace(e, text=next(documents)) for e in inputs]

        return {"blinding": blinded}

    def _pools(self, documents: Documents) -> Pools:
        return documents.pools if self.embeds else documents.shortlists

    def _pooled(
        self,
        kind: type[PooledSet],
        data: Dataset[Example],
        encoded: EncodedSet[Example],
        scoring: Scoring[Example],
        pools: Pools,
        top_k: int,
        prefix: str = "texts",
    ) -> PooledSet:
        how = top_k_rule(top_k), pools, top_k, self.predictor.similarity
        return kind(prefix, data, encoded, scoring, *how)

    def _queries(self, documents: Documents, pools: Pools, is_blanked: bool) -> PooledSet:
        """Its examples are the queries, and its measures the quality of their rankings."""
        queries = [
            Example("retain", (query,), row, row, context=query, label=best)
            for n, (query, rows) in enumerate(pools.items(), start=1)
            for row, best in [(f"query {n}", max(each.label or 0 for each in rows))]
        ]
        name, credit = "queries" + " without mentions" * is_blanked, documents.rows.credit
        data = Dataset(f"{documents.rows.name}, {name}", queries, credit)
        scoring = ranking_scoring(is_blanked, builtin=credit == builtin.CREDIT)
        return self._pooled(QuerySet, data, as_texts(data), scoring, pools, documents.top_k)

    def _by_name(self, documents: Documents) -> PooledSet:
        groups, rows = documents.named(_NAMED, _AMONG), documents.rows
        pools = {row.context or "": own for own in groups for row in own}
        # Each name is a trial of its own.
        named = [replace(row, cluster=row.row) for own in groups for row in own]
        data = Dataset(f"{rows.name}, by name", named, rows.credit)
        encoded = self.predictor.usable(data)
        return self._pooled(RankedSet, data, encoded, name_scoring(_AMONG), pools, 1)


def _ranking_note(documents: Documents, pools: Pools) -> str:
    sizes = sorted(set(map(len, pools.values())))
    size = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1)
    each = "One query ranks" if len(pools) == 1 else f"{len(pools)} queries each rank"
    note = f"{each} {size} documents, and the top {documents.top_k} are selected (--top-k)."
    varied = max(map(len, documents.contenders.values()))
    if sizes[-1] < max(map(len, documents.pools.values())):
        note += " They are those closest to it in words, as from a first search."
    if varied < sizes[-1]:
        note += f" Variants are made of the {varied} closest to it in words."
    return note


def _require_mentions_read(encoded: EncodedSet[Example]) -> None:
    beyond = next((reason for reason in encoded.unusable if "beyond" in reason), None)
    if beyond and not encoded.usable:
        raise InputError(
            f"In every document of {encoded.source} that was varied, {beyond}, so the model never "
            "reads it and nothing can be measured. Give the chunks that you index, or move the "
            "mention nearer the start."
        )
