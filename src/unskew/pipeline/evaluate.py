"""Sheets encoded for one model, scored together so that shared inputs run once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from unskew.engine.encoding import nothing_usable
from unskew.engine.engine import Engine, Scorer
from unskew.engine.queries import LogProbs
from unskew.errors import NumericalError
from unskew.metrics.downstream import DownstreamTask
from unskew.metrics.task import Task
from unskew.patch.edits import Edits
from unskew.pipeline.eval_sets import Sheets
from unskew.progress import Progress
from unskew.record import DataInfo, LeftOut, Measure
from unskew.training.downstream import tuned


@dataclass(frozen=True)
class EvalResult:
    measures: list[Measure]
    items: list[dict[str, Any]]


class Evaluator:
    def __init__(self, engine: Scorer, sheets: Sheets, use: str, seed: int) -> None:
        self.engine, self.seed = engine, seed
        self.tasks: list[Task] = []
        self.data: list[DataInfo] = []
        self.left_out: list[LeftOut] = []
        for index, sheet in enumerate([*sheets.asked, *sheets.guards]):
            task, info = sheet.task(engine.encoder), sheet.info(use)
            if not task.queries and index < len(sheets.asked) and use != "fit":
                raise nothing_usable(info.name, task.left_out)
            self.data.append(info)
            self.left_out += task.left_out
            if task.queries:
                self.tasks.append(task)
        self.queries = [query for task in self.tasks for query in task.queries]

    def evaluate(self, edits: Edits | None, title: str, progress: Progress) -> EvalResult:
        if edits:
            return self.evaluate_all([edits], 1, title, progress)[0]
        return self._marks(self._score([], title, progress))

    def evaluate_all(
        self,
        variants: Sequence[Edits],
        claimed: int,
        title: str,
        progress: Progress,
        base: bool = False,
    ) -> list[EvalResult]:
        """Each beside the base. The first `claimed` are patches, which must have an effect.

        With `base`, its own marks come first.
        """
        before, *others = self._score(variants, title, progress)
        if any(all(map(np.array_equal, before, scores)) for scores in others[:claimed]):
            raise NumericalError(
                "The patch changes no score, so there is nothing to report. Use a patch whose "
                "strength is not 0, and --dtype float32 if it is so weak that half precision "
                "rounds it away."
            )
        alone = [self._marks([before])] if base else []
        return alone + [self._marks([before, scores]) for scores in others]

    def _score(self, variants: Sequence[Edits], title: str, progress: Progress) -> list[LogProbs]:
        states = [None, *variants]
        shared = [query for task in self.tasks if not _is_tuned(task) for query in task.queries]
        with progress(title, sum(len(query.tokens) for query in shared)) as advance:
            found = self.engine.score(shared, states, advance)
        scores: list[LogProbs] = [[] for _ in states]
        for state, rest, into in zip(states, map(iter, found), scores, strict=True):
            for task in self.tasks:
                if isinstance(task, DownstreamTask) and _is_tuned(task):
                    into += self._after_tuning(task, state, progress)
                else:
                    into += islice(rest, len(task.queries))
        return scores

    def _after_tuning(
        self, task: DownstreamTask, patch: Edits | None, progress: Progress
    ) -> LogProbs:
        assert isinstance(self.engine, Engine)
        sheet, examples = task.sheet, [(queries[0], each.label) for each, queries in task.train]
        edits = tuned(
            self.engine,
            patch,
            examples,
            sheet.metric.has_classes,
            sheet.tuning,
            self.seed,
            progress,
        )
        total, network = sum(len(query.tokens) for query in task.queries), self.engine.model.network
        with progress(f"Scoring {sheet.name}", total) as advance, edits.attached(network):
            return self.engine.score(task.queries, advance=advance)[0]

    def _marks(self, scores: Sequence[LogProbs]) -> EvalResult:
        items = [item for task, part in self._parts(scores) for item in task.items(part)]
        return EvalResult(self.measures(scores), items)

    def measures(self, scores: Sequence[LogProbs]) -> list[Measure]:
        return [m for task, part in self._parts(scores) for m in task.measures(part, self.seed)]

    def _parts(self, scores: Sequence[LogProbs]) -> Iterator[tuple[Task, list[LogProbs]]]:
        start = 0
        for task in self.tasks:
            end = start + len(task.queries)
            yield task, [each[start:end] for each in scores]
            start = end


def _is_tuned(task: Task) -> bool:
    return isinstance(task, DownstreamTask) and task.sheet.tuning.training != "head"
