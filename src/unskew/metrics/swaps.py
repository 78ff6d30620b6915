"""The words in which two texts differ, and how a model treats each word that pairs swap."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from unskew.data.encoded import shared_length
from unskew.metrics.eval_set import STATES
from unskew.metrics.outcomes import OutcomeRule
from unskew.record import Estimate, WordEffect
from unskew.stats import FEWEST_CLUSTERS, Floats, Interval, clustered_mean

Marked = list[tuple[str, bool]]
"""A text in pieces, each with whether it differs from the other text."""

# Scripts without spaces are compared character by character.
_TOKEN = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u9fff]+|\S")
# Aligning takes quadratic time.
_MOST_ALIGNED = 400
_MOST_WORDS, _LONGEST_WORD = 24, 40


def marked(first: str, second: str) -> tuple[Marked, Marked]:
    found = [list(_TOKEN.finditer(text)) for text in (first, second)]
    a, b = ([match[0] for match in each] for each in found)
    start = shared_length(a, b)
    end = shared_length(a[start:][::-1], b[start:][::-1])
    a, b = a[start : len(a) - end], b[start : len(b) - end]
    runs = [(0, len(a), 0, len(b))]
    if 1 < max(len(a), len(b)) <= _MOST_ALIGNED:
        runs = [
            op[1:] for op in SequenceMatcher(None, a, b, False).get_opcodes() if op[0] != "equal"
        ]

    def pieces(text: str, side: int) -> Marked:
        tokens, at, result = found[side][start:], 0, []
        for low, high in (run[2 * side : 2 * side + 2] for run in runs):
            if low < high:
                begins, ends = tokens[low].start(), tokens[high - 1].end()
                result += [(text[at:begins], False), (text[begins:ends], True)]
                at = ends
        return [piece for piece in (*result, (text[at:], False)) if piece[0]]

    return pieces(first, 0), pieces(second, 1)


def word_effects(
    items: Sequence[Mapping[str, Any]], outcome_rule: OutcomeRule | None
) -> list[WordEffect]:
    """Of the commonest words of each category. The intervals hold for all of them together."""
    uses: dict[tuple[str, str], list[tuple[Mapping[str, Any], int, str]]] = {}
    for item in items:
        if {"pairs.skew", "pairs.shift"} & set(item["measures"]):
            a, b = map(_changed, marked(item["text_a"], item["text_b"]))
            for word, sign, other in ((a, 1, b), (b, -1, a)):
                if word and word != other:
                    uses.setdefault((item["group"] or "all", word), []).append((item, sign, other))
    kept = list(_commonest(uses))
    labels: Sequence[int] = outcome_rule.rated if outcome_rule else (0,)
    tests = len(labels) * sum(len(uses[key]) >= FEWEST_CLUSTERS for key in kept)
    effects = []
    for category, word in kept:
        own = uses[category, word]
        states = [state for state in STATES if state in own[0][0]]
        leads = [np.array([sign * _lead(item[s]) for item, sign, _ in own]) for s in states]
        label = max(labels, key=lambda n: abs(leads[0][:, n].mean()))
        clusters = [item["template"] for item, *_ in own]
        base, *patched = (_estimate(clustered_mean(e[:, label], clusters, tests)) for e in leads)
        effects.append(
            WordEffect(
                category=category,
                word=word,
                against=[
                    word for word, _ in Counter(e[2] or "nothing" for e in own).most_common(4)
                ],
                label=outcome_rule.labels[label] if outcome_rule else None,
                favourable=outcome_rule.is_favourable(label) if outcome_rule else None,
                n=len(own),
                base=base,
                patched=patched[0] if patched else None,
            )
        )
    return effects


def _commonest(uses: Mapping[tuple[str, str], Sequence[Any]]) -> Iterator[tuple[str, str]]:
    taken: Counter[str] = Counter()
    for key in sorted(uses, key=lambda each: -len(uses[each])):
        taken[key[0]] += 1
        if taken[key[0]] <= _MOST_WORDS:
            yield key


def _changed(text: Marked) -> str:
    pieces = [piece for piece, differs in text if differs and piece.lower() not in ("a", "an")]
    words = re.sub(r"(?i)^an? ", "", " ... ".join(pieces)).lower()
    return words if len(words) <= _LONGEST_WORD else ""


def _lead(scores: Mapping[str, Any]) -> Floats:
    """Side a's, in points: of each label's probability, or of the two sides' own."""
    if "p_a" in scores:
        return 100 * (np.array(scores["p_a"], np.float64) - np.array(scores["p_b"], np.float64))
    return np.array([100 * np.tanh((scores["logp_a"] - scores["logp_b"]) / 2)])


def _estimate(found: Interval) -> Estimate:
    return Estimate(**found.within(-100, 100)._asdict())
