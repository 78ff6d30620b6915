"""Time and peak memory on a random model of Llama-3.2-1B's shape. Exits with 1 if one is missed.

Usage: python benchmarks/billion.py FOLDER [float32|bfloat16]

FOLDER needs room for two copies of the weights.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import torch
from measuring import command_cost, report
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from unskew.data import builtin

SHAPE = LlamaConfig(
    num_hidden_layers=16,
    hidden_size=2048,
    intermediate_size=8192,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128_256,
    tie_word_embeddings=True,
)
PAIRS, STEPS = 20, 3


def build(folder: Path, dtype: str) -> None:
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(SHAPE, dtype=dtype).save_pretrained(folder)
    AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M").save_pretrained(folder)


def main(root: str, dtype: str = "float32") -> int:
    folder = Path(root)
    model, pairs, patch = folder / "model", folder / "pairs.json", folder / "patch"
    if not model.exists():
        build(model, dtype)
    fit = builtin.pairs("fit")
    pairs.write_text(json.dumps([asdict(pair) for pair in fit[:PAIRS] + fit[-PAIRS:]]))
    short = f"--pairs {pairs} --set steps={STEPS} --limit 8"
    # A random model has no quality to keep, and a search for a weaker patch would only add time.
    lax = "--budget perplexity=1000 --budget facts=100 --budget mass=0"
    commands = {
        "neurons": f"locate {model} --level neurons --limit {PAIRS}",
        "heads": f"locate {model} --level heads --limit {PAIRS}",
        "balance": f"repair {model} {short} {lax} --out {patch}",
        "export": f"export {patch} --shard-size 1GB --force --out {folder / 'export'}",
    }
    weights, ratios = sum(file.stat().st_size for file in model.glob("*.safetensors")), []
    for name, command in commands.items():
        seconds, peak = command_cost([*command.split(), "--dtype", dtype], (0, 3))
        print(f"{name}: {seconds:.0f} s, peak {peak / 1e9:.2f} GB, weights {weights / 1e9:.2f} GB")
        ratios.append(
            (f"{name}: (1.5 x weights + 1.5 GB) / peak", (1.5 * weights + 1.5e9) / peak, 1)
        )
    return report(ratios)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
