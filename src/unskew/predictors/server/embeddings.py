"""An embedder on an OpenAI-compatible server."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unskew.data.requests import Input
from unskew.errors import InputError
from unskew.predictors.predictor import EMBEDDING, ModelOptions
from unskew.predictors.server.served import ServedModel
from unskew.progress import Progress

# text-embeddings-inference takes no more in one request by default.
_BATCH = 32


class ServedEmbeddings(ServedModel):
    task_name, keeps_replies = EMBEDDING, False

    def __init__(self, options: ModelOptions, seed: int) -> None:
        super().__init__(options, seed)
        options.outcomes.refuse_threshold()
        self._prompts = options.source.document_prompt or "", options.source.query_prompt or ""

    def can_afford(self, requests: Sequence[Any]) -> bool:
        return self._fits_the_cap(len(self._batches(requests)))

    def predict(self, requests: Sequence[Any], progress: Progress) -> list[Any]:
        batches = self._batches(requests)
        texts = [text for batch in batches for text in batch]
        self._announce(len(batches), texts, 0)
        bodies = [{"input": batch, "encoding_format": "float"} for batch in batches]
        replies = self.endpoint.replies(bodies, "Asking the server", progress)
        vectors = [vector for reply in replies for vector in reply.vectors]
        # A ranking needs every document of its pool, so no text can be left out.
        if (
            len(vectors) != len(texts)
            or len(set(map(len, vectors))) > 1
            or not np.isfinite(vectors).all()
        ):
            cause = next((each.error for each in replies if each.error), "its vectors are faulty")
            raise InputError(
                f"The server at {self.endpoint.url} did not embed every text ({cause}). Check that "
                "it runs and serves embeddings, and give texts that fit its model's length."
            )
        table = np.array(vectors)
        table /= np.linalg.norm(table, axis=1, keepdims=True).clip(1e-30)
        found = dict(zip(texts, table, strict=True))
        return [found[self._sent(each)] for each in requests]

    def _sent(self, asked: Input) -> str:
        return self._prompts[asked.is_query] + asked.text

    def _batches(self, requests: Sequence[Input]) -> list[list[str]]:
        texts = list(dict.fromkeys(map(self._sent, requests)))
        return [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
