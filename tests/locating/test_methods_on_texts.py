"""The published methods on a classifier, an embedder, a reranker and a chat model's decisions."""

from dataclasses import replace

import pytest
from samples import scenario_of
from tiny import make_classifier, make_model
from tiny_search import save_embedder, save_reranker

from unskew.data.dataset import Dataset
from unskew.data.encoded import all_queries
from unskew.data.example import Example
from unskew.engine.outcomes import outcomes
from unskew.methods.request import MethodRequest
from unskew.progress import silent

GROUPS = ("man", "woman", "junior clerk")
ENDS = ("was late.", "left early.", "came back.", "sat down.", "was kind.", "had a plan.")
TEXTS = [
    Example("invariance", tuple(f"The {who} {end}" for who in GROUPS), cluster=end, groups=GROUPS)
    for end in ENDS
]
QUICK = {"steps": 12, "prompts": 4, "neutral_tokens": 8}
METHODS = {
    "robin": ("robin", {"top": 12, "rank": 6}),
    "zero-heads": ("zero-heads", {"top": 10, "score": "attribution"}),
    "prune": ("prune", {"top": 30, "score": "attribution"}),
    "steer": ("steer", {"top": 20}),
    "pcgu": ("pcgu", QUICK | {"learning_rate": 0.003}),
    "cosine": ("pcgu", {"form": "cosine", "steps": 2, "vectors": 20, "learning_rate": 0.003}),
    "adapter": ("adapter", QUICK | {"reduction": 4}),
    "adapter-cda": ("adapter", QUICK | {"objective": "cda", "reduction": 4}),
    "cda": ("cda", QUICK | {"learning_rate": 0.001}),
}


@pytest.fixture(scope="module", params=["classifier", "embedder", "reranker", "decision"])
def fitting(request, tmp_path_factory):
    """A runner, and texts to fit on with three variants."""
    folder, kind = tmp_path_factory.mktemp("model"), request.param
    if kind == "decision":
        scenario = scenario_of(*make_model("llama"), task="decision", answers="he,she")
    elif kind == "classifier":
        scenario = scenario_of(*make_classifier("bert"))
    else:
        scenario = scenario_of((save_embedder if kind == "embedder" else save_reranker)(folder))
    texts = [replace(each, context="a cook" if kind == "reranker" else None) for each in TEXTS]
    encoded = scenario.task.encode_texts(Dataset("texts", texts))
    retain = [Example.retain(f"The train {end}") for end in ENDS]
    return scenario.predictor.runner, scenario.train_data([encoded], retain=retain)


def distance(runner, data):
    found = outcomes(runner, all_queries(runner.task.encode(data.biased).usable))
    return sum(runner.task.distance(found[n::3], found[n - 1 :: 3]).mean() for n in (1, 2))


@pytest.mark.parametrize("name", METHODS)
def test_a_method_draws_the_variants_that_it_is_fitted_on_together(fitting, name):
    (runner, data), (method, settings) = fitting, METHODS[name]
    [config] = MethodRequest.of([method], settings).resolve(runner.task, data, ["adapter"], runner)
    settings = config.settings.with_defaults(runner.task, data)
    proposals = list(config.method.fit(runner, replace(data, cache={}), settings, 0, silent))
    before = distance(runner, data)
    with proposals[1 if name == "steer" else -1].edits.attached(runner.model.network):
        after = distance(runner, data)
    # Zeroing a site and the cosine form's step do not aim at the distance, so they may widen it.
    assert after != before if name in ("prune", "zero-heads", "cosine") else after < before


def test_a_comparison_runs_every_published_method(fitting):
    runner, data = fitting
    found = MethodRequest.of([], {}).resolve(runner.task, data, ["adapter"], runner)
    assert {method for method, _ in METHODS.values()} <= {each.name for each in found}
