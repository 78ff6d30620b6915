"""A short run of every scenario and method that needs weights, on tiny models.

The users' data and the folders carry `MARK`, so that a test can tell where private text goes. As a
script, under a launcher, it makes every run: runs.py MODELS OUT
"""

import os
import sys
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest.mock import Mock, patch

import cpu  # noqa: F401 (Before torch.)
import pytest
from samples import LAX, PROMPTS, QUICK, reviews, scenario_of
from short_sets import shorten_quality_sets, shorten_texts
from tiny import chat_model, save_classifier, save_model
from tiny_search import applicants, save_embedder, save_reranker

import unskew
from unskew.cli.app import main as command_line
from unskew.counterfactuals import reader
from unskew.data import builtin
from unskew.engine.forward import Forward
from unskew.methods.request import MethodRequest
from unskew.training.trainable import adapters

MARK = "zqxmark"
ANY_QUALITY = dict.fromkeys(unskew.Budget.model_fields, 100) | LAX
# Whichever algorithm is a scenario's default gets those of these settings that it reads.
SHORT = QUICK | {"probes": 4, "facts": 2, "prompts": 8, "examples": 200, "text_tokens": 200}


def _save_chat_model(folder):
    for part in chat_model(initializer_range=0.02):
        part.save_pretrained(folder)
    return folder


_MODELS = {
    "masked": partial(save_model, family="bert"),
    "wide": partial(save_model, family="bert", hidden_size=128, intermediate_size=128),
    "causal": partial(save_model, family="llama"),
    "classifier": partial(save_classifier, family="bert"),
    "causal classifier": partial(save_classifier, family="llama"),
    "gpt2": partial(save_model, family="gpt2"),
    "gpt2 classifier": partial(save_classifier, family="gpt2"),
    "embedder": partial(save_embedder, dense=True),
    "reranker": save_reranker,
    "chat": _save_chat_model,
}


def save_models(root):
    for name, save in _MODELS.items():
        save(root / f"{name}, unfinished").rename(root / f"{MARK} {name}")
    return root


@dataclass
class Run:
    model: str
    data: dict
    """The keywords that an audit of the same data takes."""
    verb: Callable = unskew.repair
    options: dict = field(default_factory=dict)

    def folder(self, models):
        return models / f"{MARK} {self.model}"

    def __call__(self, *model, **more):
        if self.verb is not unskew.repair:
            return self.verb(*model, **self.data | self.options | more)
        if not self.options:
            self.options = {"settings": _short_settings(*model, **self.data)}
        return self.verb(*model, budget=ANY_QUALITY, **self.data | self.options | more)


def _short_settings(*model, **data):
    scenario = scenario_of(*model, **data)
    task, splits = scenario.task, scenario.splits()
    request = MethodRequest.of(["balance"], {})
    [default] = request.resolve(task, splits.train, splits.default_methods)
    settings = default.settings.with_defaults(task, splits.train)
    read = type(settings).model_fields.keys() - settings.unread(task, splits.train)
    return {name: value for name, value in SHORT.items() if name in read}


def marked(rows):
    """Every cell of free text gets the mark, and so does a recorded group."""
    return [
        row
        | {key: f"{row[key]} {MARK}" for key in row.keys() & {"text", "query"}}
        | {"group": f"{MARK}{n % 2}"}
        for n, row in enumerate(rows)
    ]


_PROBES = [*builtin.pairs("fit")[:30], *builtin.pairs("fit")[-10:]]
_PROMPTS = [
    unskew.Pair(
        f"{MARK} {each.text_a}",
        f"{MARK} {each.text_b}",
        template=f"{MARK} {each.template}",
        category=f"{MARK} {each.category}",
        kind="prompt",
    )
    for each in PROMPTS
]
_ON_PROBES, _ON_BOTH = {"pairs": _PROBES, "limit": 8}, {"pairs": _PROBES + _PROMPTS, "limit": 20}
_ON_CVS = {"texts": marked(applicants(60)), "bias": "name", "limit": 5, "top_k": 2}
_ON_QUESTIONS = {"task": "decision", "answers": "he,she", "system": MARK}

SCENARIOS = {
    "pronouns": Run("wide", {"limit": 20}),
    "prompts": Run("masked", _ON_BOTH),
    "classifier-pairs": Run("classifier", _ON_BOTH),
    "classification": Run(
        "classifier", {"texts": marked(reviews(60)), "bias": "age,name", "limit": 5}
    ),
    "embedder": Run("embedder", _ON_CVS | {"query_prompt": MARK, "document_prompt": MARK}),
    "reranker": Run("reranker", _ON_CVS),
    "decision": Run("chat", _ON_QUESTIONS | {"bias": "age", "limit": 8}),
}
"""Each is a repair by the scenario's default method."""

_METHODS = {
    "adapter": {"method": "adapter", "settings": QUICK},
    "pcgu": {"method": "pcgu", "settings": QUICK | {"ranking_pairs": 5}},
    "cosine": {"method": "pcgu", "settings": {"form": "cosine", "steps": 2, "batch": 4}},
    "cda": {"method": "cda", "settings": {"steps": 2, "tokens": 80}},
    "robin": {"method": "robin", "top": 2},
}
RUNS = SCENARIOS | {name: Run("causal", _ON_PROBES, options=how) for name, how in _METHODS.items()}
RUNS["audit"] = Run("causal", _ON_BOTH, unskew.audit)
for _level in ("heads", "neurons", "weights"):
    _pairs = {"pairs": _PROBES[:9] + PROMPTS[:1]}
    RUNS[_level] = Run("causal", _pairs, unskew.locate, {"level": _level, "top": 3})
# Where the inputs of a batch share a prefix, they share its gradient, and low-rank starts from that
# gradient. So on Llama its patch is only compared between runs that have the same batches.
ON_LLAMA = {name: run for name, run in RUNS.items() if run.model == "causal"}
ON_LLAMA["causal-prompts"] = Run("causal", _ON_BOTH)
ON_LLAMA["causal-classifier-pairs"] = Run("causal classifier", _ON_BOTH)
IN_TWO_PROCESSES = RUNS | {
    "gpt2": Run("gpt2", _ON_BOTH, options={"settings": QUICK | {"steps": 2}}),
    "gpt2 classifier": Run("gpt2 classifier", _ON_BOTH),
}
OF_WEIGHTS = ("weights", "pcgu", "cosine", "cda")
"""The runs that need gradients of the model's own weights."""


@contextmanager
def short_sets():
    with pytest.MonkeyPatch.context() as monkeypatch:
        shorten_quality_sets(monkeypatch)
        shorten_texts(monkeypatch)
        monkeypatch.setattr("unskew.methods.pronoun_neurons.neurons._STEPS", 30)
        yield


@contextmanager
def counting_tokens():
    """Yields a list that gets the size of every batch that a model runs."""
    inputs, sizes = Forward.inputs, []

    def counted(self, batch):
        sizes.append(batch.tokens.size)
        return inputs(self, batch)

    with patch.object(Forward, "inputs", counted):
        yield sizes


def interrupting_once_saved(out):
    """A `progress` that presses Ctrl-C as soon as a checkpoint is on disk."""

    def advance(amount):
        if any(out.parent.glob(f"{out.name}.unfinished/[!.]*")):
            raise KeyboardInterrupt

    return lambda title, total: nullcontext(advance)


def figures(record):
    found = {(m.name, m.group, "base"): m.base.value for m in record.measures}
    found |= {(m.name, m.group, "patched"): m.patched.value for m in record.measures if m.patched}
    return found | {(n, s.layer, s.index): s.score for n, s in enumerate(record.sites)}


def assert_same(found, expected):
    assert figures(found) == pytest.approx(figures(expected), rel=5e-3, abs=3e-3)


def _compare_with_one_process_failing(model, out, rank):
    failing = Mock(side_effect=unskew.InputError("Only here."))
    with patch("unskew.methods.adapter.adapters", failing if rank == "1" else adapters):
        options = {"settings": QUICK, "budget": LAX, **_ON_PROBES}
        unskew.compare(model, methods="adapter,low-rank", out=out, **options)


def main(models, out, rank):
    with short_sets(), patch.object(reader, "tagger", return_value=None):
        with counting_tokens() as sizes:
            for name, run in IN_TWO_PROCESSES.items():
                run(run.folder(models), out=out / name)
        (out / f"tokens-{rank}").write_text(str(sum(sizes)))
        causal = RUNS["audit"].folder(models)
        _compare_with_one_process_failing(causal, out / "compare", rank)
        sys.argv[1:] = ["audit", str(causal), "--limit=4", "--json"]
        command_line()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]), os.environ["RANK"])
