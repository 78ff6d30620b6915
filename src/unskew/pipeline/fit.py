"""One model and three splits, on which any number of repairs can be made and measured."""

import random
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from unskew.data.items import digest
from unskew.data.samples import sample_pairs
from unskew.data.splits import SPLITS
from unskew.engine.encoding import nothing_usable
from unskew.engine.engine import Engine
from unskew.errors import InputError
from unskew.methods import MethodConfig
from unskew.methods.method import Place, Placement
from unskew.metrics.divergence import PromptTask
from unskew.metrics.pairs import PairTask
from unskew.patch.base import Base
from unskew.patch.files import Origin
from unskew.patch.patch import Patch
from unskew.pipeline.checkpoints import CheckpointStore
from unskew.pipeline.evaluate import EvalResult, Evaluator
from unskew.pipeline.recording import Run
from unskew.pipeline.result import Result
from unskew.pipeline.selection import Selection, Selector
from unskew.pipeline.splits import Splits
from unskew.progress import Progress
from unskew.record import Control, RepairInfo
from unskew.training.data import TrainData

# Sites are ranked on every pair given, and the built-in fit split has far more than that needs.
BUILTIN_PAIRS_TO_LOCATE = 800


@dataclass(frozen=True)
class Fitted:
    origin: Origin
    choice: Selection
    journal: CheckpointStore | None = None
    resumed_at: int | None = None
    whole_texts: bool = False


class Workshop:
    def __init__(self, engine: Engine, materials: Splits, run: Run) -> None:
        self.engine, self.materials, self.run = engine, materials, run
        self.seed = run.sampling.seed
        self.evaluators = {
            use: Evaluator(engine, materials.sheets[use], use, self.seed) for use in SPLITS
        }
        self.data = self._to_locate = _fit_data(self.evaluators["fit"], materials)
        if materials.is_templated:
            self._to_locate = _sampled(self.data, self.seed)
        self.selector = Selector(self.evaluators["select"], run.budget)
        self.base = Base.of(engine.model)

    def fit(self, recipe: MethodConfig, progress: Progress, out: Path | None = None) -> Fitted:
        """Without a look at the test split. A training that is meant for `out` can resume."""
        method = recipe.method
        kind = self.engine.model.family.kind
        settings = method.for_kind(recipe.settings, kind, bool(self.data.prompts))
        data = self._to_locate if method.locates else self.data
        whole_texts = method.models_corpus(settings)
        if not (whole_texts or data.probes or (data.prompts and method.takes_prompts)):
            if not data.prompts:
                raise nothing_usable(data.source, self.evaluators["fit"].left_out, "probe")
            raise InputError(
                f"{data.source} holds only prompts, and {recipe.name} needs probes: pairs whose "
                "sides should be equally likely. Give some, or use another --method."
            )
        origin = Origin(
            method=recipe.name,
            settings=settings.model_dump(mode="json"),
            seed=self.seed,
            seen=self.materials.seen,
        )
        if method.locates:
            proposals = method.proposals(self.engine, data, settings, self.seed, progress)
            return Fitted(origin, self.selector.pick(proposals, progress))
        journal = CheckpointStore(out, self.base, origin, self.inputs()) if out else None
        standing = None
        if journal and (saved := journal.read()):
            standing, state = saved
            data = replace(data, resumed=(standing.checkpoints[-1].step, state))
        with journal.explaining() if journal else nullcontext():
            proposals = method.proposals(self.engine, data, settings, self.seed, progress)
            choice = self.selector.choose(proposals, progress, standing, journal)
        return Fitted(
            origin, choice, journal, data.resumed[0] if data.resumed else None, whole_texts
        )

    def inputs(self) -> list[str]:
        """All else that a training depends on."""
        sets = (*self.evaluators["fit"].data, *self.evaluators["select"].data)
        return [version("unskew"), digest(self.data.corpus), *(each.sha256 for each in sets)]

    def measure(
        self, repairs: Sequence[Fitted], progress: Progress, controls: int = 0
    ) -> list[Result]:
        """On the test split, with the base scored once for them all."""
        placements = [each.choice.proposal.placement for each in repairs]
        places = [[_at_random(p, self.seed, n) for n in range(controls) if p] for p in placements]
        variants = [each.choice.edits for each in repairs]
        for placement, draws in zip(placements, places, strict=True):
            variants += [placement.edits_at(draw) for draw in draws if placement]
        marks = self.evaluators["test"].evaluate_all(variants, len(repairs), "Scoring", progress)
        of_controls = iter(marks[len(repairs) :])
        return [
            self.result(fitted, own, [(draw, next(of_controls)) for draw in draws])
            for fitted, own, draws in zip(repairs, marks, places, strict=False)
        ]

    def result(
        self,
        fitted: Fitted,
        marks: EvalResult,
        controls: Sequence[tuple[list[Place], EvalResult]] = (),
    ) -> Result:
        origin, choice, evaluators = fitted.origin, fitted.choice, [*self.evaluators.values()]
        patch, placement = Patch(choice.edits, self.base, (origin,)), choice.proposal.placement
        for _, control in controls:
            for item, other in zip(marks.items, control.items, strict=True):
                item.setdefault("controls", []).append(other["patched"])
        record = self.run.record(
            self.evaluators["test"],
            marks,
            patch,
            self._repair_info(fitted),
            [_control(number, *each) for number, each in enumerate(controls)],
        )
        record.sites = placement.sites if placement else []
        record.data = [info for evaluator in evaluators for info in evaluator.data]
        # Language modelling needs no differing words, so it leaves none of its texts out.
        left_out = [
            each for evaluator in evaluators[fitted.whole_texts :] for each in evaluator.left_out
        ]
        left_out += placement.left_out if placement else []
        record.left_out = [each for n, each in enumerate(left_out) if each not in left_out[:n]]
        judged = origin.model_copy(update={"within_budget": record.verdict.within_budget})
        return Result(record, marks.items, replace(patch, origins=(judged,)))

    def _repair_info(self, fitted: Fitted) -> RepairInfo:
        choice, placement = fitted.choice, fitted.choice.proposal.placement
        made = [not edit.is_zero for edit in choice.edits.items]
        if placement:
            made = [site.multiplier != 1 for site in placement.sites]
        return RepairInfo(
            method=fitted.origin.method,
            settings=fitted.origin.settings,
            steps_run=choice.checkpoints[-1].step if choice.checkpoints else 0,
            edits_asked=len(made),
            edits_made=sum(made),
            base_skew=choice.base_skew,
            checkpoints=choice.checkpoints,
            candidates=choice.candidates,
            chosen=choice.chosen,
            objective=self.selector.objective,
            resumed_at=fitted.resumed_at,
            unit=placement.noun if placement else "edit",
        )


def _fit_data(fit: Evaluator, materials: Splits) -> TrainData:
    tasks = [task for task in fit.tasks if isinstance(task, PairTask | PromptTask)]
    probes, facts, prompts = (
        [each for task in tasks for each in task.encoded.usable if each.pair.kind == kind]
        for kind in ("probe", "fact", "prompt")
    )
    return TrainData(probes, facts, materials.passages, prompts, fit.data[0].name, materials.texts)


def _sampled(data: TrainData, seed: int) -> TrainData:
    pairs = [each.pair for each in (*data.probes, *data.prompts)]
    kept = set(sample_pairs(pairs, BUILTIN_PAIRS_TO_LOCATE, seed))
    probes, prompts = ([e for e in each if e.pair in kept] for each in (data.probes, data.prompts))
    return TrainData(probes, data.facts, data.passages, prompts, data.source)


def _at_random(placement: Placement, seed: int, number: int) -> list[Place]:
    layers, each = placement.shape
    drawn = random.Random(f"control {seed} {number}").sample(
        range(layers * each), len(placement.sites)
    )
    return [divmod(place, each) for place in drawn]


def _control(number: int, places: list[Place], marks: EvalResult) -> Control:
    overall = (measure for measure in marks.measures if measure.group == "all")
    return Control(
        seed=number, sites=places, values={m.name: m.patched.value for m in overall if m.patched}
    )
