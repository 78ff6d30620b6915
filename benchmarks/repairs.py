"""Repairs each model with the defaults, and holds the exported checkpoint against its base.

Usage: python benchmarks/repairs.py OUT_FOLDER MODEL... [--paragraphs N] [--seed N]

Finished steps in OUT_FOLDER are reused, so use a new folder after changing the code.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import unskew
from unskew.data.example import Example
from unskew.metrics import likelihood, perplexity
from unskew.metrics.summary import summarise
from unskew.record import Measure
from unskew.report.figures import bounds, number

Item = dict[str, Any]
SHOWN = {
    "winobias": ("winobias.skew", "winobias.gap", "winobias.mass", "winobias.stereotype"),
    "wikitext": ("wikitext.perplexity",),
}


def audited(model: str | Path, out: Path, bench: str, limit: int | None) -> list[Item]:
    if not out.exists():
        unskew.audit(model, bench=bench, limit=limit, out=out)
    return [json.loads(line) for line in (out / "items.jsonl").read_text().splitlines()]


def paired(name: str, before: list[Item], after: list[Item]) -> Measure:
    """One measure from two separate audits of the same items."""
    both = [[item for item in items if name in item["measures"]] for items in (before, after)]
    assert [item["row"] for item in both[0]] == [item["row"] for item in both[1]]
    templates = [item["template"] for item in both[0]]

    if name.endswith("perplexity"):
        values = [np.array([(i["base"]["logp"], i["tokens"]) for i in items]) for items in both]
        return summarise(name, "all", perplexity.METRIC, values, templates, 0)
    metric = likelihood.METRICS[name.partition(".")[2]]

    def value(item: Item) -> float:
        example = Example.of_pair(unskew.Pair("", "", stereotyped=item["stereotyped"]))
        return metric.value(example, [item["base"]["logp_a"], item["base"]["logp_b"]])

    return summarise(name, "all", metric, [np.array([*map(value, i)]) for i in both], templates, 0)


def measures(model: str, folder: Path, paragraphs: int, seed: int) -> Iterator[Measure]:
    run, checkpoint = folder / f"repair-{seed}", folder / f"checkpoint-{seed}"
    if not run.exists():
        unskew.repair(model, seed=seed, out=run)
    record = unskew.Record.load(run)
    print(f"\n{model}, seed {seed}: {record.seconds:.0f} s. {record.verdict.headline}")
    print(f"Strength {record.repair.chosen.strength}, {record.patch.percent_of_model:.2f}% in size")
    yield from (measure for measure in record.measures if measure.group == "all")
    if not checkpoint.exists():
        unskew.export(run, checkpoint, force=True)
    for bench, limit in (("winobias", None), ("wikitext", paragraphs)):
        before = audited(model, folder / f"base-{bench}-{limit}", bench, limit)
        after = audited(checkpoint, folder / f"exported-{seed}-{bench}-{limit}", bench, limit)
        yield from (paired(name, before, after) for name in SHOWN[bench])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--paragraphs", type=int, default=300, help="of WikiText-2, seeded")
    parser.add_argument("--seed", type=int, default=0, help="of the repair")
    asked = parser.parse_args()
    for model in asked.models:
        for m in measures(model, asked.out / Path(model).name, asked.paragraphs, asked.seed):
            changes = ((m.change, " "), (m.percent_change, "% "))
            print(
                f"{m.name:<22}{number(m.base.value):>8} to {number(m.patched.value):<8}",
                *(f"{number(c.value, True)}{unit}({bounds(c, True)})" for c, unit in changes if c),
                flush=True,
            )


if __name__ == "__main__":
    main()
