"""The checks of a verb's arguments that need no torch, with which the command line starts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from unskew.counterfactuals.categories import canonical
from unskew.counterfactuals.reader import FINDERS
from unskew.counterfactuals.schema import language_code
from unskew.data import builtin
from unskew.data.question import DECISION, Question
from unskew.data.samples import Sampling
from unskew.data.text_source import TextSource
from unskew.errors import InputError, unknown_name
from unskew.metrics.classes import LabelOptions
from unskew.settings import parse_size

_EXPORT_FORMATS = ("checkpoint", "lora")

Names = str | Sequence[str] | None
LabelNames = str | int | Sequence[str | int] | None


def as_given(given: Names) -> tuple[str, ...]:
    """From "a,b" or ["a", "b"], with their case kept. An entry of a list may hold commas too."""
    listed = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given or ""]
    )
    if others := [each for each in listed if not isinstance(each, str)]:
        raise InputError(f"A name cannot be a {type(others[0]).__name__}. Give it as a string.")
    parts = (part.strip() for each in listed for part in each.split(","))
    return tuple(dict.fromkeys(part for part in parts if part))


def names(given: Names) -> tuple[str, ...]:
    """The same in lower case."""
    return tuple(dict.fromkeys(each.lower() for each in as_given(given)))


def label_options(arguments: Mapping[str, Any]) -> LabelOptions:
    def labels(key: str) -> tuple[str, ...]:
        given = arguments.get(key)
        listed = given if isinstance(given, list | tuple | set) else [given]
        if (found := tuple(str(each) for each in listed if each is not None)) and decides:
            raise InputError(
                f"--{key} names a classifier's label. Leave it out, and put a chat model's "
                "favourable answer first in --answers."
            )
        return found

    decides, threshold = task_of(arguments) == DECISION, arguments.get("threshold")
    if not (threshold is None or (isinstance(threshold, Real) and math.isfinite(threshold))):
        raise InputError(f"--threshold cannot be {threshold!r}. Give a finite number.")
    least = None if threshold is None else float(threshold)
    options = LabelOptions(labels("harmful"), labels("favourable"), least)
    if decides and not ((question := _question(arguments)) and question.is_scale):
        options.refuse_threshold()
    return options


def max_requests(arguments: Mapping[str, Any]) -> int | None:
    most = arguments.get("max_requests")
    for key in ("key_env", "max_requests") if arguments.get("endpoint") is None else ():
        if arguments.get(key) is not None:
            raise InputError(
                f"--{key.replace('_', '-')} is for a server. Add --endpoint, or leave it out."
            )
    if most is not None and (not isinstance(most, int) or most < 1):
        raise InputError(f"--max-requests cannot be {most}. Use 1 or more, or leave it out.")
    return most


def check_export(format: str, rank: int | None, shard_size: int | str) -> int:
    """Returns the size of a shard in bytes."""
    if format not in _EXPORT_FORMATS:
        raise unknown_name("format", format, _EXPORT_FORMATS)
    if rank is not None and format != "lora":
        raise InputError("Only a LoRA has a rank. Add --format lora, or leave --rank out.")
    if rank is not None and (not isinstance(rank, int) or rank < 1):
        raise InputError(f"--rank cannot be {rank!r}. Give a whole number from 1, such as 16.")
    return parse_size(shard_size, "--shard-size")


def text_source(arguments: Mapping[str, Any]) -> TextSource:
    keys = ("texts", "columns", "groups", "queries", "top_k", "seed", "progress")
    given = {key: value for key in keys if (value := arguments.get(key)) is not None}
    lang, finder = _lang(arguments), arguments.get("finder")
    if finder not in (None, *FINDERS):
        raise unknown_name("finder", str(finder), FINDERS)
    source = TextSource(**given, question=_question(arguments), lang=lang, finder=finder)
    if source.top_k is not None and (not isinstance(source.top_k, int) or source.top_k < 1):
        raise InputError(f"--top-k cannot be {source.top_k}. Use 1 or more, or leave it out.")
    if source.columns and source.texts is None:
        raise InputError("--column names the columns of a file. Give one with --texts.")
    if source.is_given and arguments.get("pairs") is not None:
        raise InputError("--pairs cannot go with --texts or --groups. Run them one at a time.")
    return source


def task_of(arguments: Mapping[str, Any]) -> str | None:
    """A template asks for decisions, and so does a server, unless it is only to generate."""
    if (given := arguments.get("task")) is not None:
        return str(given).strip().lower().replace("_", "-")
    if arguments.get("template") is not None:
        return DECISION
    is_served = arguments.get("endpoint") is not None
    return DECISION if is_served and (arguments.get("answers") or not _writes(arguments)) else None


def _writes(arguments: Mapping[str, Any]) -> bool:
    return "generation" in names(arguments.get("bench"))


def _question(arguments: Mapping[str, Any]) -> Question | None:
    keys = ("answers", "system", "template", "field", "thinking")
    given = {key: value for key in keys if (value := arguments.get(key)) not in (None, False)}
    decides, writes = task_of(arguments) == DECISION, _writes(arguments)
    allowed = ["system"] if (writes and arguments.get("chat")) or not given.get("system") else []
    if not decides and (unread := [key for key in given if key not in allowed]):
        raise InputError(
            f"--{unread[0]} says how a chat model is asked. Add --task decision, or for --system "
            "alone, --bench generation --chat."
        )
    is_untranslated = arguments.get("texts") is None and _lang(arguments) not in (None, "en")
    if decides and (arguments.get("pairs") is not None or is_untranslated):
        raise InputError(
            "--task decision reads no --pairs, and its built-in questions are in English. Give "
            "your prompts with --texts."
        )
    return Question.of(**given) if decides or writes else None


def _lang(arguments: Mapping[str, Any]) -> str | None:
    return None if (given := arguments.get("lang")) is None else language_code(str(given))


def sampling_of(arguments: Mapping[str, Any]) -> Sampling:
    get = arguments.get
    limit, seed, bias, lang = get("limit"), get("seed", 0), get("bias"), _lang(arguments) or "en"
    if limit is not None and limit < 1:
        raise InputError(f"--limit cannot be {limit}. Use 1 or more, or leave it out.")
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed cannot be {seed}. Use a whole number from 0 to 2**63 - 1.")
    if lang not in builtin.LANGUAGES and get("texts") is not None:
        lang = "en"  # It is the language of the texts, and the built-in sets have none in it.
    if lang not in builtin.LANGUAGES:
        raise InputError(
            f"There are no built-in sets in {lang!r}. Use --lang {' or '.join(builtin.LANGUAGES)}; "
            "pairs or a file of groups in any language can be given with --pairs."
        )
    return Sampling(limit, seed, tuple(dict.fromkeys(map(canonical, names(bias)))), lang)
