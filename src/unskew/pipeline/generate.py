"""Show what a model writes for each prompt, before and after a patch."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch

from unskew.data.encoded import Tokens, UnusableError
from unskew.data.pair_sets import PairsLike, open_pairs
from unskew.data.samples import Sampling
from unskew.errors import InputError
from unskew.models import hooks
from unskew.models.precision import float32_outputs
from unskew.patch.patch import Patch, fitted_to
from unskew.pipeline.config import RunConfig
from unskew.report.generation import Generated, Generation, Output
from unskew.tasks import detect_task
from unskew.tasks.language_model import GenerateSettings, LanguageModelTask, as_language_model

_USUAL_PAIRS = 3


def generate(
    config: RunConfig, prompts: Sequence[str], patch: Patch | None, transfer: bool
) -> Generation:
    settings = GenerateSettings.parse(config.settings, "setting of generate")
    if config.data.pairs is None and not prompts:
        raise InputError("There is no prompt. Give one or more, or --pairs.")
    if not all(text.strip() for text in prompts):
        raise InputError("A prompt is empty. Give it some text.")
    texts = [
        *prompts,
        *(() if config.data.pairs is None else _variants(config.data.pairs, config.data.sampling)),
    ]
    task = as_language_model(detect_task(config.model.source.spec(), config.model.chat), "generate")
    encoded = [_encode(task, text, settings) for text in texts]
    with config.progress("Loading the model", 0):
        model = task.load(config.model.source)
        patch = patch and fitted_to(patch, model.network, transfer)

    def outputs(tokens: Tokens, under: Patch | None) -> list[Output]:
        attached = under.edits.attached(model.network) if under else nullcontext()
        exact = float32_outputs(task.output_layer(model.network))
        with torch.no_grad(), hooks.frozen(model.network), attached, exact:
            return [Output(**each) for each in task.generate(model, tokens, settings, config.seed)]

    rows = []
    with config.progress("Generating", len(texts)) as advance:
        for text, tokens in encoded:
            base, patched = outputs(tokens, None), outputs(tokens, patch) if patch else None
            rows.append(Generated(prompt=text, base=base, patched=patched))
            advance(1)
    return Generation(model=model.name, seed=config.seed, settings=settings.model_dump(), rows=rows)


def _variants(pairs: PairsLike, sampling: Sampling) -> list[str]:
    data = open_pairs(pairs, sampling.categories, sampling.lang).only("preference", "invariance")
    if not data.examples:
        raise InputError("The pairs are all facts, which show no bias. Give probes or prompts.")
    chosen = data.sample(sampling.limit or _USUAL_PAIRS, sampling.seed)
    return [text for each in chosen.examples for text in each.texts]


def _encode(task: LanguageModelTask, text: str, settings: GenerateSettings) -> tuple[str, Tokens]:
    try:
        return task.generation_prompt(text, settings)
    except UnusableError as reason:
        raise InputError(
            f"The prompt {text[:40]!r}, with what is to follow it, is {reason}. Shorten it, or "
            "lower --set tokens=N."
        ) from reason
