"""Fits a method on the train split, and chooses its patch on the validation split."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from unskew.methods import MethodConfig
from unskew.methods.method import Proposal
from unskew.methods.request import MethodRequest, require_suited
from unskew.patch.files import Origin
from unskew.patch.patch import Patch
from unskew.pipeline.checkpoints import key_of
from unskew.pipeline.config import RunConfig
from unskew.pipeline.experiment import Experiment
from unskew.pipeline.selection import Selection, TrainerState, rank
from unskew.predictors.local import with_weights
from unskew.progress import Progress
from unskew.record import Candidate
from unskew.scenarios.scenario import Scenario, Splits
from unskew.training.data import TrainData


@dataclass(frozen=True)
class Fitted:
    origin: Origin
    selection: Selection
    uses_corpus: bool = False
    resumed_at: int | None = None


def load_for(
    request: MethodRequest, config: RunConfig, scenario: Scenario, splits: Splits, out: Path | None
) -> tuple[Experiment, list[MethodConfig]]:
    """Loads the model for the requested methods, and returns the algorithms to run.

    The request is resolved before loading, so that a wrong setting is refused early. It is
    resolved again afterwards, because only the weights show that some models lack a part.
    """
    if config.keep:
        request = replace(request, settings={**request.settings, "keep": config.keep})
    resolve = partial(request.resolve, scenario.task, splits.train, splits.default_methods)
    model = with_weights(scenario.predictor, config.command)
    if any(each.method.trains_weights for each in resolve()) and model.source.dtype == "auto":
        model.source = replace(model.source, dtype="float32")
    experiment = Experiment.load(config, scenario, splits, out)
    return experiment, resolve(experiment.runner)


def fit(experiment: Experiment, asked: MethodConfig, progress: Progress) -> Fitted:
    """Tries the method's plans until one fits the budget. The test split is never scored."""
    splits, runner, selector = experiment.splits, experiment.runner, experiment.selector
    data = splits.to_locate if asked.method.locates else splits.train
    require_suited(asked, runner.task, data)
    tried: list[Fitted] = []
    judged: list[Candidate] = []
    costly = None
    for settings, untrained in asked.method.plans(runner, data, asked.settings):
        if untrained:
            with progress("Choosing what to hide", 0):
                candidate = selector.judge(Proposal(0, untrained, strength=0))
            if not candidate.within_budget:
                judged.append(candidate)
                costly = settings
                continue
        tried.append(_fit_with(experiment, replace(asked, settings=settings), data, progress))
        judged += tried[-1].selection.log.candidates
        if tried[-1].selection.log.chosen.within_budget:
            break
    if costly and not tried:  # The user's settings left no cheaper plan.
        tried.append(_fit_with(experiment, replace(asked, settings=costly), data, progress))
        judged += tried[-1].selection.log.candidates
    best = min(tried, key=lambda each: rank(each.selection.log.chosen))
    best.selection.log.candidates = judged
    for each in (each for each in tried if each is not best):
        experiment.store.clear(training_key(experiment, each.origin))
    return best


def _fit_with(
    experiment: Experiment, asked: MethodConfig, data: TrainData, progress: Progress
) -> Fitted:
    """An interrupted training resumes from its checkpoint."""
    method, settings = asked.method, asked.settings
    splits, runner = experiment.splits, experiment.runner
    seed, selector, store = experiment.config.seed, experiment.selector, experiment.store
    read = settings.model_dump(mode="json", exclude=set(settings.unread(runner.task, data)))
    origin = Origin(method=asked.name, settings=read, seed=seed, seen=splits.seen)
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
    return Fitted(origin, selection, method.uses_corpus(settings, runner.task), resumed_at)


def training_key(experiment: Experiment, origin: Origin) -> str:
    """A key that differs for another model, other data or other settings."""
    return key_of(*experiment.base.identity, origin.model_dump(), experiment.splits.identity)
