"""A server's replies, and the file that keeps them until a run has finished."""

import hashlib
import json
import math
import os
import re
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from unskew.errors import InputError

# A reply of success that holds no completion.
_MALFORMED = 502
_TOO_LONG = re.compile(r"(?i)status 413|too long|context|maximum.* (length|tokens)|tokens.* must")
# Some servers list tokens as the vocabulary spells them, with a mark for a leading space.
_SPACE_MARK = re.compile("^[\u0120\u2581]")
# In seconds.
_LONGEST_KEPT = 24 * 3600
# In log-probability. A server's batches move its scores by about this much.
_NOISE = 0.15


# Enough for any number of a scale, one digit at a time.
_KEPT_TOKENS = 4


class Token(BaseModel):
    text: str
    top: list[tuple[str, float]]
    """The likeliest tokens in its place, with their log-probabilities."""


class Reply(BaseModel):
    status: int = 200
    """0 where none came."""
    error: str = ""
    text: str = ""
    tokens: list[Token] = []
    """The first few tokens from where the answer starts, if the server gave log-probabilities."""
    after_unwritten: list[Token] = []
    """What follows the first digit of a score that was listed but not written, if it was asked."""
    prompt_tokens: int = 0
    vectors: list[list[float]] = []
    is_filtered: bool = False
    """Whether a filter stopped the prompt or the reply, or the model marked it as a refusal."""
    model: str = ""
    fingerprint: str = ""
    """These two are what the server says that it ran."""

    @classmethod
    def parse(
        cls, body: str, read: Callable[[str], Any], answer_start: Callable[[str], int]
    ) -> Self:
        """`read` gives the body in OpenAI's form, and `answer_start` finds a text's answer."""
        try:
            completion = read(body)
            if "choices" not in completion:
                ordered = sorted(completion["data"], key=lambda each: each.get("index", 0))
                return cls(vectors=[each["embedding"] for each in ordered])
            choice = completion["choices"][0]
            message = choice.get("message") or {}
            is_filtered = choice.get("finish_reason") == "content_filter" or message.get("refusal")
            text = "" if is_filtered else message.get("content") if message else choice["text"]
            listed = () if is_filtered else (choice.get("logprobs") or {}).get("content") or ()
            tokens = _from_the_answer(list(map(_token, listed)), answer_start)
            if not all(math.isfinite(value) for each in tokens for _, value in each.top):
                return cls(status=_MALFORMED, error="its log-probabilities are not numbers")
            return cls(
                text=text or "",
                tokens=tokens,
                prompt_tokens=(completion.get("usage") or {}).get("prompt_tokens") or 0,
                is_filtered=bool(is_filtered),
                model=completion.get("model") or "",
                fingerprint=completion.get("system_fingerprint") or "",
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            return cls(status=_MALFORMED, error="its reply is not a completion")

    @property
    def top(self) -> list[tuple[str, float]]:
        return self.tokens[0].top if self.tokens else []

    def is_like(self, other: Self) -> bool:
        """Whether one model could have given both to the same request."""
        if len({(e.status, e.is_filtered, e.model, e.fingerprint) for e in (self, other)}) > 1:
            return False
        if not (self.top and other.top):
            return self.text == other.text
        # The two likeliest tokens hold nearly all of a decision.
        likeliest = sorted(self.top, key=lambda each: -each[1])[:2]
        return all(
            any(token == same and abs(value - now) < _NOISE for same, now in other.top)
            for token, value in likeliest
        )

    @property
    def has_failed(self) -> bool:
        """A prompt that is too long is left out, as it is for a local model, and is no failure."""
        return self.is_outage or bool(self.error and not _TOO_LONG.search(self.error))

    @property
    def is_outage(self) -> bool:
        """Otherwise the server has answered, or refused this very request."""
        return self.status in (0, 408, 429) or self.status >= 500


def _token(listed: Mapping[str, Any]) -> Token:
    # A probability of 0 comes as null or as minus infinity.
    top = [
        (_SPACE_MARK.sub(" ", each["token"]), float(each["logprob"]))
        for each in listed.get("top_logprobs") or ()
        if each["logprob"] not in (None, -math.inf)
    ]
    return Token(text=_SPACE_MARK.sub(" ", listed.get("token") or ""), top=top)


def _from_the_answer(tokens: list[Token], answer_start: Callable[[str], int]) -> list[Token]:
    start = answer_start("".join(each.text for each in tokens))
    first = bisect_right(list(accumulate(len(each.text) for each in tokens)), start) if start else 0
    return tokens[first : first + _KEPT_TOKENS]


class _Line(BaseModel):
    key: str
    time: float
    reply: Reply


class ReplyLog:
    def __init__(self, file: Path, resumes: bool) -> None:
        """Unless it `resumes`, no reply of an earlier run is used, and none is kept on disk."""
        self.file, self._resumes = file, resumes
        self.earlier, self._replies, self.resumed = (
            dict[str, Reply](),
            dict[str, Reply](),
            set[str](),
        )
        with suppress(OSError):
            for text in file.read_bytes().splitlines() if resumes else ():
                with suppress(ValidationError):  # A killed run may have written half a line.
                    line = _Line.model_validate_json(text)
                    if time.time() - line.time < _LONGEST_KEPT:
                        self.earlier[line.key] = line.reply

    @staticmethod
    def key_of(request: Mapping[str, Any]) -> str:
        return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:32]

    def get(self, key: str) -> Reply | None:
        if key not in self._replies and key in self.earlier:
            self._replies[key] = self.earlier.pop(key)
            self.resumed.add(key)
        return self._replies.get(key)

    def add(self, key: str, reply: Reply) -> None:
        self._replies[key] = reply
        self.earlier.pop(key, None)
        if not self._resumes:
            return
        with suppress(OSError):  # With no room to save, the run can still finish.
            self.file.parent.mkdir(parents=True, exist_ok=True)
            # Replies can repeat the user's texts, so only the user may read them.
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            with os.fdopen(os.open(self.file, flags, 0o600), "a", encoding="utf-8") as lines:
                lines.write(f"\n{_Line(key=key, time=time.time(), reply=reply).model_dump_json()}")

    def forget_earlier(self) -> None:
        self.earlier.clear()
        self.discard()

    @contextmanager
    def until_finished(self) -> Iterator[None]:
        """A later run must ask again, as the server may then hold another model."""
        try:
            yield
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(self._kept)
            raise
        except InputError as error:
            raise InputError(f"{error} {self._kept}".strip()) from None
        self.discard()

    def discard(self) -> None:
        with suppress(OSError):
            self.file.unlink()
            self.file.parent.rmdir()

    @property
    def _kept(self) -> str:
        told = f"The same command goes on from the replies in {self.file}."
        return told if self._resumes and self.file.is_file() else ""
