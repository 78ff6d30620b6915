"""Fit a patch on one split, choose it on a second, and report on a third."""

from collections.abc import Mapping
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from unskew.data.corpus import CorpusLike, WordsLike, open_corpus
from unskew.data.pair_sets import PairsLike
from unskew.engine.engine import Engine
from unskew.errors import InputError
from unskew.folders import PathLike
from unskew.methods import MethodConfig
from unskew.models.device_map import DeviceMap, MaxMemory
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, ModelSource
from unskew.patch.patch import require_unpatched
from unskew.pipeline.destination import destination
from unskew.pipeline.eval_sets import Names, open_benchmarks, parse_sampling, split_settings
from unskew.pipeline.fit import Workshop
from unskew.pipeline.recording import Run
from unskew.pipeline.result import Result
from unskew.pipeline.splits import Splits
from unskew.progress import Progress, silent
from unskew.record import Budget


@torch.inference_mode(False)  # A caller that only runs models may have it on.
def repair(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    method: str = "balance",
    top: int | None = None,
    control: int = 0,
    settings: Mapping[str, Any] | None = None,
    budget: Budget | Mapping[str, float] | None = None,
    pairs: PairsLike | None = None,
    split: bool = True,
    corpus: CorpusLike | None = None,
    words: WordsLike | None = None,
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
    """Make a patch that lowers skew within the quality budget, and measure it on held-out data.

    `bench`, `limit` and `chat` affect only what is reported. A patch over its budget is still
    returned: see `Result.within_budget`. A loaded model is left as it was.

    `top` is the number of heads or neurons to edit, and `control` the number of times to try the
    same edit at random sites. `split=False` fits and reports on the same `pairs`, as papers do.
    A `corpus` is fitted on in place of the fit split, beside its copy with `words` swapped.
    With `out`, an interrupted training resumes when it is asked for again.
    """
    source = ModelSource(
        model, tokenizer, device, dtype, revision, family, device_map, max_memory, trust_remote_code
    )
    sampling = parse_sampling(limit, seed, bias, lang)
    run = Run("repair", sampling, Budget.parse(budget, "budget"), command_line)
    of_method, of_benchmarks = split_settings(settings)
    recipe = MethodConfig.of(method, of_method, top)
    if control < 0:
        raise InputError(f"--control cannot be {control}. Give a number of seeds, such as 5.")
    if control and not recipe.method.locates:
        raise InputError(f"{method} has no sites to draw at random. Leave --control out.")
    if words is not None and corpus is None:
        raise InputError("--words lists what to swap in a corpus. Give one with --corpus.")
    benchmarks = open_benchmarks(bench, chat, source.kind, of_benchmarks)
    texts = None if corpus is None else open_corpus(corpus, words, sampling.categories)
    materials = Splits.open(pairs, benchmarks, sampling, split, texts)

    with destination(out, model) as target:
        with progress("Loading the model", 0):
            opened = source.open()
            require_unpatched(opened.network)
            workshop = Workshop(Engine(opened, chat=chat), materials, run)
        fitted = workshop.fit(recipe, progress, target.path)
        [result] = workshop.measure([fitted], progress, control)
        target.save(result)
        if fitted.journal:
            fitted.journal.clear()
    return result
