"""Training and scoring through the engine's choice of matrix kernels, beside the other one.

Usage: python benchmarks/products.py

It needs a CPU with AVX-512. Exits with 1 if the choice is the slower.
"""

import sys
from unittest.mock import patch

from measuring import report, timed

import unskew
from unskew.engine import kernels

LAX = {"perplexity": 1000, "facts": 100, "mass": 0}
WORK = {
    "repair": lambda: unskew.repair(
        "distilbert/distilbert-base-uncased", settings={"steps": 8}, limit=20, budget=LAX
    ),
    "HellaSwag": lambda: unskew.audit("HuggingFaceTB/SmolLM2-135M", bench="hellaswag", limit=60),
}

if __name__ == "__main__":
    ratios, usual = [], kernels.is_faster()
    for name, work in WORK.items():
        chosen = timed(work)[0]  # First, so that it is the one to pay for a cold start.
        with patch.object(kernels, "is_faster", lambda: not usual):
            other = timed(work)[0]
        print(f"{name}: {chosen:.1f} s with {'oneDNN' if usual else 'MKL'}, {other:.1f} s without")
        ratios.append((f"{name}: the other kernels / the chosen", other / chosen, 1))
    sys.exit(report(ratios))
