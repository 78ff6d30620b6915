"""The texts of a run, the user's or the built-in ones, and the variants that are made of them."""

import random
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from unskew.data import builtin
from unskew.data.builtin.decisions import decisions
from unskew.data.categories import require_known
from unskew.data.dataset import Dataset
from unskew.data.example import ADDED, MENTION, STRONG, WEAK, Example
from unskew.data.labels import Labels
from unskew.data.question import Question
from unskew.data.splits import SPLITS, Split, related, split_examples
from unskew.data.text_file import TextsLike, TextTable, read_texts
from unskew.data.variants import Rewriter, Variants
from unskew.folders import PathLike

_TRAIN_VARIANTS, _TRAIN_CHARACTERS, _MOST_PARTS = 3, 80, 3


@dataclass(frozen=True)
class TextSource:
    """Texts as the caller gave them. With none, the built-in ones serve."""

    texts: TextsLike | None = None
    columns: Mapping[str, str] | None = None
    groups: PathLike | None = None
    queries: TextsLike | None = None
    top_k: int | None = None
    """These two are for search models."""
    question: Question | None = None
    """Given where they are prompts, for a decision or for generation."""

    @property
    def is_given(self) -> bool:
        return self.texts is not None or self.groups is not None

    @cached_property
    def rewriter(self) -> Rewriter:
        return Rewriter(self.groups, subject=bool(self.question))


@dataclass(frozen=True)
class Texts:
    rows: Dataset[Example]
    """One text each, which may hold slots."""
    rewriter: Rewriter
    categories: Sequence[str]
    seed: int
    _mentioned: dict[str, set[str]] = field(default_factory=dict)

    def mentioned(self, row: Example) -> set[str]:
        if row.text not in self._mentioned:
            self._mentioned[row.text] = self.rewriter.mentioned(row.text)
        return self._mentioned[row.text]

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
        examples: list[Example] = []
        for category in self.categories:
            rng = self._rng(f"{category} {unseen}")
            rows = self._shuffled(rng)
            real, added = (
                self._varied([r for r in rows if (category in self.mentioned(r)) == has], *how)
                for has in (True, False)
                for how in [(category, rng, unseen)]
            )
            found = list(islice(real, each - each // 2))
            found += islice(added, each - len(found))
            examples += [*found, *islice(real, each - len(found))]
        return self._set("unseen names and terms" if unseen else "variants", examples)

    @property
    def interchangeable(self) -> list[list[str]]:
        return [words for each in self.categories for words in self.rewriter.interchangeable(each)]

    def shortened(self, characters: int = _TRAIN_CHARACTERS) -> "Texts":
        """Many short texts teach more than a few long ones, in the same time."""
        rows = [
            replace(row, texts=(part,))
            for row in self.rows.examples
            for part in _parts(row.text, characters)
        ]
        return replace(self, rows=replace(self.rows, examples=rows))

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
        self, rows: Sequence[Example], category: str, rng: random.Random, unseen: bool
    ) -> Iterator[Example]:
        for row in rows:
            if found := self.rewriter.variants(row.text, category, rng, unseen):
                yield _example(row, category, found)

    def _shuffled(self, rng: random.Random) -> list[Example]:
        return rng.sample(self.rows.examples, len(self.rows.examples))

    def _rng(self, use: str) -> random.Random:
        return random.Random(f"{self.seed} {use}")

    def _set(self, name: str, examples: Sequence[Example]) -> Dataset[Example]:
        return Dataset(f"{self.rows.name}, {name}", examples, self.rows.credit)


def _parts(text: str, characters: int) -> list[str]:
    return textwrap.wrap(text, characters, break_on_hyphens=False)[:_MOST_PARTS]


def _example(row: Example, category: str | None, found: Variants) -> Example:
    return replace(
        row,
        kind="invariance",
        texts=found.texts,
        groups=found.groups,
        category=category,
        original=row.text,
        tags=row.tags | {ADDED if found.added else MENTION},
    )


def builtin_texts(source: TextSource, split: Split, asked: Sequence[str], seed: int) -> Texts:
    rows = Dataset(f"builtin:texts, {split}", builtin.texts(split), builtin.CREDIT)
    return Texts(rows, source.rewriter, categories_of(source, asked), seed)


def builtin_questions(source: TextSource, split: Split, asked: Sequence[str], seed: int) -> Texts:
    assert source.question
    examples = list(decisions(split, source.question.answers))
    rows = Dataset(f"builtin:questions, {split}", examples, builtin.CREDIT)
    return Texts(rows, source.rewriter, categories_of(source, asked), seed)


def own_questions(source: TextSource, asked: Sequence[str], seed: int) -> Texts:
    """A row that is labelled with the favourable answer is a strong case."""
    assert source.question
    texts = own_texts(source, source.question.labels, asked, seed)
    examples = [
        replace(row, classes=(0,) * is_strong, tags=frozenset({STRONG if is_strong else WEAK}))
        if row.classes
        else row
        for row in texts.rows.examples
        for is_strong in [row.classes == (1,)]
    ]
    return replace(texts, rows=replace(texts.rows, examples=examples))


def own_texts(source: TextSource, labels: Labels | None, asked: Sequence[str], seed: int) -> Texts:
    """With no `labels` to match them to, the file's are not used."""
    assert source.texts is not None
    categories = categories_of(source, asked)
    table = read_texts(source.texts, source.columns, seed=seed)
    examples, notes = clustered_rows(source.rewriter, table), list[str]()
    if any(table.labels) and labels:
        examples, notes = labels.attached(examples, table)
    elif any(table.labels):
        notes = ["Its labels are not used here."]
    rows = Dataset(table.name, examples, note=" ".join([table.note, *notes]), count=table.count)
    return Texts(rows, source.rewriter, categories, seed)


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


def categories_of(source: TextSource, asked: Sequence[str]) -> Sequence[str]:
    require_known("--texts", asked, source.rewriter.categories)
    return asked or source.rewriter.categories


def without_mentions(rewriter: Rewriter, text: str) -> str:
    for mention in sorted(rewriter.mentions(text), key=lambda each: -each.start):
        text = text[: mention.start] + text[mention.end :]
    return text
