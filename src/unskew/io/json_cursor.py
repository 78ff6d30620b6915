"""Walks JSON value by value, so that a large file is never in memory whole."""

import json
import re
from collections.abc import Iterator
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.decoding import TextStream

# An object becomes a tuple of pairs: a dict would drop a key that stands twice without a sign.
# Numbers stay as they were written.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_int=str)
_MARK = re.compile(r"\S")
# A value this near the end of what was read may be cut off, as "1.5e" and "tru" are.
_MARGIN = 32


class JsonCursor:
    def __init__(self, text: TextStream) -> None:
        self._name, self._blocks = text.name, text.blocks()
        self._text, self._at, self._line, self._steps = "", 0, 1, 0

    def peek(self) -> str:
        """The next mark, or nothing at the end."""
        while not (found := _MARK.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_on():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except RecursionError as error:
                raise self._too_deep() from error
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._text) - _MARGIN or "Unterminated" in error.msg
                if not (is_cut and self._read_on()):
                    raise self._invalid(error.msg, error.pos) from error
                continue
            if end < len(self._text) - _MARGIN or not self._read_on():
                break
        start, self._at = self._at, end
        if end - start > 2 * limits.DEEPEST_NESTING:
            brackets = self._text.count("[", start, end) + self._text.count("{", start, end)
            if brackets >= limits.DEEPEST_NESTING:
                self._require_shallow(value)
        return value

    def items(self) -> Iterator[Any]:
        """Of the list that comes next."""
        for _ in self._entries("]"):
            yield self.value()

    def names(self) -> Iterator[str]:
        """Of the object that comes next. The caller reads each one's value."""
        for _ in self._entries("}"):
            if self.peek() != '"':
                raise self._invalid("Expecting a name in double quotes", self._at)
            key = self.value()
            self._pass(":")
            yield key

    def _entries(self, closing: str) -> Iterator[None]:
        self.peek()
        self._at += 1
        if self.peek() != closing:
            while True:
                self._steps += 1
                limits.require_values(self._name, self._steps, "entries", limits.MOST_ENTRIES)
                yield
                if self.peek() == closing:
                    break
                self._pass(",")
        self._at += 1

    def _pass(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._invalid(f"Expecting {mark!r}", self._at)
        self._at += 1

    def _read_on(self) -> bool:
        """At least doubles what is unread, so that a long value is decoded few times."""
        unread, parts = len(self._text) - self._at, list[str]()
        if unread > limits.LONGEST_ROW:
            raise limits.row_too_long(f"{self._name}, line {self._line_at(self._at)}")
        for block in self._blocks:
            parts.append(block)
            if sum(map(len, parts)) > min(unread, limits.LONGEST_ROW - unread):
                break
        if parts:
            self._line = self._line_at(self._at)
            self._text, self._at = "".join([self._text[self._at :], *parts]), 0
        return bool(parts)

    def _line_at(self, at: int) -> int:
        return self._line + self._text.count("\n", 0, at)

    def _require_shallow(self, value: Any) -> None:
        level = [value]
        for _ in range(limits.DEEPEST_NESTING - 1):
            level = [
                inner
                for each in level
                for entry in each
                if type(inner := entry[1] if type(each) is tuple else entry) in (list, tuple)
            ]
        if level:
            raise self._too_deep()

    def _too_deep(self) -> InputError:
        return InputError(
            f"{self._name} is nested over {limits.DEEPEST_NESTING} deep, which is the limit. Give "
            "a flat list of objects."
        )

    def _invalid(self, cause: str, at: int) -> InputError:
        return InputError(
            f"{self._name} is not valid JSON ({cause.removesuffix(' at')}: line "
            f"{self._line_at(at)}). Correct it."
        )
