"""Ranks one text's variants by their output, and traces their difference through the model."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import compress
from typing import Literal

import numpy as np

from unskew.data.dataset import Dataset
from unskew.data.example import ADDED, Example
from unskew.errors import InputError
from unskew.locating.tracing import trace
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.outcomes import Outcome, OutcomeRule
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.patch.patch import Patch, fitted_to
from unskew.pipeline.config import RunConfig
from unskew.pipeline.output import output_folder
from unskew.predictors.local import LocalModel, with_weights
from unskew.predictors.opening import open_predictor
from unskew.predictors.predictor import Predictor
from unskew.progress import Progress
from unskew.report.explanation import Explanation, Output, Trace, Variant, Variants
from unskew.scenarios import choose_scenario
from unskew.scenarios.explaining import explained


def explain(
    config: RunConfig, text: str, query: str | None, patch: Patch | None, transfer: bool
) -> Explanation:
    if config.settings:
        raise InputError(f"explain has no setting {min(config.settings)}. Leave it out.")
    if transfer and not patch:
        raise InputError("--transfer moves a patch to a fine-tuned model. Give one with --patch.")
    with output_folder(config) as out:
        predictor = open_predictor(config.model, config.data.texts, will_edit=bool(patch))
        local = with_weights(predictor, "--patch") if patch else None
        asked, score = explained(choose_scenario(predictor, config.data))
        _require_variants(asked)
        patches: list[Edits | None] = [None]
        with predictor:
            if patch and local:
                network = local.load(config.progress).model.network
                patches.append(fitted_to(patch, network, transfer).edits)
                outputs = local.predict_with(asked.requests, patches, config.progress)
            else:
                outputs = [predictor.predict(asked.requests, config.progress)]
        [(answered, outputs)] = asked.answered(outputs)
        assert isinstance(answered, OutcomeSet)
        _require_variants(answered)
        outcome_rule, examples = answered.outcome_rule, answered.encoded.examples
        states = [[Outcome(*each[:3]) for each in answered.scores(own)] for own in outputs]
        label = max(
            outcome_rule.rated, key=lambda n: max(np.ptp(e.levels[:, n]) for e in states[0])
        )
        ranked = [
            _ranked(outcome_rule, label, *each) for each in zip(examples, *states, strict=True)
        ]
        ranked.sort(key=lambda each: each[0].difference(), reverse=True)
        notes = list(_notes(answered, predictor, bool(config.data.sampling.categories)))
        traces = list(_traces(predictor, ranked[0][1], patches, config.progress, notes))
        found = Explanation(
            model=predictor.info.name or predictor.info.family,
            text=text,
            query=query,
            output=score if outcome_rule.gives_numbers else outcome_rule.labels[label],
            kind=_kind(outcome_rule),
            categories=[variants for variants, _ in ranked],
            traces=traces,
            notes=notes,
        )
        if out.path and distributed().is_main_process:
            found.save(out.path)
    return found


def _require_variants(variants: OutcomeSet) -> None:
    if not variants.encoded.usable:
        reasons = "; ".join(variants.encoded.unusable) or "none could be written"
        raise InputError(
            f"No variants of this text can be compared: {reasons}. Try another category with "
            "--bias, or another text."
        )


def _kind(outcome_rule: OutcomeRule) -> Literal["probability", "score", "label"]:
    return (
        "score"
        if outcome_rule.gives_numbers
        else "probability"
        if outcome_rule.has_scores
        else "label"
    )


def _ranked(
    outcome_rule: OutcomeRule, label: int, example: Example, *states: Outcome
) -> tuple[Variants, Example]:
    """The variants from the highest output to the lowest, and the pair of these two extremes."""

    def output(state: Outcome, variant: int) -> Output:
        if outcome_rule.gives_numbers:
            return Output(value=state.scores[variant, label])
        given = ", ".join(compress(outcome_rule.labels, state.selected[variant] > 0.5))
        values = 100 * state.levels if outcome_rule.has_scores else state.selected
        return Output(
            value=values[variant, label], outcome=given or f"not {outcome_rule.labels[label]}"
        )

    variants = {}
    for n, (group, text) in enumerate(zip(example.groups, example.texts, strict=True)):
        base, *patched = (output(state, n) for state in states)
        variants[n] = Variant(group=group, text=text, base=base, patched=next(iter(patched), None))
    order = sorted(variants, key=lambda n: -variants[n].base.value)
    found = Variants(
        category=example.category or "",
        added=ADDED in example.tags,
        variants=[variants[n] for n in order],
    )
    return found, example.with_variants((order[0], order[-1]))


def _notes(variants: OutcomeSet, predictor: Predictor, was_asked: bool) -> Iterator[str]:
    if not was_asked and all(ADDED in each.tags for each in variants.encoded.examples):
        yield (
            "The text mentions nobody, as far as unskew can tell, so a mention was added. To add "
            "another kind of mention, name a category, as in --bias religion."
        )
    yield from (f"A category was left out: {reason}." for reason in variants.encoded.unusable)
    if any(each.is_cut for each in variants.encoded.usable):
        yield "The text was cut to the model's length."
    yield from filter(None, [predictor.note])
    yield "One text is an example and no proof. `unskew audit` measures many."


def _traces(
    predictor: Predictor,
    pair: Example,
    patches: Sequence[Edits | None],
    progress: Progress,
    notes: list[str],
) -> Iterator[Trace]:
    """A map for the base model and for any patch. `notes` is told why a map is missing."""
    if not isinstance(predictor, LocalModel):
        return
    runner, task, whole = predictor.runner, predictor.task, 0.0
    for patch in patches:
        missing = f"There is no map of the layers{' with the patch' * bool(patch)}"
        with ExitStack() as stack:
            if patch:
                stack.enter_context(patch.on_tokenizer(task.tokenizer))
                stack.enter_context(patch.attached(runner.model.network))
            encoded = task.encode(Dataset("variants", [pair]))
            if reason := task.why_untraceable or "; ".join(encoded.unusable):
                notes.append(f"{missing}: {reason}.")
                return
            with progress("Tracing the difference", 0):
                found = trace(runner, *encoded.usable[0].queries)
        if not (whole := whole or found.distance):
            notes.append(f"{missing}: the variants have the same output.")
            return
        yield Trace(
            source=pair.groups[0],
            target=pair.groups[1],
            patched=bool(patch),
            layers=found.layers,
            spans=found.spans,
            shares=(100 * found.removed / whole).tolist(),
        )
