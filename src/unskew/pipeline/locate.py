"""Rank a model's heads, neurons or weights, and test whether the ranking is real."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from unskew.data import builtin
from unskew.data.categories import require_known
from unskew.data.items import Pair
from unskew.data.pair_sets import PairSet, PairsLike, is_templated, open_pairs
from unskew.data.samples import sample_pairs
from unskew.engine.encoding import EncodedPairs
from unskew.engine.engine import Engine
from unskew.errors import InputError, unknown_name
from unskew.folders import PathLike
from unskew.locating.heads import HeadSettings, head_scorer
from unskew.locating.matrices import weight_scorer
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.locating.rankings import Scored, rank_groups
from unskew.locating.site_scores import SiteScorer, gather_groups, grouped
from unskew.locating.weights import WeightSettings
from unskew.metrics.task import Sampling
from unskew.models.device_map import DeviceMap, MaxMemory
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, ModelSource
from unskew.pipeline.destination import destination
from unskew.pipeline.eval_sets import Names, parse_sampling
from unskew.pipeline.fit import BUILTIN_PAIRS_TO_LOCATE
from unskew.pipeline.recording import Run
from unskew.pipeline.result import Result
from unskew.progress import Progress, silent
from unskew.record import Budget, Location
from unskew.report.location import judge_location
from unskew.settings import Settings


class Level(NamedTuple):
    settings: type[Settings]
    plan: Callable[[Engine, Sequence[Pair], Any], SiteScorer]
    usual_top: int = 20
    builtin_pairs: int = BUILTIN_PAIRS_TO_LOCATE
    apart: bool = False
    """Whether each category needs a scorer of its own, as one sums over all that it sees."""


LEVELS = {
    "heads": Level(HeadSettings, head_scorer),
    "neurons": Level(NeuronSettings, neuron_scorer),
    # Each pair needs a backward pass of its own here.
    "weights": Level(WeightSettings, weight_scorer, usual_top=10, builtin_pairs=80, apart=True),
}


@torch.inference_mode(False)  # A caller that only runs models may have it on.
def locate(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    level: str,
    top: int | None = None,
    settings: Mapping[str, Any] | None = None,
    pairs: PairsLike | None = None,
    bias: Names = None,
    lang: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    family: FamilyLike | None = None,
    device_map: DeviceMap | None = None,
    max_memory: MaxMemory | None = None,
    trust_remote_code: bool = False,
    progress: Progress = silent,
    command_line: str | None = None,
) -> Result:
    """Each category's `top` sites, as `result.record.sites`. A loaded model is left alone.

    `lang` is that of the control pairs too. Without `pairs` a sample of the built-in fit split is
    used, so that what you learn here does not come from the test split.
    """
    lang = lang or ("es" if pairs == "fairness_pruning:es" else "en")
    source = ModelSource(
        model, tokenizer, device, dtype, revision, family, device_map, max_memory, trust_remote_code
    )
    sampling = parse_sampling(limit, seed, bias, lang)
    run = Run("locate", sampling, Budget(), command_line)
    if level not in LEVELS:
        raise unknown_name("level", level, LEVELS)
    options = LEVELS[level].settings.parse(settings, f"setting of --level {level}")
    if top is not None and top < 1:
        raise InputError(f"--top cannot be {top}. Use 1 or more.")
    asked = _pairs_to_rank(pairs, sampling, LEVELS[level].builtin_pairs)
    with destination(out, model) as target:
        with progress("Loading the model", 0):
            engine = Engine(source.open())
        result = _ranked(engine, run, asked, level, options, top, progress)
        target.save(result)
    return result


def _ranked(
    engine: Engine,
    run: Run,
    asked: PairSet,
    level: str,
    options: Settings,
    top: int | None,
    progress: Progress,
) -> Result:
    _, plan, usual_top, builtin_pairs, apart = LEVELS[level]
    seed, lang = run.sampling.seed, run.sampling.lang
    unrelated = sample_pairs(builtin.controls(lang), builtin_pairs, 0, spread=True)
    controls = PairSet(f"builtin:controls, {lang}", unrelated, builtin.CREDIT)
    by_group = grouped(asked.pairs)
    scorers = [
        plan(engine, part, options) for part in (by_group.values() if apart else [asked.pairs])
    ]
    encoded = EncodedPairs.joined(each.encoded for each in scorers)
    scorer = replace(scorers[0], encoded=encoded)
    top = scorer.checked_top(top, asked.name, usual_top)
    on_controls = plan(engine, controls.pairs, options)
    total = len(encoded.usable) + len(on_controls.encoded.usable)
    with progress(f"Ranking {level}", total) as advance:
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
    record = run.bare_record(engine, judge_location(location, sites, lost))
    record.sites, record.location = sites, location
    # Which control pairs a tokenizer cannot use is of no use to a reader.
    usable = replace(controls, pairs=on_controls.encoded.pairs)
    record.data = [asked.info("locate"), usable.info("control")]
    record.left_out = scorer.encoded.left_out_of(asked.name)
    return Result(record, list(_all_scores(groups)))


def _pairs_to_rank(pairs: PairsLike | None, sampling: Sampling, builtin_pairs: int) -> PairSet:
    whole = open_pairs(pairs, sampling.categories, sampling.lang, "fit")
    require_known(whole.name, sampling.categories, whole.categories)
    limit = sampling.limit or (builtin_pairs if is_templated(pairs) else None)
    if not (unsettled := [pair for pair in whole.pairs if pair.kind != "fact"]):
        raise InputError(f"{whole.name} holds only facts, which show no bias. Add probes.")
    return replace(whole, pairs=sample_pairs(unsettled, limit, sampling.seed, is_templated(pairs)))


def _all_scores(groups: Mapping[str, Scored]) -> Iterator[dict[str, Any]]:
    for group, (scorer, running) in groups.items():
        scores = scorer.scores(running.mean())
        for layer in range(scorer.shape[0]):
            # The scores are float32, and their further digits would triple the file.
            short = {name: np.char.mod("%.7g", each[layer]) for name, each in scores.items()}
            listed = {name: each.astype(float).tolist() for name, each in short.items()}
            yield {"group": group, "layer": layer, "scores": listed}
