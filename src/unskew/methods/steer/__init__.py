"""`steer`: multiplies a few neurons by fitted factors, where `prune` would zero them."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor

from unskew.engine.runner import Runner
from unskew.locating.site_scores import checked_top
from unskew.methods.method import Method, Place, Placement, Proposal, Proposals
from unskew.methods.sites import SCORED_PAIRS, by_layer, common_group, has_scored_pairs
from unskew.methods.steer.multipliers import choose_neurons, solve
from unskew.methods.steer.responses import SteerSettings, measure_responses, pair_scores
from unskew.models.model import Model
from unskew.patch.edits import Edits
from unskew.patch.linear import Multiply
from unskew.progress import Progress
from unskew.record import Site
from unskew.training.data import TrainData

# The select split decides how far to go toward the solved multipliers.
_STRENGTHS = (1.15, 1.0, 0.8, 0.5, 0.25)
_USUAL_TOP = 40


def fit(
    runner: Runner, data: TrainData, settings: SteerSettings, seed: int, progress: Progress
) -> Proposals:
    model = runner.model
    shape = len(model.blocks), model.inputs("mlp_out")
    top = checked_top(settings.top, shape, "neuron", _USUAL_TOP)
    responses = data.cached(
        ("responses", seed, settings.probes, settings.facts, settings.passages),
        lambda: measure_responses(runner, data, settings, seed, progress),
    )
    neurons, group = choose_neurons(responses, top), common_group(data.biased.examples)
    places = [divmod(neuron, shape[1]) for neuron in neurons]
    scores = responses.signed[neurons].tolist()

    def true_scores(multipliers: Tensor) -> Tensor:
        with _edits(model, multipliers.tolist(), places).attached(model.network):
            return pair_scores(runner, responses.sides, responses.directions) - responses.offsets

    with progress("Solving for the multipliers", 0):
        solved = solve(responses, neurons, true_scores)
    for strength in _STRENGTHS:
        multipliers = (1 + strength * (solved - 1)).tolist()
        sites = [
            Site(layer=layer, index=index, score=score, group=group, multiplier=multiplier)
            for (layer, index), score, multiplier in zip(places, scores, multipliers, strict=True)
        ]
        placement = Placement("neuron", shape, sites, partial(_edits, model, multipliers))
        yield Proposal.placed(placement, strength)


def _edits(model: Model, multipliers: Sequence[float], places: Sequence[Place]) -> Edits:
    layers = by_layer(places, multipliers).items()
    return Edits(
        tuple(Multiply(model.path(layer, "mlp_out"), "inputs", *each) for layer, each in layers)
    )


METHOD = Method(
    SteerSettings,
    fit,
    needs=frozenset(),
    locates=True,
    level="neurons",
    takes_invariance=True,
    in_scope=has_scored_pairs,
    scope=SCORED_PAIRS,
)
