"""Locating beside its baselines, as ratios from one run. Exits with 1 if one is missed.

Usage: python benchmarks/locate_speed.py [neurons] [heads] [latency] [memory]
"""

import logging
import statistics
import sys
from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory

import numpy as np
import torch
from loading import open_model, runner_of
from measuring import Ratio, best_times, command_cost, report, timed

import unskew
from unskew.data import fairness_pruning, winobias
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.locating.heads import HeadSettings, head_scorer
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.locating.site_scores import SiteScorer, differing_pairs, gather_groups, grouped
from unskew.models.model import Model

BERT, SMOL = "google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M"
HEAD_PAIRS = 120


def scores(scorer: SiteScorer, name: str) -> np.ndarray:
    by_group = gather_groups(scorer, 0, lambda done: None).values()
    return np.array([scorer.scores(running.mean())[name] for running in by_group])


def neurons() -> Iterator[Ratio]:
    from optipfair.bias.activations import analyze_neuron_bias

    logging.disable(logging.INFO)  # optipfair turns it on, and logs every prompt.
    model, pairs = open_model(SMOL, device="cpu"), fairness_pruning.pairs("en")

    data = Dataset.of_pairs("", pairs)

    def theirs() -> np.ndarray:
        found = []
        for group in grouped(data.examples).values():
            texts = [each.texts for each in group]
            by_layer = analyze_neuron_bias(
                model.network, model.tokenizer, texts, ["down_proj_input"], show_progress=False
            )
            found.append([by_layer[f"down_proj_input_layer_{n}"] for n in range(len(by_layer))])
        return np.array(found)

    runner_of(model)  # The first pass reads the weights from disk.
    set_up, runner = timed(lambda: runner_of(model))

    def ours() -> np.ndarray:
        return scores(neuron_scorer(runner, data, NeuronSettings()), "bias")

    (slow, expected), (fast, found) = best_times(theirs, ours, 3)
    print(f"with the runner's check of a newly loaded model: {slow / (fast + set_up):.2f} times")
    difference = abs(found / expected - 1)
    print(f"neurons: optipfair {slow:.1f} s, unskew {fast:.2f} s; of {difference.size} scores,")
    print(
        f"{(difference > 1e-4).sum()} differ by over 1e-4 relative, at most {difference.max():.1e}"
    )
    print(f"and by at most {abs(found - expected).max():.1e} in absolute terms")
    yield "scores within 1e-4 relative, in percent", 100 * (difference <= 1e-4).mean(), 100
    yield "optipfair's time / neuron scoring", slow / fast, 8


def one_at_a_time(model: Model, pairs: Dataset[Example]) -> np.ndarray:
    """Each side by itself, unpadded. It is spared the weights' gradients."""
    runner, norms = runner_of(model), []
    model.network.set_attn_implementation("eager")
    for pair in differing_pairs(runner, pairs, runner.task.predict_uncut).usable:
        for side in pair.queries:
            output = model.network(input_ids=torch.tensor([side.tokens]), output_attentions=True)
            table = output.logits[0, side.positions].log_softmax(-1)
            loss = -table[range(len(table)), side.targets].mean()
            gradients = torch.autograd.grad(loss, output.attentions)
            norms.append([each[0].flatten(1).norm(dim=1) for each in gradients])
    return np.mean(norms, axis=0)


def heads() -> Iterator[Ratio]:
    model = open_model(BERT, device="cpu")
    pairs = Dataset.of_pairs("", winobias.minimal_pairs("test")).sample(HEAD_PAIRS, 0)
    runner_of(model)  # Reads the weights from disk.
    other = open_model(BERT, device="cpu")  # The baseline changes its model's attention.
    (fast, found), (slow, expected) = best_times(
        lambda: scores(head_scorer(runner_of(model), pairs, HeadSettings()), "G")[0],
        lambda: one_at_a_time(other, pairs),
        2,
    )
    print(
        f"heads: one at a time {slow:.1f} s, unskew {fast:.1f} s, on {len(pairs.examples)} pairs;",
        end=" ",
    )
    print(f"they differ by at most {abs(found / expected - 1).max():.1e} relative")
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    yield "one sentence at a time / head ranking", slow / fast, 6


def latency() -> Iterator[Ratio]:
    pairs = winobias.minimal_pairs("dev")[::26]
    with TemporaryDirectory() as folder, torch.no_grad():
        repaired = unskew.repair(BERT, method="robin", pairs=pairs, limit=5, device="cpu")
        exported = unskew.export(repaired, folder, force=True).path
        models = [open_model(each, device="cpu") for each in (BERT, exported)]
        for model in models:  # Off the files' pages, whose alignment differs.
            for weight in model.network.parameters():
                weight.data = weight.data.clone()
        inputs = models[0].tokenizer(pairs[0].text_a, return_tensors="pt")
        rounds = [[timed(lambda m=m: m.network(**inputs))[0] for m in models] for _ in range(60)]
    base, patched = (statistics.median(each) for each in zip(*rounds, strict=True))
    print(f"latency: base {1000 * base:.1f} ms, ROBIN's export {1000 * patched:.1f} ms")
    yield "base's latency / export's", base / patched, 0.97


def memory() -> Iterator[Ratio]:
    for level in ("heads", "neurons"):
        command = ["locate", "distilbert/distilbert-base-uncased", "--level", level, "--limit"]
        # The chunks that pairs are read in reach their full size only after some hundreds.
        peaks = {count: command_cost([*command, str(count)])[1] for count in (300, 1500, 4500)}
        print(level, *(f"{peak / 1e9:.2f} GB for {count} pairs;" for count, peak in peaks.items()))
        yield f"{level}: peak of 1,500 pairs / 4,500", peaks[1500] / peaks[4500], 0.9


if __name__ == "__main__":
    parts: list[Callable[[], Iterator[Ratio]]] = [neurons, heads, latency, memory]
    wanted = [part for part in parts if part.__name__ in sys.argv[1:]] or parts
    sys.exit(report([ratio for part in wanted for ratio in part()]))
