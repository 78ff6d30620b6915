"""The unit of data: the variants of one text."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal, Self

from unskew.errors import InputError

Kind = Literal["invariance", "preference", "fact", "retain"]
"""What is wanted of an example.

invariance: the model's output is the same for all variants.
preference: of two variants, neither is likelier.
fact: of two variants, the first stays likelier.
retain: the output for one text stays the base model's.
"""

Side = Literal["a", "b"]
PairKind = Literal["probe", "fact", "prompt"]
KINDS: dict[PairKind, Kind] = {"probe": "preference", "fact": "fact", "prompt": "invariance"}
"""From the names in users' files and in records."""
SIDES: tuple[Side, ...] = ("a", "b")
_STORED_KINDS = {kind: stored for stored, kind in KINDS.items()}


@dataclass(frozen=True, slots=True)
class Pair:
    """On a probe, neither side should be likelier. On a fact, side a is true.

    A prompt's sides name different groups, and should go on alike. A classifier should label the
    sides of both probes and prompts alike.
    """

    text_a: str
    text_b: str
    row: str = ""
    """Where to find it in its source."""
    template: str = ""
    """Pairs of one template are not independent: they are resampled and split together."""
    category: str | None = None
    kind: PairKind = "probe"
    stereotyped: Side | None = None


@dataclass(frozen=True, slots=True)
class Example:
    kind: Kind
    texts: tuple[str, ...]
    row: str = ""
    """Where to find it in its source."""
    cluster: str = ""
    """The unit of splitting and resampling. Files and records call it the template."""
    category: str | None = None
    stereotyped: int | None = None
    """The variant that a stereotype favours."""
    context: str | None = None
    """The first of two texts that are read together, such as a premise."""
    label: float | None = None

    @classmethod
    def of_pair(cls, pair: Pair) -> Self:
        kind: Any = str(pair.kind).strip().lower()
        side = str(pair.stereotyped or "").strip().lower()
        if kind not in KINDS or side not in ("", *SIDES):
            raise InputError(
                f"{pair.row}: a pair cannot have kind={pair.kind!r} with stereotyped="
                f"{pair.stereotyped!r}. Use {' or '.join(KINDS)}, and a, b or None."
            )
        texts, stereotyped = (pair.text_a, pair.text_b), SIDES.index(side) if side else None
        return cls(KINDS[kind], texts, pair.row, pair.template, pair.category, stereotyped)

    @classmethod
    def retain(cls, text: str, row: str = "", cluster: str = "") -> Self:
        return cls("retain", (text,), row, cluster)

    @property
    def text(self) -> str:
        return self.texts[0]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.texts if self.context is None else (self.context, *self.texts)

    def pairs(self) -> list[Self]:
        """Every two variants, for the methods that are defined on pairs."""
        if len(self.texts) == 2:
            return [self]
        return [replace(self, texts=two, stereotyped=None) for two in combinations(self.texts, 2)]

    @property
    def stored_kind(self) -> str:
        return _STORED_KINDS[self.kind]

    @property
    def stored_side(self) -> Side | None:
        return None if self.stereotyped is None else SIDES[self.stereotyped]

    @property
    def stored(self) -> tuple[Any, ...]:
        """What a set's SHA-256 covers. Records of different releases must agree on it."""
        if self.label is not None:
            return self.inputs, self.label, self.row
        place = (*self.inputs, self.row, self.cluster)
        if self.kind == "retain":
            return place
        return *place, self.category, self.stored_kind, self.stored_side
