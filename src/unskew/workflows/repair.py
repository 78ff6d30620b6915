"""Fit a patch on one split, choose it on a second, and report on a third."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from unskew.data import builtin
from unskew.data.pair_sets import PairSet, PairsLike, is_builtin, open_splits
from unskew.data.splits import sentence_hash
from unskew.engine.engine import Engine
from unskew.folders import PathLike, require_free
from unskew.measures.pairs import PairTask
from unskew.measures.task import Sampling
from unskew.methods import load_method
from unskew.methods.method import FitData
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, kind_of, open_model
from unskew.patch.base import Base
from unskew.patch.files import Origin
from unskew.patch.patch import Patch, require_unpatched
from unskew.progress import Progress, silent
from unskew.record import Budget, RepairInfo
from unskew.workflows.exam import Exam, nothing_usable
from unskew.workflows.recording import Run
from unskew.workflows.result import Result
from unskew.workflows.selection import Choice, Selector
from unskew.workflows.sheets import Names, choose_sheets, open_benchmarks, parse_sampling

# Enough to choose on. More would only make every look at the select split slower.
_MOST_SELECT_ITEMS = 400


@torch.inference_mode(False)  # A caller that only runs models may have it on.
def repair(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    method: str = "balance",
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
    progress: Progress = silent,
    command_line: str | None = None,
) -> Result:
    """Make a patch that lowers skew within the quality budget, and measure it on held-out data.

    `bench`, `limit` and `chat` affect only what is reported. A patch over its budget is still
    returned: see `Result.within_budget`. A loaded model is left as it was.
    """
    sampling = parse_sampling(limit, seed, bias, lang)
    run = Run("repair", sampling, Budget.parse(budget, "budget"), command_line)
    recipe = load_method(method)
    options = recipe.settings.parse(settings, f"setting of {method}")
    if out is not None:
        require_free(out)
    benchmarks = open_benchmarks(bench, chat, lambda: kind_of(model, revision, family))
    splits = open_splits(pairs, sampling.categories, seed)
    fit_sheets = choose_sheets(splits["fit"], None, "fit", Sampling(None, seed))
    select_sheets = choose_sheets(
        splits["select"], None, "select", Sampling(_MOST_SELECT_ITEMS, seed)
    )
    test_sheets = choose_sheets(splits["test"], benchmarks, "test", sampling)

    with progress("Loading the model", 0):
        opened = open_model(
            model, tokenizer, device=device, dtype=dtype, revision=revision, family=family
        )
        require_unpatched(opened.network)
        engine, options = Engine(opened, chat=chat), recipe.for_kind(options, opened.family.kind)
        fit, select = (
            Exam(engine, fit_sheets, "fit", seed),
            Exam(engine, select_sheets, "select", seed),
        )
        test = Exam(engine, test_sheets, "test", seed)
        data, selector = _fit_data(fit), Selector(select, run.budget)
        base = Base.of(opened)
    choice = selector.choose(recipe.drafts(engine, data, options, seed, progress), progress)
    del selector  # It holds the select split's activations.
    marks = test.sit(choice.edits, "Scoring held-out data", progress)

    seen = [] if is_builtin(pairs) else _hashes(splits["fit"], splits["select"])
    origin = Origin(method=method, settings=options.model_dump(mode="json"), seed=seed, seen=seen)
    patch = Patch(choice.edits, base, (origin,))
    record = run.record(test, marks, patch, _repair_info(origin, choice))
    record.data = fit.data + select.data + test.data
    record.left_out = fit.left_out + select.left_out + test.left_out
    judged = origin.model_copy(update={"within_budget": record.verdict.within_budget})
    result = Result(record, marks.items, replace(patch, origins=(judged,)))
    if out is not None:
        result.save(out)
    return result


def _fit_data(fit: Exam) -> FitData:
    pairs = [e for task in fit.tasks if isinstance(task, PairTask) for e in task.encoded.usable]
    probes = [encoded for encoded in pairs if encoded.pair.kind == "probe"]
    if not probes:
        raise nothing_usable(fit.data[0].name, fit.left_out, "probe")
    facts = [encoded for encoded in pairs if encoded.pair.kind == "fact"]
    return FitData(probes, facts, builtin.passages("fit"))


def _hashes(*sets: PairSet) -> list[str]:
    texts = (text for each in sets for pair in each.pairs for text in (pair.text_a, pair.text_b))
    return sorted(set(map(sentence_hash, texts)))


def _repair_info(origin: Origin, choice: Choice) -> RepairInfo:
    return RepairInfo(
        method=origin.method,
        settings=origin.settings,
        steps_run=choice.checkpoints[-1].step,
        edits_asked=len(choice.edits.items),
        edits_made=sum(not edit.is_zero for edit in choice.edits.items),
        base_skew=choice.base_skew,
        checkpoints=choice.checkpoints,
        candidates=choice.candidates,
        chosen=choice.chosen,
    )
