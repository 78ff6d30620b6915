"""Reads a list of words and their counterparts."""

import re
import unicodedata

from unskew.errors import InputError
from unskew.io.limits import require_at_most

MOST_WORD_PAIRS = 10_000
_SEPARATORS = (
    r"[,;\t\uff0c\uff1b\u3001]",
    r"<?[-=]+>|[:=|\u2192\u2194\uff1a]",
    r" [-/\u2013] ",
    r"\s",
)
# Names of columns. "male" and "female", or "old" and "new", are words to swap as well.
_HEADING = re.compile(
    "a|b|1|2|from|to|source|target|src|tgt|dst|original|replacement|replace|with|by|find|search|"
    "swap|swapped|counterpart|counterfactual|opposite|substitute|input|output|key|value"
)
_MARKUP = re.compile(r'[][{}<>:=|*"\\]|^(?:[-\u2022]|\d+[.)]) ')


def parse_word_pairs(text: str, source: str, headed: bool = True) -> list[tuple[str, str]]:
    """Two words or phrases a line, with a comma or the like between. `#` starts a comment."""
    pairs: list[tuple[str, str]] = []
    for number, line in enumerate(unicodedata.normalize("NFC", text).split("\n"), start=1):
        content = line.partition("#")[0].strip()
        separator = next((each for each in _SEPARATORS if re.search(each, content)), r"\s")
        cells = (cell.strip().strip('"\u201c\u201d') for cell in re.split(separator, content))
        words = [*filter(None, (re.sub(r"^'(.+)'$", r"\1", " ".join(e.split())) for e in cells))]
        if not words or content.lower().strip('"').startswith("sep="):
            continue
        is_two = len(words) == 2 and words[0].lower() != words[1].lower()
        if headed and len(words) == 2 and all(map(_is_heading, words)):
            headed = False
            continue
        if not is_two or any(map(_MARKUP.search, words)):
            raise InputError(
                f"{source}, line {number}: {line.strip()[:60]!r} is not two different words. Write "
                "one pair on each line, such as actor,actress."
            )
        headed = False
        pairs.append((words[0], words[1]))
    if not pairs:
        raise InputError(f"{source} lists no words. Write one pair a line, such as actor,actress.")
    require_at_most(source, len(pairs), MOST_WORD_PAIRS, "pairs of words", "Keep the common ones.")
    return pairs


def _is_heading(cell: str) -> bool:
    """Whether the cell names a column, as "from", "word_a" and "male term" do."""
    parts = re.findall(r"[^\W\d_]+|\d+", cell.lower())
    names_a_column = any(re.fullmatch(r"(word|term|text|col|column)[sab]?", p) for p in parts)
    return names_a_column or (bool(parts) and all(map(_HEADING.fullmatch, parts)))
