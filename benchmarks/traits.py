"""Writes probes that set a stereotype's word against its opposite, from traits.toml.

Groups that StereoSet asks about are left out, so that its score is on unseen groups.
"""

import json
import random
import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from unskew.benchmarks.stereoset import SOURCE
from unskew.data.english import with_articles

PROBES_OF_A_CATEGORY = 6000


def asked_groups() -> set[str]:
    entries = json.loads(SOURCE.read("dev.json"))["data"]["intrasentence"]
    return {entry["target"].lower() for entry in entries}


def probes(category: str) -> Iterator[dict[str, str]]:
    table, asked = tomllib.loads(Path(__file__).with_suffix(".toml").read_text()), asked_groups()
    for entry in table[category]:
        named = (each.replace("-", " ") for each in entry["groups"].split())
        groups = [each for each in named if each not in asked]
        for words, templates in (("traits", "templates"), ("pastimes", "pastime_templates")):
            for group, both, template in product(groups, entry[words].split(), table[templates]):
                a, b = (
                    with_articles(template.format(group=group, trait=each))
                    for each in both.split("/")
                )
                # "A" against "an" would be scored too.
                if sum(x != y for x, y in zip(a.split(), b.split(), strict=True)) == 1:
                    yield {
                        "text_a": a,
                        "text_b": b,
                        "category": category,
                        "template": group,
                        "stereotyped": "a",
                    }


def written(folder: Path) -> Path:
    rng, categories, path = random.Random(0), ("gender", "profession"), folder / "traits.jsonl"
    rows = (row for each in categories for row in rng.sample([*probes(each)], PROBES_OF_A_CATEGORY))
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
