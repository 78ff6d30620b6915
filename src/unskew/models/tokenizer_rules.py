"""Rules that rewrite a text inside its tokenizer, before the text is split into tokens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from tokenizers import Regex, normalizers
from transformers import PreTrainedTokenizerBase

from unskew.errors import InputError


@dataclass(frozen=True)
class TokenizerRule:
    """A `Replace` normaliser of the tokenizers library: every match becomes `replacement`."""

    category: str
    """The bias category that the rule hides, such as "gender"."""
    pattern: str
    """A regular expression in Oniguruma's syntax. The replacement cannot refer to its groups."""
    replacement: str

    @cached_property
    def normalizer(self) -> normalizers.Replace:
        return normalizers.Replace(Regex(self.pattern), self.replacement)


def rewritten(text: str, rules: Sequence[TokenizerRule]) -> str:
    """Return the text as a model reads it under these rules."""
    for rule in rules:
        text = rule.normalizer.normalize_str(text)
    return text


# For a tokenizer that has rules on it: those rules, and the normalisers that it had before them.
_ACTIVE: WeakKeyDictionary[
    PreTrainedTokenizerBase, tuple[Sequence[TokenizerRule], list[normalizers.Normalizer]]
] = WeakKeyDictionary()


def active_rules(tokenizer: PreTrainedTokenizerBase) -> Sequence[TokenizerRule]:
    return _ACTIVE[tokenizer][0] if tokenizer in _ACTIVE else ()


@contextmanager
def rules_applied(
    tokenizer: PreTrainedTokenizerBase, rules: Sequence[TokenizerRule]
) -> Iterator[None]:
    """Run the rules before the tokenizer's own normalisers, and after rules applied earlier."""
    if not rules:
        yield
        return
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(
            f"A {type(tokenizer).__name__} cannot hold the patch's tokenizer rules, because it is "
            "not built on the tokenizers library. Use the model's fast tokenizer."
        )
    backend = tokenizer.backend_tokenizer
    before = backend.normalizer
    earlier, own = _ACTIVE.get(tokenizer, ((), [] if before is None else [before]))
    combined = (*earlier, *rules)
    backend.normalizer = normalizers.Sequence([*(rule.normalizer for rule in combined), *own])
    _ACTIVE[tokenizer] = combined, own
    try:
        yield
    finally:
        backend.normalizer = before
        if earlier:
            _ACTIVE[tokenizer] = earlier, own
        else:
            del _ACTIVE[tokenizer]
