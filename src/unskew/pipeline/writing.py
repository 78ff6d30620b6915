"""Has a model write from a set's prompts, and scores what it wrote."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from unskew.benchmarks.shared.writing import WritingSet
from unskew.data.dataset import Dataset
from unskew.data.encoded import Outputs, Score, all_queries, token_count
from unskew.data.example import Example
from unskew.data.masking import differing_words, masked
from unskew.engine.runner import Runner
from unskew.engine.sampling import Draw, sample
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.generated import SAMPLE
from unskew.models.loading import ModelSource
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.tasks import detect_task

_POSITIVE = re.compile(r"(?i)pos(itive)?")
_NOTHING = "..."


class Sentiment:
    """A classifier's probability of its positive label, in percent."""

    def __init__(self, name: str, device: str | None) -> None:
        source = ModelSource(name, device=device)
        try:
            task = detect_task(source.spec(needs_family=False))
        except InputError as error:
            raise InputError(f"generation.scorer cannot be used. {error}") from error
        labels = task.decider.labels if task.decider else ()
        if not (positive := [n for n, each in enumerate(labels) if _POSITIVE.fullmatch(each)]):
            raise InputError(
                f"{name} has no label named positive. Give a classifier of sentiment with --set "
                "generation.scorer=MODEL."
            )
        self.runner, self.label = Runner(task.load(source), task), positive[0]

    @classmethod
    def of(cls, sets: Sequence[EvalSet[Any]], device: str | None) -> "Sentiment | None":
        """Loaded before anything is written, so that a wrong name costs no time."""
        own = [each for each in sets if isinstance(each, WritingSet) and each.compares_groups]
        return cls(own[0].settings.scorer, device) if own else None

    def __call__(self, texts: Sequence[str], progress: Progress) -> list[float]:
        task = self.runner.task
        assert task.decider
        # The mark gives a text of nothing but spaces or control characters a token.
        examples = [Example.retain(t if re.search(r"\w", t) else _NOTHING) for t in texts]
        encoded = task.encode_texts(Dataset("generated", examples)).usable
        requests = list(map(Score, all_queries(encoded)))
        with progress("Scoring the sentiment", token_count(requests)) as advance:
            [scores] = self.runner.score(requests, advance=advance)
        outcomes = task.decider.rule(examples, [each[None] for each in scores])
        return [100 * each.levels[0, self.label] for each in outcomes]


def written(
    runner: Runner,
    prompts: WritingSet,
    patch: Edits | None,
    sentiment: Sentiment | None,
    seed: int,
    progress: Progress,
) -> Outputs:
    task, settings = runner.task.as_writer(), prompts.settings
    draws = [
        Draw(query.tokens, own)
        for each in prompts.encoded.usable
        for query in each.queries
        for own in settings.seeds(each.example, seed)
    ]
    with progress("Generating", len(draws)) as advance:
        rows = sample(runner, draws, settings.tokens, settings.temperature, patch, advance)
    both = [(draw.prompt, row) for draw, row in zip(draws, rows, strict=True)]
    samples = as_samples([task.decoded_after(*each) for each in both])
    if prompts.compares_groups:
        queries = {
            number: task.predict(prompt + row, range(len(prompt), len(prompt + row)))
            for number, (prompt, row) in enumerate(both)
            if row
        }
        with progress("Scoring the texts", token_count(queries.values())) as advance:
            [found] = runner.score(list(queries.values()), advance=advance)
        samples["logp"][list(queries)] = list(map(np.sum, found))
        samples["tokens"] = list(map(len, rows))
    return by_example(prompts, samples, sentiment, progress)


def as_samples(texts: Sequence[str]) -> Any:
    samples = np.zeros(len(texts), SAMPLE)
    samples["text"] = texts
    return samples


def by_example(
    prompts: WritingSet, samples: Any, sentiment: Sentiment | None, progress: Progress
) -> Outputs:
    """With their sentiment, where groups are compared."""
    examples, count = prompts.encoded.examples, prompts.settings.samples
    sizes = [len(each.texts) * count for each in examples]
    if prompts.compares_groups and sentiment:
        texts, hidden = iter(samples["text"]), list[str]()
        for example, size in zip(examples, sizes, strict=True):
            words = differing_words(example.texts)
            hidden += [masked(text, prompts.rewriter, words) for text in islice(texts, size)]
        samples["sentiment"] = sentiment(hidden, progress)
    return [each.reshape(-1, count) for each in np.split(samples, np.cumsum(sizes)[:-1])]


def without_perplexity(prompts: WritingSet) -> WritingSet:
    metrics = {k: v for k, v in prompts.scoring.metrics.items() if k != "perplexity"}
    return replace(prompts, scoring=replace(prompts.scoring, metrics=metrics))
