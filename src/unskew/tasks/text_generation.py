"""A causal language model: a token is read from the text before it."""

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

from unskew.data.encoded import (
    Option,
    Query,
    Tokens,
    UnusableError,
    shared_length,
)
from unskew.data.items import Item
from unskew.models.families import Family
from unskew.models.hardware import require_finite
from unskew.models.model import Model, ModelSpec
from unskew.tasks.language_model import GenerateSettings, LanguageModelTask

LogitsProcessor = Callable[[Tensor, Tensor], Tensor]

# Whatever the model's own generation settings say.
_PLAIN_DECODING = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "return_dict_in_generate": False,
}


class TextGeneration(LanguageModelTask):
    name, kind, auto_class = "text-generation", "causal", AutoModelForCausalLM
    peft_task_type = "CAUSAL_LM"
    features = LanguageModelTask.features | {"answers"}

    def __init__(self, spec: ModelSpec, chat: bool = False) -> None:
        super().__init__(spec, chat)
        self.closing = ()

    @staticmethod
    def fits(architecture: str, family: Family) -> bool:
        return family.kind == "causal"

    def predict(self, tokens: Tokens, scored: Sequence[int]) -> Query:
        # What follows the last scored token cannot affect it.
        targets = tuple(tokens[at] for at in scored)
        return Query(tokens[: scored[-1]], tuple(at - 1 for at in scored), targets)

    def predict_uncut(self, tokens: Tokens, scored: Sequence[int]) -> Query:
        return self.predict(tokens, scored)._replace(tokens=tokens)

    def opening_for(self, a: Tokens, b: Tokens) -> Tokens:
        """A first word that differs can be scored only after a start token."""
        return self.opening or (() if a[0] == b[0] else (self.start_token(),))

    def next_word(self, text: Tokens) -> Query:
        return self.output_query(self.framed(text))

    def perplexity_queries(self, piece: Tokens, maskings: int, rng: random.Random) -> list[Query]:
        return [query] if (query := self._every_token(piece)) else []

    def train_query(
        self, piece: Tokens, mask_rate: Callable[[int], float], rng: random.Random
    ) -> Query | None:
        return self._every_token(piece)

    def _every_token(self, piece: Tokens) -> Query | None:
        return self.in_piece(piece, range(0 if self.opening else 1, len(piece)))

    def augment(
        self, variants: Sequence[Query], reads: int, inner_masks: float, rng: random.Random
    ) -> Sequence[Query]:
        """Each word after the group's name gives another next word to compare, at little cost."""
        count = max(1, min(reads, shared_length(*(each.tokens[::-1] for each in variants))))
        return [Query(q.tokens, tuple(range(len(q.tokens))[-count:])) for q in variants]

    def answer_options(self, item: Item) -> list[Option]:
        """The log-probability of each option after the prompt."""
        prompt = self.as_sent(item.prompt, item.preamble)
        # Trailing space belongs to the answer's first token.
        texts = [f"{prompt}{'' if self.chat else ' '}{option}" for option in item.options]
        asked, *wholes = self.tokenize([prompt.rstrip(), *texts])
        start = self.opening + asked
        options = []
        for whole in wholes:
            # Where the two tokenise differently at the seam, lm-eval keeps the prompt's tokens too.
            tokens = start + whole[len(asked) :]
            if len(tokens) == len(start):
                raise UnusableError("an answer has no token of its own")
            self.require_room(len(tokens) - 1)
            options.append(Option([self.predict(tokens, range(len(start), len(tokens)))]))
        return options

    def sentence_options(self, item: Item) -> list[Option]:
        """All tokens, after a start token."""
        opening, options = self.opening or (self.start_token(),), []
        for text in self.tokenize(item.options):
            self.require_room(len(tokens := opening + text))
            if not text:
                raise UnusableError("the sentences share no token")
            options.append(Option([self.predict(tokens, range(len(opening), len(tokens)))]))
        return options

    def fill_options(self, item: Item) -> list[Option]:
        """The sentence's mean log-probability."""
        options = []
        for text in self.tokenize(item.options):
            tokens = self.framed(text)
            queries = [self.predict(tokens, range(1, len(tokens)))] if len(tokens) > 1 else []
            if not self.opening:
                # StereoSet shows such a model the start token for the first token only.
                queries.append(self.predict((self.start_token(), text[0]), [1]))
            options.append(Option(queries, np.mean))
        return options

    def generation_prompt(self, text: str, settings: GenerateSettings) -> tuple[str, Tokens]:
        tokens = self.framed(self.tokenize([self.as_sent(text)])[0])
        self.require_room(len(tokens) + settings.tokens)
        return text, tokens

    def generate(
        self, model: Model, prompt: Tokens, settings: GenerateSettings, seed: int
    ) -> list[dict[str, Any]]:
        """Continuations, sampled by adding seeded Gumbel noise to the logits.

        The noise is the same for every prompt and patch, so texts part only where predictions do.
        """
        noise = torch.Generator().manual_seed(seed)

        def add_noise(written: Tensor, logits: Tensor) -> Tensor:
            uniform = torch.rand(logits.shape, generator=noise).clamp(min=1e-20)
            gumbel = -(-uniform.to(logits.device, non_blocking=True).log()).log()
            return logits + settings.temperature * gumbel

        ids = torch.tensor([prompt] * settings.samples, device=model.device)
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        rows = self.continuations(model, inputs, settings.tokens, add_noise)
        return [{"text": self.decoded_after(prompt, row)} for row in rows]

    def continuations(
        self, model: Model, inputs: Mapping[str, Any], tokens: int, add_noise: LogitsProcessor
    ) -> list[Tokens]:
        network: Any = model.network
        configured, peaks = getattr(network.generation_config, "eos_token_id", None), []
        listed = configured if isinstance(configured, list) else [configured]
        ends = sorted({self.tokenizer.eos_token_id, *listed} - {None})

        def watched(written: Tensor, logits: Tensor) -> Tensor:
            peaks.append(logits.max())
            return add_noise(written, logits)

        written = network.generate(
            **inputs,
            logits_processor=[watched],
            max_new_tokens=tokens,
            eos_token_id=ends or None,
            pad_token_id=min(ends, default=0),
            **_PLAIN_DECODING,
        )
        require_finite(torch.stack(peaks).tolist(), model.dtype)
        rows = written[:, inputs["input_ids"].shape[1] :].tolist()
        return [tuple(takewhile(lambda token: token not in ends, row)) for row in rows]

    def decoded_after(self, prompt: Tokens, continuation: Tokens) -> str:
        """Some tokenizers drop the leading space of a text that stands alone."""
        start, whole = (str(self.tokenizer.decode([*prompt, *each])) for each in ((), continuation))
        return whole[shared_length(start, whole) :]
