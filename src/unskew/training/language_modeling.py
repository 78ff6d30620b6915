"""Language modeling on a corpus beside its counterfactual copy."""

import random
from collections.abc import Callable, Iterator
from itertools import islice

from torch import Tensor

from unskew.data.encoded import Query
from unskew.data.example import Example
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.tasks.language_model import as_language_model
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.loop import Losses
from unskew.training.sampler import endless

# At 15% a short training would hardly ever be asked for a swapped word.
_MASK_RATE, _SWAPPED_MASK_RATE = 0.15, 0.5
# A very short text may give nothing to predict.
_MOST_TEXTS_PER_TOKEN = 10


def language_modeling_losses(
    runner: Runner, data: TrainData, edits: Callable[[], Edits], tokens: int, steps: int, seed: int
) -> Losses:
    """The mean loss on about `tokens` tokens per step. A text and its copy are in one step."""
    rng, task = random.Random(seed), as_language_model(runner.task, "language modeling")
    texts = endless(data.corpus, rng)
    plan: list[list[Query]] = [[] for _ in range(steps)]
    for queries in plan:
        for example in islice(texts, _MOST_TEXTS_PER_TOKEN * tokens):
            queries += _queries(task, example, rng)
            if sum(len(query.tokens) for query in queries) >= tokens:
                break
    if not any(plan):
        raise InputError(f"The texts of {data.source} are too short to learn from. Give sentences.")

    def at(step: int) -> Iterator[Tensor]:
        total = sum(len(query.targets) for query in plan[step])
        for batch in runner.batches(distributed().shard(plan[step]), backward=True):
            with edits().attached(runner.model.network):
                log_probs = runner.forward.logits(batch).log_softmax(-1)
            rows, targets = map(runner.tensor, (batch.rows, batch.targets))
            yield -log_probs[rows, targets].sum() / total

    return at


def _queries(task: Task, example: Example, rng: random.Random) -> Iterator[Query]:
    variants, masks = task.tokenize(list(dict.fromkeys(example.texts))), rng.random()
    swapped = set().union(*variants) - set(variants[0]).intersection(*variants)

    def mask_rate(token: int) -> float:
        return _SWAPPED_MASK_RATE if token in swapped else _MASK_RATE

    for text in variants:
        # The same draws for all, so that equally long variants are masked alike.
        draws = random.Random(masks)
        yield from filter(None, (task.train_query(p, mask_rate, draws) for p in task.pieces(text)))
