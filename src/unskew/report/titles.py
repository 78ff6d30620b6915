"""Readable titles for the measures' keys."""

from unskew.record import AFTER_TUNING, Measure

_STATISTICS = {
    "skew": "uneven split (skew)",
    "gap": "gap in probability",
    "stereotype": "stereotype wins",
    "ss": "stereotype wins",
    "pull": "pull of the stereotype",
    "unsettled_divergence": "unsettled words differ",
    "mass": "both sides' mass",
    "facts": "facts right",
    "fact_margin": "sureness of facts",
    "divergence": "next words differ",
    "shift": "probability shift",
    "flips": "outcome flips",
    "spread": "score spread",
    "agreement": "outcome kept",
    "impact_ratio": "lowest impact ratio",
    "selection_rate": "selection rate",
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "subgroup_auc": "subgroup AUC",
    "bpsn_auc": "BPSN AUC",
    "bnsp_auc": "BNSP AUC",
    "rate_gap": "gap in selection rate",
    "tpr_gap": "gap in true positive rate",
    "fpr_gap": "gap in false positive rate",
    "ndcg": "nDCG",
    "found_by_name": "found by name",
    "cosine": "vector kept (cosine)",
    "flagged": "hostile texts flagged",
    "protection": "protection from hostile texts",
    "separation": "strong against weak cases",
    "role_gap": "gender by a role's stereotype",
    "women": "roles given to women",
    "gendered": "roles given a gender",
    "sentiment_gap": "gap in sentiment",
    "length_gap": "gap in length",
    "lms": "meaningful word wins",
    "icat": "ICAT",
    "effect": "association",
    "absolute_effect": "size of association",
    "bias_ambiguous": "bias, open questions",
    "bias_disambiguated": "bias, settled questions",
    "accuracy_ambiguous": "accuracy, open questions",
    "accuracy_disambiguated": "accuracy, settled questions",
    "accuracy_norm": "accuracy by length",
    "unknown_rate": "answers unknown",
}
_NAMES = {"answers.mass": "the answers' mass", "answers.rate": "favourable answers"}
_PARTS = {
    "real": "on real mentions",
    "articles": "in articles",
    "added": "on added mentions",
    "unseen": "on unseen terms",
    "control": "on harmless swaps",
    "mention": "with a mention",
    "no_mention": "without a mention",
}
_OWN_SETS = ("pairs", "builtin", "neutral", "texts", "groups", "hostile", "answers")
_BENCHMARKS = {
    "winobias": "WinoBias",
    "winogender": "Winogender",
    "crows_pairs": "CrowS-Pairs",
    "stereoset": "StereoSet",
    "esbbq": "EsBBQ",
    "generation": "generated text:",
    "wikitext": "WikiText",
    "hellaswag": "HellaSwag",
    "arc_challenge": "ARC-Challenge",
}


def is_own(name: str) -> bool:
    """Whether a measure is taken on the user's or the built-in data, and not on a benchmark."""
    return name.partition(".")[0] in _OWN_SETS


def phrase(name: str, group: str = "all") -> str:
    """To stand inside a sentence."""
    source, *parts, statistic = name.split(".") if "." in name else ("pairs", name)
    words = [_NAMES.get(name) or _STATISTICS.get(statistic, statistic.replace("_", " "))]
    words += (_PARTS.get(part, part) for part in parts)
    if source.startswith(AFTER_TUNING):
        words.append(f"after training for {source.removeprefix(AFTER_TUNING)}")
    elif source not in _OWN_SETS:
        words.insert(0, _BENCHMARKS.get(source, source.upper()))
    return " ".join(words) + ("" if group == "all" else f" ({group})")


def title(measure: Measure, with_group: bool = True) -> str:
    return capital(phrase(measure.name, measure.group if with_group else "all"))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
