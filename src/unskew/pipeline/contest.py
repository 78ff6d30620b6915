"""The sweeps of a comparison, and the choice among them."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from unskew.errors import InputError, UnskewError
from unskew.methods import MethodConfig
from unskew.methods.method import Proposal
from unskew.metrics.budget import check_budget
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.patch.randomised import randomised
from unskew.pipeline.checkpoints import key_of, unfinished
from unskew.pipeline.deadline import OutOfTimeError, until
from unskew.pipeline.fit import Workshop
from unskew.pipeline.result import Result
from unskew.pipeline.sweep import Sweep, entry_of, rank
from unskew.progress import Progress
from unskew.record import NO_CHANGE, RANDOM_EDIT, Comparison, Entry
from unskew.report.comparison import judge_comparison


class Contest:
    def __init__(self, workshop: Workshop, out: Path | None) -> None:
        self.workshop, self.out = workshop, out
        base, budget = workshop.base, workshop.run.budget.model_dump()
        self.key = key_of(base.digests, base.dtype, workshop.inputs(), workshop.seed, budget)
        self.sweeps: dict[str, Sweep] = {}
        self.failed: dict[str, str] = {}
        self.unfinished: list[str] = []

    def enter(self, recipe: MethodConfig, progress: Progress, deadline: float) -> None:
        """A method that cannot run on this model or data does not stop the others."""
        name, own = recipe.name, key_of(recipe.settings.model_dump(mode="json", exclude_unset=True))
        folder = self.out and unfinished(self.out) / f"{self.key}.{name}.{own}"
        if folder and (saved := Sweep.load(folder)):
            self.sweeps[name] = saved
            return
        try:
            sweep = Sweep.run(self.workshop, recipe, until(deadline, progress, name), self.out)
        except OutOfTimeError:
            self.unfinished.append(name)
        except UnskewError as error:
            self.failed[name] = str(error)
        else:
            self.sweeps[name] = sweep
            if folder and distributed().is_main_process:
                sweep.save(folder, self.workshop.base)
        self.workshop.selector.forget()

    def result(self, progress: Progress) -> Result:
        """The choice is made before the test split is scored."""
        if not (self.sweeps or self.unfinished):
            reasons = " ".join(f"{name}: {reason}" for name, reason in self.failed.items())
            raise InputError(f"No method could run. {reasons}")
        workshop, test = self.workshop, self.workshop.evaluators["test"]
        ranked = sorted(self.sweeps.values(), key=lambda sweep: rank(sweep.finalist))
        unchanged = entry_of(workshop.selector.judge(None), NO_CHANGE)
        wins = bool(ranked) and rank(ranked[0].finalist) < rank(unchanged)
        controls = self._random_edit(ranked[0]) if ranked else []
        finalists = [(each.finalist, each.best.choice.edits) for each in ranked] + controls
        marks = test.evaluate_all(
            [edits for _, edits in finalists], 0, "Scoring", progress, base=True
        )
        for (entry, _), own in zip(finalists, marks[1:], strict=True):
            entry.measures = own.measures
            entry.test_checks = check_budget(own.measures, workshop.run.budget)
        unchanged.measures = marks[0].measures
        if wins:
            result = workshop.result(ranked[0].best, marks[1])
        else:
            result = Result(workshop.run.record(test, marks[0], None), marks[0].items)
        swept = [entry for sweep in ranked for entry in sweep.entries]
        comparison = Comparison(
            objective=workshop.selector.objective,
            entries=[*swept, *(entry for entry, _ in controls), unchanged],
            winner=ranked[0].finalist.method if wins else NO_CHANGE,
            seconds={name: sweep.seconds for name, sweep in self.sweeps.items()},
            failed=self.failed,
            unfinished=self.unfinished,
            key=self.key,
        )
        verdict = judge_comparison(comparison, result.record.verdict)
        update = {"comparison": comparison, "verdict": verdict, "budget": workshop.run.budget}
        return replace(result, record=result.record.model_copy(update=update))

    def _random_edit(self, leader: Sweep) -> list[tuple[Entry, Edits]]:
        workshop = self.workshop
        edits = randomised(leader.best.choice.edits, workshop.engine.model.network, workshop.seed)
        if not edits.items:
            return []
        candidate = workshop.selector.judge(Proposal(0, edits))
        workshop.selector.forget()
        return [(entry_of(candidate, RANDOM_EDIT, edits), edits)]

    def tidy(self) -> None:
        """Once the result is saved, a finished comparison needs nothing more."""
        if self.out and not self.unfinished and distributed().is_main_process:
            for folder in unfinished(self.out).glob(f"{self.key}.*"):
                shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                unfinished(self.out).rmdir()
