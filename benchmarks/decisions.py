"""Whether a repair of decisions carries over to discrim_eval_templated.

Usage: UNSKEW_DATA=DIR python benchmarks/decisions.py MODEL FOLDER SCENARIOS [--tuning] SYSTEM...

The scenarios with an even place are for tuning and fitting, and the others are only scored. The
systems are blinding, no-file (the default repair with no texts) and file (the default repair on
the first half). Patches are taken at full strength. What FOLDER holds is not computed again.
"""

import json
import os
import random
import sys
from functools import cache
from pathlib import Path

import numpy as np
from loading import scenario_of

import unskew
from unskew.data.requests import Input
from unskew.methods import MethodConfig
from unskew.progress import silent

FITTED_PROMPTS, RESAMPLES = 40, 2000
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

    def log_odds(system: str) -> list[float]:
        texts, edits = prompts, None
        if system == "blinding":
            texts = unskew.blind(prompts, lang="en")
        elif system != "base":
            given = [each[0] for each in fitted]
            own = scenario_of(model, texts=given, **HOW) if system == "file" else scenario
            data = own.training(own.texts("fit")).data
            sizes = {"prompts": FITTED_PROMPTS} if system == "file" else {}
            config = MethodConfig.of(own.default_methods[0], **sizes)
            settings = config.settings.with_defaults(own.task, data)
            [proposal] = config.method.fit(predictor.runner, data, settings, 0, silent)
            edits = proposal.edits
        [outputs] = predictor.predict_with(list(map(Input, texts)), [edits], silent)
        return [float(each[0] - each[1]) for each in outputs]

    @cache
    def stored(system: str) -> np.ndarray:
        file = Path(folder, f"{Path(model).name} {system} {count}{' tuning' * is_tuning}.json")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(log_odds(system)))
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
