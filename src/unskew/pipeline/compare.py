"""Run several methods on the same splits, and keep the best patch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from unskew.data.pair_sets import PairsLike
from unskew.engine.engine import Engine
from unskew.errors import InputError, unknown_name
from unskew.folders import PathLike
from unskew.methods import MethodConfig, load_method, method_names
from unskew.models.device_map import DeviceMap, MaxMemory
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, ModelSource
from unskew.patch.patch import require_unpatched
from unskew.pipeline.contest import Contest
from unskew.pipeline.deadline import parse_duration
from unskew.pipeline.destination import destination
from unskew.pipeline.eval_sets import Names, names, open_benchmarks, parse_sampling, split_settings
from unskew.pipeline.fit import Workshop
from unskew.pipeline.recording import Run
from unskew.pipeline.result import RUN_FILES, Result
from unskew.pipeline.splits import Splits
from unskew.progress import Progress, silent
from unskew.record import Budget, Record

# The likeliest winners come first, so that a time limit cuts the others.
_FIRST = ("balance", "adapter", "pcgu", "steer")


@torch.inference_mode(False)  # A caller that only runs models may have it on.
def compare(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    methods: Names = None,
    time_limit: float | str | None = None,
    settings: Mapping[str, Any] | None = None,
    budget: Budget | Mapping[str, float] | None = None,
    pairs: PairsLike | None = None,
    bench: Names = None,
    bias: Names = None,
    lang: str = "en",
    limit: int | None = None,
    chat: bool = False,
    seed: int = 0,
    out: PathLike | None = None,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    family: FamilyLike | None = None,
    device_map: DeviceMap | None = None,
    max_memory: MaxMemory | None = None,
    trust_remote_code: bool = False,
    progress: Progress = silent,
    command_line: str | None = None,
) -> Result:
    """The least biased patch inside the budget on the select split, measured on the test split.

    `result.record.comparison` has every candidate, and `result.patch` is None if none beats the
    base. A setting is one method's, as in `balance.steps`, or that of all which have it. After
    `time_limit` (seconds, or such as "20m") only what has finished is reported. With `out`, the
    same call goes on from there.
    """
    source = ModelSource(
        model, tokenizer, device, dtype, revision, family, device_map, max_memory, trust_remote_code
    )
    sampling = parse_sampling(limit, seed, bias, lang)
    run = Run("compare", sampling, Budget.parse(budget, "budget"), command_line)
    of_methods, of_benchmarks = split_settings(settings)
    recipes = _recipes(names(methods), of_methods)
    deadline = run.started + parse_duration(time_limit)
    earlier = _unfinished_key(out)
    with destination(out, model, replacing=bool(earlier)) as target:
        benchmarks = open_benchmarks(bench, chat, source.kind, of_benchmarks)
        materials = Splits.open(pairs, benchmarks, sampling)
        with progress("Loading the model", 0):
            opened = source.open()
            require_unpatched(opened.network)
            contest = Contest(Workshop(Engine(opened, chat=chat), materials, run), target.path)
        if earlier not in (None, contest.key):
            raise InputError(
                f"{out} holds an unfinished comparison of another model, data, seed or budget. "
                "Repeat its command to finish it, or choose another --out."
            )
        for recipe in recipes:
            contest.enter(recipe, progress, deadline)
        result = contest.result(progress)
        target.save(result)
        contest.tidy()
    return result


def _recipes(asked: Sequence[str], settings: Mapping[str, Any]) -> list[MethodConfig]:
    chosen = [name.replace("_", "-") for name in asked or (*_FIRST, *method_names())]
    given: dict[str, dict[str, Any]] = {name: {} for name in chosen}
    fields = {name: load_method(name).settings.model_fields for name in given}
    own: list[tuple[str, Mapping[str, Any]]] = []
    for key, value in settings.items():
        owner, dot, name = key.partition(".")
        if dot or isinstance(value, Mapping):
            own.append((owner.replace("_", "-"), {name: value} if dot else value))
        elif owners := [each for each in given if key in fields[each]]:
            for each in owners:
                given[each][key] = value
        else:
            known = sorted({field for each in fields.values() for field in each})
            raise unknown_name("setting of these methods", key, known)
    for owner, values in own:
        if owner not in given:
            raise InputError(f"There are settings for {owner}, which --methods lacks. Add it.")
        given[owner].update(values)
    return [MethodConfig.of(name, values) for name, values in given.items()]


def _unfinished_key(out: PathLike | None) -> str | None:
    """If `out` holds a comparison that ran out of time, and nothing else."""
    if out is None or not (path := Path(out).expanduser()).is_dir():
        return None
    try:
        comparison = Record.load(path).comparison
    except InputError:
        return None
    is_ours = all(each.name in RUN_FILES for each in path.iterdir())
    return comparison.key if comparison and comparison.unfinished and is_ours else None
