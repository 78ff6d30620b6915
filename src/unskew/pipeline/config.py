"""What a run was asked to do, checked before any work."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from unskew.benchmarks import ANSWERS, Benchmark, benchmark_names, load_benchmark
from unskew.data.question import DECISION
from unskew.errors import InputError
from unskew.folders import PathLike
from unskew.models.loading import ModelSource
from unskew.pipeline import arguments as checked
from unskew.pipeline.arguments import Names, names
from unskew.pipeline.checkpoints import unfinished
from unskew.pipeline.gate import Requirements
from unskew.predictors.local import with_weights
from unskew.predictors.opening import open_predictor
from unskew.predictors.predictor import ModelOptions
from unskew.progress import Progress, silent
from unskew.record import Budget
from unskew.scenarios import choose_scenario
from unskew.scenarios.scenario import Scenario, UserData

_WITH_BENCHMARKS = ("audit", "repair", "compare")


@dataclass(frozen=True)
class RunConfig:
    command: str
    model: ModelOptions
    data: UserData
    settings: Mapping[str, Any]
    """The settings that belong to no benchmark and no server."""
    keep: Sequence[str]
    requirements: Requirements
    out: PathLike | None
    progress: Progress
    command_line: str | None
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, command: str, arguments: Mapping[str, Any]) -> Self:
        """From a public verb's arguments. Those that it lacks take their defaults."""
        get, task, chat = arguments.get, checked.task_of(arguments), bool(arguments.get("chat"))
        sampling, texts = checked.sampling_of(arguments), checked.text_source(arguments)
        settings, benchmarks = dict(get("settings") or {}), dict[str, Benchmark]()
        if command in _WITH_BENCHMARKS:
            settings, benchmarks = _benchmarks(get("bench"), settings)
            if chat and task != DECISION:
                _require_questions(benchmarks)
        of_server: dict[str, Any] = {}
        if (
            get("endpoint") is not None
        ):  # An audit has no other settings, so the prefix is optional.
            of_server = {key.removeprefix("endpoint."): value for key, value in settings.items()}
            of_server, settings = dict(of_server.pop("endpoint", {})) | of_server, {}
        requirements = Requirements.of(get("require"), get("baseline"))
        to_load = {each.name for each in fields(ModelSource)} & (arguments.keys() - {"task"})
        model = ModelOptions(
            given=get("model"),
            source=ModelSource(**{name: arguments[name] for name in to_load}, task=task),
            task=task,
            chat=chat,
            question=texts.question,
            labels=checked.as_given(get("labels")),
            outcomes=checked.label_options(arguments),
            endpoint=get("endpoint"),
            key_env=get("key_env"),
            max_requests=checked.max_requests(arguments),
            settings=of_server,
            has_gate=bool(requirements.rules or requirements.baseline),
        )
        budget = Budget.parse(get("budget"), "budget")
        return cls(
            command,
            model,
            UserData(texts, get("pairs"), sampling, benchmarks, chat, budget),
            settings,
            checked.as_given(get("keep")),
            requirements,
            get("out"),
            get("progress") or silent,
            get("command_line"),
        )

    def scenario(self, will_edit: bool = True, out: Path | None = None) -> Scenario:
        """Opens the model, without loading its weights, and chooses how to measure it."""
        options = replace(self.model, work_folder=out and unfinished(out))
        predictor = open_predictor(options, self.data.texts, will_edit)
        if self.command not in ("audit", "check"):
            with_weights(predictor, self.command)
        return choose_scenario(predictor, self.data)

    @property
    def seed(self) -> int:
        return self.data.sampling.seed

    @property
    def budget(self) -> Budget:
        return self.data.budget


def _benchmarks(
    bench: Names, settings: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Benchmark]]:
    """The settings that are left, and the benchmarks with theirs, such as `glue.tasks`."""
    others: dict[str, Any] = {}
    by_owner: dict[str, dict[str, Any]] = {}
    for key, value in settings.items():
        owner, dot, name = key.partition(".")
        if owner in benchmark_names() and (dot or isinstance(value, Mapping)):
            by_owner.setdefault(owner, {}).update({name: value} if dot else value)
        else:
            others[key] = value
    benchmarks = {name.replace("-", "_"): load_benchmark(name) for name in names(bench)}
    for name, given in by_owner.items():
        if not (chosen := benchmarks.get(name)):
            raise InputError(
                f"There are settings for {name}, which is not chosen. Add --bench {name}."
            )
        if not chosen.settings:
            raise InputError(f"{name} has no settings. Leave them out.")
        parsed = chosen.settings.parse(given, f"setting of {name}")
        benchmarks[name] = replace(
            chosen,
            eval_sets=partial(chosen.eval_sets, settings=parsed),
            fine_tuned=chosen.fine_tuned and partial(chosen.fine_tuned, settings=parsed),
        )
    return others, benchmarks


def _require_questions(benchmarks: Mapping[str, Benchmark]) -> None:
    if all(each.needs != ANSWERS for each in benchmarks.values()):
        raise InputError(
            "--chat applies to benchmarks that ask questions, and none is chosen. Add one, such as "
            "--bench bbq, or leave --chat out."
        )
