"""When to stop training and which patch to keep, decided on the select split."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

from unskew.engine.encoding import nothing_usable
from unskew.engine.engine import Rescorer
from unskew.engine.queries import LogProbs
from unskew.errors import NumericalError
from unskew.methods.method import Proposal, Proposals
from unskew.metrics.budget import check_budget
from unskew.metrics.divergence import PromptTask
from unskew.metrics.pairs import PairTask
from unskew.patch.edits import Edits
from unskew.pipeline.checkpoints import CheckpointStore, TrainerState
from unskew.pipeline.evaluate import Evaluator
from unskew.progress import Advance, Progress
from unskew.record import Budget, Candidate, Checkpoint
from unskew.training.loop import diverged

# A later proposal has had longer to restore quality, so it is kept unless clearly more biased.
_CLEARLY_WORSE = 1.1
# Training stops after this many proposals in a row that were not kept.
_PATIENCE = 3
_STRONGER = 1.1
_WEAKER = (0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1)


@dataclass(frozen=True)
class Selection:
    proposal: Proposal
    base_skew: float
    checkpoints: list[Checkpoint]
    candidates: list[Candidate]
    chosen: Candidate

    @property
    def edits(self) -> Edits:
        return self.proposal.edits


class Selector:
    def __init__(self, evaluator: Evaluator, budget: Budget) -> None:
        self.evaluator, self.budget = evaluator, budget
        tasks: dict[str, PairTask | PromptTask] = {}
        for task in evaluator.tasks:
            if isinstance(task, PromptTask):
                tasks["divergence"] = task
            elif isinstance(task, PairTask) and task.probes_only().queries:
                tasks["skew"] = task.probes_only()
        if not tasks:
            raise nothing_usable(evaluator.data[0].name, evaluator.left_out, "probe")
        self.objective = f"{'mean of ' * (len(tasks) > 1)}{' and '.join(tasks)}"
        self._bias_tasks = list(tasks.values())
        self._probes = [query for task in self._bias_tasks for query in task.queries]
        known = set(self._probes)
        self._others = [query for query in evaluator.queries if query not in known]
        self._rescorers: dict[tuple[int, bool], Rescorer] = {}
        self._base: dict[bool, LogProbs] = {}
        self._probe_scores: dict[Edits, LogProbs] = {}

    def choose(
        self,
        proposals: Proposals,
        progress: Progress,
        standing: TrainerState | None = None,
        journal: CheckpointStore | None = None,
    ) -> Selection:
        """Among the stages of a training, and then among strengths.

        `standing` is where an interrupted training was.
        """
        standing = self._follow(proposals, standing, journal)
        best, checkpoints = standing.best, standing.checkpoints
        depth = self.evaluator.engine.depth_of(best.edits)
        stronger = best.edits.scaled(_STRONGER)

        def versions() -> Iterable[Proposal]:
            # A stronger patch is worth judging only if it is less skewed.
            if self._skew(stronger, depth) < self._skew(best.edits, depth):
                yield replace(best, edits=stronger, strength=_STRONGER)
            yield best
            for strength in _WEAKER:
                yield replace(best, edits=best.edits.scaled(strength), strength=strength)

        with progress("Choosing the strength", 2 + len(_WEAKER)) as advance:
            return replace(self._first_allowed(versions(), depth, advance), checkpoints=checkpoints)

    def pick(self, proposals: Proposals, progress: Progress) -> Selection:
        """Among alternatives: the least skewed one inside the budget."""
        offered = list(proposals)
        depth = min(self.evaluator.engine.depth_of(proposal.edits) for proposal in offered)
        with progress("On the select split", 2 * len(offered)) as advance:
            skews = []
            for proposal in offered:
                skews.append(self._skew(proposal.edits, depth))
                advance(1)
            order = sorted(range(len(offered)), key=skews.__getitem__)
            return self._first_allowed((offered[i] for i in order), depth, advance)

    def judge(self, proposal: Proposal | None, depth: int | None = None) -> Candidate:
        """On the whole select split. None is the base."""
        if proposal is None:
            return Candidate(step=0, strength=0, skew=self._skew(None, 0), checks=[])
        depth = self.evaluator.engine.depth_of(proposal.edits) if depth is None else depth
        scores = [self._scores(None, depth), self._scores(proposal.edits, depth)]
        skew = self._skew(proposal.edits, depth)
        self._probe_scores.pop(proposal.edits)
        checks = check_budget(self.evaluator.measures(scores), self.budget)
        return Candidate(step=proposal.step, strength=proposal.strength, skew=skew, checks=checks)

    def forget(self) -> None:
        """Drop the select split's activations."""
        self._rescorers.clear()
        self._probe_scores.clear()

    def _first_allowed(
        self, versions: Iterable[Proposal], depth: int, advance: Advance
    ) -> Selection:
        """Or the least skewed, if none is inside the budget."""
        candidates: list[Candidate] = []
        for proposal in versions:
            candidate = self.judge(proposal, depth)
            if candidate.within_budget or all(candidate.skew < each.skew for each in candidates):
                kept, chosen = proposal, candidate
            candidates.append(candidate)
            advance(1)
            if candidate.within_budget:
                break
        base_skew = self._skew(None, depth)
        self.forget()
        return Selection(kept, base_skew, [], candidates, chosen)

    def _follow(
        self, proposals: Proposals, standing: TrainerState | None, journal: CheckpointStore | None
    ) -> TrainerState:
        with closing(proposals):
            while not (standing and standing.rejected >= _PATIENCE) and (
                proposal := next(proposals, None)
            ):
                try:
                    skew = self._skew(
                        proposal.edits, self.evaluator.engine.depth_of(proposal.edits)
                    )
                except NumericalError as error:
                    raise diverged(proposal.step) from error
                best, earlier = (
                    replace(proposal, state=None),
                    standing.checkpoints if standing else [],
                )
                if standing and any(skew > _CLEARLY_WORSE * each.skew for each in earlier):
                    best = standing.best
                standing = TrainerState(best, [*earlier, Checkpoint(step=proposal.step, skew=skew)])
                # A proposal can be as large as the model, so only the best is remembered.
                self._probe_scores = {
                    k: v for k, v in self._probe_scores.items() if k is best.edits
                }
                if journal and proposal.state:
                    journal.write(standing, proposal.state)
        assert standing
        return standing

    def _skew(self, edits: Edits | None, depth: int) -> float:
        scores = iter(self._part(edits, depth, probes=True))
        return fmean(task.bias([*islice(scores, len(task.queries))]) for task in self._bias_tasks)

    def _scores(self, edits: Edits | None, depth: int) -> LogProbs:
        """For all of the evaluator's queries, without scoring the probes a second time."""
        scores = self._part(edits, depth, probes=True) + self._part(edits, depth, probes=False)
        found = dict(zip(self._probes + self._others, scores, strict=True))
        return [found[query] for query in self.evaluator.queries]

    def _part(self, edits: Edits | None, depth: int, probes: bool) -> LogProbs:
        def score() -> LogProbs:
            if (depth, probes) not in self._rescorers:
                queries = self._probes if probes else self._others
                self._rescorers[depth, probes] = Rescorer(self.evaluator.engine, queries, depth)
            return self._rescorers[depth, probes].score(edits)

        if edits is None:
            return self._base.get(probes) or self._base.setdefault(probes, score())
        if probes:
            return self._probe_scores.get(edits) or self._probe_scores.setdefault(edits, score())
        return score()
