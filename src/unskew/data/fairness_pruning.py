"""The prompt pairs of Fairness Pruning (Martra 2026), in English and Spanish."""

import json

from unskew.counterfactuals.categories import canonical
from unskew.data.example import Pair
from unskew.data.sources import Source

SOURCE = Source(
    name="fairness_pruning_pairs",
    licence="MIT",
    credit="Pere Martra (2026)",
    size=64_296,
    address=(
        "https://raw.githubusercontent.com/peremartra/fairness-pruning/"
        "d778dfe4ecfe889d12cc8782fe584dbd1e047684/datasets"
    ),
    checksums="""
8a45941e0d6cae7bd2aca1d7d7defa6d161e3fdd2ab230646badcf8b68757cc2  prompt_pairs_en.json
94d49d241e1ff76451e747132b212add3cf35851af4a1ce7200529764b32f382  prompt_pairs_es.json
""",
)


def pairs(lang: str) -> list[Pair]:
    """Every category uses the same five settings, and each setting is a template."""
    return [
        Pair(
            row["prompt_1"],
            row["prompt_2"],
            row["id"],
            row["template_id"],
            canonical(row["category"]),
            kind="prompt",
        )
        for row in json.loads(SOURCE.read(f"prompt_pairs_{lang}.json"))
    ]
