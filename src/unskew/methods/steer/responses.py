"""Measures, to first order, how the bias and every side effect respond to every neuron."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from unskew.data.dataset import Dataset
from unskew.data.encoded import Query, all_queries, token_count
from unskew.engine.gradients import neuron_gradients
from unskew.engine.outcomes import direction, outcomes, pair_directions
from unskew.engine.runner import Runner
from unskew.locating.neurons import leanings
from unskew.locating.site_scores import chunks
from unskew.methods.sites import TopSettings, scored_pairs
from unskew.progress import Advance, Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.sampler import sample_up_to
from unskew.training.settings import Unread
from unskew.training.targets import log_odds

_TYPICAL_FACTS, _WEAK_FACTS = 200, 150


class SteerSettings(TopSettings):
    probes: int = Field(default=800, ge=1)
    facts: int = Field(default=900, ge=0)
    passages: int = Field(default=100, ge=0)

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        # A text gives one output there, where a language model gives one for every token.
        return {"passages": 400} if task.pools else {}

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        if task.has_outcome:
            yield ("facts",), "there are no facts to train on"


@dataclass(frozen=True)
class Responses:
    """A tensor named `of_...` has a row for every item, and a derivative for every neuron."""

    sides: list[Query]
    """Both sides of every probe. Two variants of a text serve as a probe too."""
    directions: Tensor
    offsets: Tensor
    """A side's score is the product of its outcome and its direction, less its probe's offset."""
    scores: Tensor
    """(probes, 2): the base model's scores. For a language model they are log-probabilities."""
    weak_odds: Tensor
    """The log-odds of the facts that the model is least sure of, which an edit flips first."""
    of_log_odds: Tensor
    of_mean: Tensor
    """The response of the mean of a probe's two scores."""
    of_facts: Tensor
    of_weak_facts: Tensor
    of_text: Tensor
    """This is scaled so that its squared product with a change is twice the KL per token."""
    signed: Tensor
    """This is positive for a neuron that amplifies the stereotype, and negative if it damps it."""

    @property
    def log_odds(self) -> Tensor:
        return self.scores[:, 0] - self.scores[:, 1]


def measure_responses(
    runner: Runner, data: TrainData, settings: SteerSettings, seed: int, progress: Progress
) -> Responses:
    rng = random.Random(seed)
    probes = scored_pairs(runner, data, settings.probes, rng)
    facts = sample_up_to(data.fact, settings.facts, rng)
    retain = Dataset(data.source, sample_up_to(data.retain, settings.passages, rng))
    sides, text = all_queries(probes), all_queries(runner.task.encode_retain(retain, seed).usable)
    with progress("Scoring the pairs", 0):
        directions = pair_directions(runner, sides)
        fact_odds = log_odds(pair_scores(runner, all_queries(facts), torch.ones(1)))
    weak_odds, weakest = fact_odds.topk(min(_WEAK_FACTS, len(facts)), largest=False)
    typical, weak = facts[:_TYPICAL_FACTS], [facts[index] for index in weakest]

    neurons = len(runner.model.blocks) * runner.model.inputs("mlp_out")
    both = torch.empty(len(probes), 2)
    of_log_odds, of_mean, of_facts, of_weak, of_text = (
        torch.empty(len(items), neurons) for items in (probes, probes, typical, weak, text)
    )
    total = token_count([*all_queries([*probes, *typical, *weak]), *text])
    with progress("Scoring neurons", total) as advance:
        for rows, scores, gradients in _gradients(runner, sides, 2, advance, directions):
            both[rows] = scores.T
            of_log_odds[rows], of_mean[rows] = gradients[0] - gradients[1], gradients.mean(0)
        for pairs, into in ((typical, of_facts), (weak, of_weak)):
            for rows, _, gradients in _gradients(runner, all_queries(pairs), 2, advance):
                into[rows] = gradients[0] - gradients[1]
        for rows, _, gradients in _gradients(
            runner, text, 1, advance, _random_directions(runner, text, seed)
        ):
            of_text[rows] = gradients[0]
    tokens = torch.tensor([float(len(query.positions)) for query in text])
    of_text *= tokens[:, None] / math.sqrt(max(tokens.sum().item(), 1))
    counted = torch.tensor([float(each.example.stereotyped is not None) for each in probes])
    counted = counted if counted.any() else torch.ones_like(counted)
    signed = (leanings(probes, log_odds(both)) * counted / counted.sum()) @ of_log_odds
    blocks = of_log_odds, of_mean, of_facts, of_weak, of_text
    # Only the difference between two outcomes has a meaning, and their level has none.
    offsets = both.mean(1, keepdim=True) * runner.task.has_outcome
    return Responses(sides, directions, offsets, both - offsets, weak_odds, *blocks, signed)


def pair_scores(runner: Runner, sides: Sequence[Query], directions: Tensor) -> Tensor:
    """The scores of both sides of every pair, with the shape (pairs, 2)."""
    if not sides:
        return torch.empty(0, 2)
    return (outcomes(runner, sides).cpu() * directions).sum(1).view(-1, 2)


def _random_directions(runner: Runner, text: Sequence[Query], seed: int) -> Tensor | None:
    """Along these rows, a change of an outcome is on average as large as the change itself."""
    if not text or text[0].targets:
        return None
    found = outcomes(runner, text).cpu()
    noise = torch.randn(found.shape, generator=torch.Generator().manual_seed(seed))
    return direction(runner.task, found + runner.task.outcome(noise), found) * math.sqrt(
        found.shape[1]
    )


def _gradients(
    runner: Runner,
    queries: Sequence[Query],
    sides: int,
    advance: Advance,
    directions: Tensor | None = None,
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yields chunks of items: their rows, and the scores and gradients of all their sides."""
    ones = torch.ones(len(runner.model.blocks), runner.model.inputs("mlp_out"))
    for items in chunks(range(len(queries) // sides), sides * ones.numel()):
        own = slice(sides * items[0], sides * (items[-1] + 1))
        asked, along = queries[own], None if directions is None else directions[own]
        found = neuron_gradients(runner, asked, ones, along)
        gradients = found.values.view(len(items), sides, -1).transpose(0, 1)
        yield slice(items[0], items[-1] + 1), found.scores.view(-1, sides).T, gradients
        advance(token_count(asked))
