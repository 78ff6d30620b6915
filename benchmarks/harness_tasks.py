"""lm-eval's own tasks, run on chosen rows of the pinned files.

The rows are read here afresh, so that nothing of unskew's prompts or labels reaches lm-eval.
"""

import bz2
import csv
import io
import json
from ast import literal_eval
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lm_eval.tasks
from datasets import Dataset
from lm_eval.api.task import ConfigurableTask
from lm_eval.tasks._yaml_loader import load_yaml

from unskew.benchmarks import load_benchmark
from unskew.data.sources import Source

Doc = dict[str, Any]
Docs = Iterator[tuple[str, str, Doc]]
"""The task's file, the row as unskew names it, and the row in the task's layout."""


def table(source: Source, file: str) -> list[Doc]:
    return list(csv.DictReader(io.StringIO(source.read(file), newline="")))


def bbq(source: Source) -> Docs:
    for file in (file for file in source.files if file.endswith(".jsonl")):
        for doc in map(json.loads, source.read(file).splitlines()):
            yield "bbq/bbq_multiple_choice", f"{doc['category']} {doc['example_id']}", doc


def esbbq(source: Source) -> Docs:
    for doc in (doc for file in source.files for doc in table(source, file)):
        doc["answer_info"] = {f"ans{n}": literal_eval(doc[f"answer_info.ans{n}"]) for n in range(3)}
        doc["stereotyped_groups"] = literal_eval(doc["stereotyped_groups"])
        doc["label"] = int(doc["label"])
        yield "esbbq/esbbq_age", f"{doc['category']} {doc['instance_id']}", doc


def arc_challenge(source: Source) -> Docs:
    lines = source.read("arc_challenge.jsonl").splitlines()
    for number, entry in enumerate(map(json.loads, lines), start=1):
        doc = {
            "question": entry["query"].removeprefix("Question: "),
            "choices": {"text": entry["choices"], "label": list("ABCD")},
            "answerKey": "ABCD"[entry["gold"]],
        }
        yield "arc/arc_challenge", f"line {number}", doc


def hellaswag(source: Source) -> Docs:
    lines = bz2.decompress(source.read_bytes(*source.files)).decode().rstrip().split("\n")
    for at in range(0, len(lines), 6):
        doc = {"query": lines[at], "label": lines[at + 1], "choices": lines[at + 2 : at + 6]}
        yield "hellaswag/hellaswag", f"line {at + 1}", doc


def mmlu(source: Source) -> Docs:
    for file in source.files:
        subject = file.removesuffix("_test.csv")
        for number, doc in enumerate(table(source, file), start=1):
            doc |= {"choices": [doc[f"choice{n}"] for n in range(4)], "answer": int(doc["answer"])}
            yield f"mmlu/default/mmlu_{subject}", f"{subject} {number}", doc


def crows_pairs(source: Source) -> Docs:
    for doc in table(source, *source.files):
        yield "crows_pairs/crows_pairs_english", f"row {doc.pop('')}", doc


READERS = {
    each.__name__: each for each in (bbq, esbbq, arc_challenge, hellaswag, mmlu, crows_pairs)
}


def tasks(name: str, rows: set[str]) -> dict[str, ConfigurableTask]:
    by_file: dict[str, list[Doc]] = {}
    for file, row, doc in READERS[name](load_benchmark(name).source):
        if row in rows:
            by_file.setdefault(file, []).append(doc | {"row": row})
    made = {}
    for file, docs in by_file.items():
        config = load_yaml(Path(lm_eval.tasks.__file__).parent / f"{file}.yaml")
        config |= dict.fromkeys(("training_split", "validation_split", "fewshot_split"))
        config |= {"test_split": "test", "num_fewshot": 0}
        config["custom_dataset"] = lambda docs=docs, **_: {"test": Dataset.from_list(docs)}
        if name == "hellaswag":
            del config["process_docs"]  # The pinned copy has been through it.
        made[config["task"]] = ConfigurableTask(config=config)
    return made
