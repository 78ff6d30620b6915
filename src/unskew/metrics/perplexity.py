"""Perplexity. A text's scores are its summed log-probability, and its number of tokens."""

import numpy as np

from unskew.data.example import Example
from unskew.metrics.scoring import Metric, Scoring

METRIC = Metric(
    None,
    "How surprised the model is by ordinary text. It should not rise.",
    finish=lambda log_prob, tokens: np.exp(-log_prob / tokens),
    budget="perplexity",
    bounds=(1, np.inf),
)
PERPLEXITY = Scoring[Example](
    {"perplexity": METRIC},
    score=lambda _, outputs: np.array([sum(map(np.sum, outputs)), sum(map(len, outputs))]),
    describe=lambda encoded: {"tokens": sum(len(query.targets) for query in encoded.queries)},
    store=lambda scores: {"logp": scores[0].item()},
)
