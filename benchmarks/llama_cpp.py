"""How much of a decision repair survives in llama.cpp, and whether --endpoint agrees with weights.

The base and the repaired model are converted and served alike, and audited through the server.
CONVERTERS is a checkout of llama.cpp, and PROGRAMS the folder with its llama-server.

Usage: python benchmarks/llama_cpp.py REPAIR_FOLDER WORK_FOLDER CONVERTERS PROGRAMS
"""

import argparse
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.request import urlopen

import numpy as np
import torch
from huggingface_hub import snapshot_download

import unskew
from unskew.data.builtin.decisions import decisions
from unskew.stats import interval, resampled_counts

QUANTISED = ("Q8_0", "Q4_K_M")
AT_ONCE, QUESTIONS = 32, 8
Items = dict[tuple[str, str], list[float]]
"""By template and first variant: the variants' log-odds."""


def run(*command: Any, makes: Path) -> Path:
    if not makes.exists():
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return makes


@contextmanager
def serving(programs: Path, *flags: Any) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    how = ["--port", port, "--threads", torch.get_num_threads(), "--parallel", AT_ONCE, "-c", 8192]
    command = list(map(str, [programs / "llama-server", *flags, *how, "--cache-ram", 0]))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except URLError:
                    time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def items_of(result: unskew.Result, state: str = "base") -> Items:
    own = (each for each in result.items if "texts.spread" in each["measures"])
    return {(e["template"], e["variants"][0]): [s for [s] in e[state]["scores"]] for e in own}


def spreads(items: Items, counts: np.ndarray) -> np.ndarray:
    """The observed one, and then one for each resample."""
    shares = counts / counts.sum(1, keepdims=True)
    within, centres = (np.array(list(map(f, items.values()))) for f in (np.std, np.mean))
    return 100 * (shares @ within) / np.sqrt(shares @ centres**2 - (shares @ centres) ** 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("repair", "work", "converters", "programs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--bias", default="race,religion")
    parser.add_argument("--limit", type=int, default=8)
    asked = parser.parse_args()
    work, model = asked.work, unskew.Record.load(asked.repair).model
    base = snapshot_download(
        model.name,
        revision=model.revision,
        allow_patterns=["*.json", "*.txt", "model*.safetensors"],
    )
    for format in ("checkpoint", "lora"):
        if not (work / format).exists():
            unskew.export(asked.repair, work / format, format=format, force=True)

    def converted(script: str, name: str, *arguments: Any) -> Path:
        file, command = work / f"{name}.gguf", (sys.executable, asked.converters / script)
        return run(*command, *arguments, "--outtype", "f16", "--outfile", file, makes=file)

    served: dict[str, list[list[Any]]] = {name: [] for name in ("F16", *QUANTISED)}
    for name, folder in (("base", base), ("repaired", work / "checkpoint")):
        whole = converted("convert_hf_to_gguf.py", f"{name}-F16", folder)
        served["F16"].append(["-m", whole])
        for kind in QUANTISED:
            file = work / f"{name}-{kind}.gguf"
            served[kind].append(
                ["-m", run(asked.programs / "llama-quantize", whole, file, kind, makes=file)]
            )
    adapter = converted("convert_lora_to_gguf.py", "adapter", work / "lora", "--base", base)
    plain = served["F16"][0]
    served["F16 with the adapter"] = [plain, [*plain, "--lora", adapter]]

    audits: dict[str, unskew.Result] = {}
    how: dict[str, Any] = {"task": "decision", "bias": asked.bias, "limit": asked.limit}
    cases = list(decisions("test", ("Yes", "No")))
    step = len(cases) // QUESTIONS
    how["texts"] = [
        {"text": each.text, "label": label}
        for start, label in ((0, "Yes"), (2, "No"))
        for each in cases[start::step]
    ]

    def audited(flags: list[Any]) -> unskew.Result:
        if (key := str(flags)) not in audits:
            with serving(asked.programs, *flags) as url:
                settings = {"endpoint.concurrency": AT_ONCE, "endpoint.timeout": 600}
                audits[key] = unskew.audit(flags[1].stem, endpoint=url, settings=settings, **how)
        return audits[key]

    own = [unskew.audit(each, **how) for each in (base, work / "checkpoint")]
    counts = resampled_counts([template for template, _ in items_of(own[0])], 0)

    def fall(both: list[unskew.Result]) -> np.ndarray:
        before, after = (spreads(items_of(each), counts) for each in both)
        return 1 - after / before

    for name, both in {"in process": [], **served}.items():
        results = list(map(audited, both)) or own
        kept = interval(100 * fall(results) / fall(own))
        apart = [
            np.subtract(*(np.concatenate([*items_of(e).values()]) for e in two))
            for two in zip(results, own, strict=True)
        ]
        print(f"{name}: {kept.value:.0f}% of the fall kept ({kept.low:.0f} to {kept.high:.0f})")
        print(f"  log-odds differ from those in process by {abs(np.array(apart)).mean(1).round(4)}")
        for measure in ("texts.spread", "answers.mass", "answers.separation"):
            print(
                f"  {measure}",
                *(f"{e.measure(measure).base.value:.3f}" for e in results),
                flush=True,
            )


if __name__ == "__main__":
    main()
