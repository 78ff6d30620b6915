"""What the trained methods share: a training as a stream of drafts."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from unskew.engine.engine import Engine
from unskew.errors import NumericalError
from unskew.methods.method import Draft, Drafts
from unskew.progress import Progress
from unskew.training.data import FitData
from unskew.training.loop import Trainee, descend, diverged
from unskew.training.trainees import snapshot


def train(
    engine: Engine,
    data: FitData,
    trainee: Trainee,
    losses_at: Callable[[int], Iterator[Tensor]],
    steps: int,
    progress: Progress,
    drafts: int,
) -> Drafts:
    looks = {math.ceil(steps * share / drafts) for share in range(1, drafts + 1)}
    done, state = data.resumed or (0, {})
    trainee.restore(state)
    with progress(f"Resuming at step {done}" if done else "Fitting the patch", steps) as advance:
        advance(done)
        for step in descend(engine, trainee, losses_at, steps, done):
            advance(1)
            if step not in looks:
                continue
            with torch.no_grad():
                edits = snapshot(trainee.edits())
            if not all(edit.is_sound for edit in edits.items):
                raise diverged(step)
            if edits.items:
                yield Draft(step, edits, state=trainee.state())
            elif step == steps:
                raise NumericalError(
                    "Training changed no weight, as the sides of its pairs are alike already. Give "
                    "pairs on which the model leans."
                )
