"""The closed-form start of `balance` on prompts, against slow and obvious versions."""

import pytest
import torch
from samples import encoded
from tiny import family_cases, make_model, open_runner

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import all_queries
from unskew.engine.gradients import projection_outputs
from unskew.engine.packing import Limits
from unskew.methods.low_rank import regression
from unskew.methods.low_rank.erasure import _between, _whole
from unskew.methods.low_rank.factors import fit_factors
from unskew.methods.low_rank.kfac import KFACFactors, kfac_factors
from unskew.training.data import TrainData
from unskew.training.settings import TrainConfig
from unskew.training.target_cache import TargetCache


def random_factors(generator):
    outputs, inputs = (torch.randn(30, n, generator=generator) for n in (5, 6))
    return KFACFactors(outputs.T @ outputs / 30, inputs.T @ inputs / 30)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [0, 2])
def test_the_term_solves_the_normal_equations(seed, count, monkeypatch):
    for name in ("_OUTPUT_DAMPING", "_INPUT_DAMPING", "_CANCELLED_DAMPING"):
        monkeypatch.setattr(regression, name, 0)
    generator = torch.Generator().manual_seed(seed)
    weight = torch.randn(5, 6, generator=generator)
    cancelled, text, *facts = (random_factors(generator) for _ in range(2 + count))
    costs = [(0.3, text), *((0.7, each) for each in facts)]
    wanted = torch.kron(cancelled.outputs, cancelled.inputs)
    harm = sum(share * torch.kron(each.outputs, each.inputs) for share, each in costs)
    expected = torch.linalg.solve(wanted + harm, -wanted @ weight.flatten()).view(5, 6)
    up, down = regression.least_harmful(weight, cancelled, costs[0], costs[1:], rank=5)
    torch.testing.assert_close(up @ down, expected, atol=1e-3, rtol=0)
    up, down = regression.least_harmful(weight, cancelled, costs[0], costs[1:], rank=2)
    assert (up.shape, down.shape) == ((5, 2), (2, 6))


def test_with_no_neutral_text_the_term_is_still_finite():
    generator = torch.Generator().manual_seed(0)
    nothing = KFACFactors(torch.zeros(5, 5), torch.zeros(6, 6))
    weight, cancelled = torch.randn(5, 6, generator=generator), random_factors(generator)
    for share in (0, 0.2):
        up, down = regression.least_harmful(weight, cancelled, (share, nothing), [], rank=5)
        assert 0 < (weight + up @ down).norm() < weight.norm()


def run_alone(model, path, tokens):
    seen = []
    hook = lambda _, args, output: seen.extend((args[0], output))  # noqa: E731
    with model.projection(path).register_forward_hook(hook):
        logits = model.network(torch.tensor([tokens])).logits[0]
    return logits, *seen


@pytest.mark.parametrize("family", family_cases())
def test_the_curvature_is_that_of_one_input_at_a_time(family):
    runner = open_runner(*make_model(family))
    model, paths = runner.model, runner.model.paths("attention_out")
    model.network.eval().requires_grad_(True)
    prompts = encoded(runner, builtin.group_pairs("race", "select")[:7])
    causal = model.has_causal_attention
    samples = [_between(*p.queries, causal)._replace(choice=(7, 9)) for p in prompts]
    found = kfac_factors(runner, samples, paths, 0, lambda _: None)
    for path in paths:
        rows, gradients = [], []
        for watched, scored, other, *_ in samples:
            logits, inputs, output = run_alone(model, path, watched.tokens)
            log_odds = (logits[list(scored), 7] - logits[list(scored), 9]).sum()
            own = list(watched.positions)
            gradients.append(torch.autograd.grad(log_odds, output)[0][0, own])
            others = run_alone(model, path, other.tokens)[1][0, list(other.positions)]
            rows.append((inputs[0, own] - others).detach() / 2)
        rows, gradients = torch.cat(rows), torch.cat(gradients)
        weights = gradients.square().sum(1, keepdim=True)
        expected = gradients.T @ gradients / 7, (rows * weights).T @ rows / weights.sum()
        for own, right in zip((found[path].outputs, found[path].inputs), expected, strict=True):
            assert (own - right).norm() < 1e-3 * right.norm()


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_words_drawn_do_not_depend_on_the_batches(family):
    model, found = make_model(family), []
    for limits in (None, Limits(1, 1)):
        runner = open_runner(*model, limits=limits)
        text = runner.task.encode_retain(Dataset("", builtin.passages("select")[:5]), 0)
        samples, paths = (
            [*map(_whole, all_queries(text.usable))],
            runner.model.paths("attention_out"),
        )
        found.append(kfac_factors(runner, samples, paths, 0, lambda _: None)[paths[0]].outputs)
    assert (found[0] - found[1]).norm() < 1e-3 * found[0].norm()


def test_a_massive_activation_on_the_first_token_is_not_amplified():
    runner = open_runner(*make_model("llama"))
    path, pairs = runner.model.paths("mlp_out")[0], builtin.group_pairs("age", "select")
    data = TrainData(invariance=encoded(runner, pairs[:9]), retain=builtin.passages("select"))
    assert not TargetCache(runner, data, TrainConfig(steps=2), 0, 0).detaches_first_token
    spike = torch.zeros(runner.model.inputs("mlp_out"))
    spike[3] = 1e4

    def park(_, args):
        starts = (args[0].new_zeros(args[0].shape[:-1]) + positions[-1] == 0)[..., None]
        return (args[0] + starts * spike,)

    positions, forward = [], runner.model.network.base_model.forward

    def noting(**inputs):
        given = inputs.get("position_ids")
        positions.append(torch.arange(inputs["input_ids"].shape[1]) if given is None else given)
        return forward(**inputs)

    runner.model.network.base_model.forward = noting
    with runner.model.projection(path).register_forward_pre_hook(park):
        cache = TargetCache(runner, data, TrainConfig(steps=2), 0, 0)
        (factor,) = fit_factors(cache, [path], 2, 0)
        [shard] = cache.shards(0)
        with projection_outputs(runner.model, [path]) as outputs:
            [gradient] = torch.autograd.grad(shard.step().spread.sum(), outputs[0][1])
    sizes, starts = gradient.flatten(0, 1).norm(dim=1), shard.layout.batches[0].positions == 0
    assert sizes.any() and not sizes[starts.flatten()].any()
    assert factor.whiten(spike).norm() < 0.01 * spike.norm()
