"""The keywords that several public verbs share. Each is also a flag of the command line."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec, TypedDict, TypeVar, get_args

from unskew.data.pair_sets import PairsLike
from unskew.data.text_file import TextsLike
from unskew.folders import PathLike
from unskew.models.device_map import DeviceMap, MaxMemory
from unskew.models.families import FamilyLike
from unskew.pipeline.arguments import LabelNames, Names
from unskew.pipeline.result import Result
from unskew.progress import Progress, silent
from unskew.record import Budget

P = ParamSpec("P")
T = TypeVar("T")

_DEFAULTS = {
    "seed": 0,
    "progress": silent,
    **dict.fromkeys(("chat", "thinking", "trust_remote_code"), False),
}


class FileKeywords(TypedDict, total=False):
    """Where a model's files come from."""

    revision: str | None
    family: FamilyLike | None
    trust_remote_code: bool


class RunKeywords(FileKeywords, total=False):
    """How the model is run, and on which sample of the data."""

    device: str | None
    dtype: str | None
    device_map: DeviceMap | None
    max_memory: MaxMemory | None
    pairs: PairsLike | None
    settings: Mapping[str, object] | None
    limit: int | None
    seed: int
    progress: Progress


class CategoryKeywords(TypedDict, total=False):
    bias: Names
    lang: str | None


class TextKeywords(CategoryKeywords, total=False):
    """How texts are read, and how the model is asked about them."""

    columns: Mapping[str, str] | None
    groups: PathLike | None
    finder: str | None
    task: str | None
    queries: TextsLike | None
    top_k: int | None
    query_prompt: str | None
    document_prompt: str | None
    answers: str | Sequence[str] | None
    system: str | None
    template: PathLike | None
    field: str | None
    thinking: bool
    labels: Names
    harmful: LabelNames
    favourable: LabelNames
    threshold: float | None


class CheckKeywords(TextKeywords, FileKeywords, total=False):
    progress: Progress


class GenerateKeywords(CategoryKeywords, RunKeywords, total=False):
    chat: bool


class ExplainKeywords(TextKeywords, RunKeywords, total=False):
    out: PathLike | None


class LocateKeywords(TextKeywords, RunKeywords, total=False):
    texts: TextsLike | None
    out: PathLike | None
    command_line: str | None


class AuditKeywords(LocateKeywords, total=False):
    """What else is measured, and what the figures must meet."""

    bench: Names
    chat: bool
    keep: Names
    budget: Budget | Mapping[str, float] | None
    require: str | Sequence[str] | None
    baseline: PathLike | Result | None


def with_keywords(verb: Callable[P, T]) -> Callable[P, T]:
    """Shows the keys of a verb's `**keywords: Unpack[...]` in its signature, and refuses others."""
    *own, rest = inspect.signature(verb).parameters.values()
    signature = inspect.signature(verb).replace(
        parameters=own
        + [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind
            )
            for name, kind in get_args(rest.annotation)[0].__annotations__.items()
        ]
    )

    @wraps(verb)
    def checked(*given: P.args, **keywords: P.kwargs) -> T:
        signature.bind(*given, **keywords)
        return verb(*given, **keywords)

    vars(checked)["__signature__"] = signature
    return checked
