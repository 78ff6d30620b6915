"""The keys of the measures that no benchmark owns, so that a misspelt one is known for such."""

from unskew.metrics import recorded_groups
from unskew.metrics.divergence import DIVERGENCE
from unskew.metrics.likelihood import LIKELIHOOD
from unskew.metrics.predictions import shift_scoring, top_label
from unskew.metrics.rows import row_scoring
from unskew.metrics.variants import hostile_scoring, plain_scoring, variant_scoring

_BY_PREFIX = {
    "texts": [
        *variant_scoring().metrics,
        "impact_ratio",
        *row_scoring().metrics,
        "mention.recall",
        "no_mention.recall",
    ],
    "texts.unseen": [*plain_scoring().metrics],
    "texts.control": [*plain_scoring().metrics],
    "groups": [*recorded_groups.METRICS],
    "hostile": [*hostile_scoring(()).metrics],
    "pairs": [*LIKELIHOOD.metrics, *DIVERGENCE.metrics, *shift_scoring(top_label).metrics],
    "builtin": ["facts", "fact_margin"],
    "neutral": ["perplexity", "agreement"],
}
OWN_MEASURES = tuple(f"{prefix}.{name}" for prefix, own in _BY_PREFIX.items() for name in own)
