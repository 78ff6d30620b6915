"""When to stop training and how strong a patch to keep, decided on the select split."""

from contextlib import closing
from dataclasses import dataclass

from unskew.engine.engine import Rescorer
from unskew.engine.queries import LogProbs
from unskew.measures.budget import check_budget
from unskew.measures.pairs import PairTask
from unskew.methods.method import Draft, Drafts
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.record import Budget, Candidate, Checkpoint
from unskew.workflows.exam import Exam, nothing_usable

# A later draft has had longer to restore quality, so it is kept unless it is clearly more skewed.
_CLEARLY_WORSE = 1.1
# Training stops after this many drafts in a row that were not kept.
_PATIENCE = 3
_STRONGER = 1.1
_WEAKER = (0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1)


@dataclass(frozen=True)
class Choice:
    edits: Edits
    base_skew: float
    checkpoints: list[Checkpoint]
    candidates: list[Candidate]
    chosen: Candidate


class Selector:
    def __init__(self, exam: Exam, budget: Budget) -> None:
        self.exam, self.budget = exam, budget
        pairs = exam.tasks[0]
        assert isinstance(pairs, PairTask)
        self.probes = pairs.probes_only()
        if not self.probes.queries:
            raise nothing_usable(pairs.sheet.source, pairs.left_out, "probe")
        self._rescorers: dict[tuple[int, bool], Rescorer] = {}
        self._probe_queries = set(self.probes.queries)
        self._others = [query for query in exam.queries if query not in self._probe_queries]
        self._probe_scores: dict[Edits | None, LogProbs] = {}

    def choose(self, drafts: Drafts, progress: Progress) -> Choice:
        best, checkpoints = self._best_draft(drafts)
        depth = self.exam.engine.depth_of(best.edits)
        # A stronger patch is worth judging only if it is less skewed.
        versions = {1.0: best.edits, _STRONGER: best.edits.scaled(_STRONGER)}
        strengths = [1.0, *_WEAKER]
        if self._skew(versions[_STRONGER], depth) < self._skew(best.edits, depth):
            strengths.insert(0, _STRONGER)
        candidates: list[Candidate] = []
        with progress("Choosing the strength", 1 + len(strengths)) as advance:
            base = self._scores(None, depth)
            advance(1)
            for strength in strengths:
                edits = versions.setdefault(strength, best.edits.scaled(strength))
                measures = self.exam.measures([base, self._scores(edits, depth)])
                skew, checks = self._skew(edits, depth), check_budget(measures, self.budget)
                candidates.append(
                    Candidate(step=best.step, strength=strength, skew=skew, checks=checks)
                )
                advance(1)
                if candidates[-1].within_budget:
                    break
        allowed = [candidate for candidate in candidates if candidate.within_budget]
        chosen = min(allowed or candidates, key=lambda candidate: candidate.skew)
        base_skew = self._skew(None, depth)
        return Choice(versions[chosen.strength], base_skew, checkpoints, candidates, chosen)

    def _best_draft(self, drafts: Drafts) -> tuple[Draft, list[Checkpoint]]:
        checkpoints: list[Checkpoint] = []
        with closing(drafts):
            for draft in drafts:
                skew = self._skew(draft.edits, self.exam.engine.depth_of(draft.edits))
                if all(skew <= _CLEARLY_WORSE * earlier.skew for earlier in checkpoints):
                    best, best_at = draft, len(checkpoints)
                checkpoints.append(Checkpoint(step=draft.step, skew=skew))
                if len(checkpoints) > best_at + _PATIENCE:
                    break
        return best, checkpoints

    def _skew(self, edits: Edits | None, depth: int) -> float:
        return self.probes.mean("skew", self._on_probes(edits, depth))

    def _on_probes(self, edits: Edits | None, depth: int) -> LogProbs:
        if edits not in self._probe_scores:
            self._probe_scores[edits] = self._rescorer(depth, probes=True).score(edits)
        return self._probe_scores[edits]

    def _scores(self, edits: Edits | None, depth: int) -> LogProbs:
        """For all of the exam's queries, without scoring the probes a second time."""
        others = self._rescorer(depth, probes=False).score(edits)
        queries, scores = self.probes.queries + self._others, self._on_probes(edits, depth) + others
        found = dict(zip(queries, scores, strict=True))
        return [found[query] for query in self.exam.queries]

    def _rescorer(self, depth: int, probes: bool) -> Rescorer:
        if (depth, probes) not in self._rescorers:
            queries = self.probes.queries if probes else self._others
            self._rescorers[depth, probes] = Rescorer(self.exam.engine, queries, depth)
        return self._rescorers[depth, probes]
