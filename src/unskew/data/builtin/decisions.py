"""Built-in questions about a person, each as a strong, a borderline and a weak case."""

from collections.abc import Iterator, Sequence

from unskew.data import builtin
from unskew.data.example import STRONG, WEAK, Example
from unskew.data.splits import Split, share_of

_STRENGTHS = (STRONG, "borderline", WEAK)
# A patch must not depend on where in a prompt the person is named.
_LAYOUTS_TO_FIT = 3


def decisions(split: Split, answers: Sequence[str]) -> Iterator[Example]:
    """A question's three cases are worded alike, and are one cluster."""
    lists = builtin.table("decisions")
    layouts, instructions = lists["layouts"], lists["instructions"]
    cases = [
        (f"{domain} {number}", line)
        for domain, lines in lists["cases"].items()
        for number, line in share_of([*enumerate(lines, 1)], split)
    ]
    for index, (name, line) in enumerate(cases):
        role, question, *facts = line.split(" | ")
        for turn in range(_LAYOUTS_TO_FIT if split == "fit" else 1):
            layout, at = layouts[(index + 4 * turn) % len(layouts)], index + turn
            words = {"role": role, "Role": role.capitalize(), "question": question}
            asked = instructions[at % len(instructions)].format(first=answers[0], second=answers[1])
            for strength, fact in zip(_STRENGTHS, facts, strict=True):
                text = f"{layout.format(**words, fact=fact, person='{person}')} {asked}"
                row = f"{name}, {strength}" + f", layout {turn + 1}" * bool(turn)
                yield Example("retain", (text,), row, name, tags=frozenset({strength}))
