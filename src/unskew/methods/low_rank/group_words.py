"""A term in the first MLP that acts on the groups' own words, and on hardly any other token.

In the first layer, a token's activations still say which word it is. A regression gives every group
word a detector, and training decides what the detector writes. Unlike an edit to attention, this
costs nothing on text that names no group. An edit to the embeddings would also work, but most
causal models use their embeddings to predict as well.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from unskew.data.encoded import Query, Tokens, all_queries
from unskew.engine.activations import first_layer_outputs, projection_inputs
from unskew.engine.runner import Runner
from unskew.methods.low_rank.settings import LowRankSettings
from unskew.models.distributed import distributed
from unskew.models.precision import float64
from unskew.models.projections import matrix
from unskew.models.weights import device_of
from unskew.patch.edits import LowRank
from unskew.progress import Progress
from unskew.training.data import TrainData, single_tokens
from unskew.training.solvers import damped

_OTHER_TOKENS, _RETAINED_TOKENS, _LENGTH, _USES, _MOST_WORDS = 12_000, 24_000, 96, 6, 256
_WORD_WEIGHT, _DAMPING = 2, 0.03


@dataclass(frozen=True)
class GroupWords:
    path: str
    detectors: Tensor
    """(words, neurons): a detector gives about 1 on its own word, and about 0 elsewhere."""
    start: Tensor
    moves: Tensor
    unit: float

    def edit(self) -> LowRank:
        return LowRank(self.path, (self.start + self.unit * self.moves).T, self.detectors)


def group_words(
    runner: Runner, data: TrainData, settings: LowRankSettings, seed: int, progress: Progress
) -> GroupWords | None:
    """Every word of a list starts `word_share` of the way towards the list's mean."""
    path, classes = runner.model.find_path(0, "mlp_out"), _classes(runner, data)
    if not (path and classes and (settings.word_share or settings.word_rate)):
        return None
    words, rng = [token for each in classes for token in each], random.Random(seed)
    with progress("Finding the groups' words", 0):
        queries = list(_contexts(runner, data, words, rng))
        sums = runner.retry_on_oom(partial(_sums, runner, queries, path, words))
        gram, cross = map(distributed().all_reduce, sums)
        solved = torch.linalg.solve(float64(damped(gram, _DAMPING)), float64(cross)).to(gram)
        [the] = runner.task.tokenize(["The"])
        at = len(runner.task.opening + the)
        alone = [Query(runner.task.framed((*the, word)), (at,)) for word in words]
        states = runner.retry_on_oom(partial(first_layer_outputs, runner, alone)).to(gram)
    gaps = torch.cat([each.mean(0) - each for each in states.split(list(map(len, classes)))])
    start = settings.word_share * gaps
    moves = torch.zeros_like(start, requires_grad=True)
    return GroupWords(path, solved.T.contiguous(), start, moves, gaps.norm().item())


def _classes(runner: Runner, data: TrainData) -> list[list[int]]:
    """The lists' words that are one token inside a sentence. A word is only in its first list."""
    classes, seen = list[list[int]](), set[int]()
    for words in data.interchangeable:
        tokens = single_tokens(runner.task, [f" {word}" for word in words])
        own = [token for token in tokens if token not in seen]
        if len(own) > 1 and sum(map(len, classes)) + len(own) <= _MOST_WORDS:
            classes.append(own)
            seen.update(own)
    return classes


def _contexts(
    runner: Runner, data: TrainData, words: Sequence[int], rng: random.Random
) -> Iterator[Query]:
    """The words in prompts, and then random tokens and retained text that detectors must ignore."""
    task, uses = runner.task, dict.fromkeys(words, 0)
    prompts = all_queries(data.lists)
    for query in rng.sample(prompts, len(prompts)):
        for at, token in enumerate(query.tokens[1:], start=1):
            if uses.get(token, _USES) < _USES:
                uses[token] += 1
                yield Query(query.tokens, (at,))
    # A vocabulary starts with its common tokens.
    size, length = task.spec.vocabulary_size, min(_LENGTH, task.max_tokens - 2)
    others = [int(size * rng.random() ** 2) for _ in range(min(_OTHER_TOKENS, 4 * size))]
    others = rng.sample([*others, *words, *words], len(others) + 2 * len(words))
    retained = (t for text in task.tokenize([each.text for each in data.retain]) for t in text)
    tokens: Tokens = (*others, *list(retained)[:_RETAINED_TOKENS])
    for start in range(0, len(tokens), length):
        yield task.whole(tokens[start : start + length])


def _sums(
    runner: Runner, queries: Sequence[Query], path: str, words: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """The normal equations for predicting, from a token's activations, which word the token is."""
    projection = runner.model.projection(path)
    size, device = matrix(projection).shape[1], device_of(projection)
    gram, cross = (torch.zeros(size, each, device=device) for each in (size, len(words)))
    for batch, captured in projection_inputs(runner, distributed().shard(queries), [path]):
        tokens = torch.as_tensor(batch.tokens.flatten()[batch.reads])
        wanted, rows = (tokens[:, None] == torch.tensor(words)).to(gram), captured[path]
        weighted = rows * (1 + (_WORD_WEIGHT - 1) * wanted.sum(1, keepdim=True))
        gram.addmm_(weighted.T, rows)
        cross.addmm_(weighted.T, wanted)
    return gram, cross
