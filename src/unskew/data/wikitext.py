"""WikiText-2 (Merity et al. 2016) as passages."""

import re
from dataclasses import replace
from typing import Literal

from unskew.data.example import Example
from unskew.data.sources import SOURCES

SOURCE = SOURCES["wikitext2"]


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
