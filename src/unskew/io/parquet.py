"""Rows from a Parquet file."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

from unskew.errors import InputError, first_line
from unskew.io import limits
from unskew.io.layout import listed
from unskew.io.reading import RawRow, Reading

# A text that repeats is stored once, so few rows are unpacked at a time.
_ROWS_AT_ONCE = 256
_STREAMED = {"buffer_size": 2**20, "pre_buffer": False}


def parquet_rows(reading: Reading, stream: BinaryIO) -> Iterator[RawRow]:
    import pyarrow.parquet  # Slow to import.

    name, layout, reading.unit, number = reading.name, reading.layout, "row", 0
    try:
        file = pyarrow.parquet.ParquetFile(stream, **_STREAMED)
        metadata, names = file.metadata, file.schema_arrow.names
        limits.require_rows(name, metadata.num_rows)
        if layout.needed > 1 and not layout.is_header(names):
            raise InputError(f"{name} lacks {layout.wanted}: it has {listed(names)}. Rename them.")
        chosen = {role: names[at] for role, at in reading.columns(names).items()}
        reading.class_names = _class_names(file.schema_arrow.metadata, chosen.get("label"))
        wanted = [*dict.fromkeys(chosen.values())]
        _require_small(name, stream, metadata, wanted)
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False):
            columns = [batch.column(heading).to_pylist() for heading in chosen.values()]
            for cells in zip(*columns, strict=True):
                number += 1
                if any(cell is not None and cell != "" for cell in cells):
                    yield number, dict(zip(chosen, cells, strict=True))
                else:
                    reading.blank += 1
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        raise InputError(
            f"{name} is not a readable Parquet file ({first_line(error)}). Write it again."
        ) from error


def _class_names(metadata: Any, column: str | None) -> list[str]:
    """The `datasets` library stores a ClassLabel as numbers, and its names in the schema."""
    try:
        feature = json.loads(metadata[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return [*map(str, feature["names"])]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        return []


def _require_small(name: str, stream: BinaryIO, metadata: Any, wanted: list[str]) -> None:
    import pyarrow.compute
    import pyarrow.parquet

    paths = (metadata.schema.column(at).path for at in range(metadata.num_columns))
    starts = tuple(f"{heading}." for heading in wanted)
    leaves = [at for at, path in enumerate(paths) if f"{path}.".startswith(starts)]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [[*map(group.column, leaves)] for group in groups]
    sizes = [sum(chunk.total_uncompressed_size for chunk in each) for each in chunks]
    limits.require_size(name, sum(sizes))
    limits.require_values(name, sum(c.num_values for each in chunks for c in each), "values")
    # One huge text may stand for every row. It is found in the dictionary, before it is copied.
    packed = pyarrow.parquet.ParquetFile(stream, read_dictionary=leaves, **_STREAMED)
    longest = 4 * limits.LONGEST_TEXT
    for group in (at for at, size in enumerate(sizes) if size > longest):
        for batch in islice(packed.iter_batches(1, [group], wanted, use_threads=False), 1):
            for column in (each for each in batch.columns if hasattr(each, "dictionary")):
                if (
                    max(pyarrow.compute.binary_length(column.dictionary).to_pylist() or [0])
                    > longest
                ):
                    raise limits.too_long(name)
