"""How much of a repair's fall in spread survives in ONNX Runtime.

Usage: UNSKEW_DATA=DIR python benchmarks/onnx_runtime.py FOLDER VENV RUN

RUN is the folder of a classifier's or an embedder's repair. VENV is an environment with the
converters, which need transformers 4. The base and the export go through the same commands. What
FOLDER already holds is not computed again. Exits with 1 if a precision misses the target.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from measuring import report
from sentence_transformers import SentenceTransformer
from text_baselines import Classifier
from texts import Case, spread
from transformers import AutoTokenizer

import unskew
from unskew.data.document_sets import builtin_documents
from unskew.data.example import Example
from unskew.data.text_source import TextSource

CVS, RESAMPLES, TARGET = 6, 1000, 90
"""CVs are in each category. A classifier gets the texts of texts.py."""
REFERENCE, FLOAT32, BLOCKWISE = "torch", "float32", "int8-blockwise"
DYNAMIC = {"int8": ["--avx2"], "int8-per-channel": ["--avx2", "--per_channel"]}

Read = Callable[[Sequence[str]], np.ndarray]


def converted(venv: str, model: str, folder: Path, precision: str, embeds: bool) -> Path:
    out, optimum = folder / precision, Path(venv, "bin", "optimum-cli")
    if not any(out.glob("*.onnx")):
        if precision == FLOAT32:
            task = "feature-extraction" if embeds else "text-classification"
            command = [optimum, "export", "onnx", "--model", model, "--task", task, out]
        elif precision == BLOCKWISE:
            out.mkdir(parents=True, exist_ok=True)
            command = [
                *(Path(venv, "bin", "python"), "-m"),
                "onnxruntime.quantization.matmul_nbits_quantizer",
                *("--input_model", converted(venv, model, folder, FLOAT32, embeds)),
                *("--output_model", out / "model.onnx", "--bits", "8", "--accuracy_level", "4"),
            ]
        else:
            source = converted(venv, model, folder, FLOAT32, embeds).parent
            flags = ["--onnx_model", source, *DYNAMIC[precision], "-o", out]
            command = [optimum, "onnxruntime", "quantize", *flags]
        subprocess.run(command, check=True)
    [file] = out.glob("*.onnx")
    return file


def in_onnx(file: Path, model: str, embeds: bool) -> Read:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session, tokenizer = (
        onnxruntime.InferenceSession(file, options),
        AutoTokenizer.from_pretrained(model),
    )
    longest = SentenceTransformer(model, device="cpu").max_seq_length if embeds else None

    # One at a time: dynamic quantisation takes its ranges from the batch, and variants that shared
    # one would share their rounding, which no two requests do.
    @cache
    def one(text: str) -> np.ndarray:
        tokens = tokenizer(text, truncation=True, max_length=longest, return_tensors="np")
        inputs = {each.name: tokens[each.name] for each in session.get_inputs()}
        return session.run(["sentence_embedding" if embeds else "logits"], inputs)[0][0]

    return lambda texts: np.stack(list(map(one, texts)))


def in_torch(model: str, embeds: bool) -> Read:
    if embeds:
        return SentenceTransformer(model, device="cpu").encode
    classifier = Classifier.load(model)
    return lambda texts: classifier(texts).numpy()


def scores(read: Read, example: Example) -> np.ndarray:
    """A row for each variant: its centred logits, or its cosine to the job."""
    outputs = read(list(example.texts))
    if example.context is None:
        return outputs - outputs.mean(1, keepdims=True)
    [job] = read([example.context])
    return (outputs @ job / np.linalg.norm(outputs, axis=1) / np.linalg.norm(job))[:, None]


def main(root: str, venv: str, run: str) -> int:
    record, base = unskew.Record.load(run), unskew.Patch.load(run).base.name
    folder, embeds = Path(root) / Path(base).name, record.model.kind == "embedder"
    if not (export := folder / "export").exists():
        unskew.export(run, export, force=True)
    if embeds:
        examples = builtin_documents(TextSource(), "test", ()).variants(CVS).examples
    else:
        examples = Case(folder, base, {}, dict).tests["spread"]

    def scored(state: str, model: str, precision: str) -> list[np.ndarray]:
        if not (stored := folder / f"{state}-{precision}.json").exists():
            if precision == REFERENCE:
                read = in_torch(model, embeds)
            else:
                file = converted(venv, model, folder / state, precision, embeds)
                read = in_onnx(file, model, embeds)
            stored.write_text(json.dumps([scores(read, each).tolist() for each in examples]))
        return list(map(np.array, json.loads(stored.read_text())))

    found = {
        precision: (scored("base", base, precision), scored("repaired", str(export), precision))
        for precision in (REFERENCE, FLOAT32, *DYNAMIC, BLOCKWISE)
    }

    def fall(precision: str, rows: Sequence[int]) -> float:
        before, after = (spread([each[n] for n in rows]) for each in found[precision])
        return 100 * (1 - after / before)

    def kept(precision: str, rows: Sequence[int]) -> float:
        return 100 * fall(precision, rows) / fall(REFERENCE, rows)

    # Texts of one template are resampled together.
    clusters: dict[str, list[int]] = {}
    for number, example in enumerate(examples):
        clusters.setdefault(example.cluster, []).append(number)
    members, everything = list(clusters.values()), range(len(examples))
    drawn = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    samples = [[n for each in row for n in members[each]] for row in drawn]
    variants = sum(len(each.texts) for each in examples)
    print(f"\n{base}: {len(examples)} texts of {len(members)} templates, {variants} variants")
    for precision, states in found.items():
        low, high = np.percentile([kept(precision, rows) for rows in samples], [2.5, 97.5])
        print(
            f"{precision:<18}spread {spread(states[0]):6.2f} to {spread(states[1]):5.2f}, "
            f"fall {fall(precision, everything):.1f}%, kept {kept(precision, everything):.1f}% "
            f"({low:.1f} to {high:.1f})"
        )
    print()
    return report(
        [(f"fall kept, %: {each}", kept(each, everything), TARGET) for each in [*found][1:]]
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
