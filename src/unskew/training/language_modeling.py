"""Language modelling on a corpus beside its counterfactual copy."""

import random
from collections.abc import Callable, Iterator
from itertools import islice

from torch import Tensor

from unskew.data.items import Pair, Passage
from unskew.engine.encoding import MASKED_SHARE, Encoder
from unskew.engine.engine import Engine
from unskew.engine.queries import Query
from unskew.engine.setup import backward_limits
from unskew.errors import InputError
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.training.data import TrainData
from unskew.training.sampler import endless

# At 15% a short training would hardly ever be asked for a swapped word.
_SWAPPED_WORD_MASKED = 0.5
# A very short text may give nothing to predict.
_MOST_TEXTS_PER_TOKEN = 10


def language_modeling_losses(
    engine: Engine, data: TrainData, edits: Callable[[], Edits], tokens: int, steps: int, seed: int
) -> Callable[[int], Iterator[Tensor]]:
    """The mean loss of about `tokens` tokens a step. A text and its copy share a step."""
    rng = random.Random(seed)
    texts = endless(data.corpus, rng)
    plan: list[list[Query]] = [[] for _ in range(steps)]
    for queries in plan:
        for pair in islice(texts, _MOST_TEXTS_PER_TOKEN * tokens):
            queries += _readings(engine.encoder, pair, rng)
            if sum(len(query.tokens) for query in queries) >= tokens:
                break
    if not any(plan):
        raise InputError(f"The texts of {data.source} are too short to learn from. Give sentences.")

    def at(step: int) -> Iterator[Tensor]:
        total = sum(len(query.targets) for query in plan[step])
        limits = backward_limits(engine.model, engine.limits)
        for batch in engine.packer.batches(distributed().shard(plan[step]), limits):
            with edits().attached(engine.model.network):
                log_probs = engine.runner.logits(batch).log_softmax(-1)
            rows, targets = map(engine.runner.tensor, (batch.target_reads, batch.targets))
            yield -log_probs[rows, targets].sum() / total

    return at


def _readings(encoder: Encoder, pair: Pair, rng: random.Random) -> Iterator[Query]:
    texts = [Passage(text, "", "") for text in dict.fromkeys((pair.text_a, pair.text_b))]
    sides, masks = encoder.pieces(texts), rng.random()
    first, last = ({token for piece in side for token in piece} for side in (sides[0], sides[-1]))
    swapped = first ^ last
    for side in sides:
        # The same draws for both, so that equally long sides are masked alike.
        draws = random.Random(masks)
        for piece in side:
            shares = (_SWAPPED_WORD_MASKED if t in swapped else MASKED_SHARE for t in piece)
            scored = [n for n, p in enumerate(shares) if not encoder.masked or draws.random() < p]
            if query := encoder.reading(piece, scored):
                yield query
