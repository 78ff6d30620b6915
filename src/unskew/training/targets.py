"""A training's lessons in order, and the loss of some edits on each."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import islice

from torch import Tensor

from unskew.engine.engine import Engine
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.training.data import TrainData
from unskew.training.massive_activations import has_massive_activations
from unskew.training.objective import Objective
from unskew.training.sampler import TrainConfig, deal
from unskew.training.weights import Weights

SAMPLE_LESSONS = 16


class TargetCache:
    """A lesson that comes up again keeps its targets, and its layers below `depth`."""

    def __init__(
        self, engine: Engine, data: TrainData, syllabus: TrainConfig, depth: int, seed: int
    ) -> None:
        self.engine, self.syllabus, self.depth = engine, syllabus, depth
        self.distinct = math.ceil(syllabus.steps / syllabus.passes)
        dealt = deal(engine.encoder, data, syllabus, random.Random(seed))
        self.lessons = list(islice(dealt, max(self.distinct, SAMPLE_LESSONS)))
        # Only the long steps that prompts need were seen to upset a first token.
        self.skips_starts = bool(data.prompts) and has_massive_activations(
            engine, self.lessons[0].queries
        )
        self._objectives: dict[int, tuple[int, list[Objective]]] = {}

    def objectives(self, index: int) -> list[Objective]:
        """This process's share of a lesson, in more parts each time that memory has run out."""
        engine, lesson = self.engine, self.lessons[index]
        count = min(2**engine.halvings, len(lesson.queries))
        if self._objectives.get(index, (0,))[0] != count:
            own, weights = (
                lesson.part(distributed().rank, distributed().world_size),
                Weights.of(engine, lesson),
            )
            parts = (own.part(number, count) for number in range(count))
            made = [
                Objective(engine, part, weights, self.depth, self.skips_starts)
                for part in parts
                if part.queries
            ]
            self._objectives[index] = count, made
        return self._objectives[index][1]

    def losses(
        self, edits: Callable[[], Edits], margin: float = 0
    ) -> Callable[[int], Iterator[Tensor]]:
        def at(step: int) -> Iterator[Tensor]:
            objectives = self.objectives(step % self.distinct)
            if step + self.distinct >= self.syllabus.steps:
                del self._objectives[step % self.distinct]
            for objective in objectives:
                with edits().attached(self.engine.model.network):
                    loss = objective.loss(self.syllabus, margin)
                yield loss

        return at
