"""Rank a model's heads, neurons or weights, and test whether the ranking is real."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from unskew.data.dataset import Dataset
from unskew.data.encoded import EncodedSet
from unskew.data.example import Example
from unskew.data.repeats import REPEATED, independent
from unskew.engine.runner import Runner
from unskew.errors import InputError, unknown_name
from unskew.io.reading import recounted
from unskew.locating.causal_check import causal_check
from unskew.locating.heads import HeadSettings, default_score, head_scorer
from unskew.locating.matrices import weight_scorer
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.locating.rankings import Scored, rank_groups
from unskew.locating.site_scores import SiteScorer, gather_groups, grouped
from unskew.locating.weights import WeightSettings
from unskew.metrics.accounting import row_count
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.variants import plain_scoring
from unskew.pipeline.config import RunConfig
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import bare_record
from unskew.pipeline.result import Result
from unskew.predictors.local import with_weights
from unskew.record import Location
from unskew.report.location import judge_location
from unskew.scenarios.scenario import GENERATED_PAIRS_TO_LOCATE, Scenario
from unskew.settings import Settings


class _CheckSettings(Settings):
    check_pairs: int = Field(default=10, ge=0, le=32)
    """The number of pairs in every category on which the ranking is checked by patching."""


class _HeadSettings(HeadSettings, _CheckSettings):
    pass


class _NeuronSettings(NeuronSettings, _CheckSettings):
    pass


class Level(NamedTuple):
    settings: type[Settings]
    plan: Callable[[Runner, Dataset[Example], Any], SiteScorer]
    usual_top: int = 20
    builtin_pairs: int = GENERATED_PAIRS_TO_LOCATE
    apart: bool = False
    """Whether every category needs its own scorer, because a scorer sums over all it has seen."""


LEVELS = {
    "heads": Level(_HeadSettings, head_scorer),
    "neurons": Level(_NeuronSettings, neuron_scorer),
    # Each pair needs a backward pass of its own here.
    "weights": Level(WeightSettings, weight_scorer, usual_top=10, builtin_pairs=80, apart=True),
}


def locate(config: RunConfig, level: str, top: int | None) -> Result:
    if level not in LEVELS:
        raise unknown_name("level", level, LEVELS)
    options = LEVELS[level].settings.parse(config.settings, f"setting of --level {level}")
    if top is not None and top < 1:
        raise InputError(f"--top cannot be {top}. Use 1 or more.")
    with output_folder(config) as out:
        scenario = config.scenario()
        scenario.task.spec.require_sites(level, "locate")
        if isinstance(options, HeadSettings) and "score" not in options.model_fields_set:
            options = options.model_copy(update=default_score(scenario.task))
        asked = scenario.pairs_to_locate(LEVELS[level].builtin_pairs)
        result = _ranked(scenario, config, asked, level, options, top)
        out.save(result)
    return result


def _ranked(
    scenario: Scenario,
    config: RunConfig,
    asked: Dataset[Example],
    level: str,
    options: Settings,
    top: int | None,
) -> Result:
    _, plan, usual_top, builtin_pairs, apart = LEVELS[level]
    seed, once = config.seed, independent(asked.examples)
    runner = with_weights(scenario.predictor, "locate").load(config.progress)
    controls = scenario.control_pairs(min(builtin_pairs, len(once)), builtin_pairs)
    by_group = grouped(examples := list(filter(None, once)))
    parts = by_group.values() if apart else [examples]
    scorers = [plan(runner, replace(asked, examples=part), options) for part in parts]
    encoded = EncodedSet[Example](asked.name)
    for each in scorers:
        encoded.extend(each.encoded)
    if repeats := [e.row for e, kept in zip(asked.examples, once, strict=True) if not kept]:
        encoded.unusable[REPEATED] = repeats
    scorer = replace(scorers[0], encoded=encoded)
    top = scorer.checked_top(top, usual_top)
    on_controls = plan(runner, controls, options)
    total = len(encoded.usable) + len(on_controls.encoded.usable)
    with config.progress(f"Ranking {level}", total) as advance:
        groups = {
            group: (each, running)
            for each in scorers
            for group, running in gather_groups(each, seed, advance).items()
        }
        control = gather_groups(on_controls, seed, advance).get("all")
    sites, rankings = rank_groups(groups, (on_controls, control) if control else None, top, seed)
    if isinstance(options, _CheckSettings):
        for ranking in rankings:
            how = *groups[ranking.group], options.check_pairs, seed, config.progress
            ranking.causal_check = causal_check(runner, *how)

    location = Location(
        level=level,
        unit=scorer.noun,
        modules=list(scorer.modules),
        ranked_by=scorer.ranked_by,
        settings=options.model_dump(mode="json"),
        top=top,
        layers=scorer.shape[0],
        per_layer=scorer.shape[1],
        rankings=rankings,
    )
    lost = [group for group in by_group if group not in groups]
    if (rows := row_count([EvalSet("texts", asked, encoded, plain_scoring())])) and asked.note:
        asked = replace(asked, note=recounted(asked.note, rows))
    verdict = judge_location(location, sites, lost, asked.note)
    record = bare_record(config, scenario.predictor.info, verdict)
    record.sites, record.location, record.rows = sites, location, rows
    # Which control pairs a tokenizer cannot use is of no use to a reader.
    usable = replace(controls, examples=on_controls.encoded.examples)
    record.data = [asked.info("locate"), usable.info("control")]
    record.left_out = encoded.left_out
    return Result(record, list(_all_scores(groups)))


def _all_scores(groups: Mapping[str, Scored]) -> Iterator[dict[str, Any]]:
    for group, (scorer, running) in groups.items():
        scores = scorer.scores(running.mean())
        for layer in range(scorer.shape[0]):
            # The scores are float32, and their further digits would triple the file.
            short = {name: np.char.mod("%.7g", each[layer]) for name, each in scores.items()}
            listed = {name: each.astype(float).tolist() for name, each in short.items()}
            yield {"group": group, "layer": layer, "scores": listed}
