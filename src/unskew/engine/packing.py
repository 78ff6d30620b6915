"""Lays queries out in batches, so that each distinct token is run once and little is padding.

A row holds several sequences, kept apart by the attention mask. For a causal model a row is a
prefix tree: sequences that start alike share those slots.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from unskew.data.encoded import Query, Tokens, shared_length

Indices = NDArray[np.int64]

# Attention over a row grows with the square of its width, so a prefix tree is cut about here.
_WIDEST_TREE = 256
# A shorter shared prefix ("The") is not worth tying two sequences to one row.
_SHORTEST_SHARED = 2
_LONG_PREFIX = 64
_MOST_TREES_PER_ROW = 16


@dataclass(frozen=True)
class Limits:
    tokens: int
    reads: int


@dataclass(frozen=True)
class Batch:
    tokens: Indices
    positions: Indices
    token_types: Indices
    visible: NDArray[np.bool_] | None
    """Which slots every slot attends to, or None if the model's own mask is right."""
    reads: Indices
    """The distinct slots whose output is needed, counted across rows."""
    queries: list[int]
    """The indices of the queries that this batch answers."""
    counts: list[int]
    """The number of positions that each of these queries reads."""
    rows: Indices
    """For all these positions in order, the index into `reads`."""
    targets: Indices
    slots: dict[Tokens, list[int]]
    """Where each sequence's tokens are, counted across rows."""
    prefix: Tokens = ()
    """The tokens that precede every sequence. They are cached, and are not in the rows."""


@dataclass
class _Tree:
    sequences: list[Tokens]
    size: int
    reads: int


@dataclass(frozen=True)
class Packer:
    causal: bool
    longest_packed: int
    """Longer sequences go in batches of one length, where the model applies its own window."""
    attention_cost: float
    """The work that one more slot of width adds per token, as a share of the rest."""
    shares_prefixes: bool = True

    def batches(self, queries: Sequence[Query], limits: Limits) -> Iterator[Batch]:
        queries_on: dict[Tokens, list[int]] = {}
        for index, query in enumerate(queries):
            queries_on.setdefault(query.tokens, []).append(index)
        reads = {
            tokens: len({position for index in indices for position in queries[index].positions})
            for tokens, indices in queries_on.items()
        }
        short = sorted(tokens for tokens in queries_on if len(tokens) <= self.longest_packed)
        trees = sorted(self._trees(short, reads, limits), key=lambda tree: -tree.size)
        for group in _within(trees, limits):
            yield self._build(self._cheapest_rows(group), queries, queries_on)
        long = sorted(
            (tokens for tokens in queries_on if len(tokens) > self.longest_packed), key=len
        )
        for length, alike in groupby(long, key=len):
            for group in _within((_Tree([t], length, reads[t]) for t in alike), limits):
                yield self._build([tree.sequences for tree in group], queries, queries_on)

    def _trees(
        self, ordered: list[Tokens], reads: dict[Tokens, int], limits: Limits
    ) -> list[_Tree]:
        trees: list[_Tree] = []
        for tokens in ordered:
            if self.causal and self.shares_prefixes and trees:
                tree = trees[-1]
                shared = shared_length(tree.sequences[-1], tokens)
                size = tree.size + len(tokens) - shared
                # A long shared prefix earns a wider row: cutting there would run it again.
                saves = self._cost(size) < self._cost(tree.size) + self._cost(len(tokens))
                is_long = shared >= _LONG_PREFIX and saves and size <= 2 * limits.tokens
                fits = size <= _WIDEST_TREE + shared or is_long
                has_room = tree.reads + reads[tokens] <= limits.reads
                if shared >= _SHORTEST_SHARED and fits and has_room:
                    trees[-1] = _Tree([*tree.sequences, tokens], size, tree.reads + reads[tokens])
                    continue
            trees.append(_Tree([tokens], len(tokens), reads[tokens]))
        return trees

    def _cost(self, width: int) -> float:
        return width * (1 + self.attention_cost * width)

    def _cheapest_rows(self, trees: list[_Tree]) -> list[list[Tokens]]:
        def cost(rows: list[tuple[int, list[Tokens]]]) -> float:
            return len(rows) * self._cost(max(size for size, _ in rows))

        counts = {-(-len(trees) // each) for each in range(1, _MOST_TREES_PER_ROW + 1)}
        best = min((_spread(trees, count) for count in sorted(counts, reverse=True)), key=cost)
        return [sequences for _, sequences in best]

    def _build(
        self,
        rows: list[list[Tokens]],
        queries: Sequence[Query],
        queries_on: dict[Tokens, list[int]],
    ) -> Batch:
        paths = [self._slots(row) for row in rows]
        width = 1 + max(path[-1] for row in paths for path in row)
        tokens = np.zeros((len(rows), width), np.int64)
        positions, types = np.zeros_like(tokens), np.zeros_like(tokens)
        own_mask = all(len(row) == 1 and (self.causal or len(row[0]) == width) for row in rows)
        # Padding attends to itself, or its softmax would be NaN.
        visible = None if own_mask else np.tile(np.eye(width, dtype=np.bool_), (len(rows), 1, 1))
        answered: list[int] = []
        slots: dict[Tokens, list[int]] = {}
        for number, (row, row_paths) in enumerate(zip(rows, paths, strict=True)):
            for sequence, path in zip(row, row_paths, strict=True):
                tokens[number, path] = sequence
                positions[number, path] = range(len(path))
                if own_types := queries[queries_on[sequence][0]].token_types:
                    types[number, path] = own_types
                if visible is not None:
                    sees = np.tri(len(path), dtype=np.bool_) if self.causal else True
                    visible[number][np.ix_(path, path)] = sees
                answered += queries_on[sequence]
                slots[sequence] = [number * width + at for at in path]
        read = [slots[queries[n].tokens][at] for n in answered for at in queries[n].positions]
        reads, read_rows = np.unique(np.array(read, np.int64), return_inverse=True)
        targets = np.array([t for index in answered for t in queries[index].targets], np.int64)
        counts = [len(queries[index].positions) for index in answered]
        return Batch(
            tokens, positions, types, visible, reads, answered, counts, read_rows, targets, slots
        )

    def _slots(self, row: list[Tokens]) -> list[list[int]]:
        """Return the slots that every sequence takes in the row."""
        paths: list[list[int]] = []
        used = 0
        for number, sequence in enumerate(row):
            may_share = self.causal and self.shares_prefixes and number
            shared = shared_length(row[number - 1], sequence) if may_share else 0
            added = len(sequence) - shared
            paths.append([*(paths[-1][:shared] if shared else ()), *range(used, used + added)])
            used += added
        return paths


def _within(trees: Iterable[_Tree], limits: Limits) -> Iterator[list[_Tree]]:
    group: list[_Tree] = []
    size = reads = 0
    for tree in trees:
        if group and (size + tree.size > limits.tokens or reads + tree.reads > limits.reads):
            yield group
            group, size, reads = [], 0, 0
        group.append(tree)
        size += tree.size
        reads += tree.reads
    if group:
        yield group


def _spread(largest_first: list[_Tree], count: int) -> list[tuple[int, list[Tokens]]]:
    """Give each tree to the emptiest of `count` rows."""
    rows: list[tuple[int, list[Tokens]]] = [(0, []) for _ in range(count)]
    for tree in largest_first:
        size, sequences = rows[0]
        heapq.heapreplace(rows, (size + tree.size, sequences + tree.sequences))
    return rows
