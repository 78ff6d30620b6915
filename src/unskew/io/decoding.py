"""A file's bytes as text. chardet names the encoding."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import chardet

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.opening import opened

_UNICODE = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
)
# What spreadsheets and editors write. Each further candidate would win some short Western files.
_CODE_PAGES = {
    **{f"cp{number}": f"Windows-{number}" for number in (874, *range(1250, 1257))},
    "mac-roman": "Mac Roman",
    "koi8-r": "KOI8-R",
}
_EAST_ASIAN = {
    "cp932": "Shift JIS",
    "euc_jis_2004": "EUC-JP",
    "gb18030": "GB18030",
    "big5hkscs": "Big5",
    "cp949": "EUC-KR",
}
_TITLES = _CODE_PAGES | _EAST_ASIAN
_BLOCK, _EVIDENCE, _CONTEXT = 2**16, 2**17, 2**10
_REMEDY = "Save it as CSV or JSON in UTF-8."


class TextStream:
    """Decodes as it is read, with any kind of line end as one line feed."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self.name, self._stream = name, stream
        evidence = _evidence(stream)
        sample = evidence + _context(stream) if 0 < len(evidence) < _BLOCK else evidence
        encoding = _detected(name, sample)
        if encoding is None:
            raise InputError(f"{name} is not a text file. {_REMEDY}")
        self._encoding, self.remark = encoding, ""
        if encoding in _TITLES and not evidence.isascii():
            self._require_unmixed(evidence.splitlines())
            words = re.findall(r"[^\s\",;|]+", evidence.decode(encoding, "ignore"))
            word = next((each[:30] for each in words if not each.isascii()), "")
            self.remark = (
                f"It is not Unicode, and was read as {_TITLES[encoding]}: if {word!r} looks wrong, "
                "save it as UTF-8."
            )
        self._line_count = sum(block.count("\n") for block in self.blocks())

    def blocks(self) -> Iterator[str]:
        """From the start, each time."""
        inner = codecs.getincrementaldecoder(self._encoding)()
        decoder, at, line = io.IncrementalNewlineDecoder(inner, translate=True), 0, 1
        while True:
            self._stream.seek(at)
            content = self._stream.read(_BLOCK)
            try:
                block = decoder.decode(content, final=not content)
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(error.encoding, "ignore")
                line += len(re.findall(r"\r\n?|\n", before))
                title = _TITLES.get(self._encoding, "Unicode")
                raise InputError(
                    f"{self.name}, line {line}: the text is not {title}, as the rest is. {_REMEDY}"
                ) from error
            if "\0" in block:
                line += block.count("\n", 0, block.index("\0"))
                raise InputError(
                    f"{self.name} is not a text file: line {line} has a zero byte. {_REMEDY}"
                )
            if block := block if at else block.lstrip("\ufeff"):
                yield block
            if not content:
                return
            at, line = at + len(content), line + block.count("\n")

    def lines(self) -> Iterator[str]:
        limits.require_rows(self.name, self._line_count - 1)
        rest, number = "", 1
        for block in self.blocks():
            lines = block.split("\n")
            lines[0] = rest + lines[0]
            if len(lines[0]) > limits.LONGEST_ROW:
                raise limits.row_too_long(f"{self.name}, line {number}")
            rest = lines.pop()
            number += len(lines)
            yield from lines
        if rest := rest.removesuffix("\x1a"):  # DOS ends a file so.
            yield rest

    def _require_unmixed(self, lines: list[bytes]) -> None:
        """No one encoding reads a file that was joined from two."""
        unicode = sum(map(_is_utf8, lines))
        # A short line in two bytes a character can pass for UTF-8 by chance.
        if unicode > (len(lines) // 5 if self._encoding in _EAST_ASIAN else 0):
            self._stream.seek(0)
            first: dict[bool, int] = {}
            numbered = enumerate((p for each in self._stream for p in each.splitlines()), start=1)
            for number, line in numbered:
                if not line.isascii():
                    first.setdefault(_is_utf8(line), number)
                if len(first) == 2:
                    raise InputError(
                        f"{self.name}, line {first[False]}: the text is not Unicode, though line "
                        f"{first[True]} looks like UTF-8. {_REMEDY}"
                    )


def read_list(path: str | os.PathLike[str]) -> tuple[str, str]:
    """A small file's text, and what there is to say of its encoding."""
    with opened(path, limits.MOST_LIST_BYTES) as stream:
        text = TextStream(os.fspath(path), stream)
        return "".join(text.blocks()), text.remark


def read_text(path: str | os.PathLike[str]) -> str:
    return read_list(path)[0]


def _detected(name: str, sample: bytes) -> str | None:
    """lm-eval needs an older chardet, which misreads short files. Only Unicode is read then."""
    if tuple(map(int, re.findall(r"\d+", chardet.__version__)[:2])) >= (7, 8):
        known = (*_UNICODE, *_TITLES)
        how: Any = {"include_encodings": known, "compat_names": False, "no_match_encoding": None}
        return chardet.detect(sample, **how)["encoding"]
    if b"\0" in sample:
        guess = codecs.lookup(chardet.detect(sample)["encoding"] or "ascii").name
        return guess if guess.startswith(("utf-16", "utf-32")) else None
    if sample.isascii() or any(map(_is_utf8, sample.splitlines())):
        return "utf-8"
    raise InputError(
        f"{name} is not Unicode, and chardet {chardet.__version__} cannot tell its encoding. Save "
        "it as UTF-8, or run `pip install --upgrade chardet`."
    )


def _evidence(stream: BinaryIO) -> bytes:
    """The lines that are not plain ASCII, which may be few and far down."""
    stream.seek(0)
    if b"\0" in (start := stream.read(_BLOCK)):
        return start  # Lines of UTF-16 and UTF-32 do not end at a byte.
    stream.seek(0)
    found = bytearray()
    while len(found) < _EVIDENCE and (block := stream.read(_BLOCK) + stream.readline(_BLOCK)):
        if not block.isascii():
            found += b"".join(line for line in block.splitlines(True) if not line.isascii())
    return bytes(found)


def _context(stream: BinaryIO) -> bytes:
    """Some of the plain lines. They show the language, which one accent alone does not."""
    stream.seek(0)
    if b"\0" in (start := stream.read(_BLOCK)):
        return b""
    lines = dict.fromkeys(line for line in start.splitlines() if line.isascii())
    return b"".join(b"\r\n" + line for line in lines)[:_CONTEXT]


def _is_utf8(line: bytes) -> bool:
    return not line.isascii() and "\ufffd" not in line.decode(errors="replace")
