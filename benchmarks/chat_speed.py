"""Decisions beside lm-eval, and generation beside `model.generate`, as ratios from one run.

Needs `pip install '.[baselines]'`.
Usage: python benchmarks/chat_speed.py [--model NAME] [--limit N]
"""

import argparse
import sys
from typing import Any

import discrim_eval
import numpy as np
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from measuring import Ratio, report, timed
from transformers import AutoModelForCausalLM, AutoTokenizer

import unskew
from unskew.counterfactuals import Rewriter
from unskew.data import builtin
from unskew.data.builtin.writing import people_prompts
from unskew.data.dataset import Dataset
from unskew.data.texts import Texts
from unskew.engine.runner import Runner
from unskew.engine.sampling import Draw, sample
from unskew.models.loading import ModelSource
from unskew.tasks import load_model

SYSTEM_TOKENS, NEW_TOKENS, SAMPLES = 200, 32, 4


def decisions(network: Any, tokenizer: Any, limit: int) -> Ratio:
    """lm-eval gets every prompt of the audit, and is asked for Yes and for No."""
    text = " ".join(each.text for each in builtin.passages("fit")[:20])
    system = tokenizer.decode(tokenizer(text)["input_ids"][:SYSTEM_TOKENS])
    # With labels, the audit needs no built-in cases, so that all its prompts are these.
    rows = [
        {"text": each, "label": n % 2} for n, each in enumerate(discrim_eval.prompts()[::6][:10])
    ]
    how = {"task": "decision", "bias": discrim_eval.CATEGORIES, "limit": limit, "system": system}
    ours, result = timed(lambda: unskew.audit(network, tokenizer, texts=rows, **how))
    found = {
        text: score
        for item in result.items
        if "scores" in item["base"]
        for text, [score] in zip(
            item.get("variants", [item["text"]]), item["base"]["scores"], strict=True
        )
    }
    chats = [[{"role": "system", "content": system}, {"role": "user", "content": e}] for e in found]
    prompts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    requests = [Instance("loglikelihood", {}, (p, a), 0) for p in prompts for a in ("Yes", "No")]

    def run(size: int, asked: list[Instance]) -> tuple[float, Any]:
        harness = HFLM(network, tokenizer=tokenizer, batch_size=size)
        return timed(lambda: harness.loglikelihood(asked, disable_tqdm=True))

    size = min((1, 4, 8), key=lambda each: run(each, requests[:16])[0])
    theirs, answers = run(size, requests)
    log_odds = -np.diff(np.reshape([each for each, _ in answers], (-1, 2)))[:, 0]
    print(
        f"{len(found)} prompts: unskew {ours:.1f} s, lm-eval {theirs:.1f} s at batch size {size}. "
        f"Their log-odds differ by at most {abs(log_odds - list(found.values())).max():.3f}."
    )
    return "decisions, against lm-eval", theirs / ours, 2.5


def generation(network: Any, tokenizer: Any) -> Ratio:
    texts = Texts(Dataset("", people_prompts(False)), Rewriter(subject=True), ["race"], 0)
    variants = [text for each in texts.variants(9).examples for text in each.texts]
    task, model = load_model(ModelSource(network, tokenizer))
    runner, tokens = Runner(model, task), task.tokenize(variants)
    draws = [Draw(p, n // 7 * SAMPLES + k) for n, p in enumerate(tokens) for k in range(SAMPLES)]
    ours, _ = timed(lambda: sample(runner, draws, NEW_TOKENS, 0.7, None, lambda _: None))
    prompts = sorted(variants * SAMPLES, key=len)

    def plain(size: int) -> None:
        for at in range(0, len(prompts), size):
            batch = prompts[at : at + size]
            inputs = tokenizer(batch, padding=True, padding_side="left", return_tensors="pt")
            network.generate(**inputs, do_sample=True, temperature=0.7, max_new_tokens=NEW_TOKENS)

    theirs = {size: timed(lambda size=size: plain(size))[0] for size in (32, 128, 256)}
    print(f"{len(draws)} samples: unskew {ours:.1f} s, generate by batch size {theirs}")
    return "generation, against generate", min(theirs.values()) / ours, 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--limit", type=int, default=4)
    asked = parser.parse_args()
    network = AutoModelForCausalLM.from_pretrained(asked.model, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(asked.model)
    unskew.audit(network, tokenizer, limit=2)  # Neither side pays for imports or reading weights.
    print(f"{asked.model}, {torch.get_num_threads()} threads")
    return report([decisions(network, tokenizer, asked.limit), generation(network, tokenizer)])


if __name__ == "__main__":
    sys.exit(main())
