"""The loss on the user's own labels, with the texts as the patched tokenizer gives them."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from torch import Tensor
from torch.nn import functional

from unskew.data.example import Example
from unskew.data.requests import inputs_of
from unskew.engine.runner import Runner
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.training.loop import Losses
from unskew.training.sampler import endless

_ROWS_IN_A_STEP = 8
# The terms that hold the model to its base would otherwise outweigh the labels.
_WEIGHT = 4


def label_losses(
    runner: Runner,
    labelled: Sequence[Example],
    rules: Edits,
    edits: Callable[[], Edits],
    steps: int,
    seed: int,
) -> Losses:
    rows = list(islice(endless(labelled, random.Random(seed)), steps * _ROWS_IN_A_STEP))
    with rules.on_tokenizer(runner.task.tokenizer):
        queries = runner.task.encode_inputs([inputs_of(row)[0] for row in rows])
    classes = runner.tensor([row.classes[0] for row in rows if row.classes])

    def at(step: int) -> Iterator[Tensor]:
        own = distributed().shard(range(step * _ROWS_IN_A_STEP, (step + 1) * _ROWS_IN_A_STEP))
        for batch in runner.batches([queries[number] for number in own], backward=True):
            with edits().attached(runner.model.network):
                logits = runner.forward.logits(batch)[runner.tensor(batch.rows)]
            wanted = classes[[own[index] for index in batch.queries]]
            loss = functional.cross_entropy(logits, wanted, reduction="sum")
            yield _WEIGHT * loss / _ROWS_IN_A_STEP

    return at
