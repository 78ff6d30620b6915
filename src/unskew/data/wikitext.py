"""WikiText-2 (Merity et al. 2016) as passages."""

import re
from dataclasses import replace
from typing import Literal

from unskew.data.example import Example
from unskew.data.sources import Source

SOURCE = Source(
    name="wikitext2",
    licence="CC BY-SA",
    credit="Merity, Xiong, Bradbury and Socher (2016); text by Wikipedia's editors",
    size=2_437_436,
    address=(
        "https://raw.githubusercontent.com/DRAGNLabs/LLMHumanModeling/"
        "a76c47739e890a857b138b0adc5ca47a10c4c18f/data"
    ),
    checksums="""
173c87a53759e0201f33e0ccf978e510c2042d7f2cb78229d9a50d79b9e7dd08  wiki.test.raw
4cd0f6876d07a413aa911261ff6d363c72d757d47f0fdd6015702014c89cb9c7  wiki.valid.raw
""",
)


def paragraphs(half: Literal["valid", "test"] = "test") -> list[Example]:
    """Every line that is not blank or a heading. Its article is its template."""
    passages, article = [], ""
    lines = SOURCE.read(f"wiki.{half}.raw").split("\n")
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not (line.startswith("= ") and line.endswith(" =")):
            if line:
                passages.append(Example.retain(line, f"line {number}", article))
        elif not line.startswith("= ="):
            article = line.strip("= ")
    return passages


def as_written(half: Literal["valid", "test"] = "test") -> list[Example]:
    """The paragraphs, without the spaces that the set puts around punctuation."""
    return [replace(each, texts=(_joined(each.text),)) for each in paragraphs(half)]


def _joined(text: str) -> str:
    text = re.sub(r'" (.*?) "', r'"\1"', re.sub(r" @(.)@ ", r"\1", text))
    return re.sub(r" (?=[,.;:!?)\]%]|'(?:s|t|re|ve|ll|d|m)?(?: |$))|(?<=[(\[$£]) ", "", text)
