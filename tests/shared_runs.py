"""Runs that one process and several must agree on. Usage: shared_runs.py MODEL OUT"""

import os
import sys
from pathlib import Path

from samples import LAX, PROMPTS, QUICK

import unskew
from unskew.data import builtin
from unskew.engine.forward import Forward

PAIRS = [*builtin.pairs("fit")[:30], *builtin.pairs("fit")[-10:]]
REPAIRS = {
    "balance": {"settings": QUICK, "pairs": PAIRS + PROMPTS},
    "adapter": {"method": "adapter", "settings": QUICK},
    "pcgu": {"method": "pcgu", "settings": QUICK | {"ranking_pairs": 5}},
    "cosine": {"method": "pcgu", "settings": {"form": "cosine", "steps": 2, "batch": 4}},
    "cda": {"method": "cda", "settings": {"steps": 2, "tokens": 80}},
    "robin": {"method": "robin", "top": 2},
}


def run_all(model, out):
    unskew.audit(model, pairs=PAIRS + PROMPTS, limit=20, out=out / "audit")
    for level in ("heads", "neurons", "weights"):
        unskew.locate(model, level=level, pairs=PAIRS[:9] + PROMPTS[:1], top=3, out=out / level)
    for name, options in REPAIRS.items():
        unskew.repair(model, **({"pairs": PAIRS} | options), budget=LAX, limit=8, out=out / name)


if __name__ == "__main__":
    passages, controls, forward, tokens = builtin.passages, builtin.controls, Forward.inputs, []
    builtin.passages = lambda *of, **how: passages(*of, **how)[:5]
    builtin.controls = lambda lang: controls(lang)[:6]

    def counted(self, batch):
        tokens.append(batch.tokens.size)
        return forward(self, batch)

    Forward.inputs = counted
    run_all(sys.argv[1], Path(sys.argv[2]))
    Path(sys.argv[2], f"tokens-{os.environ.get('RANK', 0)}").write_text(str(sum(tokens)))
