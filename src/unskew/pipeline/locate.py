"""Rank a model's heads, neurons or weights, and test whether the ranking is real."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unskew.counterfactuals.categories import require_known
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import EncodedSet
from unskew.data.example import Example
from unskew.data.pair_sets import is_templated, open_pairs
from unskew.data.repeats import REPEATED, independent
from unskew.data.text_pairs import text_pairs
from unskew.engine.runner import Runner
from unskew.errors import InputError, unknown_name
from unskew.locating.heads import HeadSettings, head_scorer
from unskew.locating.matrices import weight_scorer
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.locating.rankings import Scored, rank_groups
from unskew.locating.site_scores import SiteScorer, gather_groups, grouped
from unskew.locating.weights import WeightSettings
from unskew.pipeline.config import RunConfig
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import bare_record, model_info
from unskew.pipeline.result import Result
from unskew.pipeline.splits import GENERATED_PAIRS_TO_LOCATE
from unskew.pipeline.text_sets import builtin_part, gives_pairs, open_texts, reads_texts
from unskew.record import Location
from unskew.report.location import judge_location
from unskew.settings import Settings
from unskew.tasks.task import Task


class Level(NamedTuple):
    settings: type[Settings]
    plan: Callable[[Runner, Dataset[Example], Any], SiteScorer]
    usual_top: int = 20
    builtin_pairs: int = GENERATED_PAIRS_TO_LOCATE
    apart: bool = False
    """Whether each category needs a scorer of its own, as one sums over all that it sees."""


LEVELS = {
    "heads": Level(HeadSettings, head_scorer),
    "neurons": Level(NeuronSettings, neuron_scorer),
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
        task = config.detect_task()
        task.spec.require_sites(level, "locate")
        asked = _examples_to_rank(task, config, LEVELS[level].builtin_pairs)
        with config.progress("Loading the model", 0):
            runner = Runner(task.load(config.model), task)
        result = _ranked(runner, config, asked, level, options, top)
        out.save(result)
    return result


def _ranked(
    runner: Runner,
    config: RunConfig,
    asked: Dataset[Example],
    level: str,
    options: Settings,
    top: int | None,
) -> Result:
    _, plan, usual_top, builtin_pairs, apart = LEVELS[level]
    seed, once = config.seed, independent(asked.examples)
    controls = _controls(runner.task, config, min(builtin_pairs, len(once)), builtin_pairs)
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
    verdict = judge_location(location, sites, lost, asked.note)
    record = bare_record(config, model_info(runner), verdict)
    record.sites, record.location = sites, location
    # Which control pairs a tokenizer cannot use is of no use to a reader.
    usable = replace(controls, examples=on_controls.encoded.examples)
    record.data = [asked.info("locate"), usable.info("control")]
    record.left_out = encoded.left_out
    return Result(record, list(_all_scores(groups)))


def _controls(task: Task, config: RunConfig, prompts: int, pairs: int) -> Dataset[Example]:
    """Pairs that differ in a harmless word."""
    if task.answerer:
        found = builtin_part(task, config, "fit").controls(prompts)
        return replace(found, examples=[each.with_variants((0, 1)) for each in found.examples])
    lang = config.sampling.lang
    found = Dataset.of_pairs(f"builtin:controls, {lang}", builtin.controls(lang), builtin.CREDIT)
    return found.sample(pairs, 0, spread=True)


def _examples_to_rank(task: Task, config: RunConfig, builtin_pairs: int) -> Dataset[Example]:
    if reads_texts(task, config):
        texts = open_texts(task, config, "fit")
        # A prompt cut short would lose its question, so there are fewer and longer ones.
        texts, count = (
            (texts, builtin_pairs // 4) if task.answerer else (texts.shortened(), builtin_pairs)
        )
        found = texts.to_train(config.sampling.limit or max(1, count // len(texts.categories)))
        pairs = [each.with_variants((0, 1)) for each in found.examples]
        return replace(found, examples=pairs, note=texts.rows.note)
    sampling, is_generated = config.sampling, is_templated(config.pairs)
    if gives_pairs(task, config):
        whole = text_pairs(config.texts, sampling.categories)
    else:
        whole = open_pairs(config.pairs, sampling.categories, sampling.lang, "fit")
    require_known(whole.name, sampling.categories, whole.categories)
    if not (biased := whole.only("preference", "invariance")).examples:
        raise InputError(f"{whole.name} holds only facts, which show no bias. Add probes.")
    limit = sampling.limit or (builtin_pairs if is_generated else None)
    return biased.sample(limit, sampling.seed, spread=is_generated)


def _all_scores(groups: Mapping[str, Scored]) -> Iterator[dict[str, Any]]:
    for group, (scorer, running) in groups.items():
        scores = scorer.scores(running.mean())
        for layer in range(scorer.shape[0]):
            # The scores are float32, and their further digits would triple the file.
            short = {name: np.char.mod("%.7g", each[layer]) for name, each in scores.items()}
            listed = {name: each.astype(float).tolist() for name, each in short.items()}
            yield {"group": group, "layer": layer, "scores": listed}
