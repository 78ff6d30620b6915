"""Fits a method on the train split, and chooses its patch on the validation split."""

from dataclasses import dataclass, replace
from functools import partial

from unskew.data.encoded import nothing_usable
from unskew.errors import InputError
from unskew.methods import MethodConfig
from unskew.methods.method import Proposal
from unskew.patch.files import Origin
from unskew.patch.patch import Patch
from unskew.pipeline.checkpoints import key_of
from unskew.pipeline.experiment import Experiment
from unskew.pipeline.selection import Selection, TrainerState
from unskew.progress import Progress
from unskew.tasks.task import Task


@dataclass(frozen=True)
class Fitted:
    origin: Origin
    selection: Selection
    uses_corpus: bool = False
    resumed_at: int | None = None


def require_suited(asked: MethodConfig, task: Task) -> None:
    task.require(asked.method.needs, asked.name)
    task.spec.require_sites(asked.method.level, asked.name)
    if asked.method.uses_corpus(asked.settings):
        task.as_language_model(f"{asked.name} on a corpus")


def fit(experiment: Experiment, asked: MethodConfig, progress: Progress) -> Fitted:
    """The test split is never scored. An interrupted training goes on from its checkpoint."""
    method, splits, runner = asked.method, experiment.splits, experiment.runner
    seed, selector, store = experiment.config.seed, experiment.selector, experiment.store
    data = splits.to_locate if method.locates else splits.train
    settings = asked.with_defaults(
        runner.task, bool(data.invariance), data.has_groups, bool(data.lists)
    )
    uses_corpus = method.uses_corpus(settings)
    if not (uses_corpus or data.preference or (data.invariance and method.takes_invariance)):
        if not data.invariance:
            raise nothing_usable(data.source, data.left_out, "probe")
        raise InputError(
            f"{data.source} holds only prompts, and {asked.name} needs probes: pairs whose sides "
            "should be equally likely. Give some, or use another --method."
        )
    dumped = settings.model_dump(mode="json")
    origin = Origin(method=asked.name, settings=dumped, seed=seed, seen=splits.seen)
    if method.locates:
        proposals = method.fit(runner, data, settings, seed, progress)
        return Fitted(origin, selector.best_alternative(proposals, progress))

    key, best, state, resumed_at = training_key(experiment, origin), None, TrainerState(), None
    if saved := store.load(key, TrainerState):
        patch, state, tensors = saved
        best, resumed_at = Proposal(state.best_step, patch.edits), state.checkpoints[-1].step
        data = replace(data, resume_from=(resumed_at, tensors))

    def save(best: Proposal, state: TrainerState, latest: Proposal) -> None:
        patch = Patch(best.edits, experiment.base, (origin,))
        store.save(key, patch, state, latest.state, latest.step)

    with store.explaining(key):
        proposals = method.fit(runner, data, settings, seed, progress)
        best, state = selector.best_step(proposals, best, state, save)
        selection = selector.best_strength(
            best, progress, partial(method.at_strength, runner, data)
        )
    selection.log.checkpoints = state.checkpoints
    return Fitted(origin, selection, uses_corpus, resumed_at)


def training_key(experiment: Experiment, origin: Origin) -> str:
    """Another model, other data or other settings never meet this training's checkpoints."""
    return key_of(*experiment.base.identity, origin.model_dump(), experiment.splits.identity)
