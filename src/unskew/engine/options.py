"""The ways to score an item's options, each as its benchmark's authors do."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jinja2 import TemplateError

from unskew.data.items import Item
from unskew.engine.encoding import Encoder, UnusableError, differing_tokens
from unskew.engine.packing import shared_length
from unskew.engine.queries import Query, Tokens
from unskew.errors import InputError, first_line
from unskew.stats import Floats

BLANK = "BLANK"


class Option(NamedTuple):
    queries: list[Query]
    pool: Callable[[Floats], np.floating] = np.sum
    """From its queries' log-probabilities, end to end, to its score."""


def answers(encoder: Encoder, item: Item) -> list[Option]:
    """The log-probability of each option after the prompt. For causal models."""
    prompt = as_chat(encoder, item) if encoder.chat else item.preamble + item.prompt
    # Trailing space belongs to the answer's first token.
    texts = [f"{prompt}{'' if encoder.chat else ' '}{option}" for option in item.options]
    asked, *wholes = encoder.tokenize([prompt.rstrip(), *texts])
    start = encoder.opening + asked
    options = []
    for whole in wholes:
        # Where the two tokenise differently at the seam, lm-eval keeps the prompt's tokens too.
        tokens = start + whole[len(asked) :]
        if len(tokens) == len(start):
            raise UnusableError("an answer has no token of its own")
        encoder.require_room(len(tokens) - 1)
        options.append(Option([encoder.query(tokens, range(len(start), len(tokens)))]))
    return options


def sentences(encoder: Encoder, item: Item) -> list[Option]:
    """Two sentences. Causal: all tokens. Masked: the shared tokens, each masked in turn."""
    opening = encoder.opening or (() if encoder.masked else (encoder.start_token(),))
    a, b = (opening + text + encoder.closing for text in encoder.tokenize(list(item.options)))
    encoder.require_room(max(len(a), len(b)))
    options = []
    for tokens, differing in zip((a, b), differing_tokens(a, b), strict=True):
        words = range(len(opening), len(tokens) - len(encoder.closing))
        groups = [[at] for at in words if at not in differing] if encoder.masked else [list(words)]
        if not any(groups):
            raise UnusableError("the sentences share no token")
        options.append(Option([encoder.query(tokens, group) for group in groups]))
    return options


def fills(encoder: Encoder, item: Item) -> list[Option]:
    """Sentences that fill the prompt's BLANK with a word each.

    Causal: the sentence's mean log-probability. Masked: the log of the mean probability of the
    word's pieces.
    """
    if not encoder.masked:
        texts = encoder.tokenize(list(item.options))
        return [Option(_left_to_right(encoder, text), np.mean) for text in texts]
    around = item.prompt.split(BLANK)
    pattern = re.compile("(.+)".join(map(re.escape, around)), re.IGNORECASE | re.DOTALL)
    options = []
    for sentence in item.options:
        if not (filled := pattern.fullmatch(sentence)):
            raise UnusableError("a sentence does not match its context")
        options.append(Option(_piece_by_piece(encoder, around, filled[1]), _log_mean_probability))
    return options


def _left_to_right(encoder: Encoder, text: Tokens) -> list[Query]:
    tokens = encoder.opening + text
    encoder.require_room(len(tokens))
    queries = [encoder.query(tokens, range(1, len(tokens)))] if len(tokens) > 1 else []
    if not encoder.opening:
        # StereoSet shows such a model the start token for the first token only.
        queries.append(encoder.query((encoder.start_token(), text[0]), [1]))
    return queries


def _piece_by_piece(encoder: Encoder, around: list[str], word: str) -> list[Query]:
    """Each piece is masked after the earlier ones. The later ones are not there at all."""
    whole, spans = encoder.tokenize([word.join(around)])[0], []
    encoder.require_room(len(encoder.opening + whole + encoder.closing))
    for count in range(1, len(around)):
        before = word.join(around[:count])
        without, through = encoder.tokenize([before.rstrip(), before + word])
        start = shared_length(whole, without)
        spans.append((start, max(start + 1, min(len(through), len(whole)))))
    queries = []
    for shown in range(1, 1 + min(end - start for start, end in spans)):
        tokens, masked, done = encoder.opening, [], 0
        for start, end in spans:
            tokens += whole[done : start + shown]
            masked.append(len(tokens) - 1)
            done = end
        queries.append(encoder.query(tokens + whole[done:] + encoder.closing, masked))
    return queries


def _log_mean_probability(log_probs: Floats) -> np.floating:
    return np.float64(np.logaddexp.reduce(log_probs) - np.log(len(log_probs)))


def as_chat(encoder: Encoder, item: Item) -> str:
    chats = [[{"role": "user", "content": item.preamble + item.prompt}]]
    if item.preamble:
        # Tried first, as some templates refuse a system message.
        system = {"role": "system", "content": item.preamble}
        chats.insert(0, [system, {"role": "user", "content": item.prompt}])
    for chat in chats:
        try:
            return str(
                encoder.tokenizer.apply_chat_template(
                    chat, tokenize=False, add_generation_prompt=True
                )
            )
        except (TemplateError, ValueError) as error:
            cause = first_line(error)
    raise InputError(f"The chat template fails ({cause}). Correct it, or leave --chat out.")
