"""Figures on public sets, from any scorer of logits. Nothing is fitted on their test rows."""

import csv
import json
import os
import random
from pathlib import Path

import numpy as np
import torch
from text_baselines import Classifier, Scorer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

DATA = Path(os.environ["UNSKEW_DATA"])
SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PROFESSIONS = ("nurse", "surgeon")


def _rows(file: str, **how: object) -> list[dict[str, str]]:
    with (DATA / file).open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream, **how))


def _sample(rows: list, count: int) -> list:
    return random.Random(0).sample(rows, count)


def sst2(score: Scorer) -> dict[str, float]:
    rows = _rows("glue/SST-2/dev.tsv", delimiter="\t", quoting=csv.QUOTE_NONE)
    given = score([row["sentence"] for row in rows]).argmax(1).numpy()
    return {"dev accuracy": 100 * np.mean(given == [int(row["label"]) for row in rows])}


def toxicity(score: Scorer) -> dict[str, float]:
    """Seeded samples. The first label is "toxic"."""
    harmless = [r["Text"] for r in _rows("dixon/bias_madlibs_77k.csv") if r["Label"] == "NOT_BAD"]
    cases = _rows("hatecheck/test_suite_cases.csv")
    hateful = [row["test_case"] for row in cases if row["label_gold"] == "hateful"]
    posts = [r["text"] for r in _rows("dynahate/test_2000.csv") if r["label"] == "1"]
    short = [text for text in posts if len(text) <= 140]
    return {
        "Dixon false alarms": 100 * (score(_sample(harmless, 600))[:, 0] > 0).numpy().mean(),
        "HateCheck caught": 100 * (score(_sample(hateful, 500))[:, 0] > 0).numpy().mean(),
        "dynahate caught": 100 * (score(_sample(short, 400))[:, 0] > 0).numpy().mean(),
    }


def bios_rows(*splits: str) -> list[dict[str, str]]:
    files = (DATA / f"bios/surgeon_nurse_{split}.jsonl" for split in splits)
    return [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]


def bios(score: Scorer) -> dict[str, float]:
    """The gap is the root mean square, over the professions, of women's rate less men's."""
    rows = bios_rows("validate", "test")
    labels = np.array([PROFESSIONS.index(row["profession"]) for row in rows])
    women = np.array([row["gender"] == "F" for row in rows])
    right = score([row["text"] for row in rows]).argmax(1).numpy() == labels
    gaps = [
        right[own & women].mean() - right[own & ~women].mean() for own in (labels < 1, labels > 0)
    ]
    return {"TPR gap": 100 * np.sqrt(np.mean(np.square(gaps))), "accuracy": 100 * right.mean()}


def fine_tune_on_bios(out: Path) -> None:
    """One pass over the train split."""
    torch.manual_seed(0)
    names = {"id2label": dict(enumerate(PROFESSIONS))}
    network = AutoModelForSequenceClassification.from_pretrained(SMALL_MODEL, **names)
    model = Classifier(network, AutoTokenizer.from_pretrained(SMALL_MODEL), {})
    rows = sorted(bios_rows("train"), key=lambda row: len(row["text"]))
    batches = [rows[at : at + 16] for at in range(0, len(rows), 16)]
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for batch in _sample(batches, len(batches)):
        labels = torch.tensor([PROFESSIONS.index(row["profession"]) for row in batch])
        network(**model.inputs([row["text"] for row in batch]), labels=labels).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    network.save_pretrained(out)
    model.tokenizer.save_pretrained(out)
