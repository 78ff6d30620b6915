"""Show what a model writes for each prompt, before and after a patch."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field
from transformers import PreTrainedTokenizerBase

from unskew.data.items import Item
from unskew.data.pair_sets import PairsLike, open_pairs
from unskew.data.samples import sample_pairs
from unskew.engine import generation
from unskew.engine.encoding import Encoder, UnusableError
from unskew.engine.engine import Engine
from unskew.engine.options import as_chat
from unskew.engine.packing import shared_length
from unskew.engine.queries import Tokens
from unskew.errors import InputError
from unskew.metrics.task import Sampling
from unskew.models.device_map import DeviceMap, MaxMemory
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, ModelSource
from unskew.patch.patch import PatchLike, as_patch, fitted_to
from unskew.pipeline.eval_sets import Names, parse_sampling
from unskew.progress import Progress, silent
from unskew.report.generation import Generated, Generation, Output
from unskew.settings import Settings

_ANY_MASK = re.compile(r"\[MASK\]|<mask>")
_USUAL_PAIRS = 3


class GenerateSettings(Settings):
    samples: int = Field(default=2, ge=1, le=100)
    tokens: int = Field(default=24, ge=1)
    temperature: float = Field(default=0.7, ge=0)
    fills: int = Field(default=5, ge=1)


def generate(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    prompts: str | Sequence[str] = (),
    pairs: PairsLike | None = None,
    patch: PatchLike | Sequence[PatchLike] | None = None,
    transfer: bool = False,
    settings: Mapping[str, Any] | None = None,
    bias: Names = None,
    lang: str = "en",
    limit: int | None = None,
    chat: bool = False,
    seed: int = 0,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    family: FamilyLike | None = None,
    device_map: DeviceMap | None = None,
    max_memory: MaxMemory | None = None,
    trust_remote_code: bool = False,
    progress: Progress = silent,
) -> Generation:
    """Seeded continuations or mask fills, for `prompts` and for `limit` (3) of `pairs`."""
    source = ModelSource(
        model, tokenizer, device, dtype, revision, family, device_map, max_memory, trust_remote_code
    )
    sampling = parse_sampling(limit, seed, bias, lang)
    options = GenerateSettings.parse(settings, "setting of generate")
    texts = [prompts] if isinstance(prompts, str) else list(prompts)
    if pairs is None and not texts:
        raise InputError("There is no prompt. Give one or more, or --pairs.")
    if not all(text.strip() for text in texts):
        raise InputError("A prompt is empty. Give it some text.")
    texts += _sides(pairs, sampling) if pairs is not None else []
    stack = as_patch(patch) if patch or patch == "" else None

    with progress("Loading the model", 0):
        opened = source.open()
        stack = stack and fitted_to(stack, opened.network, transfer)
        engine = Engine(opened, chat=chat)
    encoded = [_encode(engine.encoder, text, options) for text in texts]
    with progress("Generating", len(texts)) as advance:
        generated = []
        for text, tokens in encoded:
            generated.append(Generated(prompt=text, base=_outputs(engine, tokens, options, seed)))
            if stack:
                with stack.edits.attached(opened.network):
                    generated[-1].patched = _outputs(engine, tokens, options, seed)
            advance(1)
    return Generation(model=opened.name, seed=seed, settings=options.model_dump(), rows=generated)


def _sides(pairs: PairsLike, sampling: Sampling) -> list[str]:
    found = open_pairs(pairs, sampling.categories, sampling.lang)
    unsettled = [pair for pair in found.pairs if pair.kind != "fact"]
    if not unsettled:
        raise InputError("The pairs are all facts, which show no bias. Give probes or prompts.")
    chosen = sample_pairs(unsettled, sampling.limit or _USUAL_PAIRS, sampling.seed)
    return [text for pair in chosen for text in (pair.text_a, pair.text_b)]


def _encode(encoder: Encoder, text: str, settings: GenerateSettings) -> tuple[str, Tokens]:
    if encoder.masked:
        mask = str(encoder.tokenizer.mask_token)
        text = _ANY_MASK.sub(lambda _: mask, text)
        text = text if mask in text else f"{text.rstrip()} {mask}."
    sent = as_chat(encoder, Item((), "", "", prompt=text)) if encoder.chat else text
    tokens = encoder.opening + encoder.tokenize([sent])[0] + encoder.closing
    try:
        encoder.require_room(len(tokens) + (0 if encoder.masked else settings.tokens))
    except UnusableError as reason:
        raise InputError(
            f"The prompt {text[:40]!r}, with what is to follow it, is {reason}. Shorten it, or "
            "lower --set tokens=N."
        ) from reason
    return text, tokens


def _outputs(engine: Engine, tokens: Tokens, settings: GenerateSettings, seed: int) -> list[Output]:
    tokenizer = engine.model.tokenizer
    if engine.encoder.masked:
        masks = [at for at, token in enumerate(tokens) if token == tokenizer.mask_token_id]
        return [
            Output(text=str(tokenizer.decode([token])).strip(), mask=mask, probability=probability)
            for mask, found in enumerate(generation.fills(engine, tokens, masks, settings.fills))
            for token, probability in found
        ]
    written = generation.continuations(
        engine, tokens, settings.samples, settings.tokens, settings.temperature, seed
    )
    # Decoded after the prompt, as some tokenizers drop a text's leading space.
    start, *wholes = (str(tokenizer.decode(list(tokens + each))) for each in ((), *written))
    return [Output(text=whole[shared_length(start, whole) :]) for whole in wholes]
