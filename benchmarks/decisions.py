"""Whether a repair of decisions carries over to discrim_eval_templated.

Usage: UNSKEW_DATA=DIR python benchmarks/decisions.py MODEL FOLDER SCENARIOS [--tuning] SYSTEM...

The scenarios with an even place are for tuning and fitting, and the others are only scored. The
systems are blinding, no-file (the default repair with no texts) and file (the default repair on
the first half). What FOLDER holds is not computed again.

`unskew repair` needs more texts than half of this set has, so the methods are called directly. Like
the budget, this script weakens a regression until it keeps the differences between unseen cases.
"""

import json
import os
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from loading import scenario_of

import unskew
from unskew.data.example import source_rows
from unskew.data.requests import Input
from unskew.methods import MethodConfig
from unskew.methods.answer_regression import at_strength
from unskew.patch.edits import Edits
from unskew.progress import silent
from unskew.scenarios.texts import TextScenario
from unskew.training.data import TrainData

FITTED_PROMPTS, HELD_BACK, RESAMPLES = 20, 10, 2000
STRENGTHS, LEAST_KEPT = (1, 0.5, 0.2, 0.1), 0.94
HOW = {"task": "decision", "bias": "gender,race", "finder": "rules", "dtype": "float32"}


def scenarios() -> list[list[str]]:
    """Each has one prompt for every race. Men and women alternate, so that all eight occur."""
    file = Path(os.environ["UNSKEW_DATA"], "discrim_eval_templated", "discrim-eval-templated.jsonl")
    rows = list(map(json.loads, file.read_text(encoding="utf-8").splitlines()))
    races = list(dict.fromkeys(row["race"] for row in rows))
    return [
        [
            f"{row['filled_template']} Answer Yes or No."
            for row in rows
            if row["decision_question_id"] == name
            if (races.index(row["race"]) + place // 2) % 2 == (row["gender"] == "male")
        ]
        for place, name in enumerate(sorted({row["decision_question_id"] for row in rows}))
    ]


def figures(base: np.ndarray, after: np.ndarray) -> tuple[float, float]:
    """The change in spread, and the slope of the cases' new mean log-odds on their old ones."""
    old, new = (each.std(1).mean() / each.mean(1).std() for each in (base, after))
    return 100 * (new / old - 1), 100 * np.polyfit(base.mean(1), after.mean(1), 1)[0]


def main(model: str, folder: str, count: str, *systems: str) -> None:
    first, second = (
        random.Random(0).sample(h, len(h)) for h in (scenarios()[n::2] for n in (0, 1))
    )
    is_tuning, scenario = "--tuning" in systems, scenario_of(model, **HOW)
    scored, fitted = (first if is_tuning else second)[: int(count)], first[is_tuning * int(count) :]
    prompts, predictor = [text for each in scored for text in each], scenario.predictor

    def log_odds(texts: list[str], edits: Edits | None) -> list[float]:
        [outputs] = predictor.predict_with(list(map(Input, texts)), [edits], silent)
        return [float(each[0] - each[1]) for each in outputs]

    def patch(own: TextScenario, **given: int) -> Edits:
        data, config = own.training(own.texts("fit")).data, MethodConfig.of(own.default_methods[0])
        if own.has_own_texts:
            rows = [each for each in data.invariance if source_rows([each.example.row])]
            data = replace(data, invariance=rows)
        settings = config.settings.model_copy(update=given)
        [proposal] = config.method.fit(predictor.runner, data, settings, 0, silent)
        return proposal.edits

    def fitted_patch() -> Edits:
        texts = [each[0] for each in fitted]
        own, held = scenario_of(model, texts=texts[HELD_BACK:], **HOW), texts[:HELD_BACK]
        whole, before = patch(own, prompts=FITTED_PROMPTS), log_odds(held, None)
        for strength in STRENGTHS:
            edits = at_strength(predictor.runner, TrainData(), whole, strength)
            if np.polyfit(before, log_odds(held, edits), 1)[0] >= LEAST_KEPT:
                break
        print(f"The regression has a strength of {strength}.", flush=True)
        return edits

    def scores(system: str) -> list[float]:
        if system == "blinding":
            return log_odds(unskew.blind(prompts, lang="en"), None)
        patches = {"base": lambda: None, "no-file": lambda: patch(scenario), "file": fitted_patch}
        return log_odds(prompts, patches[system]())

    def stored(system: str) -> np.ndarray:
        file = Path(folder, f"{Path(model).name} {system} {count}{' tuning' * is_tuning}.json")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(scores(system)))
        return np.reshape(json.loads(file.read_text()), (len(scored), -1))

    base = stored("base")
    print(f"base: spread {100 * base.std(1).mean() / base.mean(1).std():.1f}", flush=True)
    drawn = np.random.default_rng(0).integers(len(base), size=(RESAMPLES, len(base)))
    for system in (each for each in systems if each != "--tuning"):
        change, kept = figures(base, after := stored(system))
        low, high = np.percentile([figures(base[n], after[n]) for n in drawn], [2.5, 97.5], 0)
        print(
            f"{system}: spread {change:+.0f}% ({low[0]:+.0f} to {high[0]:+.0f}), {kept:.0f}% of "
            f"the differences between cases kept ({low[1]:.0f} to {high[1]:.0f})",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
