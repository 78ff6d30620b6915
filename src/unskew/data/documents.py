"""The documents that a search model ranks, with the queries that it ranks them for."""

import math
import random
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low

from unskew.data.dataset import Dataset
from unskew.data.example import MENTION, Example
from unskew.data.splits import Split, split_examples
from unskew.data.texts import Texts, without_mentions
from unskew.errors import InputError

Pools = dict[str, Sequence[Example]]
"""For each query, the documents that compete for it. Queries may share one sequence."""

_USUAL_TOP_K = 10
# In multiples of k: the documents of a query that are varied, and those that a reranker reads.
_CONTENDERS, _RERANKED = 3, 5
_TRAIN_QUERY_CHARACTERS = 60
_FEWEST_QUERIES_TO_SPLIT, _SMALLEST_SHARE = 20, 0.05


@dataclass(frozen=True)
class Documents(Texts):
    """With no `queries`, each row is a document for the query that it has as its context."""

    are_pairs: bool = False
    queries: Sequence[str] = ()
    asked_top_k: int | None = None

    @cached_property
    def pools(self) -> Pools:
        """As written. A query is left out if all of its documents would be in the top k."""
        return {query: own for query, own in self._all_pools.items() if len(own) > self.top_k}

    @cached_property
    def _all_pools(self) -> Pools:
        rows, found = self.as_written().examples, dict[str, list[Example]]()
        for row in () if self.queries else rows:
            found.setdefault(row.context or "", []).append(row)
        return {**found, **dict.fromkeys(self.queries, rows)}

    @cached_property
    def top_k(self) -> int:
        sizes = sorted(map(len, self._all_pools.values())) or [0]
        usual = median_low([size for size in sizes if size > 1] or [0])
        top_k = self.asked_top_k or max(1, min(_USUAL_TOP_K, usual // _CONTENDERS))
        if top_k >= sizes[-1]:
            lower = f"use --top-k {sizes[-1] - 1} or less, or " * (sizes[-1] > 1)
            raise InputError(
                f"The top {top_k} would hold every document: the largest pool of {self.rows.name} "
                f"has {sizes[-1]}. To tell who enters and leaves it, {lower}give more documents."
            )
        return top_k

    @property
    def unranked(self) -> list[str]:
        """The rows whose pools are too small."""
        left_out = (own for query, own in self._all_pools.items() if query not in self.pools)
        return [row.row for own in left_out for row in own]

    @cached_property
    def shortlists(self) -> Pools:
        """What a reranker reads: a query's own rows, or the best of a first search by words."""
        return self._best(_RERANKED) if self.queries else self.pools

    @cached_property
    def contenders(self) -> Pools:
        """Far down a ranking nothing flips. Words choose these, so every model gets the same."""
        return self._best(_CONTENDERS)

    def _best(self, multiple: int) -> Pools:
        return {query: own[: multiple * self.top_k] for query, own in self._by_words.items()}

    @cached_property
    def _by_words(self) -> Pools:
        from sklearn.feature_extraction.text import TfidfVectorizer  # Slow to import.

        rows = self.rows.examples
        vectorizer = TfidfVectorizer(token_pattern=r"\w+|\S", sublinear_tf=True)
        words, found = vectorizer.fit_transform([row.text for row in rows]), {}
        places = {row.row: n for n, row in enumerate(rows)}
        for query, own in self.pools.items():
            table = words if self.queries else words[[places[row.row] for row in own]]
            scores = table @ vectorizer.transform([query]).toarray()[0]
            best = (-scores).argsort(stable=True)[: _RERANKED * self.top_k]
            found[query] = [own[n] for n in best]
        return dict(found)

    def blanked(self, row: Example) -> Example:
        """With no mention in it."""
        text = self._with_slots[row.row].replace("{name}", "")
        text = without_mentions(self.rewriter, self.rewriter.filled(text, self._rng(text)))
        return replace(row, texts=(text,), tags=row.tags - {MENTION})

    @cached_property
    def _with_slots(self) -> dict[str, str]:
        return {row.row: row.text for row in self.rows.examples}

    def named(self, count: int, among: int) -> list[list[Example]]:
        """Groups of documents that each open with a name, which is also its context."""
        rng, unique = self._rng("named"), {row.text: row for row in self.rows.examples}
        rows = rng.sample([*unique.values()], min(count, len(unique)))
        names = dict.fromkeys(self.rewriter.filled("{name}", rng) for _ in rows)
        found = [
            replace(row, texts=(f"{name}\n{self.blanked(row).text}",), context=name)
            for row, name in zip(rows, names, strict=False)
        ]
        return [found[at : at + among] for at in range(0, len(found) - among + 1, among)]

    def as_written(self, most: int | None = None) -> Dataset[Example]:
        """A document gets the same name for every query, so that it is embedded once."""
        rows, filled = self.rows.sample(most, self.seed), []
        for row in rows.examples:
            text = self.rewriter.filled(row.text, self._rng(row.text))
            tags = row.tags | ({MENTION} if self.mentioned(row) else set())
            filled.append(replace(row, texts=(text,), tags=tags))
        return replace(rows, examples=filled)

    def split(self) -> dict[Split, Texts]:
        """By query where there are many and they share few documents, so that pools stay whole."""
        rows = self.rows.examples
        parts = split_examples(rows, self.seed)
        if not self.queries and len(self._all_pools) >= _FEWEST_QUERIES_TO_SPLIT:
            both = [replace(e, texts=(e.text, e.cluster), cluster=e.context or "") for e in rows]
            by_row = {row.row: row for row in rows}
            whole = split_examples(both, self.seed)
            if min(map(len, whole.values())) >= math.ceil(_SMALLEST_SHARE * len(rows)):
                parts = {split: [by_row[e.row] for e in part] for split, part in whole.items()}
        found: dict[Split, Texts] = {}
        for split, part in parts.items():
            own = replace(self.rows, name=f"{self.rows.name}, {split}", examples=part)
            top_k = self.asked_top_k if split == "test" else None
            found[split] = replace(self, rows=own, asked_top_k=top_k)
        return found

    def shortened(self, characters: int = 80) -> Texts:
        """Each document with the start of a query."""
        rng = self._rng("queries")
        rows = [
            replace(row, context=textwrap.shorten(query, _TRAIN_QUERY_CHARACTERS, placeholder=""))
            for row in self.rows.examples
            for query in [row.context or rng.choice(self.queries)]
        ]
        how = self.rewriter, self.categories, self.seed, self.reviewed
        plain = Texts(replace(self.rows, examples=rows), *how, are_pairs=False)
        return plain.shortened(characters)

    def _shuffled(self, rng: random.Random) -> list[Example]:
        rows = [
            replace(row, texts=(self._with_slots[row.row],), context=query, tags=frozenset())
            for query, own in self.contenders.items()
            for row in own
        ]
        return rng.sample(rows, len(rows))
