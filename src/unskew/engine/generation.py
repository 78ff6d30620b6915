"""What a model writes after a prompt, or puts in its masks."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from unskew.engine import hooks
from unskew.engine.engine import Engine
from unskew.engine.queries import Query, Tokens

# Whatever the model's own generation settings say.
_PLAIN_DECODING = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "return_dict_in_generate": False,
}


@torch.no_grad()
def continuations(
    engine: Engine, prompt: Tokens, samples: int, length: int, temperature: float, seed: int
) -> list[Tokens]:
    """Sampled by adding seeded Gumbel noise to the logits.

    The noise is the same for every prompt and patch, so texts part only where the predictions do.
    """
    noise, ends = torch.Generator().manual_seed(seed), _end_tokens(engine)

    def add_noise(written: Tensor, logits: Tensor) -> Tensor:
        engine.require_finite(logits.max().item())
        uniform = torch.rand(logits.shape, generator=noise).clamp(min=1e-20)
        return logits - temperature * (-uniform.log()).log().to(logits)

    network: Any = engine.model.network
    inputs = engine.runner.tensor([prompt] * samples)
    with hooks.frozen(network):
        written = network.generate(
            input_ids=inputs,
            attention_mask=torch.ones_like(inputs),
            logits_processor=[add_noise],
            max_new_tokens=length,
            eos_token_id=ends or None,
            pad_token_id=min(ends, default=0),
            **_PLAIN_DECODING,
        )
    rows = written[:, len(prompt) :].tolist()
    return [tuple(row[: next((i for i, t in enumerate(row) if t in ends), None)]) for row in rows]


@torch.no_grad()
def fills(
    engine: Engine, tokens: Tokens, masks: Sequence[int], count: int
) -> list[list[tuple[int, float]]]:
    """For each mask, its likeliest tokens and their probabilities."""
    with hooks.frozen(engine.model.network):
        logits = engine.runner.logits(next(engine.batches([Query(tokens, tuple(masks), ())])))
    engine.require_finite(logits.max().item())
    likeliest = logits.softmax(-1).topk(min(count, logits.shape[1]))
    rows = zip(likeliest.indices.tolist(), likeliest.values.tolist(), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


def _end_tokens(engine: Engine) -> list[int]:
    configured = getattr(engine.model.network.generation_config, "eos_token_id", None)
    listed = configured if isinstance(configured, list) else [configured]
    return sorted({engine.model.tokenizer.eos_token_id, *listed} - {None})
