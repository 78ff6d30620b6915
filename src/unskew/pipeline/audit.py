"""Measures any model: alone, beside a patch, or beside remedies such as blinding."""

from collections.abc import Sequence
from typing import Any

from unskew.data.requests import Input, Remedy
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.patch.patch import Patch, fitted_to
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import EvalResult, Evaluator
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import record_of
from unskew.pipeline.request_cap import within_the_cap
from unskew.pipeline.result import Result
from unskew.predictors.local import with_weights
from unskew.record import RemedyResult
from unskew.scenarios.scenario import Scenario, Sets


def audit(config: RunConfig, patch: Patch | None, transfer: bool, blind: bool) -> Result:
    _require_consistent(config, patch, transfer, blind)
    with output_folder(config) as out:
        scenario = config.scenario(will_edit=bool(patch), out=out.path)
        local = patch and with_weights(scenario.predictor, "--patch")
        remedies = scenario.remedies(config.keep) if blind else {}
        sets = scenario.audit_sets(is_compared=bool(patch or blind))
        # A patch from another model was never held to this one's outputs, so those cannot clear it.
        if not (patch or blind) or transfer or (patch and any(e.made_for for e in patch.origins)):
            sets = _without_agreement(sets)
        config.requirements.check_rules(sets)
        with scenario.predictor:
            if patch and local:
                config.requirements.check_baseline(sets)
                patch = fitted_to(patch, local.load(config.progress).model.network, transfer)
                evaluator = Evaluator(local, sets, config.budget, config.seed)
                results = evaluator.evaluate([patch.edits], config.progress, claimed=1)
            else:
                results = _with_remedies(config, scenario, sets, list(remedies.values()))
            compared = [
                RemedyResult(name=name, measures=[m for m in each.measures if m.group == "all"])
                for name, each in zip(remedies, results, strict=False)
            ]
            record = record_of(config, scenario, results[0], patch, remedies=compared)
            out.save(result := Result(record, results[0].items))
    return result


def _with_remedies(
    config: RunConfig, scenario: Scenario, sets: Sets, remedies: Sequence[Remedy]
) -> list[EvalResult]:
    """The model beside each remedy, or if there are none, the model alone."""

    def requests_of(sets: Sequence[EvalSet[Any]]) -> list[Any]:
        plain = [request for each in sets if each.encoded.usable for request in each.requests]
        inputs = list(dict.fromkeys(each for each in plain if isinstance(each, Input)))
        changes = [dict(zip(inputs, remedy(inputs), strict=True)) for remedy in remedies]
        return plain + [
            change[each] if isinstance(each, Input) else each
            for change in changes
            for each in plain
        ]

    predictor = scenario.predictor
    sets = within_the_cap(sets, lambda some: predictor.can_afford(requests_of(some)))
    config.requirements.check_baseline(sets)
    evaluator = Evaluator(predictor, sets, config.budget, config.seed)
    outputs, count = predictor.predict(requests_of(sets), config.progress), len(evaluator.requests)
    base, *others = (outputs[start : start + count] for start in range(0, len(outputs), count))
    return [evaluator.result([base, each]) for each in others] or [evaluator.result([base])]


def _without_agreement(sets: Sets) -> Sets:
    """Without the metrics that compare a changed model's outputs with the base's."""
    kept = ([k for k, m in each.scoring.metrics.items() if not m.against_base] for each in sets)
    return [each.with_metrics(*names) for each, names in zip(sets, kept, strict=True) if names]


def _require_consistent(
    config: RunConfig, patch: Patch | None, transfer: bool, blind: bool
) -> None:
    if transfer and not patch:
        raise InputError("--transfer moves a patch to a fine-tuned model. Give one with --patch.")
    if patch and blind:
        raise InputError("--patch and --blind are two repairs. Measure one at a time.")
    if config.keep and not blind:
        raise InputError("--keep lists words that blinding must not hide. Add --blind.")
    if config.settings:
        raise InputError(
            f"No measure has the setting {min(config.settings)}. Only glue, generation and "
            "--endpoint have any, such as glue.tasks=sst2."
        )
