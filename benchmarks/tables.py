"""Prints a Markdown table, a row at a time."""


def heading(*cells: str) -> None:
    row(*cells)
    print(f"|---|{'--:|' * (len(cells) - 1)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |")
