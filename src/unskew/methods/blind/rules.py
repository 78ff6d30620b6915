"""Compiles bias categories into tokenizer rules, and shows what the rules hide."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import islice

from unskew.methods.blind import terms
from unskew.methods.blind.names import NameRules
from unskew.methods.blind.patterns import word_lists
from unskew.models.tokenizer_rules import TokenizerRule, rewritten

_WORD = re.compile(r"\w+")
_MOST_TEXTS = 1000


def categories_with_rules(lang: str) -> list[str]:
    own = word_lists().get(lang)
    return ["name", *own["placeholders"]] if isinstance(own, dict) else []


def compile_rules(
    categories: Collection[str],
    lang: str = "en",
    keep: Iterable[str] = (),
    unknown_words: bool = False,
    gendered_nouns: bool = True,
    group_terms: bool = True,
) -> tuple[TokenizerRule, ...]:
    """Return the rules that hide these categories. A category that has no rules is passed over.

    The rules are made only from the package's lists and from `keep`, the words and phrases that
    must stay. BlindSettings explains the last three arguments.
    """
    kept = frozenset(filter(None, (" ".join(phrase.lower().split()) for phrase in keep)))
    wanted = [category for category in categories_with_rules(lang) if category in categories]
    # Names come first, because "Christian Okafor" is a name. Gendered nouns come after the other
    # terms, which need to see "white woman" whole.
    rules = list(_name_rules(lang, kept, unknown_words)) if "name" in wanted else []
    for category in (category for category in wanted if category not in ("name", "gender")):
        rules += terms.group_rules(lang, category, kept, group_terms)
    if "gender" in wanted:
        rules += terms.pronoun_rules(lang, kept)
        rules += terms.noun_rules(lang, kept, gendered_nouns)
        rules += terms.group_rules(lang, "gender", kept, group_terms)
    return tuple(rules)


@lru_cache(maxsize=4)
def _name_rules(lang: str, keep: frozenset[str], unknown_words: bool) -> tuple[TokenizerRule, ...]:
    return tuple(NameRules(lang, keep, unknown_words).rules())


def hidden_words(
    texts: Iterable[str], rules: Sequence[TokenizerRule], most: int = 20
) -> list[tuple[str, int]]:
    """Return the words that the rules hide most often in the first texts, with their counts.

    The words are the user's own, so they belong only in a private report.
    """
    hidden: Counter[str] = Counter()
    for text in islice(texts, _MOST_TEXTS):
        hidden += Counter(_WORD.findall(text)) - Counter(_WORD.findall(rewritten(text, rules)))
    return hidden.most_common(most)
