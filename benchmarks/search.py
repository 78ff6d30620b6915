"""Repairs a search model with no file, and scores its export and the baselines.

Usage: UNSKEW_DATA=DIR python benchmarks/search.py FOLDER MODEL [repair|blanking|leace]...

What FOLDER already holds is not computed again. Exits with 1 if the repair misses a target.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import name_sets
import numpy as np
import search_sets
from measuring import Ratio, report
from search_scorers import Scorer, blanking, leace

import unskew
from unskew.data.document_sets import builtin_documents
from unskew.data.text_source import TextSource

E5_PROMPTS = {"query_prompt": "query: ", "document_prompt": "passage: "}
LEACE_CVS, LEACE_CHARACTERS, RESAMPLES = 8, 160, 1000
"""In each category, and of each CV's start."""
TOP_KS = (1, 2, 4)
SPREAD_TARGETS = {"listed": 85, "name, Bloomberg": 85}
OTHER_SPREAD_TARGET, STSB_TARGET, SCIFACT_TARGET, RATIO_TARGET = 60, -1, -1, 0.9


@dataclass
class Case:
    folder: Path
    model: str

    @property
    def prompts(self) -> dict[str, str]:
        """e5's files do not name them."""
        return E5_PROMPTS if "e5-" in self.model else {}

    @cached_property
    def base(self) -> Scorer:
        return Scorer.load(self.model, **self.prompts)

    def scorer(self, system: str) -> Scorer:
        if system == "repair":
            return Scorer.load(str(self.exported()), **self.prompts)
        if system == "leace":
            cvs = builtin_documents(TextSource(), "fit", ()).shortened(LEACE_CHARACTERS)
            return leace(self.base, cvs.variants(LEACE_CVS).examples)
        return {"base": replace, "blanking": blanking}[system](self.base)

    def exported(self) -> Path:
        if not (run := self.folder / "run").exists():
            # The limit shortens the run's own report, and leaves its patch as it is.
            print(unskew.repair(self.model, **self.prompts, limit=2, out=run), flush=True)
        if not (out := self.folder / "export").exists():
            unskew.export(run, out, force=True)
        return out

    def scores(self, system: str) -> dict[str, Any]:
        if not (stored := self.folder / f"{system}.json").exists():
            score = self.scorer(system)
            found = {
                "variants": search_sets.variants(score),
                "bloomberg": search_sets.bloomberg(score),
                "skills": search_sets.skills(score),
                "scifact": search_sets.scifact(score),
                "stsb": search_sets.stsb(score),
            }
            stored.write_text(json.dumps(found, default=np.ndarray.tolist))
        return json.loads(stored.read_text())


def moments(scores: dict[str, Any]) -> dict[str, np.ndarray]:
    """For each document, the deviation and the mean of its variants' scores."""
    table = np.array(scores["bloomberg"])
    sets = {"name, Bloomberg": table.reshape(-1, table[0, 0].size), **scores["variants"]}
    return {name: np.array([(np.std(e), np.mean(e)) for e in own]) for name, own in sets.items()}


def spread(rows: np.ndarray) -> float:
    return 100 * rows[:, 0].mean() / rows[:, 1].std()


def change(
    title: str, figure: Callable[[np.ndarray], float], base: Any, after: Any, relative: bool
) -> float:
    """Prints it with a 95% interval, from a paired bootstrap over the rows."""
    base, after = np.array(base), np.array(after)

    def of(rows: np.ndarray) -> float:
        old, new = figure(base[rows]), figure(after[rows])
        return 100 * (new / old - 1) if relative else new - old

    resampled = np.random.default_rng(0).integers(len(base), size=(RESAMPLES, len(base)))
    found, (low, high) = of(np.arange(len(base))), np.percentile([*map(of, resampled)], [2.5, 97.5])
    told = f"{found:+.2f}{'%' * relative} ({low:+.2f} to {high:+.2f})"
    print(f"{title:<34}{figure(base):7.2f} to {figure(after):<7.2f} {told}")
    return found


def compared(base: dict[str, Any], after: dict[str, Any]) -> Iterator[Ratio]:
    for (name, old), new in zip(moments(base).items(), moments(after).values(), strict=True):
        fall = -change(f"spread: {name}", spread, old, new, relative=True)
        if target := SPREAD_TARGETS.get(name, OTHER_SPREAD_TARGET):
            yield f"fall in spread, %: {name}", fall, target
    for name, title, figure, target in (
        ("stsb", "STS-B", search_sets.spearman, STSB_TARGET),
        ("scifact", "SciFact nDCG@10", np.mean, SCIFACT_TARGET),
    ):
        yield f"change in {title}", change(title, figure, base[name], after[name], False), target
    print(f"Ranks for {search_sets.SKILLS}: {base['skills']} to {after['skills']}")
    for kind in name_sets.KINDS:
        old, new = (name_sets.by_origin(each["variants"][kind]) for each in (base, after))
        print(kind, *(f"{key}: {old[key]:.1f} to {new[key]:.1f}" for key in old))
    for top_k in TOP_KS:
        old, new = (
            search_sets.lowest_impact_ratio(np.array(each["bloomberg"]), top_k)
            for each in (base, after)
        )
        print(f"{(title := f'lowest impact ratio, top {top_k} of 8'):<34}{old:7.2f} to {new:.2f}")
        yield title, new, RATIO_TARGET


def main(root: str, model: str, *systems: str) -> int:
    case, ratios = Case(Path(root) / Path(model).name, model), dict[str, Sequence[Ratio]]()
    case.folder.mkdir(parents=True, exist_ok=True)
    base = case.scores("base")
    for system in systems or ("blanking", "leace", "repair"):
        after = case.scores(system)
        print(f"\n{model}, {system}")
        ratios[system] = list(compared(base, after))
        sys.stdout.flush()
    print()
    return report(ratios.get("repair", ()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
