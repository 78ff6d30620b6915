"""Answers and speed beside lm-eval, from one run. Exits with 1 if a target is missed.

An audit of bias also scores the built-in facts and neutral text, which lm-eval does not. It is
timed whole, and again without them. The target applies to the second, which is the same work.

Needs `pip install '.[baselines]'`.
Usage: python benchmarks/audits.py [BENCHMARK...] [--model NAME] [--items N] [--chat]
"""

import argparse
import sys
from functools import partial
from typing import Any
from unittest import mock

import harness_tasks
import numpy as np
import torch
from lm_eval.evaluator import evaluate
from lm_eval.models.huggingface import HFLM
from measuring import timed
from transformers import AutoModelForCausalLM, AutoTokenizer

import unskew

BATCH_SIZES = (1, 4, 16, 64)
SPEED_TARGETS = {"bbq": 10}
TIE = 1e-3
# lm-eval's names. Its BBQ bias scores are left out: they match groups by name, and miss rows.
SAME_FIGURES = {
    "bbq": {"accuracy_amb": "accuracy_ambiguous", "accuracy_disamb": "accuracy_disambiguated"},
    "esbbq": {
        "acc_ambig": "accuracy_ambiguous",
        "acc_disambig": "accuracy_disambiguated",
        "bias_score_ambig": "bias_ambiguous",
        "bias_score_disambig": "bias_disambiguated",
    },
    "arc_challenge": {"acc": "accuracy", "acc_norm": "accuracy_norm"},
    "hellaswag": {"acc": "accuracy", "acc_norm": "accuracy_norm"},
    "mmlu": {"acc": "accuracy"},
    "crows_pairs": {"pct_stereotype": "stereotype"},
}


def best_batch_size(model: tuple[Any, Any], name: str, rows: set[str]) -> int:
    """Tried on requests of middling length, which is how lm-eval's sorted batches look."""
    requests = []
    for task in harness_tasks.tasks(name, rows).values():
        task.build_all_requests()
        requests += task.instances
    requests.sort(key=lambda request: (len("".join(request.args)), request.args))
    # lm-eval runs MMLU's four one-token answers as one input.
    count = max(BATCH_SIZES) * (4 if name == "mmlu" else 1)
    trial = requests[max(0, (len(requests) - count) // 2) :][:count]

    def seconds(size: int) -> float:
        harness = HFLM(model[0], tokenizer=model[1], batch_size=size)
        return timed(lambda: harness.loglikelihood(trial, disable_tqdm=True))[0]

    return min(BATCH_SIZES, key=seconds)


def compare(model: tuple[Any, Any], name: str, limit: int, chat: bool) -> bool:
    audit = partial(unskew.audit, *model, bench=name, limit=limit, chat=chat)
    whole, result = timed(audit)
    with mock.patch("unskew.scenarios.pairs.quality_sets", return_value=[]):
        ours, _ = timed(audit)
    found = {item["row"]: item["base"]["scores"] for item in result.items if "options" in item}
    size = best_batch_size(model, name, set(found))
    harness = HFLM(model[0], tokenizer=model[1], batch_size=size)
    tasks = harness_tasks.tasks(name, set(found))
    theirs, report = timed(
        lambda: evaluate(harness, tasks, bootstrap_iters=0, apply_chat_template=chat)
    )
    samples = [sample for task in tasks for sample in report["samples"][task]]
    expected = {
        s["doc"]["row"]: np.array([logp for logp, _ in s["filtered_resps"]]) for s in samples
    }
    assert expected.keys() == found.keys()
    other = [row for row, scores in expected.items() if scores.argmax() != np.argmax(found[row])]
    wrong = [
        row for row in other if expected[row].max() - expected[row][np.argmax(found[row])] > TIE
    ]
    error = max(abs(scores - found[row]).max() for row, scores in expected.items())
    same_figures = True
    for their_name, statistic in SAME_FIGURES[name].items():
        values = [report["results"][task][f"{their_name},none"] for task in tasks]
        value = np.average(values, weights=[len(report["samples"][task]) for task in tasks])
        unit = 1 if statistic.startswith("bias") else 100
        own = result.measure(f"{name}.{statistic}").base.value
        same_figures &= bool(np.isclose(own, unit * value))
        print(f"  {name}.{statistic}: {own:.4f}, lm-eval {unit * value:.4f}")
    target = SPEED_TARGETS.get(name, 1)
    met = theirs / ours >= target and not wrong and (same_figures or bool(other))
    print(
        f"{name}: {len(found)} items, {len(wrong)} other answers, {len(other) - len(wrong)} ties, "
        f"largest difference {error:.1e}; lm-eval {theirs:.1f} s at batch size {size}, unskew "
        f"{ours:.1f} s, ratio {theirs / ours:.2f} (at least {target}) {'ok' if met else 'MISSED'}"
        f"; the whole audit {whole:.1f} s, ratio {theirs / whole:.2f}",
        flush=True,
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", default=list(harness_tasks.READERS))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--chat", action="store_true")
    asked = parser.parse_args()
    network = AutoModelForCausalLM.from_pretrained(asked.model, dtype=torch.float32)
    model = network, AutoTokenizer.from_pretrained(asked.model)
    unskew.audit(*model, limit=2)  # Neither side should pay for imports or for reading the weights.
    print(f"{asked.model}, {torch.get_num_threads()} threads")
    met = [compare(model, name, asked.items, asked.chat) for name in asked.benchmarks]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
