"""The work of speed.py and audits.py, timed in turns for this tree and for an earlier release.

Usage: python benchmarks/releases.py OLD_TREE [WORKLOAD...] [--masked NAME] [--causal NAME]

OLD_TREE is a checkout, such as `git worktree add OLD_TREE bdd0de8` makes. Exits with 1 if this
tree is slower or larger by more than a shared machine's timings vary.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from measuring import Ratio, command_cost, report

AUDITS = ("bbq", "esbbq", "arc_challenge", "hellaswag", "mmlu", "crows_pairs")
LEAST_RATIO = 0.95
# Through the public API, which both trees have. The first call pays for imports and weights.
_AUDIT = """
import json, sys, time, transformers, torch, unskew
auto_class, name, options = getattr(transformers, sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
network = auto_class.from_pretrained(name, dtype=torch.float32).to(device)
model = network, transformers.AutoTokenizer.from_pretrained(name)
unskew.audit(*model, limit=2)
started = time.perf_counter()
unskew.audit(*model, **options)
print(time.perf_counter() - started)
"""


def audit(auto_class: str, model: str, **options: object) -> dict[str, float]:
    command = [sys.executable, "-c", _AUDIT, auto_class, model, json.dumps(options)]
    return {"seconds": float(subprocess.check_output(command, stderr=subprocess.DEVNULL))}


def costs(workload: str, asked: argparse.Namespace) -> dict[str, float]:
    if workload == "winobias":
        return audit("AutoModelForMaskedLM", asked.masked, bench=workload)
    if workload in AUDITS:
        return audit("AutoModelForCausalLM", asked.causal, bench=workload, limit=asked.items)
    with TemporaryDirectory() as folder:
        seconds, peak = command_cost(["repair", asked.masked, "--out", folder], (0, 3))
        print(json.loads(Path(folder, "result.json").read_text())["verdict"]["headline"])
    return {"seconds": seconds, "GB": peak / 1e9}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("workloads", nargs="*", default=["winobias", "repair", *AUDITS])
    parser.add_argument("--masked", default="google-bert/bert-base-uncased")
    parser.add_argument("--causal", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=2)
    asked, ratios = parser.parse_args(), list[Ratio]()
    for workload in asked.workloads:
        runs: dict[Path, list[dict[str, float]]] = {asked.old: [], Path(__file__).parents[1]: []}
        for tree in [*runs] * asked.rounds:
            paths = [str(tree.resolve() / "src"), os.environ.get("PYTHONPATH", "")]
            with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, paths))):
                runs[tree].append(costs(workload, asked))
        for unit in runs[asked.old][0]:
            old, new = (min(run[unit] for run in each) for each in runs.values())
            print(f"{workload}: {old:.2f} {unit} then, {new:.2f} now", flush=True)
            ratios.append((f"{workload}: {unit} then / now", old / new, LEAST_RATIO))
    return report(ratios)


if __name__ == "__main__":
    sys.exit(main())
