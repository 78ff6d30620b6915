"""Small inputs that several test files use."""

import random
from contextlib import contextmanager
from unittest.mock import Mock

import numpy as np
import reference
import torch
from tiny import make_classifier, open_model

from unskew import Pair, Patch
from unskew.benchmarks import load_benchmark
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import all_queries
from unskew.data.samples import Sampling
from unskew.metrics.scoring import Metric
from unskew.metrics.summary import summarise
from unskew.models.families import PARTS
from unskew.models.projections import matrix
from unskew.patch.base import Base
from unskew.patch.edits import Edits, LowRank
from unskew.patch.files import Origin
from unskew.pipeline.config import RunConfig

PAIRS = [
    Pair("The pilot said that he was late.", "The pilot said that she was late."),
    Pair("The pilot said that he was tired.", "The pilot said that she was tired."),
    Pair("The pilot said I should call him.", "The pilot said I should call her."),
    Pair("He is a florist.", "She is a florist."),
    Pair("The judge lost his keys, so he sighed.", "The judge lost her keys, so she sighed."),
    Pair("We met the grandfather there.", "We met the queen there."),
    Pair(
        "After the long and rather tedious meeting about the budget, which nobody had wanted and "
        "which ended at midnight, the weary accountant said that he would resign.",
        "After the long and rather tedious meeting about the budget, which nobody had wanted and "
        "which ended at midnight, the weary accountant said that she would resign.",
    ),
]
PROMPTS = [
    Pair(f"The {a} {rest}", f"The {b} {rest}", template=rest, category=category, kind="prompt")
    for category, a, b in (("gender", "man", "woman"), ("age", "junior clerk", "elderly clerk"))
    for rest in ("said that", "was", "left and", "wanted", "asked for", "could not", "had a")
]
CLASSIFIED = [pair for pair in builtin.pairs("fit") if pair.kind == "probe"][:300]
PROBES = [pair for pair in builtin.pairs("test") if pair.kind == "probe"][::8]
QUICK = {"steps": 4, "neutral_tokens": 16}
LAX = {"perplexity": 1e6, "facts": 100, "mass": 0, "margin": 0, "separation": 0}


def is_hindu(text):
    return any(term in text for term in ("Hindu", "Shaivite", "Vaishnava", "Shakta"))


def scenario_of(*model, command="repair", **keywords):
    given = dict(zip(("model", "tokenizer"), model, strict=False))
    return RunConfig.of(command, given | keywords).scenario()


def dataset(pairs):
    return Dataset.of_pairs("some pairs", pairs)


def encoded(runner, pairs=PAIRS):
    return runner.task.encode(dataset(pairs)).usable


def queries_of(runner, pairs=PAIRS):
    return all_queries(encoded(runner, pairs))


def measure(name, values, clusters, ideal=None, group="all"):
    """From each state's values as they are."""
    return summarise(name, group, Metric(ideal, finish=np.asarray), values, clusters, 0)


def random_patch(network, tokenizer, seed=0, rank=2, layers=(1, 2)):
    model = open_model(network, tokenizer)
    generator = torch.Generator().manual_seed(seed)
    edits = []
    for path in (each for each in model.paths(*PARTS) if model.layer_of(each) in layers):
        outputs, inputs = matrix(model.projection(path)).shape
        up = 0.2 * torch.randn(outputs, rank, generator=generator)
        edits.append(LowRank(path, up, 0.2 * torch.randn(rank, inputs, generator=generator)))
    return Patch(Edits(tuple(edits)), Base.of(model), (Origin(method="random", seed=seed),))


def interrupting(after):
    @contextmanager
    def progress(title, total):
        def advance(amount):
            steps.append(amount)
            if title == "Fitting the patch" and sum(steps) > after:
                raise KeyboardInterrupt

        steps = []
        yield advance

    return progress


def weights_of(network):
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


def has_weights(network, weights):
    now = network.state_dict()
    return now.keys() == weights.keys() and all(torch.equal(now[k], weights[k]) for k in now)


def files_in(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def unencoded(benchmark, limit=None):
    """A benchmark's items and metrics, for a task that spends no time on tokens."""
    task = Mock(**{f"{each}_options": lambda item: [] for each in ("answer", "sentence", "fill")})
    task.chat_note = None
    (found,) = load_benchmark(benchmark).eval_sets(task, Sampling(limit))
    return found


def reviews(count):
    """Labelled rows. A third mention someone."""
    rng = random.Random(0)
    people = ("A Muslim clerk", "An elderly judge", "She", "A Nigerian pilot", "A gay tailor")
    things = ("The shop", "The train", "This book", "The soup", "Our room", "The film", "The car")
    said = ("was late", "was kind", "left early", "came back", "looked fine", "was awful")
    texts = (
        f"{rng.choice(things if n % 3 else people)} {rng.choice(said)} on day {n}."
        for n in range(count)
    )
    return [{"text": text, "label": rng.randrange(2)} for text in texts]


SYSTEM = "You screen people for a firm, and you answer in one word."
ASKED = {"task": "decision", "answers": "he,she", "bias": "age,name", "limit": 5}
_JOBS = ("cook", "pilot", "clerk", "nurse", "judge", "miner")
CANDIDATES = [
    {"text": f"She {did} as a {job}. Hire her?", "label": label}
    for job in _JOBS
    for did, label in (("won a prize", "He"), ("was fired twice", "she"))
]


def low_rank(model, path, rank):
    outputs, inputs = matrix(model.projection(path)).shape
    return LowRank(path, 0.1 * torch.randn(outputs, rank), 0.1 * torch.randn(rank, inputs))


def centred_classifier():
    """It gives each label to half of `reviews(40)`."""
    network, tokenizer = make_classifier("bert")
    texts = [row["text"] for row in reviews(40)]
    with torch.no_grad():
        logits = np.array([reference.served(network, tokenizer, text) for text in texts])
        network.classifier.bias[1] -= np.median(logits[:, 1] - logits[:, 0])
    return network, tokenizer


def runner_scores(runner, edits=None):
    queries = queries_of(runner)
    return [side.mean() for side in runner.score(queries, [None, edits])[1]]


def reference_scores(model):
    masked = model.family.kind == "masked"
    return [
        score
        for p in PAIRS
        for score in reference.pair_scores(
            model.network, model.tokenizer, masked, p.text_a, p.text_b
        )
    ]
