"""A user's own texts, each beside its counterfactual."""

import os
import re
from collections.abc import Sequence

from unskew.counterfactuals.rewriting.swapping import Swapper
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.example import Example, Pair
from unskew.data.word_list import parse_word_pairs
from unskew.errors import InputError
from unskew.io.decoding import read_list
from unskew.io.layout import Layout, listed
from unskew.io.rows import read_rows

CorpusLike = str | os.PathLike[str] | Sequence[str]
WordsLike = str | os.PathLike[str] | Sequence[tuple[str, str]]

_LAYOUT = Layout({"text": ("text", "sentence", "content")})
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters.
_UNSPACED = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_TEXTS_PROBED = 1000
_OTHER_WORDS = "Choose another --bias, or list your own words with --words."


def open_corpus(
    corpus: CorpusLike, words: WordsLike | None, categories: Sequence[str]
) -> Dataset[Example]:
    """Pairs each text with a copy whose listed words are swapped. The two may be equal."""
    word_pairs, of_words = _word_pairs(words, categories)
    swap = Swapper(word_pairs)
    name, texts, of_texts = _read(corpus)
    if not texts:
        raise InputError(f"{name} holds no text. Put a sentence or a paragraph on each line.")
    examples = [Example.of_pair(Pair(text, swap(text), row, row)) for row, text in texts]
    _require_spaced(name, examples, [word for two in word_pairs for word in two])
    if all(len(set(each.texts)) == 1 for each in examples):
        remedy = f"{of_words} Check them." if of_words else _OTHER_WORDS
        raise InputError(
            f"No text of {name} has a word to swap, such as {word_pairs[0][0].lower()!r}. {remedy}"
        )
    return Dataset(name, examples, note=" ".join(filter(None, (of_texts, of_words))) or None)


def _read(corpus: CorpusLike) -> tuple[str, list[tuple[str, str]], str]:
    """Returns the corpus's name, each row's name and text, and a note on how it was read."""
    name, is_list = "the given corpus", not isinstance(corpus, str)
    if is_list and isinstance(corpus, Sequence) and all(isinstance(text, str) for text in corpus):
        return name, [(f"item {n}", text) for n, text in enumerate(corpus, 1) if text.strip()], ""
    reading, rows = read_rows(corpus, _LAYOUT, name)
    texts = [(f"{reading.unit} {n}", cells["text"]) for n, cells in rows if cells.get("text")]
    return reading.name, texts, reading.note(len(texts))


def _word_pairs(
    words: WordsLike | None, categories: Sequence[str]
) -> tuple[list[tuple[str, str]], str]:
    """Returns the words to swap, and a note that shows how a user's own list was read."""
    if words is None:
        lists = builtin.table("swaps")
        if unknown := [name for name in categories if name not in lists]:
            raise InputError(
                f"There is no word list for {unknown[0]}, only for {', '.join(lists)}. Give one "
                "with --words."
            )
        chosen = "".join(lists[name] for name in categories or ["gender"])
        return parse_word_pairs(chosen, "", headed=False), ""
    if isinstance(words, str | os.PathLike):
        source, (text, encoding) = os.fspath(words), read_list(words)
        pairs = parse_word_pairs(text, source)
    else:
        source, encoding = "the given words", ""
        given = words.items() if isinstance(words, dict) else words
        lines = (two if isinstance(two, str) else "\t".join(map(str, two)) for two in given)
        pairs = parse_word_pairs("\n".join(lines), source, headed=False)
    shown = listed([f"{first} and {second}" for first, second in pairs])
    return pairs, f"The swaps of {source} are {shown}. {encoding}".strip()


def _require_spaced(name: str, examples: Sequence[Example], words: Sequence[str]) -> None:
    """Whole words are swapped, and some scripts do not show where a word ends."""
    if not (unspaced := [*filter(_UNSPACED.match, words)]):
        return
    anywhere = re.compile("|".join(map(re.escape, unspaced)))
    found = [(e, word[0]) for e in examples[:_TEXTS_PROBED] if (word := anywhere.search(e.text))]
    missed = [(each.row, word) for each, word in found if len(set(each.texts)) == 1]
    if 2 * len(missed) >= len(found) > 0:
        raise InputError(
            f"{name}, {missed[0][0]}: {missed[0][1]!r} cannot be swapped, as its script has no "
            "spaces to tell a word from part of a longer one. Put spaces between the words, or "
            "write the pairs out for --pairs."
        )
