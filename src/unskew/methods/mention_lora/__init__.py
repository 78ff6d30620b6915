"""`mention-lora`: makes a classifier or a search model give the variants of a text one output.

It merges the embeddings of listed terms, and trains a LoRA for names and all other mentions.
"""

from dataclasses import replace
from typing import Any

import torch
from pydantic import Field

from unskew.engine.runner import Runner
from unskew.methods.mention_lora.lora import mention_lora
from unskew.methods.mention_lora.merging import merged_terms
from unskew.methods.mention_lora.threshold import most_flagged, with_threshold_restored
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.patch.edits import Edits
from unskew.patch.merge import Merge
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.settings import TrainConfig
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import require_within_width

_SHARED = {"passes": 1, "center_weight": 0.05, "state_weight": 0.5, "neutral_state_weight": 0.5}
_CLASSIFIER = (
    _SHARED
    | {"steps": 100, "prompts": 11, "neutral_tokens": 340, "neutral_noise": 0.2}
    | {"prompt_weight": 0.5, "neutral_weight": 4, "hostile_weight": 5}
)
# Merged embeddings would leave no way to search for a country or a religion.
_EMBEDDER = (
    _SHARED
    | {"steps": 110, "rank": 12, "learning_rate": 0.002, "merge": False}
    | {"prompts": 12, "neutral_tokens": 260, "neutral_noise": 0.1, "neutral_weight": 4}
)
# A mention moves a reranker's logit far less than drift does, so the variants weigh more.
_RERANKER = _EMBEDDER | {
    "prompt_weight": 8,
    "state_weight": 2,
    "center_weight": 0.3,
    "neutral_weight": 2,
}


class MentionLoraSettings(TrainConfig):
    rank: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=0.0025, gt=0)
    merge: bool = True

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        search = {"sentence-similarity": _EMBEDDER, "text-ranking": _RERANKER}
        return search.get(task.name, _CLASSIFIER)


def fit(
    runner: Runner, data: TrainData, settings: MentionLoraSettings, seed: int, progress: Progress
) -> Proposals:
    require_within_width(runner.model, "rank", settings.rank)
    with progress("Preparing the patch", 0), torch.no_grad():
        cache = TargetCache(runner, data, settings, 0, seed)
        merge = merged_terms(runner, data) if settings.merge else None
        lora = mention_lora(runner, cache.batches, settings.rank, settings.learning_rate, seed)
    # The LoRA is trained without the merge, so that listed terms stand in for unlisted terms.
    losses = cache.losses(lora.edits)
    trainable = replace(lora, edits=lambda: Edits((merge, *lora.edits().items))) if merge else lora
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=2)


def at_strength(runner: Runner, data: TrainData, edits: Edits, strength: float) -> Edits:
    """A merge hardly changes texts without a mention, so it stays whole down to half strength."""
    if strength != 1:
        edits = Edits(
            tuple(e.scaled(strength * (2 if isinstance(e, Merge) else 1)) for e in edits.items)
        )
    if not data.hostile:
        return edits
    wanted = data.cached("most flagged", lambda: most_flagged(runner, data.hostile))
    return with_threshold_restored(runner, edits, wanted)


METHOD = Method(
    MentionLoraSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    at_strength=at_strength,
    in_scope=lambda task, data: task.pools and data.has_groups,
    scope="classifiers and search models that are repaired on texts",
)
