"""Which column of a user's table is the text, and which hold its label, query and group."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from unskew.data import reviewed
from unskew.errors import InputError, unknown_name
from unskew.io.layout import Layout, bare, listed

ROLES = ("text", "label", "query", "group", *reviewed.COLUMNS)
_ALSO_TEXT = ("sentence", "comment", "prompt", "document")
_LIKELY_TEXT = re.compile(r"text|sentence|review|tweet|body|content|message|bio", re.IGNORECASE)
# What pandas calls the index that it wrote and read again.
_UNNAMED = re.compile(r"\s*|Unnamed: \d+|__index_level_\d+__")
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(q|uu|gu|doc|query)?ids?|idx|index|key|no\.?|#)|\w+I[Dd]")


class TextLayout(Layout):
    """The columns of --texts. An instance serves one table, as it remembers the text's column."""

    lists = ("label",)
    verbatim = reviewed.COLUMNS

    def __init__(self, columns: Mapping[str, str]) -> None:
        given = {role: str(name) for role, name in checked_columns(columns, ROLES).items()}
        self._mapped = {role: name for role, name in given.items() if name or role == "text"}
        taken = {bare(name) for name in self._mapped.values()}
        usual = {role: [role, *(_ALSO_TEXT if role == "text" else ())] for role in ROLES}
        names = {role: [name for name in usual[role] if name not in taken] for role in ROLES}
        # An empty name leaves the role with no column.
        super().__init__(names | {role: [name] if name else [] for role, name in given.items()})
        self._text: str | None = None

    def count_known(self, cells: Iterable[str]) -> int:
        # Words such as "category" are too common to show that a line is the header.
        return super().count_known(e for e in cells if bare(e[:100]) not in reviewed.COLUMNS)

    def choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        # Of "Text" and "text", the one that was asked for letter by letter.
        exact = {bare(name): name for name in self._mapped.values() if name in headings}
        if exact:
            headings = [h if exact.get(bare(h), h) == h else "?" for h in headings]
        chosen = _without_strays(super().choose(place, headings), self._mapped)
        at = chosen["text"] if "text" in chosen else self._unnamed_text(headings, bool(chosen))
        if at is None:
            return chosen
        text = headings[at]
        rivals = [self._text] if self._text else []
        if bare(text) != "text":
            rivals += [h for h in filter(self.knows, headings) if bare(h) in self.names["text"]]
        if len(rivals := [*{bare(each): each for each in (*rivals, text)}.values()]) > 1:
            raise InputError(
                f"{place}: several columns could be the text: {listed(rivals)}. Choose one, as in "
                f"--column {_assignment('text', rivals[0])}."
            )
        self._text = text
        return {"text": at} | chosen

    def _unnamed_text(self, headings: Sequence[str], has_roles: bool) -> int | None:
        """Where no heading says text: the column of the earlier rows, or the only column."""
        if self._text:
            return headings.index(self._text) if self._text in headings else None
        named = [heading for heading in headings if not _UNNAMED.fullmatch(heading)]
        is_alone = len(named) == 1 and not has_roles and "text" not in self._mapped
        return headings.index(named[0]) if is_alone and not is_identifier(named[0]) else None

    def require(self, name: str, headings: Collection[str], roles: Collection[str]) -> None:
        for role, column in self._mapped.items():
            if role not in roles or not any(map(self.knows, headings)):
                raise missing_column(name, column, role, headings)
        if "text" not in roles:
            likely = next(filter(_LIKELY_TEXT.search, headings), "NAME")
            raise InputError(
                f"{name} has no text column: it has {listed(headings)}. Say which it is, as in "
                f"--column {_assignment('text', likely)}, or give it the heading text."
            )


class QueryLayout(Layout):
    wanted = "the column query"
    lack = (
        "has no column of queries",
        "Give it the heading query, or put one query on each line of a .txt file.",
    )

    def __init__(self) -> None:
        super().__init__({"text": ("query", "text", "question", "job")})

    def choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        is_alone = len(headings) == 1 and not is_identifier(headings[0])
        return super().choose(place, headings) or ({"text": 0} if is_alone else {})


def checked_columns(columns: Mapping[str, Any], roles: Sequence[str]) -> dict[str, Any]:
    """The user's `columns=`, with the roles in lower case. An unknown role is refused."""
    if not isinstance(columns, Mapping):
        raise InputError('columns maps each role to a column. Write it as {"text": "review"}.')
    given = {str(role).strip().lower(): name for role, name in columns.items()}
    for role in given:
        if role not in roles:
            raise unknown_name("role of a column", role, roles)
    return given


def missing_column(name: str, column: str, role: str, headings: Collection[str]) -> InputError:
    close = get_close_matches(column, [*headings][:1000], n=1)
    hint = f"Did you mean {listed(close)}? " if close else ""
    return InputError(
        f"{name} has no column {column!r} to read as the {role}: it has {listed(headings)}. "
        f"{hint}Name the right one with --column {role}=NAME."
    )


def _without_strays(chosen: dict[str, int], mapped: Collection[str]) -> dict[str, int]:
    """Drops the user's own columns that merely happen to be called category or variants."""
    has_variants = "variants" in chosen and ("groups" in chosen or "variants" in mapped)
    wanted = reviewed.COLUMNS if has_variants else ("mentions", "category") * ("mentions" in chosen)
    return {k: at for k, at in chosen.items() if k in wanted or k not in reviewed.COLUMNS}


def is_identifier(heading: str) -> bool:
    """Whether the heading names ids, which are no texts even in a table's only column."""
    return bool(_IDENTIFIER.fullmatch(heading.strip()))


def _assignment(role: str, heading: str) -> str:
    """The value of --column, quoted as a shell needs it."""
    typed = f"{role}={listed([heading])}"
    return typed if re.fullmatch(r"[\w=.-]+", typed) else f'"{typed}"'
