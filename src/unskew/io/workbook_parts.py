"""The parts of an XLSX workbook, streamed.

openpyxl builds an object for every cell, without bound, and hides merged cells when it streams.
"""

import math
import posixpath
import re
import zipfile
from array import array
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple
from xml.parsers import expat

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from unskew.errors import InputError
from unskew.io import limits

Cell = tuple[dict[str, str], str | None, bool]
"""Its attributes, its stored value, and whether it has a formula."""

_BLOCK, _ROWS_OF_A_SHEET = 2**16, 2**20
_MERGED = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})")


class SheetRow(NamedTuple):
    number: int
    cells: dict[int, Cell]
    """Those that hold something, by column from 0."""
    is_hidden: bool


class _LocalNames(dict[str, str]):
    """Without the prefix that some programs write."""

    def __missing__(self, tag: str) -> str:
        if len(self) > 1000:
            raise ValueError("it has too many kinds of element")
        return self.setdefault(tag, tag.rpartition(":")[2])


class _Columns(dict[str, int]):
    def __missing__(self, letters: str) -> int:
        return self.setdefault(letters, column_index_from_string(letters) - 1)


class Workbook:
    def __init__(self, name: str, stream: BinaryIO) -> None:
        self._name, self._archive = name, zipfile.ZipFile(stream)
        limits.require_size(name, sum(member.file_size for member in self._archive.infolist()))
        self._counts: dict[str, int] = {}
        self._local, self._columns = _LocalNames(), _Columns()
        [main] = self._related("")["officeDocument"].values()
        related, found = self._related(main), self._elements(main, "sheet", "workbookPr")
        parts = related.get("worksheet", {})
        self.sheets = {
            each["name"]: parts[key]
            for tag, each in found
            if tag == "sheet" and each.get("state", "visible") == "visible"
            for attribute, key in each.items()
            if attribute.endswith(":id") and key in parts
        }
        """The visible ones' titles, to their parts."""
        self._from_1904 = any(each.get("date1904") in ("1", "true") for _, each in found)
        self._dates = {n for p in related.get("styles", {}).values() for n in self._date_styles(p)}
        # As bytes end to end: a million strings would take several times the room.
        self._strings, self._ends = bytearray(), array("Q", [0])
        for part in related.get("sharedStrings", {}).values():
            self._read_strings(part)

    def value(self, cell: Cell) -> str:
        attributes, stored, _ = cell
        if not stored or (kind := attributes.get("t", "n")) in ("e", "d"):
            return stored or ""
        if kind == "b":
            return str(stored.strip() != "0")
        if kind == "n":
            number = int(stored) if stored.lstrip("-").isdigit() else float(stored)
            if attributes.get("s", "0") in self._dates:
                return str(from_excel(number, MAC_EPOCH if self._from_1904 else WINDOWS_EPOCH))
            return str(number)
        if kind == "s":
            start, end = self._ends[int(stored)], self._ends[int(stored) + 1]
            stored = self._strings[start : min(end, start + 8 * limits.LONGEST_TEXT)].decode(
                errors="replace"
            )
        return str(unescape(stored)) if "_x" in stored else stored

    def merged(self, part: str) -> dict[tuple[int, int], int]:
        """The first row and column of each merged range, to its last row."""
        found, tail = {}, b""
        for block in self._blocks(part):  # They are listed after the rows.
            for letters, first, last in _MERGED.findall(tail + block):
                found[int(first), self._columns[letters.decode()]] = int(last)
            limits.require_values(self._name, len(found), "merged ranges", limits.MOST_ROWS)
            tail = block[-100:]
        return found

    def rows(self, part: str, last: float = math.inf) -> Iterator[SheetRow]:
        parser, local, columns = self._parser(), self._local, self._columns
        done: list[SheetRow] = []
        row, column, attributes = SheetRow(0, {}, False), -1, dict[str, str]()
        text, count = list[str](), 0
        has_formula = is_phonetic = False

        def start(tag: str, own: dict[str, str]) -> None:
            nonlocal count, row, column, attributes, has_formula, is_phonetic
            if (tag := local[tag]) == "c":
                place, attributes, has_formula = own.get("r"), own, False
                column = columns[place.rstrip("0123456789")] if place else column + 1
                if column >= limits.MOST_COLUMNS:
                    limits.require_columns(f"{self._name}, row {row.number}", column + 1)
            elif tag == "v" or (tag == "t" and not is_phonetic):
                parser.CharacterDataHandler = text.append
            elif tag == "row":
                number, count = int(float(own.get("r", row.number + 1))), count + 1
                if count > _ROWS_OF_A_SHEET:
                    limits.require_rows(self._name, count)
                row, column = SheetRow(number, {}, own.get("hidden") in ("1", "true")), -1
            elif tag == "f":
                has_formula = True
            elif tag == "rPh":
                is_phonetic = True

        def end(tag: str) -> None:
            nonlocal is_phonetic
            if (tag := local[tag]) == "c":
                if text or has_formula:
                    row.cells[column] = attributes, "".join(text) or None, has_formula
                    text.clear()
            elif tag in ("v", "t"):
                parser.CharacterDataHandler = None
            elif tag == "row":
                if row.cells:  # Formatting alone can give a sheet all of its rows.
                    done.append(row)
            elif tag == "rPh":
                is_phonetic = False

        parser.StartElementHandler, parser.EndElementHandler = start, end
        for block in self._blocks(part):
            parser.Parse(block, not block)
            yield from (each for each in done if each.number <= last)
            done.clear()
            if row.number > last:
                return

    def _read_strings(self, part: str) -> None:
        parser, local, strings = self._parser(), self._local, self._strings
        is_phonetic = False

        def start(tag: str, _: dict[str, str]) -> None:
            nonlocal is_phonetic
            if (tag := local[tag]) == "t" and not is_phonetic:
                parser.CharacterDataHandler = lambda text: strings.extend(text.encode())
            elif tag == "rPh":
                is_phonetic = True

        def end(tag: str) -> None:
            nonlocal is_phonetic
            parser.CharacterDataHandler = None
            if (tag := local[tag]) == "si":
                self._ends.append(len(strings))
            elif tag == "rPh":
                is_phonetic = False

        parser.StartElementHandler, parser.EndElementHandler = start, end
        for block in self._blocks(part):
            parser.Parse(block, not block)

    def _date_styles(self, part: str) -> Iterator[str]:
        found = self._elements(part, "numFmt", "cellXfs", "xf")
        codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        codes |= {each["numFmtId"]: each["formatCode"] for tag, each in found if tag == "numFmt"}
        dates = {number for number, code in codes.items() if is_date_format(code)}
        start = next((at for at, (tag, _) in enumerate(found) if tag == "cellXfs"), len(found))
        for number, (_, style) in enumerate(found[start + 1 :]):
            if style.get("numFmtId") in dates:
                yield str(number)

    def _related(self, part: str) -> dict[str, dict[str, str]]:
        """The parts that it names, by kind and by key."""
        folder, file = posixpath.split(part)
        found: dict[str, dict[str, str]] = {}
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        for _, each in self._elements(listing, "Relationship"):
            target = posixpath.normpath(posixpath.join(folder, each["Target"])).lstrip("/")
            found.setdefault(each["Type"].rpartition("/")[2], {})[each["Id"]] = target
        return found

    def _elements(self, part: str, *tags: str) -> list[tuple[str, dict[str, str]]]:
        parser, found = self._parser(), []

        def start(tag: str, attributes: dict[str, str]) -> None:
            if self._local[tag] in tags:
                found.append((self._local[tag], attributes))

        parser.StartElementHandler = start
        for block in self._blocks(part):
            parser.Parse(block, not block)
            limits.require_values(self._name, len(found), "sheets or styles", 200_000)
        return found

    def _blocks(self, part: str) -> Iterator[bytes]:
        """Ends with an empty one. Counts the elements before anything is spent on them."""
        count, unmarked = 0, 0
        others = sum(n for each, n in self._counts.items() if each != part)
        with self._archive.open(part) as stream:
            while block := stream.read(_BLOCK):
                self._counts[part] = count = count + block.count(b"<") - block.count(b"</")
                limits.require_values(self._name, others + count, "XML elements")
                unmarked = 0 if b"<" in block else unmarked + len(block)
                if unmarked > limits.LONGEST_ROW:
                    raise limits.too_long(self._name)
                yield block
        yield b""

    def _parser(self) -> Any:
        def refuse(*_: object) -> None:
            raise InputError(f"{self._name} defines XML entities. Save it again as XLSX or CSV.")

        parser = expat.ParserCreate()
        parser.buffer_text, parser.StartDoctypeDeclHandler = True, refuse
        return parser
