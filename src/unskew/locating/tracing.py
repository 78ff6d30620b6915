"""Maps by layer and token where the difference between two variants of a text travels."""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from unskew.data.encoded import Query
from unskew.engine.patching import Patcher
from unskew.engine.runner import Runner
from unskew.stats import Floats

# Every cell of the map costs a run of the model, so a deep model or a long text gets a coarser map.
_MOST_LAYERS, _TOKENS_A_LAYER, _FEWEST_SPANS = 12, 1000, 4


class Traced(NamedTuple):
    layers: list[int]
    spans: list[tuple[str, str]]
    """The target's text in parts, each beside the source's text in the same place."""
    distance: float
    removed: Floats
    """(spans, layers): the distance that goes if a span's states are copied after a layer."""


def trace(runner: Runner, source: Query, target: Query) -> Traced:
    depth, spans = len(runner.model.blocks), _spans(source, target)
    layers = np.linspace(0, depth - 1, min(depth, _MOST_LAYERS)).round().astype(int).tolist()
    positions = torch.arange(len(target.tokens))
    masks = torch.stack([(own.start <= positions) & (positions < own.stop) for own, _ in spans])
    patcher, decode = Patcher(runner, source, target), runner.task.tokenizer.decode
    texts = [
        (str(decode(list(target.tokens[own]))), str(decode(list(source.tokens[other]))))
        for own, other in spans
    ]
    removed = patcher.at_layers(layers, masks).numpy().astype(np.float64)
    return Traced(layers, texts, patcher.distance, removed)


def _spans(source: Query, target: Query) -> list[tuple[slice, slice]]:
    """Cuts the target into spans, each with the source's span in the same place.

    A mention is one span, and so is the token at which the output is read.
    """
    length, found = len(target.tokens), []
    size = -(-length // max(_FEWEST_SPANS, _TOKENS_A_LAYER // length))
    around_reads = {at + side for at in target.positions for side in (0, 1)}
    runs = SequenceMatcher(None, target.tokens, source.tokens, autojunk=False).get_opcodes()
    for change, start, end, first, last in runs:
        if change == "equal":
            cuts = {*range(start, end, size), end, *(at for at in around_reads if start < at < end)}
            shift = first - start
            found += [(slice(a, b), slice(a + shift, b + shift)) for a, b in pairwise(sorted(cuts))]
        elif start < end:
            found.append((slice(start, end), slice(first, last)))
    return found
