"""A training's lessons in order, and the loss of some edits on each."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import islice

from torch import Tensor

from unskew.engine.engine import Engine
from unskew.patch.edits import Edits
from unskew.training.data import FitData
from unskew.training.lessons import Syllabus, deal
from unskew.training.objective import Objective

SAMPLE_LESSONS = 16


class Course:
    """A lesson that comes up again keeps its targets, and its layers below `depth`."""

    def __init__(
        self, engine: Engine, data: FitData, syllabus: Syllabus, depth: int, seed: int
    ) -> None:
        self.engine, self.syllabus, self.depth = engine, syllabus, depth
        self.distinct = math.ceil(syllabus.steps / syllabus.passes)
        dealt = deal(engine.encoder, data, syllabus, random.Random(seed))
        self.lessons = list(islice(dealt, max(self.distinct, SAMPLE_LESSONS)))
        self._objectives: dict[int, Objective] = {}

    def objective(self, index: int) -> Objective:
        if index not in self._objectives:
            self._objectives[index] = Objective(self.engine, self.lessons[index], self.depth)
        return self._objectives[index]

    def losses(
        self, edits: Callable[[], Edits], margin: float = 0
    ) -> Callable[[int], Iterator[Tensor]]:
        def at(step: int) -> Iterator[Tensor]:
            objective = self.objective(step % self.distinct)
            if step + self.distinct >= self.syllabus.steps:
                del self._objectives[step % self.distinct]
            with edits().attached(self.engine.model.network):
                loss = objective.loss(self.syllabus, margin)
            yield loss

        return at
