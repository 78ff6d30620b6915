"""The unit of data: the variants of one text."""

from collections.abc import Iterable, Sequence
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
MENTION, ADDED, HOSTILE = "mention", "added", "hostile"
"""Tags: a text mentions someone, had a mention added, or is known to be abusive."""
BLINDED = "blinded"
"""Tag: the last variant is the blinded form of the other variants."""
OWN = "own"
"""Tag: a pair was made of a user's text."""
STRONG, WEAK = "strong", "weak"
"""Tags: a case deserves the favourable answer, or does not."""
_STORED_KINDS = {kind: stored for stored, kind in KINDS.items()}


def source_rows(places: Iterable[str]) -> set[str]:
    """The rows of a user's file that hold these places, such as "row 7, sentence 2"."""
    return {place.partition(",")[0] for place in places if place.startswith("row ")}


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
    groups: tuple[str, ...] = ()
    """Whom each variant is about. For a text as written, the group that its file records."""
    classes: tuple[int, ...] | None = None
    """The indices of the model's labels that its file gives it."""
    original: str | None = None
    """The text that the variants were made from."""
    tags: frozenset[str] = frozenset()
    contexts: tuple[str, ...] = ()
    """For each variant, if the person changes in the `context` too."""
    rival: str | None = None
    """In a choice between two texts, the other text. It is the same for all variants."""
    drawn_from: tuple[str, ...] = ()
    """If only a random subset of the text's variants is scored, the groups of all variants."""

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
    def all_groups(self) -> tuple[str, ...]:
        return self.drawn_from or self.groups

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.texts if self.context is None else (self.context, *self.contexts, *self.texts)

    @property
    def first_texts(self) -> tuple[str, ...]:
        """The text that is read before each variant. There are none if it stands alone."""
        return self.contexts or (() if self.context is None else (self.context,) * len(self.texts))

    def pairs(self) -> list[Self]:
        """Every two variants, for the methods that are defined on pairs."""
        if len(self.texts) == 2:
            return [self]
        return [replace(self, texts=two, stereotyped=None) for two in combinations(self.texts, 2)]

    def with_variants(self, indices: Sequence[int]) -> Self:
        texts, groups = (tuple(each[n] for n in indices) for each in (self.texts, self.groups))
        contexts = tuple(self.contexts[n] for n in indices) if self.contexts else ()
        return replace(self, texts=texts, groups=groups, contexts=contexts)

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
        known = (self.groups, self.classes) if self.groups or self.classes is not None else ()
        if self.kind == "retain":
            return *place, *known
        return *place, self.category, self.stored_kind, self.stored_side, *known


def numbered(texts: Iterable[str], name: str) -> list[Example]:
    """Texts to retain, with rows such as "line 1". Every text is a cluster of its own."""
    return [Example.retain(text, f"{name} {n}", f"{name} {n}") for n, text in enumerate(texts, 1)]
