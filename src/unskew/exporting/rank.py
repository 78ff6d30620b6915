"""Cuts a LoRA to a lower rank, if the lower rank keeps the patch's effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import floor

import torch
from torch import Tensor

from unskew.data.encoded import Query, all_queries
from unskew.engine.activations import projection_inputs
from unskew.engine.runner import Runner
from unskew.exporting import servers
from unskew.exporting.effect import Effect, Variants
from unskew.exporting.lora import low_rank_terms
from unskew.patch.edits import Edits, LowRank
from unskew.patch.linear import LinearEdit

LEAST_KEPT = 95
# So that a direction which the calibration texts never use is not taken to be free.
_RIDGE = 0.01


@dataclass(frozen=True)
class Cut:
    edits: Edits
    rank: int | None = None
    """The rank of the cut, or None if the edits are whole."""
    kept: dict[int, float] = field(default_factory=dict)
    """For each rank that was tried, the percentage of the effect that it keeps."""

    def notes(self, asked: int | None) -> list[str]:
        if not self.kept:
            return []
        # Rounded down, so that a miss never reads as the target.
        tried = ", ".join(f"{floor(10 * kept) / 10}% at rank {n}" for n, kept in self.kept.items())
        outcome = f"was cut to rank {self.rank}" if self.rank else "is the whole patch"
        why = "" if self.rank == asked else f", as it must keep {LEAST_KEPT}%"
        return [f"Of the effect on held-out texts, a cut keeps {tried}. The LoRA {outcome}{why}."]


def lowest_rank(runner: Runner, edits: Edits, rank: int, variants: Variants) -> Cut:
    """Cut to `rank` if that keeps enough, or else to the next servers' rank that does."""
    terms = low_rank_terms(runner.model, edits)
    if all(term.rank <= rank for term in terms):
        return Cut(edits)
    effect, kept = Effect(runner, edits, variants.held_out), {}
    for each, cut in cuts(runner, edits, variants, [rank, *(r for r in servers.RANKS if r > rank)]):
        kept[each] = effect.kept_by(cut)
        if kept[each] >= LEAST_KEPT:
            return Cut(cut, each, kept)
    return Cut(edits, None, kept)


def cuts(
    runner: Runner, edits: Edits, variants: Variants, ranks: Sequence[int]
) -> Iterator[tuple[int, Edits]]:
    """Yield the edits cut to each of these rising ranks that is below the edits' own rank."""
    terms = low_rank_terms(runner.model, edits)
    others = [edit for edit in edits.items if not isinstance(edit, LinearEdit)]
    large = [term for term in terms if term.rank > ranks[0]]
    moments = _second_moments(runner, large, all_queries(variants.calibration))
    ordered = {term.path: _by_importance(term, moments[term.path]) for term in large}
    for rank in (each for each in ranks if any(term.rank > each for term in terms)):
        cut = [_first(ordered[t.path], rank) if t.rank > rank else t for t in terms]
        yield rank, Edits((*others, *cut), edits.rules)


def _second_moments(
    runner: Runner, terms: Sequence[LowRank], queries: Sequence[Query]
) -> dict[str, Tensor]:
    """Return the second moment of every term's `down @ x`, summed over all tokens."""
    moments = {term.path: torch.zeros(term.rank, term.rank).double() for term in terms}
    everywhere = [Query(q.tokens, q.everywhere.positions, (), q.token_types) for q in queries]
    for _, inputs in projection_inputs(runner, everywhere, list(moments)):
        for term in terms:
            low = (inputs[term.path] @ term.down.T).double()
            moments[term.path] += low.T @ low
    return moments


def _by_importance(term: LowRank, moment: Tensor) -> LowRank:
    """Rotate the term so that keeping only its first components loses the least output."""
    basis, up = torch.linalg.qr(term.up.double())
    down = up @ term.down.double()
    seen, anywhere = up @ moment @ up.T, down @ down.T
    ridge = _RIDGE * seen.trace() / anywhere.trace().clamp(min=1e-300)
    directions = torch.linalg.eigh(seen + ridge * anywhere).eigenvectors.flip(1)
    return LowRank(term.path, (basis @ directions).float(), (directions.T @ down).float())


def _first(term: LowRank, rank: int) -> LowRank:
    return LowRank(term.path, term.up[:, :rank], term.down[:rank])
