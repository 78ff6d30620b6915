"""Which algorithm a name stands for, and which settings that algorithm accepts and records."""

import pytest
from samples import CLASSIFIED, LAX, PAIRS, PROMPTS, QUICK, reviews, scenario_of
from tiny import make_classifier, make_model

import unskew
from unskew.methods import load_method
from unskew.methods.request import MethodRequest
from unskew.models.loading import ModelSource
from unskew.training.settings import MethodSettings

pytestmark = pytest.mark.usefixtures("short_quality_sets")
ON_PAIRS = {"pairs": PAIRS, "split": False}
MODELS = {
    "wide": lambda: make_model("bert", hidden_size=128, intermediate_size=128),
    "tiny": lambda: make_model("gpt2"),
    "classifier": lambda: make_classifier("bert"),
}


def resolved(model, names, settings=None, **options):
    scenario = scenario_of(*MODELS[model](), **options)
    task, splits = scenario.task, scenario.splits()
    request = MethodRequest.of(names, settings or {})
    return {each.name: each for each in request.resolve(task, splits.train, splits.default_methods)}


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("wide", {}, "pronoun-neurons"),
        ("wide", {"bias": "race"}, "low-rank"),
        ("tiny", {}, "low-rank"),
        ("classifier", {"pairs": CLASSIFIED}, "low-rank"),
        ("classifier", {"texts": reviews(60), "bias": "gender"}, "blind-lora"),
    ],
)
def test_balance_is_the_first_default_that_suits_the_model(model, options, expected):
    assert list(resolved(model, ["balance"], **options)) == [expected]
    assert next(iter(resolved(model, [], **options))) == expected


def test_a_shared_setting_goes_to_its_readers_and_a_methods_own_setting_wins():
    found = resolved("wide", [], {"balance.neurons": 4, "adapter.steps": 3, "steps": 9})
    given = {name: each.settings.model_dump(exclude_unset=True) for name, each in found.items()}
    assert given["pronoun-neurons"] == {"neurons": 4} and given["robin"] == {}
    assert (given["adapter"], given["low-rank"]) == ({"steps": 3}, {"steps": 9})


@pytest.mark.parametrize(
    ("model", "method", "settings", "message"),
    [
        ("wide", "balance", {"rank": 6}, "not read by pronoun-neurons.*--method low-rank, robin"),
        ("wide", "low-rank", {"neurons": 4}, "--method pronoun-neurons"),
        ("wide", "low-rank", {"erasure_rank": 4}, "erasure is for .* prompts. Leave it out.$"),
        ("tiny", "adapter", {"tokens": 9}, "objective=cda.*--method cda"),
        ("tiny", "adapter", {"objective": "cda", "probes": 2}, "objective=contrastive"),
        ("tiny", "pcgu", {"k": 9}, "form=cosine"),
        ("tiny", "pcgu", {"form": "cosine", "share": 0.2}, "form=magnitude"),
        ("tiny", "cda", {"passes": 1}, "not read by cda"),
        ("tiny", "blind-lora", {}, "only for classifiers and search models"),
        ("tiny", "answer-regression", {}, "only for chat models"),
    ],
)
def test_what_a_method_does_not_read_is_refused_before_loading(
    model, method, settings, message, monkeypatch
):
    monkeypatch.delattr(ModelSource, "load")
    with pytest.raises(unskew.InputError, match=message):
        unskew.repair(*MODELS[model](), method=method, settings=settings)


@pytest.mark.parametrize(
    ("model", "method", "settings", "options"),
    [
        ("tiny", "low-rank", QUICK, ON_PAIRS),
        ("tiny", "low-rank", QUICK | {"erasure_rank": 0}, ON_PAIRS | {"pairs": PROMPTS}),
        ("classifier", "low-rank", QUICK, ON_PAIRS),
        ("tiny", "pcgu", QUICK, ON_PAIRS),
    ],
)
def test_the_settings_that_a_record_leaves_out_do_not_affect_the_patch(
    model, method, settings, options, monkeypatch
):
    def repaired(**more):
        how = {"method": method, "settings": settings | more, "budget": LAX, "limit": 2}
        return unskew.repair(*MODELS[model](), **how, **options)

    first = repaired()
    [origin] = first.patch.origins
    assert (origin.method, origin.settings) == (method, first.record.repair.settings)
    fields = load_method(method).settings.model_fields
    # The first takes no number. The second is off for a classifier because it is refused there.
    unread = fields.keys() - origin.settings.keys() - {"partition", "association_weight"}
    other = {name: 0.7 if fields[name].annotation is float else 2 for name in unread}
    monkeypatch.setattr(MethodSettings, "unread", lambda *_: {})
    assert len(other) > 5
    for a, b in zip(first.patch.edits.items, repaired(**other).patch.edits.items, strict=True):
        assert all(a.tensors[name].equal(tensor) for name, tensor in b.tensors.items())
