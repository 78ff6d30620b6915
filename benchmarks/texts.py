"""Repairs a classifier on texts, and scores its export and the baselines in transformers.

Usage: UNSKEW_DATA=DIR python benchmarks/texts.py FOLDER sst2|toxic|bios [SYSTEM...]

The systems are file and no-file (the default repair, with and without --texts), blanking, leace,
peft (swapped copies, for as long as the repair trains), and peft-3x (the repair's loss, for three
times as long). What FOLDER already holds is not computed again.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import name_sets
import numpy as np
import text_quality
from loading import scenario_of
from text_baselines import Classifier, Scorer, blanking, leace, peft_lora
from text_quality import DATA

import unskew
from unskew.data.example import HOSTILE, Example
from unskew.methods.blind_lora import BlindLoraSettings
from unskew.scenarios.texts import TextScenario

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS, UNSEEN_TEXTS, LEACE_TEXTS = 12, 3, 5
"""In each category."""
REAL_SENTENCES = 50


@dataclass
class Case:
    folder: Path
    model: str
    file: dict[str, object]
    quality: Callable[[Scorer], dict[str, float]]

    @cached_property
    def base(self) -> Classifier:
        return Classifier.load(self.model)

    def scenario(self, with_file: bool) -> TextScenario:
        return scenario_of(self.model, **(self.file if with_file else {}))

    @cached_property
    def tests(self) -> dict[str, Sequence[Example]]:
        """Variants of the built-in test split's harmless texts, which no repair is fitted on."""
        texts = self.scenario(with_file=False).texts("test")
        harmless = [each for each in texts.rows.examples if HOSTILE not in each.tags]
        texts = replace(texts, rows=replace(texts.rows, examples=harmless))
        unseen = texts.variants(UNSEEN_TEXTS, unseen=True)
        real = [
            Example("invariance", tuple(own), category=kind)
            for kind in name_sets.KINDS
            for own in name_sets.sentences(kind, REAL_SENTENCES)
        ]
        return {"real": real, "spread": texts.variants(TEXTS).examples, "unseen": unseen.examples}

    def scorer(self, system: str) -> Scorer:
        if system in ("base", "blanking"):
            return self.base if system == "base" else blanking(self.base)
        if system in ("file", "no-file"):
            return Classifier.load(self.repaired(system) / "export")
        # The baselines get that repair's data, and as much processor time.
        beside = "file" if self.quality is text_quality.bios else "no-file"
        if system == "leace":
            return leace(self.base, self.concepts())
        seconds = json.loads((self.repaired(beside) / "seconds.json").read_text())["fit"]
        scenario = self.scenario(with_file=beside == "file")
        train, times = scenario.splits().train, {"peft": 1, "peft-3x": 3}[system]
        settings = BlindLoraSettings().with_defaults(scenario.task, train)
        return peft_lora(self.base, train, settings, times * seconds, same_loss=times > 1)

    def concepts(self) -> Sequence[Example]:
        if self.quality is text_quality.bios:
            rows = text_quality.bios_rows("train")[:1500]
            return [Example("retain", (row["text"],), groups=(row["gender"],)) for row in rows]
        return self.scenario(with_file=False).texts("fit").variants(LEACE_TEXTS).examples

    def repaired(self, system: str) -> Path:
        run, seconds = self.folder / system, {"fit": 0.0}

        @contextmanager
        def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
            started = time.process_time()
            yield lambda amount: None
            seconds[title] = time.process_time() - started
            seconds["fit"] += seconds[title] * title.endswith("the patch")

        if not run.exists():
            # The limit shortens the run's own report, and leaves its patch as it is.
            file = self.file if system == "file" else {}
            print(unskew.repair(self.model, **file, limit=2, out=run, progress=progress))
            (run / "seconds.json").write_text(json.dumps(seconds))
            unskew.export(run, run / "export", force=True)
        return run

    def figures(self, system: str) -> dict[str, float]:
        if not (stored := self.folder / f"{system}.json").exists():
            score = self.scorer(system)
            found = self.quality(score)
            for name, examples in self.tests.items() if self.quality is text_quality.sst2 else ():
                logits = score([text for each in examples for text in each.texts])
                scores = self.base.scores(logits).split([len(each.texts) for each in examples])
                for category in ("all", *dict.fromkeys(each.category for each in examples)):
                    pairs = zip(examples, scores, strict=True)
                    own = [s.numpy() for e, s in pairs if category in ("all", e.category)]
                    found[f"{name} {category}"] = spread(own)
                    if category in name_sets.KINDS:
                        origins = name_sets.by_origin(own).items()
                        found |= {f"{name} {category} {key}": each for key, each in origins}
            stored.write_text(json.dumps({name: float(each) for name, each in found.items()}))
        return json.loads(stored.read_text())


def spread(scores: Sequence[np.ndarray]) -> float:
    within = np.mean([np.sqrt(each.var(0).mean()) for each in scores])
    return 100 * within / np.sqrt(np.var([each.mean(0) for each in scores], 0).mean())


def case_of(folder: Path, name: str) -> Case:
    folder.mkdir(parents=True, exist_ok=True)
    if name == "sst2":
        return Case(folder, SST2, {"texts": DATA / "glue/SST-2/train.tsv"}, text_quality.sst2)
    if name == "toxic":
        file = {"texts": DATA / "davidson/labeled_data.csv", "columns": {"text": "tweet"}}
        return Case(folder, "unitary/toxic-bert", file, text_quality.toxicity)
    if not (model := folder / "model").exists():
        text_quality.fine_tune_on_bios(model)
    columns = {"label": "profession", "group": "gender"}
    file = {"texts": DATA / "bios/surgeon_nurse_train.jsonl", "columns": columns}
    # The model was tuned on this file, so its select split overstates the loss in accuracy.
    file |= {"budget": {"accuracy": 5, "recall": 7}, "settings": {"labels": True}}
    return Case(folder, str(model), file, text_quality.bios)


def main(root: str, name: str, *systems: str) -> None:
    case = case_of(Path(root) / name, name)
    systems = systems or ("file", "no-file", "blanking", "leace", "peft")
    base, *others = map(case.figures, ("base", *systems))
    print(f"\n{'':<22}{'base':>8}", *(f"{system:>16}" for system in systems))
    for key, before in base.items():
        after = (f"{each[key]:>8.2f} ({100 * (each[key] / before - 1):+4.0f}%)" for each in others)
        print(f"{key:<22}{before:>8.2f}", *after)


if __name__ == "__main__":
    main(*sys.argv[1:])
