"""Refuses a slip before torch is imported, which takes seconds."""

import os
from collections.abc import Mapping
from typing import Any

from unskew.data.pair_file import PairLayout, read_pair_table
from unskew.data.pair_sets import PUBLIC, is_templated
from unskew.data.text_columns import TextLayout
from unskew.data.text_file import read_texts
from unskew.folders import resolved
from unskew.io.layout import Layout
from unskew.io.rows import read_rows
from unskew.pipeline.arguments import label_options, max_requests, sampling_of, text_source
from unskew.pipeline.gate import Requirements
from unskew.predictors.server.address import checked_url, key_for

# In bytes. The verb reads a file again, so of a larger one only the first row is read here.
_SMALL = 200_000


def refuse_early(arguments: Mapping[str, Any]) -> None:
    sampling_of({key: value for key, value in arguments.items() if value is not None})
    texts, pairs = text_source(arguments), arguments.get("pairs")
    label_options(arguments)
    max_requests(arguments)
    Requirements.of(arguments.get("require"), arguments.get("baseline"))
    if (endpoint := arguments.get("endpoint")) is not None:
        key_for(checked_url(endpoint), arguments.get("key_env"))
    if (out := arguments.get("out")) is not None:
        resolved(out)
    is_log = "model" in arguments and arguments["model"] is None
    if isinstance(texts.texts, str) and not is_log and (size := _size(texts.texts, missing=1)):
        if size <= _SMALL:
            read_texts(texts.texts, texts.columns)
        else:
            _read_header(texts.texts, TextLayout(texts.columns or {}))
    if pairs and pairs not in PUBLIC and not is_templated(pairs) and (size := _size(pairs)):
        if size <= _SMALL:
            read_pair_table(pairs)
        else:
            _read_header(pairs, PairLayout())


def _size(name: str, missing: int = 0) -> int:
    """A pipe counts as empty, because it can be read only once."""
    path = os.path.expanduser(name)  # noqa: PTH111 (Path's would raise.)
    if not os.path.lexists(path):
        return missing
    return os.path.getsize(path) if os.path.isfile(path) else 0  # noqa: PTH113, PTH202


def _read_header(name: str, layout: Layout) -> None:
    if not name.lower().endswith(".xlsx"):  # A worksheet is parsed whole, which is slow.
        next(read_rows(name, layout, name)[1], None)
