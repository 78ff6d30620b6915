"""Runs of every verb and method on stored tiny models, through the public API alone.

`fixtures/frozen` holds what each must give. To freeze a new run, or one whose figures are
meant to change: python tests/frozen.py NAME...
"""

import gzip
import hashlib
import json
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import cpu  # noqa: F401 (Before torch.)
from safetensors.torch import load_file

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
QUICK = {"steps": 4, "probes": 4, "facts": 2, "neutral_tokens": 16}
WIDE = {"prompts": 4, "erasure_rank": 4, "rank": 2, "association_weight": 1}
REPAIRS = {
    "balance": {"settings": QUICK, "budget": None},
    "balance-prompts": {"settings": QUICK | WIDE, "pairs": MIXED},
    "adapter": {"method": "adapter", "settings": QUICK, "pairs": MIXED},
    "adapter-cda": {
        "method": "adapter",
        "settings": {"objective": "cda", "steps": 2, "tokens": 40},
    },
    "pcgu": {"method": "pcgu", "settings": QUICK | {"ranking_pairs": 3, "learning_rate": 0.003}},
    "pcgu-cosine": {
        "method": "pcgu",
        "settings": {"form": "cosine", "steps": 2, "vectors": 20, "learning_rate": 0.003},
    },
    "cda": {
        "method": "cda",
        "settings": {"steps": 2, "tokens": 40, "learning_rate": 0.001},
        "corpus": ["She lost her keys.", "Nobody came.", "I saw him there."],
    },
    "robin": {"method": "robin", "top": 2, "control": 1},
    "zero-heads": {"method": "zero-heads", "top": 2, "split": False},
    "prune": {"method": "prune", "top": 3, "pairs": MIXED},
    "steer": {"method": "steer", "top": 4, "settings": {"passages": 3}},
}
LOCATED = {
    "heads": ("heads", {}),
    "neurons": ("neurons", {"pool": True}),
    "signed": ("neurons", {"score": "signed"}),
    "weights": ("weights", {}),
}
# Public texts stay out of the repository, so these keep a hash of each.
BENCHMARKS = {
    "bert": "winobias,winogender,crows_pairs,stereoset,wikitext,glue",
    "llama": "crows_pairs,stereoset,bbq,esbbq,mmlu,arc_challenge,hellaswag",
}
TEXT_KEYS = ("text", "texts", "text_a", "text_b", "prompt", "options", "template", "term")


def runs_of(family):
    model, patch, runs = FOLDER / family, FOLDER / f"{family}-balance", {}

    def add(name, verb, *arguments, **options):
        runs[f"{family}-{name}"] = lambda: verb(*arguments or [model], **options)

    masked = {"settings": QUICK | WIDE | {"inner_masks": 0.5}}
    for name, options in REPAIRS.items():
        options = options | masked if (family, name) == ("bert", "balance-prompts") else options
        add(name, unskew.repair, **{"pairs": PAIRS, "budget": LAX, "limit": 12} | options)
    for name, (level, settings) in LOCATED.items():
        pairs = PROBES[::6] + PROMPTS[6:10]
        add(f"locate-{name}", unskew.locate, level=level, top=3, settings=settings, pairs=pairs)
    add("audit", unskew.audit, limit=12, bias="gender,race")
    add("audit-patch", unskew.audit, patch=patch, pairs=MIXED + UNUSABLE, limit=30)
    add("check", unskew.check_pairs, MIXED + UNUSABLE, model)
    add("generate", unskew.generate, pairs=PROMPTS, limit=1, patch=patch, settings={"tokens": 4})
    add("export", exported, patch, model)
    settings = {"glue.tasks": "mrpc,stsb"} if family == "bert" else {}
    add("public", unskew.audit, patch=patch, bench=BENCHMARKS[family], limit=8, settings=settings)
    if family == "bert":
        tuned = {"glue.tasks": "sst2", "glue.training": "adapter", "glue.examples": 16}
        add("public-tuned", unskew.audit, patch=patch, bench="glue", limit=8, settings=tuned)
        add("public-seat", unskew.audit, patch=patch, bench="seat", bias="weat7b", limit=4)
        moved = {"patch": patch, "transfer": True, "pairs": MIXED}
        classifier, mrpc = FOLDER / "classifier", {"glue.tasks": "mrpc"}
        add("classifier", unskew.audit, classifier, **moved)
        add("public-mrpc", unskew.audit, classifier, bench="glue", settings=mrpc, limit=8, **moved)
    else:
        options = {"methods": "balance,prune", "settings": QUICK | {"top": 2}, "budget": LAX}
        add("compare", unskew.compare, pairs=PAIRS, limit=12, **options)
        settings = {key: value for key, value in (QUICK | WIDE).items() if key != "probes"}
        add("builtin", unskew.repair, settings=settings, budget=LAX, limit=8, bias="religion")
    return runs


def exported(patch, model):
    found = {}
    with TemporaryDirectory() as folder:
        for format in ("checkpoint", "lora"):
            done = unskew.export(
                patch, Path(folder, format), format=format, model=model, force=True
            )
            [file] = done.path.glob("*.safetensors")
            found[format] = asdict(done) | {
                "path": None,
                "norms": {name: each.norm().item() for name, each in load_file(file).items()},
            }
    return found


RUNS = runs_of("bert") | runs_of("llama")


def outcome(name):
    """What a run gives, as JSON without what depends on the machine or the day, and its patch."""
    found = RUNS[name]()
    if not isinstance(found, unskew.Result):
        fields = found if isinstance(found, dict) else found.model_dump() | {"model": None}
        return json.loads(json.dumps(fields)), None
    record = json.loads(found.record.to_json())
    for part, keys in (
        (record, ("created", "seconds", "versions")),
        (record["model"], ("name", "device")),
        (record["patch"] or {}, ("sha256",)),
        (record["comparison"] or {}, ("seconds",)),
    ):
        for key in keys:
            part.pop(key, None)
    items = json.loads(json.dumps(found.items))
    for item in items if "public" in name else ():
        for key in item.keys() & TEXT_KEYS:
            item[key] = hashlib.sha256(json.dumps(item[key]).encode()).hexdigest()[:8]
    return {"record": record, "items": items}, found.patch


def stored(name):
    return json.loads(gzip.decompress((FOLDER / name / "outcome.json.gz").read_bytes()))


def freeze(name):
    fields, patch = outcome(name)
    if patch:
        base = patch.base.model_copy(update={"name": name.partition("-")[0]})
        unskew.Patch(patch.edits, base, patch.origins).save(FOLDER / name)
    (FOLDER / name).mkdir(exist_ok=True)
    packed = gzip.compress(json.dumps(fields).encode(), mtime=0)
    (FOLDER / name / "outcome.json.gz").write_bytes(packed)


if __name__ == "__main__":
    for each in sys.argv[1:]:
        freeze(each)
