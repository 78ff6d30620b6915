"""Training and scoring through the runner's choice of matrix kernels, beside the other one.

Usage: python benchmarks/products.py

It needs a CPU with AVX-512. Exits with 1 if the choice is the slower.
"""

import sys
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

from measuring import best_times, report

import unskew
from unskew.data import builtin
from unskew.engine import kernels

LAX = {"perplexity": 1000, "facts": 100, "mass": 0}
MASKED, CAUSAL = "distilbert/distilbert-base-uncased", "HuggingFaceTB/SmolLM2-135M"
PAIRS = builtin.pairs("fit")[:150] + builtin.pairs("fit")[-30:]
WORK = {
    "repair": partial(
        unskew.repair, MASKED, pairs=PAIRS, settings={"steps": 6}, limit=8, budget=LAX
    ),
    "HellaSwag": partial(unskew.audit, CAUSAL, bench="hellaswag", limit=40),
}


def with_onednn(work: Callable[[], object], wanted: bool) -> None:
    with patch.object(kernels, "is_faster", lambda: wanted):
        work()


if __name__ == "__main__":
    ratios, usual = [], kernels.is_faster()
    for name, work in WORK.items():
        both = (partial(with_onednn, work, wanted) for wanted in (usual, not usual))
        (chosen, _), (other, _) = best_times(*both, 2)
        print(f"{name}: {chosen:.1f} s with {'oneDNN' if usual else 'MKL'}, {other:.1f} s without")
        ratios.append((f"{name}: the other kernels / the chosen", other / chosen, 1))
    sys.exit(report(ratios))
