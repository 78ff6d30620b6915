"""What all models on a server share: the connection, the log of replies and the cap."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from unskew.data.sources import cache_folder
from unskew.errors import InputError
from unskew.models.distributed import distributed
from unskew.predictors.predictor import ModelOptions, Predictor
from unskew.predictors.server.address import checked_url, key_for
from unskew.predictors.server.endpoint import Endpoint, EndpointSettings
from unskew.predictors.server.replies import ReplyLog
from unskew.record import ModelInfo

_CHARACTERS_PER_TOKEN = 4


class ServedModel(Predictor):
    without_weights = (
        "this model is on a server. Use its weights for that, export the patch, serve the export, "
        "and audit it with --baseline. Or measure blinding on the server with `audit --blind`."
    )
    keeps_replies = True

    def __init__(self, options: ModelOptions, seed: int) -> None:
        url, name, self.seed = checked_url(options.endpoint), options.given, seed
        if not isinstance(name, str):
            raise InputError("With an endpoint, the model is the name that the server knows it by.")
        if distributed().world_size > 1:
            raise InputError(
                "--endpoint needs one process. Use --set endpoint.concurrency=N instead."
            )
        options.refuse_loading_options("this model is on a server")
        options.outcomes.refuse_names("this model is on a server")
        settings = EndpointSettings.parse(options.settings, "setting of --endpoint")
        folder = options.work_folder or cache_folder() / "replies"
        file = folder / f"replies-{hashlib.sha256(f'{url} {name}'.encode()).hexdigest()[:16]}.jsonl"
        # A gate speaks for the model that is served now, so it takes no earlier run's replies.
        log = ReplyLog(file, resumes=self.keeps_replies and not options.has_gate)
        self.endpoint = Endpoint(url, name, key_for(url, options.key_env), settings, log)
        self.endpoint.most_requests = options.max_requests or self.endpoint.most_requests
        self._url, self._stack = url, ExitStack()

    @property
    def info(self) -> ModelInfo:
        return self._info(
            self.endpoint.model, "served", dtype="unknown precision", device=self._url
        )

    def __enter__(self) -> Self:
        self._stack.enter_context(self.endpoint.client)
        self._stack.enter_context(self.endpoint.log.until_finished())
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def _fits_the_cap(self, requests: int) -> bool:
        return self.endpoint.sent + requests <= self.endpoint.most_requests

    def _announce(self, requests: int, texts: Sequence[str], reply_tokens: int) -> None:
        """`texts` is what the requests send, and `reply_tokens` the most that they can write."""
        written = f", and writes at most {reply_tokens:,}" * bool(reply_tokens)
        logging.getLogger("unskew").info(
            f"This run takes {requests:,} requests, sends about "
            f"{sum(map(len, texts)) // _CHARACTERS_PER_TOKEN:,} tokens{written}. --max-requests "
            "caps it."
        )
