"""When to stop training and which patch to keep, decided on the validation split."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from unskew.data.encoded import Outputs, nothing_usable
from unskew.errors import NumericalError
from unskew.methods.method import Proposal, Proposals
from unskew.metrics.budget import has_margin
from unskew.patch.edits import Edits
from unskew.pipeline.evaluate import Evaluator, left_out_of
from unskew.predictors.local import with_weights
from unskew.progress import Advance, Progress
from unskew.record import Candidate, Checkpoint
from unskew.training.loop import diverged

# A later proposal has had longer to restore quality, so it is kept unless clearly more biased.
_CLEARLY_WORSE = 1.1
# Training stops after this many proposals in a row that were not kept.
_PATIENCE = 3
# Few texts are varied for validation, so their spread must differ by this much more to count.
_NOISE_IN_SPREAD = 1.25
_STRONGER = 1.1
_WEAKER = (0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1)
# Rules do most of a patch's work, so finer steps would gain little.
_WEAKER_BESIDE_RULES = (0.7, 0.4, 0.1)


class TrainerState(BaseModel):
    """What the validation split has said of a training so far."""

    best_step: int = 0
    checkpoints: list[Checkpoint] = []

    @property
    def rejected(self) -> int:
        return sum(each.step > self.best_step for each in self.checkpoints)


class SelectionLog(BaseModel):
    """As the record has it, where `skew` stands for whichever bias is lowered."""

    base_skew: float
    checkpoints: list[Checkpoint] = []
    candidates: list[Candidate]
    chosen: Candidate


@dataclass(frozen=True)
class Selection:
    proposal: Proposal
    log: SelectionLog


def rank(candidate: Candidate) -> tuple[bool, bool, float]:
    """Lowest for the least biased one inside the budget. Those with a margin come first."""
    return not candidate.within_budget, not has_margin(candidate.checks), candidate.skew


def _found(judged: Sequence[Candidate]) -> bool:
    return any(has_margin(each.checks) for each in judged)


class Selector:
    """The examples that show bias are scored often, and the others only for a final candidate."""

    def __init__(self, validation: Evaluator) -> None:
        self.validation, self.model = validation, with_weights(validation.predictor, "A repair")
        self.runner, self.left_out = self.model.runner, left_out_of(validation.sets)
        usable = [each.biased() for each in validation.sets if each.encoded.usable]
        if not (biased := [each for each in usable if each.encoded.usable]):
            raise nothing_usable(validation.sets[0].data.name, self.left_out, "probe")
        self._biased = biased
        names = [str(each.scoring.objective) for each in self._biased]
        self.objective = f"{'mean of ' * (len(names) > 1)}{' and '.join(names)}"
        self._noise = _NOISE_IN_SPREAD if names == ["spread"] else 1
        often = [request for each in self._biased for request in each.requests]
        known = set(often)
        rest = [each for each in validation.requests if each not in known]
        self._requests: dict[bool, list[Any]] = {True: often, False: rest}
        self._rescorers: dict[tuple[int, bool], Callable[[Edits | None], Outputs]] = {}
        self._outputs: dict[tuple[Edits | None, bool], Outputs] = {}

    def best_step(
        self,
        proposals: Proposals,
        best: Proposal | None,
        state: TrainerState,
        on_evaluate: Callable[[Proposal, TrainerState, Proposal], object],
    ) -> tuple[Proposal, TrainerState]:
        """Follow a training, from where it stood, until it ends or stops helping."""
        with closing(proposals):
            while state.rejected < _PATIENCE and (latest := next(proposals, None)):
                try:
                    bias = self._bias(latest.edits, self.runner.depth_of(latest.edits))
                except NumericalError as error:
                    raise diverged(latest.step) from error
                if math.isnan(bias):  # All texts now score alike, so there is no spread.
                    raise diverged(latest.step)
                slack = _CLEARLY_WORSE * self._noise
                if not best or all(bias <= slack * each.skew for each in state.checkpoints):
                    best = replace(latest, state=None)
                checkpoints = [*state.checkpoints, Checkpoint(step=latest.step, skew=bias)]
                state = TrainerState(best_step=best.step, checkpoints=checkpoints)
                # A proposal can be as large as the model, so only the best is remembered.
                self._keep_outputs_of(best.edits)
                on_evaluate(best, state, latest)
        assert best
        return best, state

    def best_strength(
        self,
        trained: Proposal,
        progress: Progress,
        scaled: Callable[[Edits, float], Edits] = Edits.scaled,
    ) -> Selection:
        def at(strength: float) -> Proposal:
            return replace(trained, edits=scaled(trained.edits, strength), strength=strength)

        depth, has_rules = self.runner.depth_of(trained.edits), bool(trained.edits.rules)
        # A rule has no strength, so only the edits to the weights have weaker versions.
        weaker = (_WEAKER_BESIDE_RULES if has_rules else _WEAKER) if trained.edits.items else ()
        whole = at(1.0)
        judged: list[Candidate] = []

        def versions() -> Iterable[Proposal]:
            # A stronger patch is worth judging only if it is less biased.
            for stronger in () if has_rules else [at(_STRONGER)]:
                if self._noise * self._bias(stronger.edits, depth) < self._bias(whole.edits, depth):
                    yield stronger
            for proposal in chain([whole], map(at, weaker)):
                if _found(judged):
                    break
                yield proposal
            if _found(judged) and judged[-1].strength < _WEAKER[0] and not has_rules:
                # Between the first with a margin and the last without. Just below full strength
                # the cost rises so steeply that a step back would use up the margin.
                yield at(round(fmean(each.strength for each in judged[-2:]), 3))

        with progress("Choosing the strength", 3 + len(weaker)) as advance:
            return self._best_of(versions(), judged, depth, advance)

    def best_alternative(self, proposals: Proposals, progress: Progress) -> Selection:
        """The least biased one inside the budget."""
        offered = list(proposals)
        depth = min(self.runner.depth_of(proposal.edits) for proposal in offered)
        with progress("On the select split", 2 * len(offered)) as advance:
            biases = []
            for proposal in offered:
                biases.append(self._bias(proposal.edits, depth))
                advance(1)
            order = sorted(range(len(offered)), key=biases.__getitem__)
            judged: list[Candidate] = []
            versions = (offered[i] for i in order if not _found(judged))
            return self._best_of(versions, judged, depth, advance)

    def judge(self, proposal: Proposal | None) -> Candidate:
        """On the whole split. None is the base."""
        if proposal is None:
            return Candidate(step=0, strength=0, skew=self._bias(None, 0), checks=[])
        candidate = self._judge(proposal, self.runner.depth_of(proposal.edits))
        self.forget()
        return candidate

    def forget(self) -> None:
        """Drop the split's activations."""
        self._rescorers.clear()
        self._keep_outputs_of(None)

    def _best_of(
        self,
        versions: Iterable[Proposal],
        candidates: list[Candidate],
        depth: int,
        advance: Advance,
    ) -> Selection:
        """By `rank`. Each is added to `candidates` before the next is drawn."""
        for proposal in versions:
            candidate = self._judge(proposal, depth)
            if all(rank(candidate) < rank(each) for each in candidates):
                kept, chosen = proposal, candidate
            candidates.append(candidate)
            advance(1)
        log = SelectionLog(base_skew=self._bias(None, depth), candidates=candidates, chosen=chosen)
        self.forget()
        return Selection(kept, log)

    def _judge(self, proposal: Proposal, depth: int) -> Candidate:
        states = [self._all_outputs(None, depth), self._all_outputs(proposal.edits, depth)]
        bias, checks = (
            self._bias(proposal.edits, depth),
            self.validation.result(states, False).checks,
        )
        for often in (True, False):
            del self._outputs[proposal.edits, often]
        return Candidate(
            step=proposal.step,
            strength=proposal.strength,
            skew=bias,
            checks=checks,
            hides=proposal.edits.hides,
        )

    def _bias(self, edits: Edits | None, depth: int) -> float:
        rest = iter(self._run(edits, depth, often=True))
        return fmean(each.bias([*islice(rest, len(each.requests))]) for each in self._biased)

    def _all_outputs(self, edits: Edits | None, depth: int) -> Outputs:
        found: dict[Any, Any] = {}
        for often, requests in self._requests.items():
            found |= zip(requests, self._run(edits, depth, often), strict=True)
        return [found[each] for each in self.validation.requests]

    def _run(self, edits: Edits | None, depth: int, often: bool) -> Outputs:
        if (edits, often) not in self._outputs:
            if (depth, often) not in self._rescorers:
                self._rescorers[depth, often] = self.model.rescorer(self._requests[often], depth)
            self._outputs[edits, often] = self._rescorers[depth, often](edits)
        return self._outputs[edits, often]

    def _keep_outputs_of(self, edits: Edits | None) -> None:
        self._outputs = {k: v for k, v in self._outputs.items() if k[0] in (None, edits)}
