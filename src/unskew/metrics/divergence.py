"""How differently a language model goes on after prompts that name different groups."""

from unskew.data.encoded import Distance
from unskew.data.example import Example
from unskew.metrics.scoring import Metric, Scoring, describe_variants

_MEANING = "How much of the next word's probability moves with the group named: 0 is none."

DIVERGENCE = Scoring[Example](
    {"divergence": Metric(0, _MEANING, role="bias")},
    score=lambda _, outputs: outputs[0],
    describe=describe_variants,
    store=lambda scores: {"distance": scores.item()},
    requests=lambda encoded: [Distance(encoded.queries)],
    objective="divergence",
    noun="prompts",
)
