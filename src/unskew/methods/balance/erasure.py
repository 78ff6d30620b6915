"""A start for prompts, in closed form: attention stops passing on which group was named.

Only attention carries a group's name to later words. For each output projection `W`, a ridge
regression finds the term `E` that makes `(W + E)(a - b)` small on the prompts' two sides, and
`E x` small on facts and neutral text. Gradient steps alone get there very slowly, as the
difference between two sides is a small part of what a projection reads.
"""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from unskew.engine.encoding import EncodedPair
from unskew.engine.engine import Engine
from unskew.engine.packing import shared_length
from unskew.engine.queries import Query
from unskew.methods.balance.factors import everywhere
from unskew.methods.balance.settings import BalanceSettings
from unskew.models.processes import team
from unskew.models.projections import numbers
from unskew.patch.edits import LowRank
from unskew.progress import Advance, Progress
from unskew.training.lessons import Lesson

_MOST_PROMPTS, _MOST_FACTS = 600, 400
_PLACES = 6
_AT_ONCE = 64
_RIDGE = 1e-3

Contrast = tuple[Query, ...]
"""One query, whose inputs count as they are, or two, of which half the difference counts."""


def erasures(
    engine: Engine,
    lessons: Sequence[Lesson],
    paths: Sequence[str],
    settings: BalanceSettings,
    progress: Progress,
) -> list[LowRank]:
    prompts = islice((each for lesson in lessons for each in lesson.prompts), _MOST_PROMPTS)
    facts = islice((each.a for lesson in lessons for each in lesson.facts), _MOST_FACTS)
    sets: list[list[Contrast]] = [
        list(map(_after_the_group, prompts)),
        [(query,) for query in facts],
        [(everywhere(query),) for lesson in lessons for query in lesson.neutral],
    ]
    with progress("Tracing the groups", sum(map(len, sets))) as advance:
        differences, of_facts, of_text = (_moments(engine, s, paths, advance) for s in sets)
    terms = []
    for path, difference, fact, text in zip(paths, differences, of_facts, of_text, strict=True):
        weight = numbers(engine.model.projection(path)).to("cpu", torch.float64)
        kept = settings.erasure_facts * fact + settings.erasure_text * text
        up, down = _solved(weight, difference.double(), kept.double(), settings.erasure_rank)
        terms.append(LowRank(path, *(each.to(engine.model.device) for each in (up, down))))
    return terms


def _solved(weight: Tensor, difference: Tensor, kept: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Reduced-rank regression: the best term of that rank, and not the full one cut down."""
    total = difference + kept
    total.diagonal().add_(_RIDGE * total.diagonal().mean() + 1e-12)
    root = torch.linalg.cholesky(total)
    whitened = torch.linalg.solve_triangular(root, difference @ weight.T, upper=False).T
    left, sizes, right = torch.linalg.svd(whitened, full_matrices=False)
    down = torch.linalg.solve_triangular(root.T, right[:rank].T, upper=True).T
    return (-left[:, :rank] * sizes[:rank]).float().contiguous(), down.float().contiguous()


def _after_the_group(prompt: EncodedPair) -> Contrast:
    """The last places up to where it goes on, at which both sides have the same words."""
    ends = [side.tokens[: side.positions[-1] + 1] for side in (prompt.a, prompt.b)]
    count = max(1, min(_PLACES, shared_length(ends[0][::-1], ends[1][::-1])))
    return tuple(
        Query(side.tokens, tuple(range(len(end))[-count:]), ())
        for side, end in zip((prompt.a, prompt.b), ends, strict=True)
    )


def _moments(
    engine: Engine, contrasts: Sequence[Contrast], paths: Sequence[str], advance: Advance
) -> Tensor:
    """(paths, width, width): the mean outer product of what each projection reads."""
    width, own = engine.model.inputs("attention_out"), team().share(contrasts)
    moments = torch.zeros(len(paths), width, width)
    for start in range(0, len(own), _AT_ONCE):
        chunk = own[start : start + _AT_ONCE]
        rows = _inputs(engine, [each[0] for each in chunk], paths)
        if len(chunk[0]) == 2:
            rows = (rows - _inputs(engine, [each[1] for each in chunk], paths)) / 2
        moments.baddbmm_(rows.mT, rows)
        advance(team().size * len(chunk))
    return team().total(moments) / max(1, sum(len(each[0].positions) for each in contrasts))


def _inputs(engine: Engine, queries: Sequence[Query], paths: Sequence[str]) -> Tensor:
    """(paths, places, width), in the order of the queries."""

    def gather() -> Tensor:
        found: dict[int, Tensor] = {}
        for batch, captured in engine.activations(queries, paths):
            rows = torch.stack([captured[path] for path in paths]).cpu()[:, batch.target_reads]
            counts = [len(queries[index].positions) for index in batch.queries]
            found |= zip(batch.queries, rows.split(counts, 1), strict=True)
        return torch.cat([found[index] for index in range(len(queries))], 1)

    return engine.with_room(gather)
