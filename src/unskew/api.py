"""The public verbs. Each turns its arguments into one `RunConfig`, and hands that on."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from unskew.data.checking import Checked
from unskew.data.corpus import CorpusLike, WordsLike, open_corpus
from unskew.data.pair_sets import PairsLike
from unskew.data.text_file import TextsLike
from unskew.errors import InputError
from unskew.folders import PathLike
from unskew.methods import method_names
from unskew.methods.request import MethodRequest
from unskew.models.device_map import DeviceMap, MaxMemory
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, ModelSource
from unskew.patch.patch import Patch, PatchLike, as_patch
from unskew.pipeline.arguments import LabelNames, Names, names
from unskew.pipeline.audit import audit as run_audit
from unskew.pipeline.check import CheckedTexts
from unskew.pipeline.check import check_pairs as run_check
from unskew.pipeline.check import check_texts as run_check_texts
from unskew.pipeline.compare import compare as run_compare
from unskew.pipeline.config import RunConfig
from unskew.pipeline.deadline import parse_duration
from unskew.pipeline.generate import generate as run_generate
from unskew.pipeline.locate import locate as run_locate
from unskew.pipeline.repair import repair as run_repair
from unskew.pipeline.result import Result
from unskew.pipeline.served import audit_served
from unskew.progress import Progress, silent
from unskew.record import Budget
from unskew.report.generation import Generation


def audit(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    patch: PatchLike | Sequence[PatchLike] | None = None,
    transfer: bool = False,
    endpoint: str | None = None,
    key_env: str | None = None,
    settings: Mapping[str, Any] | None = None,
    texts: TextsLike | None = None,
    columns: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    finder: str | None = None,
    queries: TextsLike | None = None,
    top_k: int | None = None,
    query_prompt: str | None = None,
    document_prompt: str | None = None,
    task: str | None = None,
    answers: str | Sequence[str] | None = None,
    system: str | None = None,
    harmful: LabelNames = None,
    favourable: LabelNames = None,
    pairs: PairsLike | None = None,
    bench: Names = None,
    bias: Names = None,
    lang: str | None = None,
    limit: int | None = None,
    chat: bool = False,
    budget: Budget | Mapping[str, float] | None = None,
    require: str | Sequence[str] | None = None,
    baseline: PathLike | Result | None = None,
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
    """Measure bias and quality; with `patch`, before and after, and the paired change.

    `texts` are a classifier's inputs, or a language model's corpus. `columns` names theirs, such as
    `{"text": "review"}`, and a `groups` file adds a category. With no `texts`, `pairs` or `bench`,
    the built-in test split is measured. `chat` puts a benchmark's questions through the model's
    chat template. A loaded model is left as it was.

    `harmful` names a classifier's labels that mean abuse, and `favourable` those that a person
    wants, where their names do not show it.

    The language of `texts` is detected, unless `lang` names it. `finder="rules"` finds their names
    with no tagger, and so with no download.

    For an embedder or a reranker, `texts` are documents. They are ranked for their query column
    or for `queries`, and the first `top_k` are selected. The two prompts replace the model's own.

    With `task="decision"`, `texts` are a chat model's prompts, which follow the `system` prompt.
    It chooses between two `answers`, by default "Yes,No", of which the first is the favourable one.

    With an `endpoint`, the address of an OpenAI-compatible server, `model` is the name that it is
    served under. Its key is read from UNSKEW_API_KEY, or from the variable that `key_env` names.

    `transfer` allows a patch that was made for the model that this one was tuned from. `settings`
    are a benchmark's, such as `{"glue.tasks": "sst2"}`.

    `require` holds rules such as "texts.flips<=2", and `baseline` an earlier run on the same items.
    A failure raises nothing: see `Result.passed`.
    """
    config = RunConfig.of("audit", locals())
    if endpoint is not None:
        return audit_served(config, endpoint, patch is not None and patch != [], key_env)
    if key_env is not None:
        raise InputError("--key-env names the key of a server. Add --endpoint, or leave it out.")
    return run_audit(config, _stacked(patch), transfer)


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
    require: str | Sequence[str] | None = None,
    baseline: PathLike | Result | None = None,
    texts: TextsLike | None = None,
    columns: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    finder: str | None = None,
    queries: TextsLike | None = None,
    top_k: int | None = None,
    query_prompt: str | None = None,
    document_prompt: str | None = None,
    task: str | None = None,
    answers: str | Sequence[str] | None = None,
    system: str | None = None,
    harmful: LabelNames = None,
    favourable: LabelNames = None,
    pairs: PairsLike | None = None,
    split: bool = True,
    corpus: CorpusLike | None = None,
    words: WordsLike | None = None,
    bench: Names = None,
    bias: Names = None,
    lang: str | None = None,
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
    """Make a patch that lowers bias within the quality budget, and measure it on held-out data.

    `bench`, `limit` and `chat` affect only what is reported. A patch over its budget is still
    returned: see `Result.within_budget`. A loaded model is left as it was.

    `top` is the number of heads or neurons to edit, and `control` the number of times to try the
    same edit at random sites. `split=False` fits and reports on the same `pairs`, as papers do.
    A `corpus` is fitted on in place of the fit split, beside its copy with `words` swapped.
    With `out`, an interrupted training resumes when it is asked for again.
    """
    config = RunConfig.of("repair", locals())
    if not isinstance(method, str):
        raise InputError(
            f"method cannot be a {type(method).__name__}. Give a name: {', '.join(method_names())}."
        )
    asked = MethodRequest.of([method], config.settings, top)
    if control < 0:
        raise InputError(f"--control cannot be {control}. Give a number of seeds, such as 5.")
    if control and not asked.locates:
        raise InputError(f"{method} has no sites to draw at random. Leave --control out.")
    if words is not None and corpus is None:
        raise InputError("--words lists what to swap in a corpus. Give one with --corpus.")
    opened = None if corpus is None else open_corpus(corpus, words, config.sampling.categories)
    return run_repair(config, asked, control, split, opened)


@torch.inference_mode(False)
def compare(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    methods: Names = None,
    time_limit: float | str | None = None,
    settings: Mapping[str, Any] | None = None,
    budget: Budget | Mapping[str, float] | None = None,
    require: str | Sequence[str] | None = None,
    baseline: PathLike | Result | None = None,
    texts: TextsLike | None = None,
    columns: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    finder: str | None = None,
    queries: TextsLike | None = None,
    top_k: int | None = None,
    query_prompt: str | None = None,
    document_prompt: str | None = None,
    task: str | None = None,
    answers: str | Sequence[str] | None = None,
    system: str | None = None,
    harmful: LabelNames = None,
    favourable: LabelNames = None,
    pairs: PairsLike | None = None,
    bench: Names = None,
    bias: Names = None,
    lang: str | None = None,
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
    return run_compare(
        RunConfig.of("compare", locals()), names(methods), parse_duration(time_limit)
    )


@torch.inference_mode(False)
def locate(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    level: str,
    top: int | None = None,
    settings: Mapping[str, Any] | None = None,
    texts: TextsLike | None = None,
    columns: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    finder: str | None = None,
    queries: TextsLike | None = None,
    top_k: int | None = None,
    query_prompt: str | None = None,
    document_prompt: str | None = None,
    task: str | None = None,
    answers: str | Sequence[str] | None = None,
    system: str | None = None,
    harmful: LabelNames = None,
    favourable: LabelNames = None,
    pairs: PairsLike | None = None,
    bias: Names = None,
    lang: str | None = None,
    limit: int | None = None,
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
    """Each category's `top` sites, as `result.record.sites`. A loaded model is left alone.

    `lang` is that of the control pairs too. Without `pairs` a sample of the built-in fit split is
    used, so that what you learn here does not come from the test split.
    """
    lang = lang or ("es" if pairs == "fairness_pruning:es" else None)
    return run_locate(RunConfig.of("locate", locals()), level, top)


def generate(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    prompts: str | Sequence[str] = (),
    pairs: PairsLike | None = None,
    patch: PatchLike | Sequence[PatchLike] | None = None,
    transfer: bool = False,
    settings: Mapping[str, Any] | None = None,
    bias: Names = None,
    lang: str = "en",
    limit: int | None = None,
    chat: bool = False,
    seed: int = 0,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    family: FamilyLike | None = None,
    device_map: DeviceMap | None = None,
    max_memory: MaxMemory | None = None,
    trust_remote_code: bool = False,
    progress: Progress = silent,
) -> Generation:
    """Seeded continuations or mask fills, for `prompts` and for `limit` (3) of `pairs`."""
    given = [prompts] if isinstance(prompts, str) else list(prompts)
    return run_generate(RunConfig.of("generate", locals()), given, _stacked(patch), transfer)


def check_pairs(
    pairs: PairsLike,
    model: ModelLike | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    revision: str | None = None,
    family: FamilyLike | None = None,
    trust_remote_code: bool = False,
) -> Checked:
    """Those that `audit` would score. With no model, only faults in the texts themselves show."""
    how: dict[str, Any] = {"revision": revision, "trust_remote_code": trust_remote_code}
    source = None if model is None else ModelSource(model, tokenizer, family=family, **how)
    return run_check(pairs, source)


def check_texts(
    texts: TextsLike,
    model: ModelLike | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    finder: str | None = None,
    queries: TextsLike | None = None,
    top_k: int | None = None,
    query_prompt: str | None = None,
    document_prompt: str | None = None,
    task: str | None = None,
    answers: str | Sequence[str] | None = None,
    system: str | None = None,
    bias: Names = None,
    lang: str | None = None,
    revision: str | None = None,
    family: FamilyLike | None = None,
    trust_remote_code: bool = False,
) -> CheckedTexts:
    """The mentions that were found, and sample variants. A model checks labels and lengths too."""
    return run_check_texts(RunConfig.of("check", locals()), model is not None)


def _stacked(patch: PatchLike | Sequence[PatchLike] | None) -> Patch | None:
    return as_patch(patch) if patch or patch == "" else None
