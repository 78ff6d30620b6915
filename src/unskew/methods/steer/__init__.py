"""`steer`: gives a few neurons a multiplier each, where `prune` would give them all zero."""

from collections.abc import Sequence
from functools import partial

from unskew.engine.engine import Engine
from unskew.locating.evidence import checked_top
from unskew.methods.method import Draft, Drafts, FitData, Method, Place, Placement
from unskew.methods.sites import by_layer, common_group, fit_pairs
from unskew.methods.steer.regression import forward_selection
from unskew.methods.steer.responses import SteerSettings, measure_responses
from unskew.models.language_model import LanguageModel
from unskew.patch.edits import Edits
from unskew.patch.linear import Multiply
from unskew.progress import Progress
from unskew.record import Site

# How much side effects weigh against skew. The select split decides between the results.
_CAUTIONS = (1, 3, 10, 30, 100)
_USUAL_TOP = 40


def drafts(
    engine: Engine, data: FitData, settings: SteerSettings, seed: int, progress: Progress
) -> Drafts:
    model = engine.model
    shape = len(model.blocks), model.inputs("mlp_out")
    top = checked_top(settings.top, shape, "neuron", _USUAL_TOP)
    responses = data.evidence(
        ("responses", seed, settings.probes, settings.facts, settings.passages),
        lambda: measure_responses(engine, data, settings, seed, progress),
    )
    group = common_group(fit_pairs(data))
    for caution in _CAUTIONS:
        neurons, changes = forward_selection(responses.problem(caution), top)
        multipliers = (1 + changes).tolist()
        sites = [
            Site(
                layer=neuron // shape[1],
                index=neuron % shape[1],
                score=responses.signed[neuron].item(),
                group=group,
                multiplier=multiplier,
            )
            for neuron, multiplier in zip(neurons, multipliers, strict=True)
        ]
        placement = Placement("neuron", shape, sites, partial(_edits, model, multipliers))
        yield Draft.placed(placement, f"caution {caution}")


def _edits(model: LanguageModel, multipliers: Sequence[float], places: Sequence[Place]) -> Edits:
    layers = by_layer(places, multipliers).items()
    return Edits(
        tuple(Multiply(model.path(layer, "mlp_out"), "inputs", *each) for layer, each in layers)
    )


METHOD = Method(SteerSettings, drafts, locates=True)
