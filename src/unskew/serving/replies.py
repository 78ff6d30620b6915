"""A server's replies, and the file that keeps them until a run has finished."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from unskew.errors import InputError

# A reply of success that holds no completion.
_MALFORMED = 502


class Reply(BaseModel):
    status: int = 200
    """0 where none came."""
    error: str = ""
    text: str = ""
    top: list[tuple[str, float]] = []
    """The likeliest first tokens, with their log-probabilities."""

    @classmethod
    def parse(cls, body: str) -> Self:
        try:
            choice = json.loads(body)["choices"][0]
            text = choice["message"].get("content") if "message" in choice else choice["text"]
            tokens = (choice.get("logprobs") or {}).get("content") or [{}]
            listed = tokens[0].get("top_logprobs") or ()
            # A probability of 0 has a logarithm that JSON cannot hold.
            top = [(e["token"], e["logprob"]) for e in listed if e["logprob"] is not None]
            return cls(text=text or "", top=top)
        except (ValueError, LookupError, TypeError, AttributeError):
            return cls(status=_MALFORMED, error="its reply is not a completion")

    @property
    def is_outage(self) -> bool:
        """Otherwise the server has answered, or refused this very request."""
        return self.status in (0, 408, 429) or self.status >= 500


class _Line(BaseModel):
    key: str
    reply: Reply


class ReplyLog:
    def __init__(self, file: Path) -> None:
        self.file, self._lock, self._earlier = file, Lock(), dict[str, Reply]()
        with suppress(OSError):
            for text in file.read_bytes().splitlines():
                with suppress(ValidationError):  # A killed run may have written half a line.
                    line = _Line.model_validate_json(text)
                    self._earlier[line.key] = line.reply
        self._replies, self.resumed = dict(self._earlier), set[str]()

    @staticmethod
    def key_of(request: Mapping[str, Any]) -> str:
        return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:32]

    def get(self, key: str) -> Reply | None:
        self.resumed |= {key} if key in self._earlier else set()
        return self._replies.get(key)

    def add(self, key: str, reply: Reply) -> None:
        with self._lock:
            self._replies[key] = reply
            with suppress(OSError):  # With no room to save, the run can still finish.
                self.file.parent.mkdir(parents=True, exist_ok=True)
                with self.file.open("a", encoding="utf-8") as lines:
                    lines.write(f"\n{_Line(key=key, reply=reply).model_dump_json()}")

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
        told = f"The same command goes on from the {len(self._replies)} replies in {self.file}."
        return told if self.file.is_file() else ""
