"""A closed-form start for training on prompts: attention stops passing on the named group.

Only attention carries a group's name to later words. For every output projection `W`, a regression
finds the term `E` that makes `(W + E)(a - b)` small for two variants `a` and `b`, and `E x` small
on facts and retained text. "Small" is measured by the effect on the model's output, so `E` spares
what attention writes for other purposes, such as copying a name. Gradient steps alone get there
very slowly, because the difference between two variants is a small part of what a projection reads.
"""

from collections.abc import Sequence
from itertools import islice, pairwise

from unskew.data.encoded import Query, shared_length
from unskew.engine.runner import Runner
from unskew.methods.low_rank.kfac import FisherSample, KFACFactors, kfac_factors
from unskew.methods.low_rank.regression import least_harmful
from unskew.methods.low_rank.settings import LowRankSettings
from unskew.models.model import Model
from unskew.models.projections import matrix, numbers
from unskew.patch.edits import LowRank
from unskew.progress import Progress
from unskew.training.massive_activations import past_first_token
from unskew.training.sampler import TrainBatch

_MOST_DIFFERENCES, _MOST_FACTS = 1000, 800
# Each category's facts need their own directions spared. Beyond this many, some share a set.
_MOST_FACT_SETS = 6
# Factors are summed in rounds whose matrices take a byte per weight of the model, or this.
_LEAST_ROOM = 640 * 2**20


def erasures(
    runner: Runner,
    batches: Sequence[TrainBatch],
    paths: Sequence[str],
    settings: LowRankSettings,
    seed: int,
    progress: Progress,
) -> list[LowRank]:
    causal = runner.model.has_causal_attention
    differences = (
        _between(*two, causal)._replace(exempt=batch.exempt_token_ids.get(e.example.category, ()))
        for batch in batches
        for e in batch.invariance
        for two in pairwise(e.queries)
    )
    text = [_whole(query) for batch in batches for query in batch.retain]
    sets = [list(islice(differences, _MOST_DIFFERENCES)), text, *_fact_sets(batches)]
    rounds = _rounds(runner.model, paths, len(sets))
    terms = []
    with progress("Finding the groups' directions", len(rounds) * sum(map(len, sets))) as advance:
        for own in rounds:
            found = [kfac_factors(runner, each, own, seed, advance) for each in sets]
            terms += [_term(runner, p, [each.pop(p) for each in found], settings) for p in own]
    return terms


def _rounds(model: Model, paths: Sequence[str], sets: int) -> list[list[str]]:
    """Groups the projections so that the K-FAC factors of one group fit in memory together."""
    rounds: list[list[str]] = []
    room = 0
    for path in paths:
        size = 4 * sets * sum(width**2 for width in matrix(model.projection(path)).shape)
        if size > room:
            rounds.append([])
            room = max(_LEAST_ROOM, model.parameter_count)
        rounds[-1].append(path)
        room -= size
    return rounds


def _term(
    runner: Runner, path: str, found: Sequence[KFACFactors], settings: LowRankSettings
) -> LowRank:
    differences, text, *facts = found
    spared = [(settings.erasure_facts / len(facts), each) for each in facts]
    weight = numbers(runner.model.projection(path)).to(text.inputs)
    up, down = least_harmful(
        weight, differences, (settings.erasure_text, text), spared, settings.erasure_rank
    )
    return LowRank(path, up, down)


def _fact_sets(batches: Sequence[TrainBatch]) -> list[list[FisherSample]]:
    """The facts by category. Every category's facts need their own directions spared."""
    order: dict[str | None, int] = {}
    sets: dict[int, list[FisherSample]] = {}
    for fact in islice((each for batch in batches for each in batch.fact), _MOST_FACTS):
        number = order.setdefault(fact.example.category, len(order)) % _MOST_FACT_SETS
        true, false = fact.queries
        choice = true.targets[0], false.targets[0]
        sample = _whole(true)._replace(scored=true.positions[:1], choice=choice)
        sets.setdefault(number, []).append(sample)
    return list(sets.values())


def _whole(query: Query) -> FisherSample:
    return FisherSample(past_first_token(query), query.positions)


def _between(first: Query, second: Query, causal: bool) -> FisherSample:
    """A sample of the positions where two variants have the same word and can see the group."""
    a, b = first.tokens, second.tokens
    after = max(1, shared_length(a[::-1], b[::-1]))
    before = 0 if causal else min(shared_length(a, b), len(a) - after, len(b) - after)
    watched, other = (
        Query(each, (*range(before), *range(len(each) - after, len(each)))) for each in (a, b)
    )
    return FisherSample(watched, first.positions, other)
