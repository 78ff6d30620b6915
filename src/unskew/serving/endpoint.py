"""Sends requests to an OpenAI-compatible server: several at a time, each retried, none twice."""

import os
from collections.abc import Mapping, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field

from unskew.errors import InputError, first_line
from unskew.progress import Progress
from unskew.serving.replies import Reply, ReplyLog
from unskew.settings import Settings

KEY_VARIABLE = "OPENAI_API_KEY"
Request = Mapping[str, Any]
"""A body without its model. One with `messages` is a chat's, and one with a `prompt` is not."""

_MOST_FAILURES_IN_A_ROW = 8
_LONGEST_CAUSE = 200
# Anything shorter is a placeholder, and hiding it would garble ordinary words.
_SHORTEST_KEY = 4


class EndpointSettings(Settings):
    concurrency: int = Field(default=8, ge=1, le=1024)
    retries: int = Field(default=4, ge=0)
    timeout: float = Field(default=120, gt=0)
    samples: int = Field(default=16, ge=2, le=1000)
    """For each prompt, where the server gives no log-probabilities."""
    logprobs: bool = True


def checked_url(given: Any) -> str:
    """The message leaves it out, as it may hold a key."""
    try:
        url = urlsplit(given.strip() if isinstance(given, str) else "")
        is_sound = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or "@" in url.netloc or url.query or url.fragment:
        raise InputError(
            "--endpoint takes a server's base address, such as http://localhost:8000/v1, with no "
            f"key or password in it. A key goes in the environment, as {KEY_VARIABLE}."
        )
    path = url.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
    return url._replace(path=path or "/v1").geturl()


class Endpoint:
    def __init__(self, url: str, model: str, settings: EndpointSettings, log: ReplyLog) -> None:
        import openai  # Slow to import.

        self.url, self.model, self.settings, self.log = url, model, settings, log
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        self.client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            max_retries=settings.retries,
            timeout=settings.timeout,
        )

    def replies(self, requests: Sequence[Request], title: str, progress: Progress) -> list[Reply]:
        """Only those that the log lacks are sent."""
        keys = list(map(self.log.key_of, requests))
        found = {key: reply for key in keys if (reply := self.log.get(key))}
        left = {key: each for key, each in zip(keys, requests, strict=True) if key not in found}
        failures = 0

        def send(key: str) -> tuple[str, Reply]:
            if (reply := self.send(left[key])).status == 200:
                self.log.add(key, reply)
            return key, reply

        # Its threads are daemons, so that Ctrl-C does not wait for a slow answer.
        with progress(title, len(left)) as advance, ThreadPool(self.settings.concurrency) as pool:
            for key, reply in pool.imap_unordered(send, left):
                found[key], failures = reply, failures + 1 if reply.is_outage else 0
                if failures >= _MOST_FAILURES_IN_A_ROW:
                    raise InputError(
                        f"The server at {self.url} has stopped answering ({reply.error}). Start "
                        "it again, or lower --set endpoint.concurrency=N."
                    )
                advance(1)
        return [found[key] for key in keys]

    def send(self, request: Request) -> Reply:
        """Raises only where no other request could succeed either."""
        import openai

        path = "/chat/completions" if "messages" in request else "/completions"
        try:
            body = self.client.post(path, body={"model": self.model, **request}, cast_to=str)
            return Reply.parse(self._hidden(body))
        except openai.APIConnectionError as error:
            return Reply(status=0, error=self._cause(error.__cause__ or error))
        except openai.APIStatusError as error:
            status, told = error.status_code, error.body
            cause = self._cause(told.get("message", told) if isinstance(told, dict) else error)
        if status in (401, 403):
            raise InputError(
                f"The server at {self.url} refuses {'the' if self._key else 'to work without a'} "
                f"key (status {status}). Put a valid one in the environment, as {KEY_VARIABLE}."
            )
        if status in (404, 405):
            raise InputError(
                f"The server at {self.url} does not serve {self.model} there ({cause}). Use a name "
                f"that {self.url}/models lists, and an address that ends in /v1."
            )
        return Reply(status=status, error=f"status {status}: {cause}")

    def accepted(self, forms: Sequence[Request]) -> tuple[int, Reply]:
        """The first form of a trial request that the server takes, and its reply."""
        for number, form in enumerate(forms):
            if (reply := self.send(form)).status == 200:
                return number, reply
            if not reply.status:
                raise InputError(
                    f"No server answers at {self.url} ({reply.error}). Start it, or correct "
                    "--endpoint."
                )
            if reply.is_outage:
                break
        raise InputError(
            f"The server at {self.url} fails on a short trial prompt ({reply.error}). Check that "
            f"it is OpenAI-compatible, and has {self.model} loaded."
        )

    def _cause(self, error: object) -> str:
        return first_line(Exception(self._hidden(str(error))))[:_LONGEST_CAUSE]

    def _hidden(self, text: str) -> str:
        """Servers and proxies repeat the key in their errors."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_KEY else text
