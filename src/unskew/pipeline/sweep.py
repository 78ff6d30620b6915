"""One method tried at several budgets on the select split, and kept on disk once it is done."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from unskew.errors import InputError
from unskew.folders import staged
from unskew.methods import MethodConfig
from unskew.methods.method import Placement, Proposal
from unskew.patch.base import Base
from unskew.patch.edits import Edits
from unskew.patch.files import read_patch, write_patch
from unskew.pipeline.fit import Fitted, Workshop
from unskew.pipeline.selection import Selection
from unskew.progress import Progress
from unskew.record import Candidate, Checkpoint, Entry, LeftOut, Site

_TOPS = (1, 5, 10, 20, 40)
# More sites seldom bring back quality that fewer have lost.
_MOST_OVER_BUDGET = 2
_HALF = 0.5
_SWEEP_FILE = "sweep.json"


class _Saved(BaseModel):
    entries: list[Entry]
    seconds: float
    base_skew: float
    checkpoints: list[Checkpoint]
    candidates: list[Candidate]
    chosen: Candidate
    whole_texts: bool
    placed: tuple[str, tuple[int, int], list[Site], list[LeftOut]] | None


@dataclass(frozen=True)
class Sweep:
    best: Fitted
    entries: list[Entry]
    seconds: float

    @property
    def finalist(self) -> Entry:
        return next(entry for entry in self.entries if entry.finalist)

    @classmethod
    def run(
        cls, workshop: Workshop, recipe: MethodConfig, progress: Progress, out: Path | None
    ) -> Self:
        started = time.monotonic()
        sweep = _by_sites if recipe.method.locates else _by_strength
        tried = list(sweep(workshop, recipe, progress, out))
        best = min(tried, key=lambda each: rank(each.choice.chosen))
        entries = [
            entry_of(candidate, recipe.name, each.choice.edits).model_copy(
                update={
                    "top": len(placed.sites)
                    if (placed := each.choice.proposal.placement)
                    else None,
                    "finalist": each is best and candidate is each.choice.chosen,
                }
            )
            for each in tried
            for candidate in each.choice.candidates
        ]
        return cls(best, entries, round(time.monotonic() - started, 1))

    def save(self, folder: Path, base: Base) -> None:
        choice, placed = self.best.choice, self.best.choice.proposal.placement
        saved = _Saved(
            entries=self.entries,
            seconds=self.seconds,
            base_skew=choice.base_skew,
            checkpoints=choice.checkpoints,
            candidates=choice.candidates,
            chosen=choice.chosen,
            whole_texts=self.best.whole_texts,
            placed=(placed.noun, placed.shape, placed.sites, [*placed.left_out])
            if placed
            else None,
        )
        # With no room to save, the comparison can still finish.
        with suppress(InputError):
            with staged(folder) as scratch:
                write_patch(scratch, choice.edits, base, (self.best.origin,))
                (scratch / _SWEEP_FILE).write_text(saved.model_dump_json(), encoding="utf-8")
            if self.best.journal:
                self.best.journal.clear()

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        try:
            edits, _, (origin,) = read_patch(folder)
            saved = _Saved.model_validate_json((folder / _SWEEP_FILE).read_bytes())
        except (InputError, OSError, ValueError):
            shutil.rmtree(folder, ignore_errors=True)  # The method can run again.
            return None
        placement = None
        if saved.placed:
            noun, shape, sites, left_out = saved.placed
            placement = Placement(noun, shape, sites, lambda _: edits, left_out)
        proposal = Proposal(saved.chosen.step, edits, placement, saved.chosen.strength)
        choice = Selection(
            proposal, saved.base_skew, saved.checkpoints, saved.candidates, saved.chosen
        )
        fitted = Fitted(origin, choice, whole_texts=saved.whole_texts)
        return cls(fitted, saved.entries, saved.seconds)


def rank(candidate: Candidate) -> tuple[bool, float]:
    """Lowest for the least biased one inside the budget."""
    return not candidate.within_budget, candidate.skew


def entry_of(candidate: Candidate, method: str, edits: Edits | None = None) -> Entry:
    size = sum(edit.parameters for edit in edits.items) if edits else 0
    return Entry(**dict(candidate), method=method, parameters=size, finalist=True)


def _by_sites(
    workshop: Workshop, recipe: MethodConfig, progress: Progress, out: Path | None
) -> Iterator[Fitted]:
    """The sites are ranked once, as the workshop keeps a method's evidence."""
    if getattr(recipe.settings, "top", None):
        yield workshop.fit(recipe, progress)
        return
    over = 0
    for top in _TOPS:
        settings = recipe.settings.model_copy(update={"top": top})
        try:
            fitted = workshop.fit(replace(recipe, settings=settings), progress)
        except InputError:
            if top == _TOPS[0]:
                raise
            return  # The model has fewer sites.
        yield fitted
        over = 0 if fitted.choice.chosen.within_budget else over + 1
        if over == _MOST_OVER_BUDGET:
            return


def _by_strength(
    workshop: Workshop, recipe: MethodConfig, progress: Progress, out: Path | None
) -> Iterator[Fitted]:
    """One training. Half its chosen strength shows what the other half costs."""
    fitted = workshop.fit(recipe, progress, out)
    yield fitted
    choice = fitted.choice
    strength = _HALF * choice.proposal.strength
    if all(each.strength != strength for each in choice.candidates):
        half = replace(choice.proposal, edits=choice.edits.scaled(_HALF), strength=strength)
        judged = workshop.selector.judge(half)
        workshop.selector.forget()
        yield replace(
            fitted, choice=replace(choice, proposal=half, candidates=[judged], chosen=judged)
        )
