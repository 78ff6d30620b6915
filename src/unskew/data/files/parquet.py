"""Rows from a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

from unskew.data.files.layout import Layout, RawRow
from unskew.data.files.limits import require_rows, require_size
from unskew.errors import InputError, first_line

# A text that repeats is stored once, so few rows are unpacked at a time.
_ROWS_AT_ONCE = 256


def parquet_rows(path: Path, content: bytes, layout: Layout) -> Iterator[RawRow]:
    import pyarrow.parquet  # Slow to import.

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        metadata, names = file.metadata, file.schema_arrow.names
        require_rows(path, metadata.num_rows)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        require_size(path, sum(group.total_byte_size for group in groups))
        if not layout.is_header(names):
            raise InputError(
                f"{path} lacks {layout.wanted}: it has {', '.join(names)[:200]}. Rename them."
            )
        wanted, number, size = list(dict.fromkeys(filter(layout.column, names))), 0, 0
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted):
            require_size(path, size := size + batch.nbytes)
            headings = batch.schema.names
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                number += 1
                yield f"row {number}", list(zip(headings, cells, strict=True))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{path} is not a readable Parquet file ({first_line(error)}). Write it again."
        ) from error
