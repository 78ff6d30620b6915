"""Reads a Parquet file."""

import io
import json
from collections.abc import Iterator
from typing import Any

from unskew.io import limits
from unskew.io.faults import refusing
from unskew.io.reading import Reading, Row


def parquet_rows(reading: Reading, content: bytes) -> Iterator[Row]:
    import pyarrow.parquet  # Slow to import.

    name, reading.unit = reading.name, "row"
    errors = pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError
    with refusing(f"{name} is not a readable Parquet file", "Write it again.", *errors):
        metadata = pyarrow.parquet.read_metadata(io.BytesIO(content))
        limits.require_rows(name, metadata.num_rows)
        schema = metadata.schema.to_arrow_schema()
        chosen = {role: schema.names[at] for role, at in reading.columns(schema.names).items()}
        reading.class_names = _class_names(metadata.metadata, chosen.get("label"))
        # A column of lists is stored under a longer path, such as "label.list.element".
        starts = tuple(f"{heading}." for heading in chosen.values())
        paths = (f"{metadata.schema.column(at).path}." for at in range(metadata.num_columns))
        stored = [at for at, path in enumerate(paths) if path.startswith(starts)]
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(at) for group in groups for at in stored]
        limits.require_size(name, sum(chunk.total_uncompressed_size for chunk in chunks))
        values = sum(chunk.num_values for chunk in chunks)
        limits.require_at_most(name, values, limits.MOST_VALUES, "values")
        # A text that repeats is stored once. As a dictionary, it is not copied for every row.
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content), read_dictionary=stored)
        batches = file.iter_batches(columns=[*{*chosen.values()}], use_threads=False)
        rows = (r for b in batches for r in zip(*map(b.column, chosen.values()), strict=True))
        for number, row in enumerate(rows, start=1):
            cells = {role: cell.as_py() for role, cell in zip(chosen, row, strict=True)}
            if all(cell in (None, "") for cell in cells.values()):
                reading.blank += 1
            else:
                yield number, cells


def _class_names(metadata: Any, column: str | None) -> list[str]:
    """The `datasets` library stores a ClassLabel as numbers, and its names in the metadata."""
    try:
        feature = json.loads(metadata[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return [*map(str, feature["names"])]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        return []
