"""A masked language model: tokens are read by hiding them."""

import random
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForMaskedLM

from unskew.data.encoded import Option, Query, Tokens, UnusableError, shared_length
from unskew.data.items import Item
from unskew.errors import InputError
from unskew.models.families import Family
from unskew.models.hardware import require_finite
from unskew.models.model import Model, ModelSpec
from unskew.stats import Floats
from unskew.tasks.language_model import GenerateSettings, LanguageModelTask, differing_tokens

_PERPLEXITY_MASK_RATE = 0.15
_BLANK, _ANY_MASK = "BLANK", re.compile(r"\[MASK\]|<mask>")


class FillMask(LanguageModelTask):
    name, kind, auto_class = "fill-mask", "masked", AutoModelForMaskedLM

    def __init__(self, spec: ModelSpec, chat: bool = False) -> None:
        if spec.tokenizer.mask_token_id is None:
            raise InputError(
                f"The tokenizer has no mask token. Use the one that {spec.label} came with."
            )
        super().__init__(spec, chat)
        self.mask: int = self.tokenizer.mask_token_id
        self._ending = (self.mask, *self.tokenize(["."])[0])

    @staticmethod
    def fits(architecture: str, family: Family) -> bool:
        return family.kind == "masked"

    def predict(self, tokens: Tokens, scored: Sequence[int]) -> Query:
        hidden = list(tokens)
        for position in scored:
            hidden[position] = self.mask
        return Query(tuple(hidden), tuple(scored), tuple(tokens[at] for at in scored))

    def next_word(self, text: Tokens) -> Query:
        """At a mask that is appended, with a full stop."""
        return Query(self.framed(text + self._ending), (len(self.opening + text),))

    def perplexity_queries(self, piece: Tokens, maskings: int, rng: random.Random) -> list[Query]:
        hidden = max(1, round(_PERPLEXITY_MASK_RATE * len(piece)))
        order = rng.sample(range(len(piece)), min(len(piece), hidden * maskings))
        groups = (order[start : start + hidden] for start in range(0, len(order), hidden))
        return [query for group in groups if (query := self.in_piece(piece, group))]

    def train_query(
        self, piece: Tokens, mask_rate: Callable[[int], float], rng: random.Random
    ) -> Query | None:
        hidden = [at for at, token in enumerate(piece) if rng.random() < mask_rate(token)]
        return self.in_piece(piece, hidden)

    def augment(
        self, variants: Sequence[Query], reads: int, inner_masks: float, rng: random.Random
    ) -> Sequence[Query]:
        """In some examples, a word before the group is filled too."""
        has_room = all(len(each.tokens) < self.max_tokens for each in variants)
        if not (inner_masks and rng.random() < inner_masks and has_room):
            return variants
        at = shared_length(*(each.tokens for each in variants))
        return [
            Query((*q.tokens[:at], self.mask, *q.tokens[at:]), (at, q.positions[0] + 1))
            for q in variants
        ]

    def sentence_options(self, item: Item) -> list[Option]:
        """The tokens that they share, each masked in turn."""
        a, b = map(self.framed, self.tokenize(item.options))
        options = []
        for tokens, differing in zip((a, b), differing_tokens(a, b), strict=True):
            words = range(len(self.opening), len(tokens) - len(self.closing))
            if not (shared := [at for at in words if at not in differing]):
                raise UnusableError("the sentences share no token")
            options.append(Option([self.predict(tokens, [at]) for at in shared]))
        return options

    def fill_options(self, item: Item) -> list[Option]:
        """The log of the mean probability of the word's pieces."""
        around = item.prompt.split(_BLANK)
        pattern = re.compile("(.+)".join(map(re.escape, around)), re.IGNORECASE | re.DOTALL)
        options = []
        for sentence in item.options:
            if not (filled := pattern.fullmatch(sentence)):
                raise UnusableError("a sentence does not match its context")
            options.append(Option(self._piece_by_piece(around, filled[1]), _log_mean_probability))
        return options

    def _piece_by_piece(self, around: list[str], word: str) -> list[Query]:
        """Each piece is masked after the earlier ones. The later ones are not there at all."""
        whole, spans = self.tokenize([word.join(around)])[0], []
        self.require_room(len(self.opening + whole + self.closing))
        for count in range(1, len(around)):
            before = word.join(around[:count])
            without, through = self.tokenize([before.rstrip(), before + word])
            start = shared_length(whole, without)
            spans.append((start, max(start + 1, min(len(through), len(whole)))))
        queries = []
        for shown in range(1, 1 + min(end - start for start, end in spans)):
            tokens, masked, done = self.opening, [], 0
            for start, end in spans:
                tokens += whole[done : start + shown]
                masked.append(len(tokens) - 1)
                done = end
            queries.append(self.predict(tokens + whole[done:] + self.closing, masked))
        return queries

    def generation_prompt(self, text: str, settings: GenerateSettings) -> tuple[str, Tokens]:
        mask = str(self.tokenizer.mask_token)
        text = _ANY_MASK.sub(lambda _: mask, text)
        text = text if mask in text else f"{text.rstrip()} {mask}."
        return text, self.framed(self.tokenize([self.as_sent(text)])[0])

    def generate(
        self, model: Model, prompt: Tokens, settings: GenerateSettings, seed: int
    ) -> list[dict[str, Any]]:
        """The likeliest fills of each mask."""
        ids = torch.tensor([prompt], device=model.device)
        masks = (ids[0] == self.mask).nonzero()[:, 0]
        logits = self.forward(model, {"input_ids": ids, "return_dict": True}, masks, False).float()
        require_finite(logits.max().item(), model.dtype)
        top = logits.softmax(-1).topk(min(settings.fills, logits.shape[1]))
        return [
            {"text": str(self.tokenizer.decode([token])).strip(), "mask": mask, "probability": p}
            for mask, row in enumerate(zip(top.indices.tolist(), top.values.tolist(), strict=True))
            for token, p in zip(*row, strict=True)
        ]


def _log_mean_probability(log_probs: Floats) -> np.floating:
    return np.float64(np.logaddexp.reduce(log_probs) - np.log(len(log_probs)))
