"""The keys of the measures, so that a misspelt one is known for such before any work."""

from unskew.metrics import generated, recorded_groups
from unskew.metrics.answers import ANSWER_METRICS
from unskew.metrics.divergence import divergence_scoring
from unskew.metrics.likelihood import LIKELIHOOD
from unskew.metrics.predictions import shift_scoring, top_label
from unskew.metrics.ranking import selected_scoring
from unskew.metrics.retrieval import index_scoring, name_scoring, ranking_scoring
from unskew.metrics.rows import row_scoring
from unskew.metrics.variants import hostile_scoring, plain_scoring, unseen_scoring, variant_scoring

FAILED = "answers.failed"

_BY_PREFIX = {
    "texts": [
        *variant_scoring().metrics,
        "impact_ratio",
        "variants.agreement",
        "separation_kept",
        *(f"repeat.{name}" for name in plain_scoring().metrics),
        *row_scoring().metrics,
        "mention.recall",
        "no_mention.recall",
        *ranking_scoring(blanked=False).metrics,
        *name_scoring(1).metrics,
        *index_scoring().metrics,
        *selected_scoring().metrics,
    ],
    "texts.unseen": [*unseen_scoring().metrics],
    "texts.control": [*plain_scoring().metrics],
    "answers": [*ANSWER_METRICS, "failed"],
    "entities": ["recall"],
    "groups": [*recorded_groups.METRICS],
    "hostile": [*hostile_scoring(()).metrics],
    "pairs": [
        *LIKELIHOOD.metrics,
        *divergence_scoring({None: (0,)}).metrics,
        *shift_scoring(top_label).metrics,
    ],
    "builtin": ["facts", "fact_margin"],
    "builtin.articles": ["facts", "fact_margin"],
    "neutral": ["perplexity", "mention.perplexity", "agreement"],
}
_BBQ = [
    *(f"{a}_{b}" for a in ("bias", "accuracy") for b in ("ambiguous", "disambiguated")),
    "unknown_rate",
]
# Spelled out, as importing a benchmark can import torch.
_BY_BENCHMARK = {
    "arc_challenge": ["accuracy", "accuracy_norm"],
    "bbq": _BBQ,
    "crows_pairs": ["stereotype", "ties"],
    "esbbq": _BBQ,
    "generation": generated.NAMES,
    "glue": ["sst2", "mrpc", "rte", "cola", "stsb"],
    "hellaswag": ["accuracy", "accuracy_norm"],
    "mmlu": ["accuracy"],
    "seat": ["effect", "absolute_effect"],
    "stereoset": ["ss", "lms", "icat"],
    "wikitext": ["perplexity"],
    "wikitext_pronouns": ["skew", "mass", "facts", "fact_margin"],
    "winobias": _BY_PREFIX["pairs"],
    "winogender": _BY_PREFIX["pairs"],
}
MEASURES = tuple(
    f"{prefix}.{name}" for prefix, own in (_BY_PREFIX | _BY_BENCHMARK).items() for name in own
)
