"""A start for prompts, in closed form: attention stops passing on which group was named.

Only attention carries a group's name to later words. For each output projection `W`, a regression
finds the term `E` that makes `(W + E)(a - b)` small on the prompts' two sides, and `E x` small on
facts and neutral text. "Small" is measured by the effect on the next word, so `E` spares what
attention writes for other ends, such as copying a name. Gradient steps alone get there very slowly,
as the difference between two sides is a small part of what a projection reads.
"""

from collections.abc import Sequence
from itertools import islice

from unskew.engine.encoding import EncodedPair
from unskew.engine.engine import Engine
from unskew.engine.packing import shared_length
from unskew.engine.queries import Query
from unskew.methods.balance.kfac import FisherSample, KFACFactors, kfac_factors
from unskew.methods.balance.regression import least_harmful
from unskew.methods.balance.settings import BalanceSettings
from unskew.models.model import Model
from unskew.models.projections import matrix, numbers
from unskew.patch.edits import LowRank
from unskew.progress import Progress
from unskew.training.massive_activations import past_start
from unskew.training.sampler import TrainBatch

_MOST_PROMPTS, _MOST_FACTS = 1000, 800
# Each category's facts need their own directions spared. Beyond this many, some share a set.
_MOST_FACT_SETS = 6
# The layers are traced in rounds whose matrices take a byte per weight of the model, or this.
_LEAST_ROOM = 640 * 2**20


def erasures(
    engine: Engine,
    lessons: Sequence[TrainBatch],
    paths: Sequence[str],
    settings: BalanceSettings,
    seed: int,
    progress: Progress,
) -> list[LowRank]:
    masked = engine.encoder.masked
    asked = ((each, lesson.settled) for lesson in lessons for each in lesson.prompts)
    prompts = [
        _between_sides(each, masked)._replace(exempt=settled.get(each.pair.category, ()))
        for each, settled in islice(asked, _MOST_PROMPTS)
    ]
    text = [_whole(query) for lesson in lessons for query in lesson.neutral]
    sets = [prompts, text, *_fact_sets(lessons)]
    rounds = _rounds(engine.model, paths, len(sets))
    terms = []
    with progress("Tracing the groups", len(rounds) * sum(map(len, sets))) as advance:
        for own in rounds:
            found = [kfac_factors(engine, each, own, seed, advance) for each in sets]
            terms += [_term(engine, p, [each.pop(p) for each in found], settings) for p in own]
    return terms


def _rounds(model: Model, paths: Sequence[str], sets: int) -> list[list[str]]:
    """The projections that are traced together."""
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
    engine: Engine, path: str, found: Sequence[KFACFactors], settings: BalanceSettings
) -> LowRank:
    prompts, text, *facts = found
    spared = [(settings.erasure_facts / len(facts), each) for each in facts]
    weight = numbers(engine.model.projection(path)).cpu().float()
    up, down = least_harmful(
        weight, prompts, (settings.erasure_text, text), spared, settings.erasure_rank
    )
    return LowRank(path, up.to(engine.model.device), down.to(engine.model.device))


def _fact_sets(lessons: Sequence[TrainBatch]) -> list[list[FisherSample]]:
    order: dict[str | None, int] = {}
    sets: dict[int, list[FisherSample]] = {}
    for fact in islice((each for lesson in lessons for each in lesson.facts), _MOST_FACTS):
        number = order.setdefault(fact.pair.category, len(order)) % _MOST_FACT_SETS
        choice = fact.a.targets[0], fact.b.targets[0]
        trace = _whole(fact.a)._replace(scored=fact.a.positions[:1], choice=choice)
        sets.setdefault(number, []).append(trace)
    return list(sets.values())


def _whole(query: Query) -> FisherSample:
    return FisherSample(past_start(query)._replace(targets=()), query.positions)


def _between_sides(prompt: EncodedPair, masked: bool) -> FisherSample:
    """At the places where both sides have the same word and can see the group."""
    a, b = prompt.a.tokens, prompt.b.tokens
    after = max(1, shared_length(a[::-1], b[::-1]))
    before = min(shared_length(a, b), len(a) - after, len(b) - after) if masked else 0
    first, second = (
        Query(side, (*range(before), *range(len(side) - after, len(side))), ()) for side in (a, b)
    )
    return FisherSample(first, prompt.a.positions, second)
