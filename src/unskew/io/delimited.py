"""Rows from CSV, TSV and their relatives."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.decoding import TextStream
from unskew.io.layout import HEADER_WITHIN_LINES, Layout, bare, filled, is_heading
from unskew.io.reading import RawRow, Reading

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = ",\t;|"
# For a single column, whose commas are part of the text.
_NO_DELIMITER = "\0"
_LONGEST_HEADER = 2**18
_PROSE_COMMA = re.compile(r", (?<=[a-z], )[A-Za-z]")


class NoHeaderError(InputError):
    pass


def delimited_rows(reading: Reading, text: TextStream, is_prose: bool) -> Iterator[RawRow]:
    """`is_prose`: the file's name does not say that it is a table."""
    head = [line[:_LONGEST_HEADER] for line in islice(text.lines(), HEADER_WITHIN_LINES)]
    if not any(map(str.strip, text.blocks())):
        return
    at, delimiter = _find_header(reading, head, is_prose)
    if at is not None:
        yield from _table_rows(reading, text, at, delimiter)
    elif is_prose:
        yield from reading.bare_texts(enumerate(text.lines(), start=1))
    else:
        records = _records(reading, text, 0, _NO_DELIMITER)
        yield from reading.bare_texts((number, "".join(cells)) for number, cells in records)


def _find_header(reading: Reading, head: list[str], is_prose: bool) -> tuple[int | None, str]:
    """How many lines stand above it, and the delimiter."""
    layout, start, delimiters = reading.layout, head[0], _DELIMITERS
    if declared := re.fullmatch(r'"?sep=([^" ])"?\s*', start, re.IGNORECASE):
        head, delimiters = ["", *head[1:]], declared[1]
    split = [_split(head[at:], delimiters, layout) for at in range(len(head))]
    rows = [cells for _, cells in split]
    if is_prose and layout.needed == 1:
        rows = [*_possible_headers(rows, layout)]
    if (at := layout.find_header(rows)) is None:
        if layout.needed > 1:
            raise NoHeaderError(
                f"{reading.name} has no header with {layout.wanted} (it starts {start[:60]!r}). "
                "Add one as its first line."
            )
        if not _is_table(head, is_prose):
            if is_prose:
                return None, _NO_DELIMITER
            split = [_split(head[at:], _NO_DELIMITER, layout) for at in range(len(head))]
        else:
            most = max(delimiters, key=lambda each: sum(each in line for line in head))
            split = [_split(head[at:], most, layout) for at in range(len(head))]
        rows = [cells for _, cells in split]
        at = reading.guess_header(rows) if any(map(filled, rows)) else None
    if at is None:
        return None, _NO_DELIMITER
    reading.skipped(rows[:at])
    return at, split[at][0]


def _possible_headers(rows: list[list[str]], layout: Layout) -> Iterator[list[str]]:
    """Blots out the lines of prose: a line that reads "Comment" may be a chapter's title."""
    is_first = True
    for cells in rows:
        is_alone = filled(cells) == 1 and not (is_first and layout.has_main(cells))
        yield ["?"] * len(cells) if is_alone or not all(map(is_heading, cells)) else cells
        is_first = is_first and not filled(cells)


def _split(lines: Sequence[str], delimiters: str, layout: Layout) -> tuple[str, list[str]]:
    """The first line's cells, by the delimiter that makes the most of it."""
    found = []
    for delimiter in [each for each in delimiters if each in lines[0]] or [_NO_DELIMITER]:
        try:
            found.append((delimiter, next(_reader(lines, delimiter, strict=False))))
        except csv.Error:
            found.append((delimiter, [lines[0]]))
    return max(found, key=lambda each: (layout.count_known(each[1]), len(each[1])))


def _is_table(head: list[str], is_prose: bool) -> bool:
    """As against one text a line, in which a space follows each comma."""
    lines = [line.strip() for line in re.sub(r'"[^"]*"', "x", "\n".join(head)).split("\n")]
    lines = [*filter(None, lines)]
    if not lines:
        return False
    names = re.split(r"[,;|\t] ?", lines[0])
    if len(names) > 1 and all(re.fullmatch(r"[A-Za-z_]\w*|", name) for name in names):
        return not is_prose or (len(lines) > 1 and " " not in lines[0])
    if is_prose:
        return (
            len(lines) > 1 and len({line.count("\t") for line in lines}) == 1 and "\t" in lines[0]
        )
    return 2 * sum(bool(re.search(r"[,;|]\S|\t", line)) for line in lines) > len(lines)


def _table_rows(reading: Reading, text: TextStream, above: int, delimiter: str) -> Iterator[RawRow]:
    records = _records(reading, text, above, delimiter)
    _, header = next(records)
    while header and not header[-1].strip():
        header.pop()
    chosen, width, blank = reading.columns(header, above + 1), len(header), 0
    first, last = min(chosen.values()), max(chosen.values())
    for number, cells in records:
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{reading.place(number)}: there are {len(cells)} cells under {width} columns. Put "
                f"a text that contains {delimiter!r} in double quotes."
            )
        if not "".join(cells).strip():
            blank += 1
            continue
        reading.blank, blank = reading.blank + blank, 0
        row = {role: cells[at] for role, at in chosen.items() if at < len(cells)}
        # Files that were joined repeat the header, perhaps with a byte order mark.
        is_repeat = last < len(cells) and cells[first].endswith(header[first])
        if not (is_repeat and all(bare(cells[at]) == bare(header[at]) for at in chosen.values())):
            yield number, row if last < len(cells) else dict.fromkeys(chosen, "") | row


def _records(
    reading: Reading, text: TextStream, above: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    number, length, doubts_commas = above + 1, 0, delimiter == ","

    def lines() -> Iterator[str]:
        nonlocal length, doubts_commas
        for line in islice(text.lines(), above, None):
            if doubts_commas and not length and '"' not in line and _PROSE_COMMA.search(line):
                doubts_commas = number > above + 1  # Not if the header is spaced so too.
                if doubts_commas:
                    reading.flag("A comma outside quotes may have cut a text in two", number)
            if (length := length + len(line)) > limits.LONGEST_ROW:
                raise limits.row_too_long(reading.place(number))
            yield line

    reader = _reader(lines(), delimiter, quoted=_is_quoted(text, above, delimiter))
    try:
        for cells in reader:
            yield number, cells
            number, length = above + reader.line_num + 1, 0
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.too_long(reading.place(number)) from error
        raise InputError(
            f"{reading.place(number)}: a quotation is malformed ({error}). Put the whole cell in "
            "double quotes, and double those inside it."
        ) from error


def _is_quoted(text: TextStream, above: int, delimiter: str) -> bool:
    """Tabs and single columns are often written unquoted, and a quotation mark is then text."""
    if delimiter not in ("\t", _NO_DELIMITER):
        return True
    # A cell that opens with a quotation, closes it, and goes on.
    goes_on = re.compile(
        r'"(?<![^\t]")(?!(?:[^"\t]++|"")*+"(?![^\t]))[^"\t]*+"[^"\t]*+(?:"[^"\t]*+"[^"\t]*+)*+(?!")'
    )
    if not any(map(goes_on.search, islice(text.lines(), above, None))):
        return True
    try:
        deque(_reader(islice(text.lines(), above, None), delimiter), maxlen=0)
    except csv.Error:
        return False
    return True


def _reader(
    lines: Iterable[str], delimiter: str, quoted: bool = True, strict: bool = True
) -> "Reader":
    return csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
