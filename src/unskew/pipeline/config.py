"""What a run was asked to do, checked before any work."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

from unskew.benchmarks import ANSWERS, Benchmark, benchmark_names, load_benchmark
from unskew.data.pair_sets import PairsLike
from unskew.data.question import DECISION
from unskew.data.samples import Sampling
from unskew.data.text_source import TextSource
from unskew.errors import InputError, unknown_name
from unskew.folders import PathLike
from unskew.methods import MethodConfig
from unskew.models.loading import ModelSource
from unskew.pipeline.arguments import Names, label_names, names, sampling_of, task_of, text_source
from unskew.pipeline.gate import Requirements
from unskew.progress import Progress, silent
from unskew.record import Budget
from unskew.tasks import TASKS, detect_task
from unskew.tasks.task import Task


@dataclass(frozen=True)
class RunConfig:
    command: str
    model: ModelSource
    task: str | None
    pairs: PairsLike | None
    texts: TextSource
    sampling: Sampling
    benchmarks: Mapping[str, Benchmark]
    chat: bool
    settings: Mapping[str, Any]
    """Those that are no benchmark's."""
    budget: Budget
    requirements: Requirements
    out: PathLike | None
    progress: Progress
    command_line: str | None
    harmful: Sequence[str] = ()
    favourable: Sequence[str] = ()
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, command: str, arguments: Mapping[str, Any]) -> Self:
        """From a public verb's arguments. Those that it lacks take their defaults."""
        get = arguments.get
        of_model = {each.name for each in fields(ModelSource)} & (arguments.keys() - {"task"})
        sampling, task = sampling_of(arguments), _task_name(task_of(arguments))
        texts = text_source(arguments)
        settings, benchmarks = dict(get("settings") or {}), dict[str, Benchmark]()
        if "bench" in arguments:
            settings, benchmarks = _benchmarks(get("bench"), settings)
            # A decision's prompts ask for one word, and are no use to write from.
            prompts = replace(texts, texts=None, columns=None) if task == DECISION else texts
            for name, each in benchmarks.items():
                if each.reads_texts:
                    own = partial(each.eval_sets, source=prompts)
                    benchmarks[name] = replace(each, eval_sets=own)
        if get("chat") and "bench" in arguments and task != DECISION:
            _require_questions(benchmarks)
        return cls(
            command,
            ModelSource(**{name: arguments[name] for name in of_model}, task=task),
            task,
            get("pairs"),
            texts,
            sampling,
            benchmarks,
            get("chat", False),
            settings,
            Budget.parse(get("budget"), "budget"),
            Requirements.of(get("require"), get("baseline")),
            get("out"),
            get("progress", silent),
            get("command_line"),
            label_names(arguments, "harmful"),
            label_names(arguments, "favourable"),
        )

    def detect_task(self, needs_family: bool = True) -> Task:
        spec = self.model.spec(needs_family)
        task = detect_task(spec, self.chat, self.task, self.texts.question)
        if self.harmful or self.favourable:
            task.name_labels(self.harmful, self.favourable)
        return task

    def for_methods(self, methods: Sequence[MethodConfig]) -> Self:
        """With `auto` as float32, if one of them needs that."""
        if self.model.dtype == "auto" and any(each.method.trains_weights for each in methods):
            return replace(self, model=replace(self.model, dtype="float32"))
        return self

    @property
    def seed(self) -> int:
        return self.sampling.seed


def _task_name(given: str | None) -> str | None:
    known = [each.name for each in TASKS]
    if given is not None and given not in known:
        raise unknown_name("task", given, known)
    return given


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
