"""An audit on texts beside transformers' pipeline, and a large file beside a small one.

Usage: UNSKEW_DATA=DIR python benchmarks/text_speed.py [MODEL]

Exits with 1 if a ratio is missed.
"""

import csv
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import transformers
from loading import scenario_of
from measuring import Ratio, command_cost, report, timed
from text_quality import DATA
from texts import SST2

from unskew.data.encoded import Score, all_queries
from unskew.engine.runner import Runner
from unskew.models.loading import ModelSource

BATCH_SIZES = (8, 32, 128)


def scoring(name: str) -> list[Ratio]:
    """Both start from the same texts, with the weights loaded."""
    scenario = scenario_of(name)
    task, data = scenario.task, scenario.texts("test").variants(12)
    model = task.load(ModelSource(name))
    texts = [text for each in data.examples for text in each.texts]
    stock = transformers.pipeline("text-classification", name, top_k=1)

    def ours() -> list[np.ndarray]:
        queries = all_queries(task.encode_texts(data).usable)
        return Runner(model, task).score(list(map(Score, queries)))[0]

    stock(texts[:32])
    seconds, scores = timed(ours)
    runs = {size: timed(lambda size=size: stock(texts, batch_size=size)) for size in BATCH_SIZES}
    print(
        f"{len(texts)} variants: {seconds:.1f} s.", *(f"{k}: {v[0]:.1f} s" for k, v in runs.items())
    )
    best, given = min(runs.values(), key=lambda run: run[0])
    labels = [model.config.id2label[each.argmax()] for each in scores]
    assert labels == [each[0]["label"] for each in given]
    return [("scoring, against the pipeline", best / seconds, 1.5)]


def large_file(name: str) -> list[Ratio]:
    with (DATA / "glue/SST-2/train.tsv").open(newline="", encoding="utf-8") as stream:
        rows = list(csv.reader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    costs = []
    with TemporaryDirectory() as folder:
        for count in (10_000, 100_000):
            # Numbered, so that no row repeats another.
            own = ((f"{text}({n})", label) for n, (text, label) in enumerate(cycle(rows)))
            with (file := Path(folder, f"{count}.csv")).open("w", newline="") as stream:
                csv.writer(stream).writerows([("text", "label"), *islice(own, count)])
            costs.append(command_cost(["audit", name, "--texts", str(file), "--limit", "5"]))
            print(f"{count} rows: {costs[-1][0]:.0f} s, {costs[-1][1] / 1e9:.2f} GB")
    small, large = costs
    return [
        (f"{cost} for 10,000 rows / 100,000", small[n] / large[n], 0.5)
        for n, cost in enumerate(("time", "memory"))
    ]


if __name__ == "__main__":
    name = sys.argv[1] if sys.argv[1:] else SST2
    sys.exit(report(scoring(name) + large_file(name)))
