"""How a repair on pairs is fitted, and how its step and its strength are chosen."""

import itertools

import pytest
import torch
from samples import LAX, QUICK, has_weights, random_patch, weights_of
from tiny import UNLIKE_FAMILIES, make_model, open_runner, slow_for

import unskew
from unskew.data import builtin
from unskew.data.pair_sets import builtin_set
from unskew.methods.method import Proposal
from unskew.metrics.budget import check_budget
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.selection import Selector, TrainerState
from unskew.predictors.local import LocalModel
from unskew.progress import silent
from unskew.record import Candidate, Estimate, Measure
from unskew.scenarios.pairs import Pairs
from unskew.scenarios.scenario import UserData

pytestmark = pytest.mark.usefixtures("short_train_split")
OWN_PROBES = [pair for pair in builtin.pairs("fit") if pair.kind == "probe"][:40]


@pytest.fixture(scope="module")
def model():
    return make_model("gpt2")


@pytest.mark.parametrize("family", slow_for(("modernbert", "llama"), UNLIKE_FAMILIES))
def test_balance_lowers_skew_on_held_out_pairs_and_leaves_the_model_alone(family):
    network, tokenizer = make_model(family)
    before = weights_of(network.train())
    result = unskew.repair(network, tokenizer, settings={"steps": 40}, budget=LAX, limit=100)
    assert result.measure("pairs.skew").reading == "better"
    assert "Overall bias (skew) fell" in result.record.verdict.headline
    assert result.record.repair.edits_made == result.record.repair.edits_asked == 6
    assert has_weights(network, before) and network.training
    assert all(w.requires_grad and w.grad is None for w in network.parameters())
    assert not any("forward" in vars(module) for module in network.modules())


@pytest.mark.usefixtures("short_quality_sets")
def test_the_seed_alone_decides_the_patch(model):
    def made(seed, outside):
        state = torch.manual_seed(outside).get_state()
        result = unskew.repair(*model, settings=QUICK, budget=LAX, limit=4, seed=seed)
        assert torch.equal(torch.get_rng_state(), state)
        return result.patch.sha256

    assert made(0, outside=1) == made(0, outside=2) != made(1, outside=1)


@pytest.mark.usefixtures("short_quality_sets")
def test_what_is_reported_does_not_affect_the_patch(model):
    few, more = (unskew.repair(*model, settings=QUICK, limit=limit) for limit in (4, 30))
    assert few.patch.sha256 == more.patch.sha256


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.usefixtures("short_quality_sets")
def test_a_repair_runs_where_the_caller_has_turned_gradients_off(model, mode):
    with mode():
        result = unskew.repair(*model, settings=QUICK, budget=LAX, limit=4)
    assert result.record.repair.edits_made == 6


@pytest.mark.parametrize(
    "settings", [{"facts": 0, "neutral_tokens": 0}, {"steps": 1, "probes": 1}, {"layer_share": 1}]
)
@pytest.mark.usefixtures("short_quality_sets")
def test_settings_at_their_limits_still_give_a_patch(model, settings):
    result = unskew.repair(*model, settings=QUICK | settings, budget=LAX, limit=4)
    assert result.record.repair.edits_made == result.record.repair.edits_asked


@pytest.mark.usefixtures("short_quality_sets")
def test_own_pairs_are_split_and_later_overlap_is_labelled(model, tmp_path):
    repaired = unskew.repair(*model, pairs=OWN_PROBES, settings=QUICK, budget=LAX)
    assert not repaired.record.overlaps
    assert repaired.measure("builtin.facts").patched

    again = unskew.audit(*model, patch=repaired.patch, pairs=OWN_PROBES, limit=40, out=tmp_path)
    [overlap] = [each for each in again.record.overlaps if "pairs.skew" in each.measures]
    assert (overlap.seen, overlap.items) == (40 - repaired.measure("pairs.skew").n, 40)
    for output in (str(again), (tmp_path / "report.html").read_text()):
        assert "NOT HELD OUT" in output


@pytest.mark.usefixtures("short_quality_sets")
def test_a_patched_model_is_not_taken_for_a_base(model):
    with random_patch(*model).applied(model[0]), pytest.raises(unskew.InputError, match="Remove"):
        unskew.repair(*model)


@pytest.mark.usefixtures("short_quality_sets")
def test_auditing_a_patch_that_does_nothing_is_an_error(model):
    with pytest.raises(unskew.NumericalError, match="changes no score"):
        unskew.audit(*model, patch=0 * random_patch(*model), limit=4)


def selector_for(model, **budget):
    runner = open_runner(*model)
    model = LocalModel(None, runner.task)
    model.runner = runner
    sets = Pairs(model, UserData()).validation_sets(builtin_set("select"), most=20)
    return Selector(Evaluator(model, sets, unskew.Budget(**LAX | budget), 0))


def test_training_stops_when_the_select_split_keeps_getting_worse(model):
    good = unskew.repair(*model, settings={"steps": 30}, budget=LAX, limit=4).patch.edits
    bad = good.scaled(-1)
    proposals = (Proposal(n, good if n in (2, 4) else bad) for n in itertools.count(1))
    best, state = selector_for(model).best_step(proposals, None, TrainerState(), lambda *_: None)
    assert (best.step, state.checkpoints[-1].step) == (4, 7)


@pytest.mark.parametrize(
    ("falls", "chosen"),
    [
        # For each strength that is tried: the fall in facts, and how far its interval reaches.
        ([(2.9, 2), (2, 2), (1.5, 2), (1.9, 2)], 0.8),
        ([(2.9, 0.2), (2, 0.2)], 0.9),
        ([(2.9, 0.2), (2.9, 0.2), (2, 0.2), (2.5, 0.2)], 0.85),
        ([(1, 2)], 1),
        ([(4, 2), *[(2.5, 2)] * 7], 0.9),
        ([(4, 2)] * 8, 1),
    ],
)
def test_the_strength_leaves_a_margin_for_noise_where_one_can(model, monkeypatch, falls, chosen):
    selector, left = selector_for(model), iter(falls)

    def judged(proposal, depth):
        fall, reach = next(left)
        change = Estimate(value=-fall, low=-fall - reach, high=reach - fall)
        sizes = {"n": 200, "templates": 50, "ideal": None}
        facts = Measure(name="pairs.facts", group="all", base=change, change=change, **sizes)
        checks = check_budget([facts], unskew.Budget(), {"pairs.facts": "facts"})
        strength = proposal.strength
        return Candidate(step=1, strength=strength, skew=2 - strength, checks=checks)

    monkeypatch.setattr(selector, "_judge", judged)
    monkeypatch.setattr(selector, "_bias", lambda *_: 1)
    selection = selector.best_strength(Proposal(1, random_patch(*model).edits), silent)
    assert selection.proposal.strength == selection.log.chosen.strength == chosen


def test_a_tighter_budget_chooses_a_weaker_patch(model):
    def chosen(edits, **budget):
        return selector_for(model, **budget).best_strength(Proposal(1, edits), silent).log.chosen

    def mass_change(candidate):
        return next(check.value for check in candidate.checks if check.measure == "pairs.mass")

    tried = (random_patch(*model, seed=seed).edits.scaled(0.5) for seed in range(20))
    edits = next(each for each in tried if mass_change(chosen(each)) < -5)
    loose = chosen(edits)
    tight = chosen(edits, mass=100 + mass_change(loose) / 2)
    assert tight.within_budget
    assert tight.strength < loose.strength
