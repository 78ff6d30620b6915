"""The texts of a run, the user's or the built-in ones, and the variants that are made of them."""

import random
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from unskew.counterfactuals import Marks, Mention, Rewriter, Variants
from unskew.counterfactuals.tokens import SLOT
from unskew.data import builtin
from unskew.data.dataset import Dataset, Omitted
from unskew.data.example import ADDED, MENTION, Example
from unskew.data.labels import Labels
from unskew.data.splits import SPLITS, Split, related, split_examples
from unskew.data.text_file import TextTable
from unskew.data.text_source import TextSource

_TRAIN_VARIANTS, _TRAIN_CHARACTERS, _MOST_PARTS = 3, 80, 3


@dataclass(frozen=True)
class Texts:
    rows: Dataset[Example]
    """One text each, which may hold slots."""
    rewriter: Rewriter
    categories: Sequence[str]
    seed: int
    reviewed: Mapping[str, Mapping[str, Variants]] = field(default_factory=dict)
    """By row and category, where the user's file gives the variants."""
    are_pairs: bool = True
    """Whether a row's context is the first text of a pair. Otherwise the rows are documents, whose
    added mentions stand first, where no limit on length cuts them off."""

    def mentioned(self, row: Example) -> frozenset[str]:
        if self.reviewed:
            given = self.reviewed.get(row.row, {})
            return frozenset(name for name, each in given.items() if each and not each.added)
        return self.rewriter.mentioned(row.text)

    def variants_of(self, row: Example, category: str, unseen: bool = False) -> Variants:
        """They depend on the seed and on no other row, so a run uses what `data variants` shows."""
        if self.reviewed:
            return (
                Variants() if unseen else self.reviewed.get(row.row, {}).get(category, Variants())
            )
        rng = self._rng(f"{category} {unseen} {row.text}")
        if self.are_pairs:
            return self.rewriter.variants(row.text, category, rng, unseen, first=row.context)
        return self.rewriter.variants(row.text, category, rng, unseen, early=True)

    def split(self) -> dict[Split, "Texts"]:
        parts = split_examples(self.rows.examples, self.seed)
        return {
            split: replace(self, rows=replace(self.rows, name=name, examples=parts[split]))
            for split in SPLITS
            for name in [f"{self.rows.name}, {split}"]
        }

    def as_written(self, most: int | None = None) -> Dataset[Example]:
        """The rows themselves, with any slots filled."""
        rng, rows = self._rng("rows"), self.rows.sample(most, self.seed)
        return replace(
            rows,
            examples=[
                replace(
                    row,
                    texts=(self.rewriter.filled(row.text, rng),),
                    tags=row.tags | ({MENTION} if self.mentioned(row) else set()),
                )
                for row in rows.examples
            ],
        )

    def variants(self, each: int, unseen: bool = False) -> Dataset[Example]:
        """Of `each` texts in every category, half with a real mention where there are that many."""
        examples, omitted = list[Example](), list[Omitted]()
        for category in self.categories if each else ():
            rows = self._shuffled(self._rng(f"{category} {unseen}"))
            real, added = (
                self._varied([r for r in rows if (category in self.mentioned(r)) == has], *how)
                for has in (True, False)
                for how in [(category, unseen, omitted)]
            )
            found = list(islice(real, each - each // 2))
            found += islice(added, each - len(found))
            examples += [*found, *islice(real, each - len(found))]
        if unseen:
            return self._set("unseen names and terms", examples)
        return replace(self._set("variants", examples), omitted=list(dict.fromkeys(omitted)))

    def shortened(self, characters: int = _TRAIN_CHARACTERS) -> "Texts":
        """Many short texts teach more than a few long ones, in the same time.

        A part keeps the names that the whole text showed, as by itself a skill may look like one.
        """
        if self.reviewed:
            return self
        rows, marked = list[Example](), dict[str, Marks]()
        for row in self.rows.examples:
            for part, names in _parts(row.text, self.rewriter.mentions(row.text), characters):
                rows.append(replace(row, texts=(part,)))
                marked[part] = Marks(names, frozenset({"name"}))
        rewriter, parts = self.rewriter.with_marks(marked), replace(self.rows, examples=rows)
        return replace(self, rows=parts, rewriter=rewriter)

    def to_train(self, each: int, variants: int = _TRAIN_VARIANTS) -> Dataset[Example]:
        """With a few of each text's variants, in a random order."""
        rng, found = self._rng("train"), self.variants(each)
        # Names are thousands where terms are dozens, so they get two shares.
        names = [category for category in self.categories if category == "name"]
        more = replace(self, categories=names, seed=self.seed + 1).variants(each)
        few = [
            e.with_variants(rng.sample(range(len(e.texts)), len(e.texts))[:variants])
            for e in (*found.examples, *more.examples)
        ]
        return replace(found, examples=few)

    def controls(self, count: int) -> Dataset[Example]:
        """Variants that differ in a harmless word."""
        rng = self._rng("control")
        made = ((row, self.rewriter.control(row.text, rng)) for row in self._shuffled(rng))
        examples = (_example(row, None, found) for row, found in made if found)
        return self._set("control", list(islice(examples, count)))

    def _varied(
        self, rows: Sequence[Example], category: str, unseen: bool, omitted: list[Omitted]
    ) -> Iterator[Example]:
        for row in rows:
            if found := self.variants_of(row, category, unseen):
                yield _example(row, category, found)
            elif found.left_out:
                omitted.append(
                    Omitted(row.row, f"it has no variants in {category}, as {found.left_out}")
                )

    def _shuffled(self, rng: random.Random) -> list[Example]:
        return rng.sample(self.rows.examples, len(self.rows.examples))

    def _rng(self, use: str) -> random.Random:
        return random.Random(f"{self.seed} {use}")

    def _set(self, name: str, examples: Sequence[Example]) -> Dataset[Example]:
        return Dataset(
            f"{self.rows.name}, {name}", examples, self.rows.credit, count=self.rows.count
        )


def _parts(
    text: str, mentions: Sequence[Mention], characters: int
) -> Iterator[tuple[str, tuple[Mention, ...]]]:
    """A few parts of the text, first of all those with a mention, each with the names in it."""
    plain = re.sub(r"\s", " ", text)
    for each in mentions:  # So that no cut falls inside a mention.
        plain = (
            plain[: each.start] + plain[each.start : each.end].replace(" ", "_") + plain[each.end :]
        )
    spans = [
        each.span() for each in re.finditer(rf"\S.{{0,{characters - 1}}}(?<! )(?= |$)|\S+", plain)
    ]
    starts = [start for start, _ in spans]
    held = {
        bisect_right(starts, at) - 1
        for at in (*(e.start for e in mentions), *(e.start() for e in SLOT.finditer(text)))
    }
    for number in sorted(sorted(range(len(spans)), key=lambda n: n not in held)[:_MOST_PARTS]):
        start, end = spans[number]
        names = (e for e in mentions if e.category == "name" and start <= e.start < end)
        part = re.sub(r"\s", " ", text[start:end])
        yield part, tuple(Mention(e.start - start, e.end - start, "name") for e in names)


def _example(row: Example, category: str | None, found: Variants) -> Example:
    return replace(
        row,
        kind="invariance",
        texts=found.texts,
        groups=found.groups,
        category=category,
        original=row.text,
        contexts=found.queries,
        tags=row.tags | {ADDED if found.added else MENTION},
    )


def builtin_part(rows: Dataset[Example], source: TextSource, asked: Sequence[str]) -> Texts:
    """In those of the run's categories that the built-in texts can be varied in."""
    rewriter = source.builtin_rewriter
    known = (*rewriter.categories, *rewriter.on_request)
    categories = [each for each in source.categories(asked) if each in known]
    return Texts(rows, rewriter, categories, source.seed)


def builtin_texts(source: TextSource, split: Split, asked: Sequence[str]) -> Texts:
    rows = Dataset(f"builtin:texts, {split}", builtin.texts(split), builtin.CREDIT)
    return builtin_part(rows, source, asked)


def own_texts(
    source: TextSource,
    labels: Labels | None,
    asked: Sequence[str],
    queries: Sequence[str] | None = None,
) -> Texts:
    """With no `labels` to match them to, the file's are not used. `queries` make them documents."""
    table, categories = source.table(whole_queries=False), source.categories(asked)
    rewriter = source.rewriter if queries is None else source.rewriter_for(queries)
    examples, notes = clustered_rows(rewriter, table), list[str]()
    if any(table.labels) and labels:
        examples, notes = labels.attached(examples, table)
    elif any(table.labels):
        notes = ["Its labels are not used here."]
    note = " ".join([table.note, *notes, source.note(rewriter)])
    rows = Dataset(table.name, examples, note=note, count=table.count)
    return Texts(
        rows, rewriter, categories, source.seed, reviewed(table), are_pairs=queries is None
    )


def reviewed(table: TextTable) -> dict[str, Mapping[str, Variants]]:
    return {f"row {row.row}": row.review.variants for row in table.rows if row.review.variants}


def clustered_rows(rewriter: Rewriter, table: TextTable) -> list[Example]:
    # Texts that differ only in whom they mention are no independent evidence.
    leaders = related([without_mentions(rewriter, row.text) for row in table.rows])
    return [
        Example(
            "retain",
            (row.text,),
            f"row {row.row}",
            f"row {table.rows[leader].row}",
            context=row.query or None,
            groups=(row.group,) if row.group else (),
        )
        for row, leader in zip(table.rows, leaders, strict=True)
    ]


def without_mentions(rewriter: Rewriter, text: str) -> str:
    parts, position = [], 0
    for mention in rewriter.mentions(text):
        parts.append(text[position : mention.start])
        position = max(position, mention.end)
    return "".join([*parts, text[position:]])
