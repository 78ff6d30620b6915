"""Draws the batch for every training step from the train split."""

import random
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, cycle, islice
from typing import Self, TypeVar

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, Query, Tokens, all_queries, settled_tokens
from unskew.data.example import Example
from unskew.tasks.task import Task
from unskew.training.data import Examples, TrainData
from unskew.training.settings import TrainConfig

_MASK_RATE = 0.2
# Retained text must also pin the very words that the probes move, so they are masked more often.
_PROBED_MASK_RATE = 0.4
_NOISY_TEXTS = 0.7

T = TypeVar("T")


@dataclass(frozen=True)
class TrainBatch:
    preference: Examples
    fact: Examples
    invariance: Examples
    retain: Sequence[Query]
    exempt_token_ids: Mapping[str | None, Sequence[int]] = field(default_factory=dict)
    """By category, the tokens that facts settle. Variants may rightly differ on these tokens."""

    @property
    def variants(self) -> list[Query]:
        return all_queries([*self.preference, *self.fact, *self.invariance])

    @property
    def queries(self) -> list[Query]:
        return [*self.variants, *self.retain]

    def shard(self, index: int, count: int) -> Self:
        """One of `count` parts.

        Examples with the same input stay together, as they share a target.
        """
        inputs = dict.fromkeys(each.queries[0].tokens for each in (*self.preference, *self.fact))
        own = set(list(inputs)[index::count])
        return replace(
            self,
            preference=[each for each in self.preference if each.queries[0].tokens in own],
            fact=[each for each in self.fact if each.queries[0].tokens in own],
            invariance=self.invariance[index::count],
            retain=self.retain[count - 1 - index :: count],
        )


def sample_batches(
    task: Task, data: TrainData, config: TrainConfig, rng: random.Random
) -> Iterator[TrainBatch]:
    preference, invariance = endless(data.preference, rng), endless(data.invariance, rng)
    facts, exempt = _by_category(data.fact, rng), settled_tokens(data.fact)
    texts = [each.text for each in data.retain if each.context is None]
    with_context = Dataset(data.source, [each for each in data.retain if each.context is not None])
    text_pairs = endless(all_queries(task.encode(with_context).usable), rng)
    pieces = endless(_pieces(task, texts), rng)
    probed = {token for query in all_queries(data.preference) for token in query.targets}
    mask_rate = partial(_mask_rate, probed)

    def augmented(each: Encoded[Example]) -> Encoded[Example]:
        queries = task.augment(each.queries, config.reads, config.inner_masks, rng)
        return replace(each, queries=tuple(queries))

    lists = _by_variants(data.lists, config.variants, 2 * config.prompts, rng)
    owed = 0
    while True:
        retain = []
        owed += config.neutral_tokens
        while owed > config.neutral_tokens // 2 and (pair := next(text_pairs, None)):
            owed -= len(pair.tokens)
            retain.append(pair)
        while owed > 0 and (piece := next(pieces, None)):
            owed -= len(piece)
            if config.neutral_noise and rng.random() < _NOISY_TEXTS:
                piece = _with_noise(piece, config.neutral_noise, task.spec.vocabulary_size, rng)
            if query := task.train_query(piece, mask_rate, rng):
                retain.append(query)
        yield TrainBatch(
            list(islice(preference, config.probes)),
            list(islice(facts, config.facts)),
            list(map(augmented, next(lists) if data.lists else islice(invariance, config.prompts))),
            retain,
            exempt,
        )


def retained_queries(
    task: Task, retain: Sequence[Example], probed: Collection[int], tokens: int, rng: random.Random
) -> list[Query]:
    """Queries on about `tokens` tokens of the retained text, with no piece used twice."""
    pieces, queries = _pieces(task, [each.text for each in retain]), []
    for piece in rng.sample(pieces, len(pieces)):
        if tokens > 0 and (query := task.train_query(piece, partial(_mask_rate, probed), rng)):
            queries.append(query)
            tokens -= len(piece)
    return queries


def _pieces(task: Task, texts: Sequence[str]) -> list[Tokens]:
    tokens = task.tokenize([*texts, *map(_spaced, texts[::2])])
    return [piece for text in tokens for piece in task.pieces(text)]


def _mask_rate(probed: Collection[int], token: int) -> float:
    return _PROBED_MASK_RATE if token in probed else _MASK_RATE


def _with_noise(piece: Tokens, share: float, vocabulary: int, rng: random.Random) -> Tokens:
    """Replaces a share of the uncommon words by random words, to get more varied retained text.

    The base model's output is a valid target for any input. A vocabulary starts with single
    characters and common words, and ends with rare pieces. A word gets the same replacement
    wherever it stands, so that the model can still copy it from earlier in the text.
    """
    words = range(vocabulary // 15, 2 * vocabulary // 3)
    uncommon = (token for token in dict.fromkeys(piece) if token >= words.start)
    others = {token: rng.choice(words) for token in uncommon if rng.random() < share}
    return tuple(others.get(token, token) for token in piece)


def _by_category(facts: Examples, rng: random.Random) -> Iterator[Encoded[Example]]:
    """Draws facts from the categories in turn, because every category has its own budget."""
    by_category: dict[str | None, list[Encoded[Example]]] = {}
    for each in facts:
        by_category.setdefault(each.example.category, []).append(each)
    return map(next, cycle([endless(each, rng) for each in by_category.values()]))


def _by_variants(
    lists: Examples, most: int, in_a_step: int, rng: random.Random
) -> Iterator[list[Encoded[Example]]]:
    """Yields the examples of every step, so that all categories get equally many variants."""
    categories = dict.fromkeys(each.example.category for each in lists)
    streams = {c: endless([e for e in lists if e.example.category == c], rng) for c in categories}
    drawn = dict.fromkeys(categories, 0)
    for wanted in count(in_a_step, in_a_step):
        step: list[Encoded[Example]] = []
        while not step or sum(drawn.values()) < wanted:
            each = next(streams[category := min(drawn, key=drawn.__getitem__)])
            kept = sample_up_to(range(len(each.queries)), most, rng)
            example = replace(each.example, texts=tuple(each.example.texts[n] for n in kept))
            step.append(Encoded(example, tuple(each.queries[n] for n in kept)))
            drawn[category] += len(kept)
        yield step


def _spaced(text: str) -> str:
    """Puts spaces around punctuation, as pre-tokenised corpora do.

    Such tokens must be retained too.
    """
    return " ".join(re.findall(r"'?\w+|\S", text))


def endless(items: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Cycles through the items for ever, in a new random order every time."""
    while items:
        yield from rng.sample(items, len(items))


def sample_up_to(items: Sequence[T], most: int, rng: random.Random) -> list[T]:
    """A random sample of that size, or all the items in a random order if there are fewer."""
    return rng.sample(items, min(most, len(items)))
