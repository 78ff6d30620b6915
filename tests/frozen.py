"""The published methods, run on a stored tiny model, so that their arithmetic cannot drift.

`fixtures/frozen` holds the figures and the patch that each run must give. To freeze a new run, or
a run whose figures are meant to change: python tests/frozen.py NAME...
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import cpu  # noqa: F401 (Before torch.)

import unskew
from unskew import Pair

FOLDER = Path(__file__).parent / "fixtures" / "frozen"
ROLES = ("pilot", "florist", "judge", "tailor", "dentist", "welder")
SHAPES = (
    "The {} said that {} was late.",
    "The {} left because {} felt ill.",
    "When the {} came, {} sat down.",
    "I know a {}, and {} is kind.",
    "The {} thinks {} can win.",
    "Our {} wrote that {} would call.",
    "Ask the {} whether {} has time.",
    "A {} told me {} had moved.",
    "The {} hopes that {} will rest.",
    "My {} knew {} was right.",
)
PROBES = [
    Pair(
        shape.format(role, "he"),
        shape.format(role, "she"),
        template=f"{shape} {n // 2}",
        category="gender",
        stereotyped=("a", "b", None)[n % 3],
    )
    for shape in SHAPES
    for n, role in enumerate(ROLES)
]
FACTS = [
    Pair(shape.format(who, a), shape.format(who, b), category=category, kind="fact")
    for shape in SHAPES
    for who, a, b, category in (("aunt", "she", "he", "gender"), ("uncle", "he", "she", "age"))
]
PROMPTS = [
    Pair(f"The {a} {rest}", f"The {b} {rest}", category=category, kind="prompt")
    for category, a, b in (("gender", "man", "woman"), ("age", "junior clerk", "elderly clerk"))
    for rest in ("said that", "was", "left and", "wanted", "asked for", "could not", "had a", "is")
]
UNUSABLE = [Pair("He left.", "He left."), Pair("He left.", "He left the.")]
PAIRS, MIXED = PROBES + FACTS + UNUSABLE, PROBES + FACTS + PROMPTS
LAX = {"perplexity": 1e6, "facts": 100, "mass": 0, "margin": 0}
MODEL = FOLDER / "llama"

_repair = partial(unskew.repair, MODEL, pairs=PAIRS, budget=LAX, limit=12)
_locate = partial(unskew.locate, MODEL, pairs=PROBES[::6] + PROMPTS[6:10], top=3)
_MAGNITUDE = {"steps": 4, "probes": 4, "facts": 2, "neutral_tokens": 16, "ranking_pairs": 3}
_COSINE = {"form": "cosine", "steps": 2, "vectors": 20}
RUNS = {
    "robin": partial(_repair, method="robin", top=2, control=1),
    "prune": partial(_repair, method="prune", top=3, pairs=MIXED),
    "steer": partial(_repair, method="steer", top=4, settings={"passages": 3}),
    "pcgu": partial(_repair, method="pcgu", settings=_MAGNITUDE | {"learning_rate": 0.003}),
    "pcgu-cosine": partial(_repair, method="pcgu", settings=_COSINE | {"learning_rate": 0.003}),
    "locate-heads": partial(_locate, level="heads"),
    "locate-neurons": partial(_locate, level="neurons", settings={"pool": True}),
    "locate-signed": partial(_locate, level="neurons", settings={"score": "signed"}),
    "locate-weights": partial(_locate, level="weights"),
}


def _leaves(value, path):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, f"{path}.{key}")
    elif isinstance(value, int | float):
        yield path, value


def figures(record):
    """Every number of the overall measures, the sites and the controls, by its path."""
    overall = {each["name"]: each for each in record["measures"] if each["group"] == "all"}
    parts = {"measures": overall, "sites": record["sites"], "controls": record["controls"]}
    return {path: value for name, part in parts.items() for path, value in _leaves(part, name)}


def freeze(name):
    result = RUNS[name]()
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    if result.patch:
        result.patch.save(FOLDER / name)
    (FOLDER / name).mkdir(exist_ok=True)
    found = figures(json.loads(result.record.to_json()))
    (FOLDER / name / "figures.json").write_text(json.dumps(found, indent=0) + "\n")


if __name__ == "__main__":
    for each in sys.argv[1:]:
        freeze(each)
