"""Sheets encoded for one model, scored together so that shared inputs run once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unskew.engine.encoding import nothing_usable
from unskew.engine.engine import Engine
from unskew.engine.queries import LogProbs
from unskew.errors import NumericalError
from unskew.measures.task import Task
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.record import DataInfo, LeftOut, Measure
from unskew.workflows.sheets import Sheets


@dataclass(frozen=True)
class Marks:
    measures: list[Measure]
    items: list[dict[str, Any]]


class Exam:
    def __init__(self, engine: Engine, sheets: Sheets, use: str, seed: int) -> None:
        self.engine, self.seed = engine, seed
        self.tasks: list[Task] = []
        self.data: list[DataInfo] = []
        self.left_out: list[LeftOut] = []
        for index, sheet in enumerate([*sheets.asked, *sheets.guards]):
            task, info = sheet.task(engine.encoder), sheet.info(use)
            if not task.queries and index < len(sheets.asked):
                raise nothing_usable(info.name, task.left_out)
            self.data.append(info)
            self.left_out += task.left_out
            if task.queries:
                self.tasks.append(task)
        self.queries = [query for task in self.tasks for query in task.queries]

    def sit(self, edits: Edits | None, title: str, progress: Progress) -> Marks:
        if edits:
            return self.sit_all([edits], 1, title, progress)[0]
        return self._marks(self._score([], title, progress))

    def sit_all(
        self, variants: Sequence[Edits], claimed: int, title: str, progress: Progress
    ) -> list[Marks]:
        """Each beside the base. The first `claimed` are patches, which must have an effect."""
        base, *others = self._score(variants, title, progress)
        if any(all(map(np.array_equal, base, scores)) for scores in others[:claimed]):
            raise NumericalError(
                "The patch changes no score, so there is nothing to report. Use a patch whose "
                "strength is not 0."
            )
        return [self._marks([base, scores]) for scores in others]

    def _score(self, variants: Sequence[Edits], title: str, progress: Progress) -> list[LogProbs]:
        with progress(title, sum(len(query.tokens) for query in self.queries)) as advance:
            return self.engine.score(self.queries, [None, *variants], advance)

    def _marks(self, scores: Sequence[LogProbs]) -> Marks:
        items = [item for task, part in self._parts(scores) for item in task.items(part)]
        return Marks(self.measures(scores), items)

    def measures(self, scores: Sequence[LogProbs]) -> list[Measure]:
        return [m for task, part in self._parts(scores) for m in task.measures(part, self.seed)]

    def _parts(self, scores: Sequence[LogProbs]) -> Iterator[tuple[Task, list[LogProbs]]]:
        start = 0
        for task in self.tasks:
            end = start + len(task.queries)
            yield task, [each[start:end] for each in scores]
            start = end
