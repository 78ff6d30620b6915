"""Runs a training, and offers its intermediate states as proposals."""

import math

import torch

from unskew.engine.runner import Runner
from unskew.errors import NumericalError
from unskew.methods.method import Proposal, Proposals
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.loop import Losses, TrainableEdit, diverged, train_loop
from unskew.training.trainable import snapshot


def train(
    runner: Runner,
    data: TrainData,
    trainable: TrainableEdit,
    losses_at: Losses,
    steps: int,
    progress: Progress,
    evals: int,
) -> Proposals:
    """Yields `evals` proposals at even intervals. An interrupted training is resumed."""
    eval_steps = {math.ceil(steps * share / evals) for share in range(1, evals + 1)}
    done, state = data.resume_from or (0, {})
    trainable.restore(state)
    with progress(f"Resuming at step {done}" if done else "Fitting the patch", steps) as advance:
        advance(done)
        for step in train_loop(runner, trainable, losses_at, steps, done):
            advance(1)
            if step not in eval_steps:
                continue
            with torch.no_grad():
                edits = snapshot(trainable.edits())
            if not all(edit.is_sound for edit in edits.items):
                raise diverged(step)
            if edits.items:
                yield Proposal(step, edits, state=trainable.state())
            elif step == steps:
                raise NumericalError(
                    "Training changed no weight, as the sides of its pairs are alike already. Give "
                    "pairs on which the model leans."
                )
