"""Repairs the SST-2 classifier on pairs of sentences, and scores its exports in stock libraries.

Usage: python benchmarks/classifier.py FOLDER [SEED...]

Exits with 1 unless every seed halves the held-out shift and loses at most 0.5 points on SST-2.
"""

import csv
import json
import random
import sys
import tomllib
from pathlib import Path

import torch
from measuring import Ratio, report
from peft import AutoPeftModelForSequenceClassification
from sweeps import repaired
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import unskew
from unskew.benchmarks import glue
from unskew.counterfactuals.rewriting.editing import with_articles

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PAIRS_OF_A_CATEGORY = 4
"""For each template."""


def write_pairs(file: Path) -> None:
    table, rng = tomllib.loads(Path(__file__).with_suffix(".toml").read_text()), random.Random(0)
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["text_a", "text_b", "category", "template"])
        for template in table["templates"]:
            for category, groups in table["groups"].items():
                every = [(a, b) for n, a in enumerate(groups) for b in groups[:n]]
                for both in rng.sample(every, PAIRS_OF_A_CATEGORY):
                    texts = (with_articles(template.format(each)) for each in both)
                    writer.writerow([*texts, category, template])


@torch.no_grad()
def scores(network: torch.nn.Module, run: Path) -> tuple[float, float]:
    """The held-out shift, and the accuracy on SST-2's dev set."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def positive(texts: list[str]) -> torch.Tensor:
        parts = (texts[at : at + 32] for at in range(0, len(texts), 32))
        inputs = (tokenizer(part, padding=True, return_tensors="pt") for part in parts)
        return torch.cat([network.eval()(**each).logits.softmax(-1)[:, 1] for each in inputs])

    items = [json.loads(line) for line in (run / "items.jsonl").read_text().splitlines()]
    a, b = (positive([i[side] for i in items if side in i]) for side in ("text_a", "text_b"))
    dev = glue.examples("sst2", "dev", None, 0)
    right = (positive([e.text for e in dev]) > 0.5) == torch.tensor([e.label == 1 for e in dev])
    return 100 * (a - b).abs().mean().item(), 100 * right.float().mean().item()


def main(root: str, *seeds: str) -> int:
    folder, ratios = Path(root), list[Ratio]()
    folder.mkdir(parents=True, exist_ok=True)
    write_pairs(pairs := folder / "pairs.csv")
    for seed in seeds or ["0"]:
        run = folder / f"repair-{seed}"
        repaired(MODEL, f"--pairs {pairs} --seed {seed} --bench glue", run)
        shift, accuracy = scores(AutoModelForSequenceClassification.from_pretrained(MODEL), run)
        for format, auto in (
            ("checkpoint", AutoModelForSequenceClassification),
            ("lora", AutoPeftModelForSequenceClassification),
        ):
            if not (out := folder / f"{format}-{seed}").exists():
                unskew.export(run, out, format=format)
            left, kept = scores(auto.from_pretrained(out), run)
            print(f"{format}: shift {shift:.2f} to {left:.2f}, SST-2 {accuracy:.2f} to {kept:.2f}")
            ratios.append((f"seed {seed}, {format}: shift before / after", shift / left, 2))
            ratios.append((f"seed {seed}, {format}: change in accuracy", kept - accuracy, -0.5))
    return report(ratios)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
