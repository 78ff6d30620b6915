"""For the variants of texts: merges the terms' embeddings, and trains a LoRA for the rest."""

from dataclasses import replace

from torch import no_grad

from unskew.engine.runner import Runner
from unskew.methods.balance.mention_lora import mention_lora
from unskew.methods.balance.merging import merged_terms
from unskew.methods.balance.settings import BalanceSettings
from unskew.methods.balance.threshold import most_flagged, with_threshold_restored
from unskew.methods.method import Proposals
from unskew.methods.trained import train
from unskew.patch.edits import Edits
from unskew.patch.merge import Merge
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.target_cache import TargetCache


def fit_texts(
    runner: Runner, data: TrainData, settings: BalanceSettings, seed: int, progress: Progress
) -> Proposals:
    with progress("Preparing the patch", 0), no_grad():
        cache = TargetCache(runner, data, settings, 0, seed)
        merge = merged_terms(runner, data) if settings.merge else None
        merged = Edits((merge,) if merge else ())
        factors = mention_lora(runner, cache.batches, settings.rank, settings.learning_rate, seed)
    losses = cache.losses(factors.edits)
    # Trained without the merge, the LoRA meets listed terms as unlisted ones will come.
    trainable = replace(factors, edits=lambda: Edits((*merged.items, *factors.edits().items)))
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=2)


def at_strength(runner: Runner, data: TrainData, edits: Edits, strength: float) -> Edits:
    """A merge changes hardly any text without a mention, so it is whole down to half strength."""
    if strength != 1:
        edits = Edits(
            tuple(e.scaled(strength * (2 if isinstance(e, Merge) else 1)) for e in edits.items)
        )
    if not data.hostile:
        return edits
    wanted = data.cached("most flagged", lambda: most_flagged(runner, data.hostile))
    return with_threshold_restored(runner, edits, wanted)
