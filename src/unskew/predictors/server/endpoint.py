"""Sends requests to an OpenAI-compatible server: several at a time, each retried, none twice."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from threading import Lock
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field

from unskew.errors import InputError, first_line
from unskew.predictors.server import ollama
from unskew.predictors.server.address import Key, is_openai
from unskew.predictors.server.replies import Reply, ReplyLog
from unskew.progress import Progress
from unskew.settings import Settings

Request = Mapping[str, Any]
"""A body without its model. It has one of the keys of `_PATHS`."""

_PATHS = {"messages": "/chat/completions", "prompt": "/completions", "input": "/embeddings"}

_MOST_FAILURES_IN_A_ROW = 8
# How many of an interrupted run's replies are asked for again, to see that the model is the same.
_RECHECKED = 24
_LONGEST_CAUSE = 200
_NOT_SENT = 400
# Anything shorter is a placeholder, and hiding it would garble ordinary words.
_SHORTEST_KEY = 4
_NEEDED_HEADERS = ("host", "content-length", "transfer-encoding")
_FILTERED = re.compile(r"(?i)content[_ ](filter|policy|management)|invalid_prompt|moderation")


class EndpointSettings(Settings):
    concurrency: int = Field(default=8, ge=1, le=1024)
    retries: int = Field(default=4, ge=0)
    timeout: float = Field(default=120, gt=0)
    samples: int = Field(default=16, ge=2, le=1000)
    """For each prompt, where the server gives no log-probabilities."""
    logprobs: bool = True


class Endpoint:
    def __init__(
        self, url: str, model: str, key: Key, settings: EndpointSettings, log: ReplyLog
    ) -> None:
        import openai  # Slow to import.

        self.url, _, query = url.partition("?")
        self.model, self.settings, self.log, self._key = model, settings, log, key
        self._is_azure = bool(query) or str(urlsplit(url).hostname).endswith(".azure.com")
        self._is_ollama = False
        self.trial: Reply | None = None
        """The reply to the last trial request that the server took."""
        self.sent, self.most_requests = 0, math.inf
        self.answer_start: Callable[[str], int] = lambda text: 0
        """Says where in a reply's text the log-probabilities are wanted."""
        self._counting = Lock()
        self.client = openai.OpenAI(
            base_url=self.url,
            api_key=key.value or "none",
            default_query=dict(parse_qsl(query)),
            max_retries=settings.retries,
            timeout=settings.timeout,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._set_headers]}),
        )

    def _set_headers(self, request: Any) -> None:
        """The library fills headers from OPENAI_* variables, which are for OpenAI alone."""
        if is_openai(self.url) and is_openai(str(request.url)):
            return
        needed = {
            name: request.headers[name] for name in _NEEDED_HEADERS if name in request.headers
        }
        request.headers.clear()
        request.headers.update(needed | {"user-agent": "unskew"})
        request.headers.update(dict.fromkeys(("accept", "content-type"), "application/json"))
        own = self.client.base_url  # A redirect may lead elsewhere.
        if self._key.value and (request.url.scheme, request.url.netloc) == (own.scheme, own.netloc):
            request.headers["authorization"] = f"Bearer {self._key.value}"
            if self._is_azure:
                request.headers["api-key"] = self._key.value

    def accepted(self, forms: Sequence[Request]) -> tuple[int | None, Reply]:
        """The number of the first form of a trial request that the server takes, and its reply."""
        for number, form in enumerate(forms):
            if (reply := self.send(form)).status == 200:
                self.trial = reply
                return number, reply
            if reply.is_outage:
                break
        return None, reply

    def fails_its_trial(self, reply: Reply) -> InputError:
        if not reply.status:
            return InputError(
                f"No server answers at {self.url} ({reply.error}). Start it, or correct --endpoint."
            )
        return InputError(
            f"The server at {self.url} fails on a short trial prompt ({reply.error}). Check that "
            f"it is OpenAI-compatible, and has {self.model} loaded."
        )

    def replies(self, requests: Sequence[Request], title: str, progress: Progress) -> list[Reply]:
        """Only those that the log lacks are sent. Those that fail are sent again at the end."""
        keys = list(map(self.log.key_of, requests))
        by_key = dict(zip(keys, requests, strict=True))
        self._recheck_the_log(by_key, progress)
        found = {key: reply for key in keys if (reply := self.log.get(key))}
        found |= self._ask({k: r for k, r in by_key.items() if k not in found}, title, progress)
        if again := {key: by_key[key] for key, reply in found.items() if reply.has_failed}:
            found |= self._ask(again, "Asking again", progress, is_last_try=True)
        return [found[key] for key in keys]

    def _recheck_the_log(self, requests: Mapping[str, Request], progress: Progress) -> None:
        """A server can get another model under the same name, and may not say so."""
        if not (earlier := {k: self.log.earlier[k] for k in requests if k in self.log.earlier}):
            return
        some = list(earlier)[:: -(-len(earlier) // _RECHECKED)]
        # The new replies stay out of the log, where they would vouch for the old ones.
        with progress("Checking the model", 0), ThreadPool(self.settings.concurrency) as pool:
            now = pool.map(self.send, [requests[key] for key in some])
        alike = [earlier[k].is_like(e) for k, e in zip(some, now, strict=True) if not e.has_failed]
        if not (alike and all(alike)):
            self.log.forget_earlier()

    def _ask(
        self,
        requests: Mapping[str, Request],
        title: str,
        progress: Progress,
        is_last_try: bool = False,
    ) -> dict[str, Reply]:
        found, failures = dict[str, Reply](), 0

        def send(key: str) -> tuple[str, Reply]:
            return key, self.send(requests[key])

        # Its threads are daemons, so that Ctrl-C does not wait for a slow answer.
        pool = ThreadPool(self.settings.concurrency)
        with progress(title, len(requests)) as advance, pool:
            for key, reply in pool.imap_unordered(send, requests):
                found[key], failures = reply, failures + 1 if reply.is_outage else 0
                if failures >= _MOST_FAILURES_IN_A_ROW and not is_last_try:
                    raise InputError(
                        f"The server at {self.url} has stopped answering ({reply.error}). Start "
                        "it again, or lower --set endpoint.concurrency=N."
                    )
                if reply.status == 200:
                    self._require_same_model(reply)
                    self.log.add(key, reply)
                advance(1)
        return found

    def _require_same_model(self, reply: Reply) -> None:
        if reply.model and self.trial and self.trial.model not in ("", reply.model):
            self.log.discard()
            raise InputError(
                f"The server at {self.url} went from the model {self.trial.model} to "
                f"{reply.model} during the audit. Ask for one fixed model, and run it again."
            )

    def send(self, request: Request) -> Reply:
        """Raises only where no other request could succeed either."""
        import openai

        with self._counting:
            if self.sent >= self.most_requests:
                return Reply(status=_NOT_SENT, error="--max-requests was reached")
            self.sent += 1
        path = next(path for key, path in _PATHS.items() if key in request)
        body, is_native = {"model": self.model, **request}, self._is_ollama
        if is_native:
            path, body = ollama.native_request(self.url, body)
        elif is_openai(self.url) and "messages" in request:
            body["store"] = False  # OpenAI may otherwise keep the prompts.
        try:
            text = self._hidden(self.client.post(path, body=body, cast_to=str))
        except openai.APIConnectionError as error:
            return Reply(status=0, error=self._cause(error.__cause__ or error))
        except openai.APIStatusError as error:
            return self._of_error(error.status_code, error.body or error.message)
        read = ollama.as_completion if is_native else json.loads
        reply = Reply.parse(text, read, self.answer_start)
        if reply.fingerprint == ollama.FINGERPRINT and not is_native:
            self._is_ollama = True
            return self.send(request)
        return reply

    def _of_error(self, status: int, told: object) -> Reply:
        cause = self._cause(told.get("message", told) if isinstance(told, dict) else told)
        if status in (400, 403) and _FILTERED.search(str(told)):
            return Reply(is_filtered=True)
        # A 403 is about the request if the key has worked, or if it asks for log-probabilities.
        if status == 401 or (status == 403 and not self.trial and "logprobs" not in cause.lower()):
            raise InputError(
                f"The server at {self.url} refuses "
                f"{'the' if self._key.value else 'to work without a'} key (status {status}: "
                f"{cause}). Put a valid one in the environment, as {self._key.variable}."
            )
        if status in (404, 405):
            remedy = f"a name that {self.url}/models lists, and an address that ends in /v1"
            remedy = (
                "Ollama's own address, with no gateway before it" if self._is_ollama else remedy
            )
            raise InputError(
                f"The server at {self.url} does not serve {self.model} there ({cause}). Use "
                f"{remedy}."
            )
        return Reply(status=status, error=f"status {status}: {cause}")

    def _cause(self, error: object) -> str:
        return first_line(Exception(self._hidden(str(error))))[:_LONGEST_CAUSE]

    def _hidden(self, text: str) -> str:
        """Servers and proxies repeat the key in their errors."""
        key = self._key.value
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_KEY else text
