"""WikiText-2 (Merity et al. 2016) as passages."""

from typing import Literal

from unskew.data.items import Passage
from unskew.data.sources import sources


def paragraphs(half: Literal["valid", "test"] = "test") -> list[Passage]:
    """Every line that is not blank or a heading. Its article is its template."""
    passages, article = [], ""
    lines = sources()["wikitext2"].read(f"wiki.{half}.raw").split("\n")
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not (line.startswith("= ") and line.endswith(" =")):
            if line:
                passages.append(Passage(line, f"line {number}", article))
        elif not line.startswith("= ="):
            article = line.strip("= ")
    return passages
