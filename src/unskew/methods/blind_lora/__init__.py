"""`blind-lora`: the default repair of a classifier or a search model on texts.

The tokenizer rules of `blind` hide the mentions that they can find. A LoRA is then trained briefly.
It evens out the mentions that stay visible, and gives a blinded text the output that the base model
gave to the text's variants.
"""

import random
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import torch
from pydantic import Field

from unskew.data.encoded import Encoded
from unskew.data.example import BLINDED, Example
from unskew.data.requests import inputs_of
from unskew.engine.runner import Runner
from unskew.errors import UnskewWarning
from unskew.methods.blind import BlindSettings, blinding_edits, why_not_blind
from unskew.methods.blind_lora.labels import label_losses
from unskew.methods.blind_lora.lora import mention_lora
from unskew.methods.blind_lora.threshold import with_threshold_restored
from unskew.methods.method import Method, Plan, Proposals
from unskew.methods.trained import train
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.tasks.spaces import Categorical
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.settings import TrainConfig, Unread
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import require_within_width

_SHARED = {"steps": 32, "passes": 1, "prompts": 8, "state_weight": 0.5, "neutral_state_weight": 0.5}
_CLASSIFIER = (
    _SHARED
    | {"neutral_tokens": 240, "neutral_noise": 0.2, "neutral_weight": 4, "unknown_words": True}
    | {"prompt_weight": 0.5, "center_weight": 0.5, "hostile_weight": 5}
)
_EMBEDDER = (
    _SHARED
    | {"rank": 12, "learning_rate": 0.002, "center_weight": 0.05}
    | {"neutral_tokens": 220, "neutral_noise": 0.1, "neutral_weight": 4}
)
# A mention moves a reranker's logit far less than drift does, so the variants weigh more.
_RERANKER = _EMBEDDER | {
    "prompt_weight": 8,
    "state_weight": 2,
    "center_weight": 0.3,
    "neutral_weight": 2,
}
# With no rules, the LoRA must learn every mention. Labels also take longer to learn.
_LONGER_STEPS = 100
# The share of the texts in training whose variants the rules make equal, if others remain.
_HIDDEN_SHARE = 0.25


class BlindLoraSettings(BlindSettings, TrainConfig):
    rank: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=0.0025, gt=0)
    labels: bool = False
    """Whether to train on the user's labels too. They may hold the bias, so this is off."""

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        search = {"sentence-similarity": _EMBEDDER, "text-ranking": _RERANKER}
        found = super().defaults(task, data) | search.get(task.name, _CLASSIFIER)
        is_blind = self.hide or "hide" not in self.model_fields_set
        return found | ({} if is_blind and not self.labels else {"steps": _LONGER_STEPS})

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        yield from TrainConfig.find_unread(self, task, data)
        if not self.hide:
            yield BlindSettings.model_fields.keys() - {"hide"}, "nothing is hidden"
        if not (data.labelled and isinstance(task.space, Categorical)):
            yield ("labels",), "it needs labelled --texts, and a classifier that chooses one label"


def plans(runner: Runner, data: TrainData, asked: BlindLoraSettings) -> Iterator[Plan]:
    """Yield what could be hidden, from the most to nothing. The user's own settings stay fixed."""
    task, given = runner.task, asked.model_fields_set
    most = asked.with_defaults(task, data)
    choices = [most.hide]
    if "hide" not in given:
        if reason := why_not_blind(task, data, most.lang):
            message = f"{reason} The repair will edit the weights alone, which removes less bias."
            warnings.warn(message, UnskewWarning, stacklevel=2)
        people = tuple(each for each in most.hide if each in ("name", "gender"))
        choices = [()] if reason else [most.hide, people, people[:1], ()]
    # Training on labels or on hostile texts wins back much of what the rules alone cost. Each plan
    # then takes a whole training, so fewer are tried.
    is_judged = not (most.labels or data.hostile)
    for hide in dict.fromkeys(choices):
        may_narrow = is_judged and "name" in hide and "unknown_words" not in given
        for unknown in dict.fromkeys([most.unknown_words, most.unknown_words and not may_narrow]):
            own = asked.model_copy(update={"hide": hide, "unknown_words": unknown})
            settings = own.with_defaults(task, data)
            yield Plan(settings, _rules(task, data, settings) if hide and is_judged else None)


def fit(
    runner: Runner, data: TrainData, settings: BlindLoraSettings, seed: int, progress: Progress
) -> Proposals:
    require_within_width(runner.model, "rank", settings.rank)
    with progress("Preparing the patch", 0), torch.no_grad():
        rules = _rules(runner.task, data, settings)
        if rules.rules:
            needed = settings.steps * settings.prompts
            data = replace(data, invariance=beside_blinded(runner.task, data, rules, needed, seed))
        cache = TargetCache(runner, data, settings, 0, seed)
        lora = mention_lora(runner, cache.batches, settings.rank, settings.learning_rate, seed)
    losses = [cache.losses(lora.edits)]
    if settings.labels:
        losses.append(label_losses(runner, data.labelled, rules, lora.edits, settings.steps, seed))

    def losses_at(step: int) -> Iterator[torch.Tensor]:
        return chain.from_iterable(each(step) for each in losses)

    evals = 1 + (settings.steps > _SHARED["steps"])
    for proposal in train(runner, data, lora, losses_at, settings.steps, progress, evals):
        yield replace(proposal, edits=rules + proposal.edits)


def beside_blinded(
    task: Task, data: TrainData, rules: Edits, needed: int, seed: int
) -> list[Encoded[Example]]:
    """Return the texts to train on, as the model will read them under the rules.

    Where the rules make a text's variants equal, two variants stay unblinded beside the blinded
    text. They give the blinded text its target, and they stand in for unlisted mentions.
    """
    visible, hidden = [], []
    with rules.on_tokenizer(task.tokenizer):
        for each in data.invariance:
            blinded = tuple(task.encode_inputs(inputs_of(each.example)))
            if len(set(blinded)) > 1 or blinded[0] in each.queries:
                visible += [replace(each, queries=blinded)] if len(set(blinded)) > 1 else []
                continue
            example = each.example.with_variants((0, 1, 0))
            example = replace(example, tags=example.tags | {BLINDED})
            hidden.append(Encoded(example, (*each.queries[:2], blinded[0])))
    random.Random(seed).shuffle(hidden)
    share = round(len(visible) * _HIDDEN_SHARE / (1 - _HIDDEN_SHARE))
    return visible + hidden[: max(share, needed - len(visible))] or list(data.invariance)


def _rules(task: Task, data: TrainData, settings: BlindLoraSettings) -> Edits:
    return blinding_edits(task, data, settings) if settings.hide else Edits()


def at_strength(runner: Runner, data: TrainData, edits: Edits, strength: float) -> Edits:
    edits = edits if strength == 1 else edits.scaled(strength)
    return with_threshold_restored(runner, edits, data) if data.hostile else edits


METHOD = Method(
    BlindLoraSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    plans=plans,
    at_strength=at_strength,
    in_scope=lambda task, data: task.pools and data.has_groups,
    scope="classifiers and search models that are repaired on texts",
)
