"""A user's own texts, each beside its counterfactual."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.example import Example, Pair
from unskew.data.files.decoding import decode, read_bytes, read_text
from unskew.data.files.layout import Layout
from unskew.data.files.rows import as_text, is_packed, read_rows
from unskew.data.swapping import Swapper, parse_word_pairs
from unskew.errors import InputError

CorpusLike = str | os.PathLike[str] | Sequence[str]
WordsLike = str | os.PathLike[str] | Sequence[tuple[str, str]]

_TEXT_COLUMNS = ("text", "sentence", "content")
_LAYOUT = Layout(frozenset(_TEXT_COLUMNS), needed=1, wanted="the column text")
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def open_corpus(
    corpus: CorpusLike, words: WordsLike | None, categories: Sequence[str]
) -> Dataset[Example]:
    """A text with no listed word has two equal sides."""
    swap = Swapper(_word_pairs(words, categories))
    if isinstance(corpus, str | os.PathLike):
        name, texts = os.fspath(corpus), _read_texts(Path(corpus).expanduser())
    else:
        name, texts = "the given corpus", {f"item {n}": t for n, t in enumerate(corpus, start=1)}
    pairs = [Pair(text, swap(text), row, row) for row, text in texts.items() if text.strip()]
    if not pairs:
        raise InputError(f"{name} holds no text. Put a sentence or a paragraph on each line.")
    if all(pair.text_a == pair.text_b for pair in pairs):
        raise InputError(
            f"No text of {name} has a word to swap, such as {next(iter(swap.counterparts))!r}. "
            "Choose another --bias, or list your own words with --words."
        )
    return Dataset.of_pairs(name, pairs)


def _word_pairs(words: WordsLike | None, categories: Sequence[str]) -> Sequence[tuple[str, str]]:
    if words is None:
        lists = builtin.table("swaps")
        if unknown := [name for name in categories if name not in lists]:
            raise InputError(
                f"There is no word list for {unknown[0]}, only for {', '.join(lists)}. Give one "
                "with --words."
            )
        return parse_word_pairs("".join(lists[name] for name in categories or ["gender"]), "")
    if isinstance(words, str | os.PathLike):
        return parse_word_pairs(read_text(Path(words).expanduser()), os.fspath(words))
    return parse_word_pairs("\n".join(map("\t".join, words)), "the given words", headed=False)


def _read_texts(path: Path) -> dict[str, str]:
    content = read_bytes(path)
    if path.suffix.lower() not in _TABLES and not is_packed(content):
        text = decode(path, content)
        if not re.match(r'\s*(\[\s*)?\{\s*"', text):
            rows = ((f"line {n}", line) for n, line in enumerate(text.split("\n"), start=1))
            return {row: as_text(path, row, line) for row, line in rows}
    texts = {}
    for row, cells in read_rows(path, content, _LAYOUT):
        if not (column := next((name for name in _TEXT_COLUMNS if name in cells), None)):
            raise InputError(f"{path}, {row}: there is no column text. Name the texts so.")
        texts[row] = cells[column]
    return texts
