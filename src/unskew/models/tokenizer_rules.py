"""Rules that rewrite a text inside its tokenizer, before the text is split into tokens."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from tokenizers import Regex, normalizers
from transformers import PreTrainedTokenizerBase

from unskew.errors import InputError

_RULES = "_unskew_rules"
_SAMPLE = "Dr. Zoë O'Neill (58) thanked her uncle, DANIEL OKAFOR.\n  Write to d.okafor@example.com."


@dataclass(frozen=True)
class TokenizerRule:
    """A `Replace` normaliser of the tokenizers library: every match becomes `replacement`."""

    category: str
    """The bias category that the rule hides, such as "gender"."""
    pattern: str
    """A regular expression in Oniguruma's syntax. The replacement cannot refer to its groups."""
    replacement: str
    credit: str = ""
    """The sources of the word lists in the pattern, which an export's model card repeats."""

    @property
    def normalizer(self) -> normalizers.Replace:
        return _compiled(self.pattern, self.replacement)


@lru_cache(maxsize=256)
def _compiled(pattern: str, replacement: str) -> normalizers.Replace:
    return normalizers.Replace(Regex(pattern), replacement)


def rewritten(text: str, rules: Sequence[TokenizerRule]) -> str:
    """Return the text as a model reads it under these rules."""
    for rule in rules:
        text = rule.normalizer.normalize_str(text)
    return text


def active_rules(tokenizer: PreTrainedTokenizerBase) -> tuple[TokenizerRule, ...]:
    return tuple(vars(tokenizer).get(_RULES, ()))


@contextmanager
def rules_applied(
    tokenizer: PreTrainedTokenizerBase, rules: Sequence[TokenizerRule]
) -> Iterator[None]:
    """Run the rules before the tokenizer's own normalisers, and after rules applied earlier.

    Meanwhile `save_pretrained` writes files that keep the rules when they are loaded.
    """
    if not rules:
        yield
        return
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(
            f"A {type(tokenizer).__name__} cannot hold the patch's tokenizer rules, because it is "
            "not built on the tokenizers library. Use the model's fast tokenizer."
        )
    backend, earlier = tokenizer.backend_tokenizer, active_rules(tokenizer)
    original, steps = backend.normalizer, _normalizers(tokenizer)
    steps[len(earlier) : len(earlier)] = (rule.normalizer for rule in rules)
    backend.normalizer = normalizers.Sequence(steps)
    attributes = vars(tokenizer)
    attributes[_RULES] = (*earlier, *rules)
    # save_pretrained() calls this after it writes the settings, and before it uploads them.
    attributes["_save_pretrained"] = partial(_save_for_the_generic_class, tokenizer)
    try:
        yield
    finally:
        backend.normalizer, attributes[_RULES] = original, earlier
        if not earlier:
            del attributes[_RULES], attributes["_save_pretrained"]


def keeps_rules(loaded: PreTrainedTokenizerBase, patched: PreTrainedTokenizerBase) -> bool:
    """Whether a tokenizer that was loaded from files starts with the patched tokenizer's rules.

    It must also give the same inputs to the model, for one text and for a pair of texts.
    """
    wanted = [rule.normalizer.__getstate__() for rule in active_rules(patched)]
    if wanted and [step.__getstate__() for step in _normalizers(loaded)[: len(wanted)]] != wanted:
        return False
    return loaded.chat_template == patched.chat_template and all(
        dict(loaded(*texts, verbose=False)) == dict(patched(*texts, verbose=False))
        for texts in ([_SAMPLE], [_SAMPLE, _SAMPLE])
    )


def _normalizers(tokenizer: PreTrainedTokenizerBase) -> list[Any]:
    found = tokenizer.backend_tokenizer.normalizer
    steps: Any = found if isinstance(found, normalizers.Sequence) else [found]
    return [step for step in steps if step is not None]


def _save_for_the_generic_class(tokenizer: Any, file_names: Sequence[str], **options: Any) -> Any:
    """Name the one class that transformers 4 and 5 both build from tokenizer.json alone.

    Classes such as BertTokenizer build their own normaliser, and would silently drop the rules.
    """
    file = Path(file_names[0])
    settings = json.loads(file.read_bytes()) | {"tokenizer_class": "PreTrainedTokenizerFast"}
    settings.pop("auto_map", None)
    for name in ("model_input_names", "padding_side", "truncation_side"):  # The class gave these.
        settings[name] = getattr(tokenizer, name)
    if isinstance(settings.get("extra_special_tokens"), list):  # transformers 4 fails on a list.
        settings["additional_special_tokens"] = settings.pop("extra_special_tokens")
    file.write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    return type(tokenizer)._save_pretrained(tokenizer, file_names=file_names, **options)
