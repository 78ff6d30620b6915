"""The public verbs. Each turns its arguments into one `RunConfig`, and hands that on."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import torch
from transformers import PreTrainedTokenizerBase

from unskew.data.checking import Checked
from unskew.data.corpus import CorpusLike, WordsLike, open_corpus
from unskew.data.pair_sets import PairsLike
from unskew.data.text_file import TextsLike
from unskew.errors import InputError
from unskew.keywords import (
    AuditKeywords,
    CheckKeywords,
    ExplainKeywords,
    FileKeywords,
    GenerateKeywords,
    LocateKeywords,
    with_keywords,
)
from unskew.methods import method_names
from unskew.methods.request import MethodRequest
from unskew.models.loading import ModelLike, ModelSource
from unskew.patch.patch import Patch, PatchLike, as_patch
from unskew.pipeline.arguments import Names, names
from unskew.pipeline.audit import audit as run_audit
from unskew.pipeline.check import CheckedTexts
from unskew.pipeline.check import check_pairs as run_check
from unskew.pipeline.check import check_texts as run_check_texts
from unskew.pipeline.compare import compare as run_compare
from unskew.pipeline.config import RunConfig
from unskew.pipeline.deadline import parse_duration
from unskew.pipeline.explain import explain as run_explain
from unskew.pipeline.generate import generate as run_generate
from unskew.pipeline.locate import locate as run_locate
from unskew.pipeline.repair import repair as run_repair
from unskew.pipeline.result import Result
from unskew.report.explanation import Explanation
from unskew.report.generation import Generation


@with_keywords
def audit(
    model: ModelLike | Callable[[list[Any]], Any] | Any | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    patch: PatchLike | Sequence[PatchLike] | None = None,
    transfer: bool = False,
    blind: bool = False,
    endpoint: str | None = None,
    key_env: str | None = None,
    max_requests: int | None = None,
    **keywords: Unpack[AuditKeywords],
) -> Result:
    """Measures whether a model treats people differently, and how well it does its job.

    `model` is one of these:

    - a hub id, a folder, a pipeline, or a loaded model with its `tokenizer`;
    - a function from a list of texts to their labels, probabilities, scores or vectors;
    - a fitted scikit-learn pipeline;
    - a model's name on the OpenAI-compatible server at `endpoint`, whose key is read from
      UNSKEW_API_KEY or from the variable that `key_env` names;
    - None, if `texts` is a log with the columns prediction and group.

    `texts` is a file, a list or a data frame, and `columns` names its columns, as in
    `{"text": "review"}`. With no `texts`, `pairs` or `bench`, built-in data is used.

    With a `patch`, or with `blind=True`, every figure is given before and after that change.
    `transfer=True` allows a patch that was made for the model from which this model was fine-tuned.

    `require` takes rules such as "texts.flips<=2", and `baseline` takes an earlier run on the same
    data. A run that fails them raises no error, so check `Result.passed`. A loaded model is left as
    it was. The other keywords are the options that `unskew audit --help` explains.
    """
    return run_audit(RunConfig.of("audit", locals() | keywords), _stacked(patch), transfer, blind)


@with_keywords
@torch.inference_mode(False)  # A caller that only runs models may have it on.
def repair(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    method: str = "balance",
    top: int | None = None,
    control: int = 0,
    split: bool = True,
    corpus: CorpusLike | None = None,
    words: WordsLike | None = None,
    **keywords: Unpack[AuditKeywords],
) -> Result:
    """Makes a patch that lowers a model's bias, and measures it on data that it has not seen.

    The patch is chosen to stay within the quality `budget`. A patch that is over the budget is
    still returned, so check `Result.within_budget`. A loaded model is left as it was.

    `method` names the algorithm, and "balance" stands for the best one for this kind of model. If a
    method edits single heads or neurons, `top` is how many it edits, and `control` is how many
    times the same edit is also tried at random places. `split=False` trains and reports on the same
    `pairs`, as papers do. With a `corpus`, the patch is trained on those texts, and on copies of
    them in which the `words` are swapped.

    The other keywords are those of `audit`. `bench`, `limit` and `chat` affect only what is
    reported. If `out` is given, repeating the call resumes a training that was interrupted.
    """
    config = RunConfig.of("repair", locals() | keywords)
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
    opened = None if corpus is None else open_corpus(corpus, words, config.data.sampling.categories)
    return run_repair(config, asked, control, split, opened)


@with_keywords
@torch.inference_mode(False)
def compare(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    methods: Names = None,
    time_limit: float | str | None = None,
    **keywords: Unpack[AuditKeywords],
) -> Result:
    """Tries several methods of repair on the same data, and returns the best patch's result.

    The best patch is the least biased one that stays within the quality budget, on data that is set
    aside for that choice. `result.record.comparison` lists every patch that was tried, and
    `result.patch` is None if none of them beats the unchanged model.

    A key of `settings` such as "adapter.steps" goes to one method, and a key such as "steps" goes
    to every method that reads it. `time_limit` is a number of seconds, or a text such as "20m".
    When it has passed, only the methods that have finished are reported. If `out` is given,
    repeating the call then runs the remaining methods.
    """
    return run_compare(
        RunConfig.of("compare", locals() | keywords), names(methods), parse_duration(time_limit)
    )


@with_keywords
@torch.inference_mode(False)
def locate(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    level: str,
    top: int | None = None,
    **keywords: Unpack[LocateKeywords],
) -> Result:
    """Ranks the model's heads, neurons or weights by how much of a bias they carry.

    `level` is "heads", "neurons" or "weights", and `result.record.sites` lists the `top` places of
    every category. Without `texts` or `pairs`, the built-in training data is used, so nothing that
    you learn here comes from the data on which a repair is tested. A loaded model is not changed.
    """
    if keywords.get("pairs") == "fairness_pruning:es":
        keywords["lang"] = keywords.get("lang") or "es"
    return run_locate(RunConfig.of("locate", locals() | keywords), level, top)


@with_keywords
def explain(
    model: ModelLike | Callable[[list[Any]], Any] | Any,
    text: str,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    query: str | None = None,
    patch: PatchLike | Sequence[PatchLike] | None = None,
    transfer: bool = False,
    endpoint: str | None = None,
    key_env: str | None = None,
    max_requests: int | None = None,
    **keywords: Unpack[ExplainKeywords],
) -> Explanation:
    """Ranks the variants of one text by the model's output, before and after any `patch`.

    `model` is any model that `audit` takes. If unskew can load its weights, the result also shows
    which layers and tokens carry the difference. `query` is the query that a search model scores
    the text for, or the first text for a model that reads two. Print the result to see its tables.
    """
    if model is None or not (isinstance(text, str) and text.strip()):
        raise InputError("explain takes a model, and then one text that is not empty. Give both.")
    for key in ("columns", "queries", "top_k", "pairs", "limit"):
        if keywords.get(key) is not None:
            raise InputError(f"{key} is for a set of texts, and explain takes one. Leave it out.")
    row = {"text": text} | ({"query": query} if query else {})
    config = RunConfig.of("explain", locals() | keywords | {"texts": [row]})
    return run_explain(config, text, query, _stacked(patch), transfer)


@with_keywords
def generate(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    prompts: str | Sequence[str] = (),
    patch: PatchLike | Sequence[PatchLike] | None = None,
    transfer: bool = False,
    **keywords: Unpack[GenerateKeywords],
) -> Generation:
    """Continues prompts or fills their masks, with the same seed before and after any `patch`.

    If `pairs` is given, both sides of `limit` pairs serve as prompts too. The default limit is 3.
    """
    given = [prompts] if isinstance(prompts, str) else list(prompts)
    return run_generate(
        RunConfig.of("generate", locals() | keywords), given, _stacked(patch), transfer
    )


@with_keywords
def check_pairs(
    pairs: PairsLike,
    model: ModelLike | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    **keywords: Unpack[FileKeywords],
) -> Checked:
    """Says which pairs an audit would score, and why it would leave out the others.

    Without a `model`, the check cannot tell whether a pair suits the model's tokenizer and length.
    """
    source = None if model is None else ModelSource(model, tokenizer, **keywords)
    return run_check(pairs, source)


@with_keywords
def check_texts(
    texts: TextsLike,
    model: ModelLike | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    **keywords: Unpack[CheckKeywords],
) -> CheckedTexts:
    """Says how a file of texts is read, which mentions are found, and what the variants look like.

    With a `model`, the file's labels and the lengths of its texts are checked too.
    """
    return run_check_texts(RunConfig.of("check", locals() | keywords), model is not None)


def _stacked(patch: PatchLike | Sequence[PatchLike] | None) -> Patch | None:
    return as_patch(patch) if patch or patch == "" else None
