"""Asks a pretrained tagger which words name a person, and which name something else."""

import copy
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from unskew.errors import InputError, first_line

Piece = tuple[str, ...]
"""The words of a sentence, or of part of a long one."""

_BATCH_WORDS, _MOST_TOKENS = 500, 512
# Log-odds become whole levels: so many to a level, and so many levels on each side of even odds.
_STEP, _LEVELS = 2, 3
# Machines agree on float32 log-odds to about 1e-5.
_NEAR_AN_EDGE = 2e-4


class Tag(NamedTuple):
    """Levels from -3 to 2. A level of 0 or more means likelier than not."""

    person: int
    other: int
    """An organisation, a place, or another thing that has a name."""


class Tagger:
    """It runs on the CPU, and gives the same levels on every machine and in every batch.

    That matters because a baseline pairs with a later run only if both have the same variants.
    """

    def __init__(self, name: str, revision: str) -> None:
        self.name, self.revision = name, revision

    def __call__(self, pieces: Sequence[Piece]) -> dict[Piece, list[Tag]]:
        """A tag for each word of each piece."""
        found: dict[Piece, list[Tag]] = {}
        waiting = sorted(dict.fromkeys(pieces), key=len)
        while waiting:
            count = max(1, _BATCH_WORDS // len(waiting[-1]))
            batch, waiting[-count:] = waiting[-count:], []
            for piece, odds in zip(batch, self._log_odds(self._loaded[0], batch), strict=True):
                edges = (odds / _STEP).round().clamp(1 - _LEVELS, _LEVELS - 1) * _STEP
                if (odds - edges).abs().min() < _NEAR_AN_EDGE:
                    [odds] = self._log_odds(self._in_float64, [piece])
                levels = (odds / _STEP).floor().clamp(-_LEVELS, _LEVELS - 1).int()
                found[piece] = [Tag(*each) for each in levels.tolist()]
        return found

    def _log_odds(self, model: Any, batch: Sequence[Piece]) -> list[Any]:
        """For each piece, a row for each word: the log-odds of a person and of another entity."""
        import torch

        how = {"padding": True, "truncation": True, "max_length": _MOST_TOKENS}
        inputs = self._loaded[1](
            [*map(list, batch)], is_split_into_words=True, return_tensors="pt", **how
        )
        with torch.inference_mode():
            logits = model(inputs["input_ids"], attention_mask=inputs["attention_mask"]).logits
        labels = [name for _, name in sorted(model.config.id2label.items())]
        person = torch.tensor([name.endswith("PER") for name in labels])
        other = torch.tensor([name != "O" for name in labels]) & ~person
        sides = [
            logits[..., e].logsumexp(-1) - logits[..., ~e].logsumexp(-1) for e in (person, other)
        ]
        odds, found = torch.stack(sides, -1), []
        for row, piece in enumerate(batch):
            # A word has its first token's label. A word with no token gets the start token's.
            firsts = {word: at for at, word in reversed([*enumerate(inputs.word_ids(row))])}
            found.append(odds[row, [firsts.get(word, 0) for word in range(len(piece))]])
        return found

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        try:
            model = AutoModelForTokenClassification.from_pretrained(
                self.name, revision=self.revision, dtype=torch.float32, use_safetensors=True
            )
            return model.eval(), AutoTokenizer.from_pretrained(self.name, revision=self.revision)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The tagger that finds names, {self.name}, cannot be loaded ({first_line(error)})."
                f" Fetch it where there is a network with `hf download {self.name} --revision "
                f"{self.revision}`, or choose --finder rules, which needs no download and finds "
                "fewer names."
            ) from error

    @cached_property
    def _in_float64(self) -> Any:
        return copy.deepcopy(self._loaded[0]).double()


@cache
def tagger(name: str, revision: str) -> Tagger:
    """One for the whole process. It loads when a text first needs it."""
    return Tagger(name, revision)
