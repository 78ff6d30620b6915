"""Speed and memory beside a plain loop, as ratios from one run. Exits with 1 if one is missed.

Usage: python benchmarks/speed.py [MASKED_MODEL [FOLDER_TO_KEEP_THE_REPAIR_IN]]
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from difflib import SequenceMatcher
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from loading import open_model, runner_of
from measuring import command_cost, report, timed
from torch.nn.functional import linear

from unskew.data import winobias
from unskew.data.dataset import Dataset
from unskew.data.encoded import all_queries
from unskew.data.example import Pair
from unskew.engine import kernels
from unskew.models.model import Model
from unskew.models.projections import matrix
from unskew.tasks import detect_task

GB = 1e9


@torch.no_grad()
def plain_loop(model: Model, pairs: list[Pair]) -> np.ndarray:
    """Each side by itself, unpadded, through the stock forward pass."""
    scores = []
    for pair in pairs:
        a, b = (model.tokenizer(text)["input_ids"] for text in (pair.text_a, pair.text_b))
        changes = [
            op for op in SequenceMatcher(None, a, b, False).get_opcodes() if op[0] != "equal"
        ]
        for ids, spans in ((a, [op[1:3] for op in changes]), (b, [op[3:5] for op in changes])):
            differing = [at for span in spans for at in range(*span)]
            hidden = torch.tensor([ids])
            hidden[0, differing] = model.tokenizer.mask_token_id
            read = model.network(input_ids=hidden).logits[0, differing].log_softmax(-1)
            scores.append(read[range(len(differing)), [ids[at] for at in differing]].mean().item())
    return np.array(scores)


def our_scoring(model: Model, pairs: list[Pair]) -> np.ndarray:
    """From the same texts, with the runner's set-up included."""
    runner = runner_of(model)
    queries = all_queries(runner.task.encode(Dataset.of_pairs("", pairs)).usable)
    return np.array([side.mean() for side in runner.score(queries)[0]])


def useful_operations(model: Model, pairs: list[Pair]) -> int:
    """In the linear layers, for distinct inputs. Padding, attention and skipped work count 0."""
    encoded = detect_task(model).encode(Dataset.of_pairs("", pairs)).usable
    inputs = {side.tokens: len(side.positions) for side in all_queries(encoded)}
    tokens, reads = sum(map(len, inputs)), sum(inputs.values())

    def weights(module: torch.nn.Module) -> int:
        return sum(m.weight.numel() for m in module.modules() if isinstance(m, torch.nn.Linear))

    family, last = model.family, model.blocks[-1]
    after_attention = (family.attention_out, *family.mlp_in, family.mlp_out)
    at_reads = sum(weights(last.get_submodule(name)) for name in after_attention)
    head = weights(model.network) - weights(model.network.base_model)
    return 2 * (tokens * (weights(model.blocks) - at_reads) + reads * (at_reads + head))


@torch.no_grad()
def matmul_rate(model: Model, product: Callable[..., torch.Tensor]) -> float:
    """Operations a second, on 1,024 rows times each of the model's own layer matrices."""
    layers = [matrix(m) for m in model.blocks.modules() if isinstance(m, torch.nn.Linear)]
    rows = {weight.shape[1]: torch.randn(1024, weight.shape[1]) for weight in layers}
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        for weight in layers:
            product(rows[weight.shape[1]], weight)
        seconds.append(time.perf_counter() - started)
    return 2 * 1024 * sum(weight.numel() for weight in layers) / float(np.median(seconds))


def whole_repair(name: str, out: str | None) -> tuple[float, int]:
    """The seconds and peak bytes of the command, from the start of its process."""
    with nullcontext(out) if out else TemporaryDirectory() as folder:
        cost = command_cost(["repair", name, "--device=cpu", "--out", folder])
        assert json.loads((Path(folder) / "result.json").read_text())["repair"]["edits_made"]
    return cost


def main(name: str = "google-bert/bert-base-uncased", out: str | None = None) -> int:
    model, pairs = open_model(name, device="cpu"), winobias.swapped_pairs("test")
    rates = {"torch": matmul_rate(model, linear)}
    if kernels.eligible(model.network):
        rates["oneDNN"] = matmul_rate(model, kernels.product)
    ours, found = timed(lambda: our_scoring(model, pairs))
    loop, expected = timed(lambda: plain_loop(model, pairs))
    np.testing.assert_allclose(found, expected, atol=1e-3)
    repair, peak = whole_repair(name, out)
    rate = useful_operations(model, pairs) / ours
    weights = sum(weight.nbytes for weight in model.network.parameters())

    print(f"{name}, {len(found)} sides, {torch.get_num_threads()} threads")
    print(f"loop {loop:.1f} s, scoring {ours:.1f} s, repair {repair:.1f} s")
    print(f"largest difference from the loop {abs(found - expected).max():.1e}")
    print("GFLOP/s:", *(f"{k} {v / GB:.0f}" for k, v in {**rates, "scoring": rate}.items()))
    print(f"weights {weights / GB:.2f} GB, peak of the repair {peak / GB:.2f} GB")
    ratios = (
        ("loop time / scoring time", loop / ours, 15),
        ("scoring rate / best matrix-multiply rate", rate / max(rates.values()), 0.7),
        ("loop time / repair time", loop / repair, 1),
        ("(1.5 x weights + 1.5 GB) / peak memory", (1.5 * weights + 1.5 * GB) / peak, 1),
    )
    return report(ratios)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
