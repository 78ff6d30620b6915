"""Runs whose result must not depend on processes, devices or memory.

Usage, with or without a launcher: shared_runs.py OUT LANGUAGE_MODEL CLASSIFIER
"""

import os
import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock, patch

import pytest
from samples import LAX, PROMPTS, QUICK
from tiny import save_classifier, save_model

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
RUNS = {"audit": partial(unskew.audit, pairs=PAIRS + PROMPTS, limit=20)}
for level in ("heads", "neurons", "weights"):
    RUNS[level] = partial(unskew.locate, level=level, pairs=PAIRS[:9] + PROMPTS[:1], top=3)
for name, options in REPAIRS.items():
    RUNS[name] = partial(unskew.repair, **({"pairs": PAIRS} | options), budget=LAX, limit=8)
RUNS |= {f"classifier-{name}": RUNS[name] for name in ("audit", "balance")}
OF_WEIGHTS = ("weights", "pcgu", "cosine", "cda")
SAVE = {"language-model": save_model, "classifier": save_classifier}


def model_for(run, folder, family):
    return (save_classifier if run.startswith("classifier") else save_model)(folder, family)


def figures(record):
    estimates = (each for m in record.measures for each in (m.base, m.patched) if each)
    return [each.value for each in estimates] + [site.score for site in record.sites]


def assert_same(found, expected):
    # Pairs that share a prefix in one batch share its gradient, so `balance` starts a little apart.
    assert figures(found) == pytest.approx(figures(expected), rel=5e-3, abs=3e-3)
    assert [(s.layer, s.index) for s in found.sites] == [(s.layer, s.index) for s in expected.sites]


def compare_with_one_process_failing(model, out):
    failing = Mock(side_effect=unskew.InputError("Only here."))
    with patch("unskew.methods.adapter.adapters", failing if rank == "1" else adapters):
        options = {"settings": QUICK, "pairs": PAIRS, "budget": LAX, "limit": 8}
        unskew.compare(model, methods="adapter,balance", out=out, **options)


if __name__ == "__main__":
    from unskew.training.trainable import adapters

    (out, model, classifier), rank = map(Path, sys.argv[1:]), os.environ.get("RANK", "0")
    passages, controls, opinions = builtin.passages, builtin.controls, builtin.opinions
    builtin.passages = lambda *of, **how: passages(*of, **how)[:5]
    builtin.controls = lambda lang: controls(lang)[:6]
    builtin.opinions = lambda split: opinions(split)[:5]
    forward, tokens = Forward.inputs, []

    def counted(self, batch):
        tokens.append(batch.tokens.size)
        return forward(self, batch)

    Forward.inputs = counted
    for name, run in RUNS.items():
        run(classifier if name.startswith("classifier") else model, out=out / name)
    (out / f"tokens-{rank}").write_text(str(sum(tokens)))
    if "RANK" in os.environ:
        compare_with_one_process_failing(model, out / "compare")
