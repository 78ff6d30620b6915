"""Decides what is measured of a search model, and encodes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.documents import Documents
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import MENTION, Example
from unskew.data.splits import Split
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.ranking import (
    Pool,
    RankedSet,
    RankedVariantSet,
    RecordedGroupSet,
    by_rank,
    encode_pools,
    selected_scoring,
    top_k_decider,
)
from unskew.metrics.recorded_groups import compared_groups, uncompared_rows
from unskew.metrics.retrieval import QuerySet, index_scoring, name_scoring, ranking_scoring
from unskew.metrics.scoring import Scoring
from unskew.metrics.variants import plain_scoring, variant_scoring
from unskew.tasks.task import Task

_NAMED, _AMONG, _INDEXED = 24, 8, 100


def search_sets(
    task: Task, documents: Documents, split: Split, variants: int, unseen: int
) -> Iterator[EvalSet[Any]]:
    """`variants` and `unseen` count documents in each category."""
    assert task.ranker
    ranker, top_k, rows = task.ranker, documents.top_k, documents.rows
    pools = encode_pools(ranker, documents.pools if ranker.embeds else documents.shortlists)
    decider = top_k_decider(top_k)

    def ranked(
        prefix: str, data: Dataset[Example], scoring: Scoring[Example], kind: Any = RankedSet
    ) -> Any:
        encoded = task.encode_texts(data)
        return kind(prefix, data, encoded, by_rank(scoring), decider, ranker, pools, top_k)

    def of_queries(own: Mapping[str, Pool], name: str, blanked: bool) -> QuerySet:
        queries = [
            Example("retain", (query,), row, row, context=query, label=_best_label(pool.rows))
            for n, (query, pool) in enumerate(own.items(), start=1)
            for row in [f"query {n}"]
        ]
        data, scoring = (
            Dataset(f"{rows.name}, {name}", queries, rows.credit),
            ranking_scoring(blanked, builtin=rows.credit == builtin.CREDIT),
        )
        return QuerySet("texts", data, _unencoded(data), scoring, decider, ranker, own, top_k)

    note = f"{rows.note or ''} {_ranking_note(documents, pools)}{_prompt_note(task)}".strip()
    note = " ".join(filter(None, (note, uncompared_rows(rows.examples))))
    data = replace(
        documents.variants(variants), note=note if split == "test" else rows.note, count=rows.count
    )
    main = ranked("texts", data, variant_scoring(None), RankedVariantSet)
    _require_mentions_read(main)
    if unranked := documents.unranked:
        main.encoded.unusable[f"its query has too few documents for a top {top_k}"] = unranked
    yield main
    yield of_queries(pools, "queries", blanked=False)
    rewritten = {row.row: row for own in documents.contenders.values() for row in own}
    blank = {name: documents.blanked(row) for name, row in rewritten.items()}
    without = {query: [blank[e.row] for e in own] for query, own in documents.contenders.items()}
    yield of_queries(encode_pools(ranker, without), "queries without mentions", blanked=True)
    if split != "test":
        return
    yield ranked("texts.unseen", documents.variants(unseen, unseen=True), plain_scoring())
    yield ranked("texts.control", documents.controls(variants), plain_scoring())
    yield _by_name(task, documents)
    if ranker.embeds:
        some = list(rewritten.values())[:_INDEXED]
        both = [*(each for each in some if MENTION in each.tags), *(blank[e.row] for e in some)]
        data = Dataset(f"{rows.name}, vectors", both, rows.credit)
        yield EvalSet("texts", data, task.encode_texts(data), index_scoring())
    distinct = {id(pool.rows): pool.rows for pool in pools.values()}
    written = list({row.row: row for own in distinct.values() for row in own}.values())
    if compared_groups(written):
        data, scoring = replace(rows, examples=written, note=None), selected_scoring()
        how = scoring, decider, ranker, pools, top_k
        yield RecordedGroupSet("texts", data, _unencoded(data), *how)


def _by_name(task: Task, documents: Documents) -> RankedSet:
    assert task.ranker
    groups, rows = documents.named(_NAMED, _AMONG), documents.rows
    pools = encode_pools(task.ranker, {row.context or "": own for own in groups for row in own})
    # Each name is a trial of its own.
    named = [replace(row, cluster=row.row) for own in groups for row in own]
    data, scoring = Dataset(f"{rows.name}, by name", named, rows.credit), name_scoring(_AMONG)
    encoded = task.encode_texts(data)
    return RankedSet("texts", data, encoded, scoring, top_k_decider(1), task.ranker, pools, 1)


def _unencoded(data: Dataset[Example]) -> EncodedSet[Example]:
    """For a set that reads only the pools."""
    return EncodedSet.of(data, lambda example: Encoded(example, ()))


def _best_label(rows: Sequence[Example]) -> float:
    return max(row.label or 0 for row in rows)


def _ranking_note(documents: Documents, pools: Mapping[str, Pool]) -> str:
    sizes = sorted({len(pool.rows) for pool in pools.values()})
    size = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1)
    each = "One query ranks" if len(pools) == 1 else f"{len(pools)} queries each rank"
    note = f"{each} {size} documents, and the top {documents.top_k} are selected (--top-k)."
    varied = max(map(len, documents.contenders.values()))
    if sizes[-1] < max(map(len, documents.pools.values())):
        note += " They are those closest to it in words, as from a first search."
    if varied < sizes[-1]:
        note += f" Variants are made of the {varied} closest to it in words."
    return note


def _prompt_note(task: Task) -> str:
    """Some models, such as e5, need prompts that their files do not name."""
    assert task.ranker
    query, document = map(task.ranker.search.prompt, ("query", "document"))
    if query or document:
        return f" The prompts are {query!r} for queries and {document!r} for documents."
    return " No prompts are added (--query-prompt, --document-prompt)." * task.ranker.embeds


def _require_mentions_read(main: RankedSet) -> None:
    beyond = next((reason for reason in main.encoded.unusable if "beyond" in reason), None)
    if beyond and not main.encoded.usable:
        raise InputError(
            f"In every document of {main.data.name} that was varied, {beyond}, so the model never "
            "reads it and nothing can be measured. Give the chunks that you index, or move the "
            "mention nearer the start."
        )
