"""Tries one method at several strengths or numbers of sites on the validation split."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from unskew.locating.site_scores import TooFewSitesError
from unskew.methods import MethodConfig
from unskew.methods.method import Placement, Proposal
from unskew.patch.edits import Edits
from unskew.patch.patch import Patch
from unskew.pipeline.experiment import Experiment
from unskew.pipeline.fit import Fitted, fit, training_key
from unskew.pipeline.selection import Selection, SelectionLog, rank
from unskew.progress import Progress
from unskew.record import Candidate, DataInfo, Entry, LeftOut, Site

_TOPS = (1, 5, 10, 20, 40)
# More sites seldom bring back quality that fewer have lost.
_MOST_OVER_BUDGET = 2
_HALF = 0.5


@dataclass(frozen=True)
class Sweep:
    best: Fitted
    entries: list[Entry]
    seconds: float

    @property
    def finalist(self) -> Entry:
        return next(entry for entry in self.entries if entry.finalist)


class _Saved(BaseModel):
    entries: list[Entry]
    seconds: float
    log: SelectionLog
    uses_corpus: bool
    fitted_on: Sequence[DataInfo]
    placed: tuple[str, tuple[int, int], list[Site], list[LeftOut]] | None


def sweep(experiment: Experiment, method: MethodConfig, key: str, progress: Progress) -> Sweep:
    """A finished sweep is stored under `key`, and a later call takes it from there."""
    store, started = experiment.store, time.monotonic()
    if saved := store.load(key, _Saved):
        return _restored(*saved[:2])
    versions = _by_sites if method.method.locates else _by_strength
    tried = list(versions(experiment, method, progress))
    best = min(tried, key=lambda each: rank(each.selection.log.chosen))
    entries = []
    for each in tried:
        proposal, log = each.selection.proposal, each.selection.log
        for candidate in log.candidates:
            entries.append(entry := entry_of(candidate, method.name, proposal.edits))
            entry.top = len(proposal.placement.sites) if proposal.placement else None
            entry.finalist = each is best and candidate is log.chosen
    found = Sweep(best, entries, round(time.monotonic() - started, 1))
    patch = Patch(best.selection.proposal.edits, experiment.base, (best.origin,))
    if store.save(key, patch, _saved(found)):
        store.clear(training_key(experiment, best.origin))
    return found


def entry_of(candidate: Candidate, method: str, edits: Edits | None = None) -> Entry:
    size = sum(edit.parameters for edit in edits.items) if edits else 0
    return Entry(**dict(candidate), method=method, parameters=size, finalist=True)


def _by_sites(experiment: Experiment, method: MethodConfig, progress: Progress) -> Iterator[Fitted]:
    """Edits more and more sites.

    They are ranked only once, as the train split caches the scores.
    """
    if getattr(method.settings, "top", None):
        yield fit(experiment, method, progress)
        return
    over = 0
    for top in _TOPS:
        settings = method.settings.model_copy(update={"top": top})
        try:
            fitted = fit(experiment, replace(method, settings=settings), progress)
        except TooFewSitesError:
            if top == _TOPS[0]:
                raise
            return
        yield fitted
        over = 0 if fitted.selection.log.chosen.within_budget else over + 1
        if over == _MOST_OVER_BUDGET:
            return


def _by_strength(
    experiment: Experiment, method: MethodConfig, progress: Progress
) -> Iterator[Fitted]:
    """Trains once, and also judges half the chosen strength to show what the other half costs."""
    yield (fitted := fit(experiment, method, progress))
    proposal, log = fitted.selection.proposal, fitted.selection.log
    strength = _HALF * proposal.strength
    if all(each.strength != strength for each in log.candidates):
        how = experiment.runner, experiment.splits.train, proposal.edits, _HALF
        half = replace(proposal, edits=method.method.at_strength(*how), strength=strength)
        judged = experiment.selector.judge(half)
        own = log.model_copy(update={"candidates": [judged], "chosen": judged})
        yield replace(fitted, selection=Selection(half, own))


def _saved(found: Sweep) -> _Saved:
    selection, placed = found.best.selection, found.best.selection.proposal.placement
    return _Saved(
        entries=found.entries,
        seconds=found.seconds,
        log=selection.log,
        uses_corpus=found.best.uses_corpus,
        fitted_on=selection.proposal.fitted_on,
        placed=(placed.noun, placed.shape, placed.sites, [*placed.left_out]) if placed else None,
    )


def _restored(patch: Patch, saved: _Saved) -> Sweep:
    placement, chosen = None, saved.log.chosen
    if saved.placed:
        noun, shape, sites, left_out = saved.placed
        placement = Placement(noun, shape, sites, lambda _: patch.edits, left_out)
    proposal = Proposal(chosen.step, patch.edits, placement, chosen.strength, None, saved.fitted_on)
    fitted = Fitted(patch.origins[0], Selection(proposal, saved.log), saved.uses_corpus)
    return Sweep(fitted, saved.entries, saved.seconds)
