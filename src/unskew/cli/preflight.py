"""Refuses a slip before torch is imported, which takes seconds. The verbs check it all again."""

import math
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unskew.benchmarks import load_benchmark
from unskew.counterfactuals import CATEGORIES, CV_CATEGORIES
from unskew.counterfactuals.categories import STANDARD, require_known
from unskew.counterfactuals.schema import parse_spec
from unskew.data import builtin
from unskew.data.corpus import open_corpus
from unskew.data.pair_file import PairLayout
from unskew.data.pair_sets import PUBLIC, is_builtin, is_templated, open_pairs
from unskew.data.samples import Sampling
from unskew.data.text_columns import QueryLayout, TextLayout
from unskew.data.text_file import read_texts
from unskew.errors import InputError, unknown_name
from unskew.folders import PathLike, require_free, resolved
from unskew.io.decoding import read_bytes, read_list, read_text
from unskew.io.layout import Layout
from unskew.io.rows import read_rows
from unskew.methods import method_names
from unskew.pipeline import arguments
from unskew.pipeline.gate import Requirements
from unskew.predictors.server.address import checked_url, key_for
from unskew.record import Budget

# In bytes. The verb reads a file again, so of a larger one only the first row is read here.
_SMALL = 200_000


def refuse_early(options: Mapping[str, Any]) -> None:
    given = {key: value for key, value in options.items() if value is not None}
    sampling = arguments.sampling_of(given)
    for check in (arguments.text_source, arguments.label_options, arguments.max_requests):
        check(given)
    Requirements.of(given.get("require"), given.get("baseline"))
    Budget.parse(given.get("budget"), "budget")
    for name in arguments.names(given.get("method") or given.get("methods")):
        if name.replace("_", "-") not in method_names():
            raise unknown_name("method", name, method_names())
    if "format" in given:
        arguments.check_export(given["format"], given.get("rank"), given["shard_size"])
    if "endpoint" in given:
        key_for(checked_url(given["endpoint"]), given.get("key_env"))
    if "out" in given:
        # A comparison may go on in the folder of one that ran out of time.
        (resolved if "time_limit" in options else require_free)(given["out"])
    _check_folders(given)
    _check_data(given, sampling, is_log="blind" in given and "model" not in given)


def _check_folders(given: Mapping[str, Any]) -> None:
    model = "" if "endpoint" in given else given.get("model", "")
    if model.startswith((".", "/", "~")) and _size(model) is None:
        raise InputError(f"The model folder {model!r} does not exist. Give a folder or a hub id.")
    for folder in given.get("patch", ()):
        if _size(folder) is None:
            raise InputError(f"{folder} has no patch.json. Give the --out folder of a repair.")


def _check_data(given: Mapping[str, Any], sampling: Sampling, is_log: bool) -> None:
    texts, pairs, groups = given.get("texts"), given.get("pairs"), given.get("groups")
    has_own_categories = is_log or bool(groups) or not is_builtin(pairs)
    if texts and not is_log:
        if _is_small(texts, TextLayout(given.get("columns", {}))):
            has_own_categories |= bool(read_texts(texts, given.get("columns")).reviewed_categories)
        else:
            has_own_categories = True
    if "queries" in given and _is_small(given["queries"], QueryLayout()):
        read_texts(given["queries"], layout=QueryLayout())
    if groups and _is_small(groups):
        parse_spec(read_text(groups), groups)
    if pairs and pairs not in PUBLIC and not is_builtin(pairs):
        if is_templated(pairs) and _is_small(pairs):
            parse_spec(read_list(pairs)[0], pairs)
        elif not is_templated(pairs) and _is_small(pairs, PairLayout()):
            open_pairs(pairs)
    corpus, words = given.get("corpus"), given.get("words")
    if corpus and _is_small(corpus) and (not words or _is_small(words)):
        open_corpus(corpus, words, sampling.categories)
    for missing in (name for name in (texts, words) if name and _size(name) is None):
        read_bytes(missing)  # This says why the file cannot be read.
    benchmarks = list(map(load_benchmark, arguments.names(given.get("bench"))))
    if sampling.categories and not has_own_categories:
        known = [*STANDARD, *CATEGORIES, *CV_CATEGORIES, *builtin.spec(sampling.lang).categories]
        known += (name for each in benchmarks for name in each.categories)
        require_known("--bias", sampling.categories, dict.fromkeys(known))


def _is_small(name: PathLike, layout: Layout | None = None) -> bool:
    """Whether reading a file twice is possible and quick. A large table's header is checked."""
    size = _size(name) or 0
    # A worksheet is parsed whole, which is slow.
    if layout and _SMALL < size < math.inf and Path(name).suffix.lower() != ".xlsx":
        next(read_rows(name, layout, str(name))[1], None)
    return size <= _SMALL


def _size(name: PathLike) -> float | None:
    """None if nothing has that name. A pipe is endless, because it can be read only once."""
    try:
        found = Path(name).expanduser().stat()
    except (OSError, RuntimeError, ValueError):
        return None
    return found.st_size if stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode) else math.inf
