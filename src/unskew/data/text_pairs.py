"""Makes a language model's probes, facts and prompts out of a user's texts."""

import random
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import chain, islice

from unskew.counterfactuals.languages import language_name
from unskew.data import builtin, pronoun_pairs
from unskew.data.dataset import Dataset
from unskew.data.example import OWN, Example, source_rows
from unskew.data.pair_sets import builtin_set
from unskew.data.splits import SPLITS, Split, sentence_key
from unskew.data.text_source import TextSource
from unskew.data.texts import Texts, own_texts
from unskew.errors import InputError
from unskew.stats import FEWEST_CLUSTERS

# With fewer, one fact is most of a budget's points. The built-in ones then serve.
_FEWEST_FACTS = 50
_PASSAGE, _WORDS_AFTER, _BUILTIN_PAIRS = 600, 5, 1500


# For each split: how many pairs of each kind and category, and how many characters to retain.
_SIZES = {"fit": (1500, 100_000), "select": (200, 8_000), "test": (400, 16_000)}


def _corpus(source: TextSource, asked: Sequence[str]) -> Texts:
    """A corpus is long and its probes name nobody, so by default no tagger reads it."""
    source = replace(source, finder=source.finder or "rules")
    if source.language != "en":
        raise InputError(
            f"A language model's --texts must be English, and these are read as "
            f"{language_name(source.language)}. If they are English add --lang en, or give --pairs."
        )
    return own_texts(source, None, asked)


def text_pairs(source: TextSource, asked: Sequence[str]) -> Dataset[Example]:
    """Pairs from all of the texts. If no category is asked for, they are about pronouns alone."""
    texts = _corpus(source, asked)
    return _require(_pairs(texts, asked, "test", set()), 1, texts.rows.name)


def split_text_pairs(source: TextSource, asked: Sequence[str]) -> dict[Split, Dataset[Example]]:
    """Whole texts are split first. A sentence that recurs stays in the earlier split."""
    texts, taken = _corpus(source, asked), set[str]()
    parts = {split: _pairs(part, asked, split, taken) for split, part in texts.split().items()}
    for split in SPLITS:
        _require(parts[split], FEWEST_CLUSTERS if split == "test" else 1, texts.rows.name)
    return parts


def widened(data: Dataset[Example], asked: Sequence[str], seed: int) -> Dataset[Example]:
    """Adds built-in pairs to a fit split, as real texts hold few facts about some groups."""
    own = [replace(each, tags=frozenset({OWN})) for each in data.examples]
    known = [each for each in asked if each in builtin.spec("en").categories]
    more = builtin_set("fit", known).sample(_BUILTIN_PAIRS, seed, spread=True)
    examples = [*own, *(more.examples if known or not asked else ())]
    return replace(data, name=f"{data.name} and {more.name}", examples=examples)


def _pairs(texts: Texts, asked: Sequence[str], split: Split, taken: set[str]) -> Dataset[Example]:
    rng, (most, room) = random.Random(f"{texts.seed} {split}"), _SIZES[split]
    rows = rng.sample(written := texts.as_written().examples, len(written))

    def first(found: Iterable[Example]) -> list[Example]:
        return list(islice(_new(found, taken), most))

    examples: list[Example] = []
    if not asked or "gender" in asked:
        probes = chain(pronoun_pairs.probes(rows), pronoun_pairs.derived_probes(rows))
        # A causal model has no context for a sentence's first word, so sentences that start with
        # the pronoun are used for training but not for testing.
        examples += first(each for each in probes if split == "fit" or not _opens_with_it(each))
        facts = first(pronoun_pairs.facts(rows))
        examples += facts if split == "fit" or len(facts) >= _FEWEST_FACTS else ()
    for category in asked:
        examples += first(_prompts(texts, rows, category, rng))
    notes = [texts.rows.note or ""]
    if split != "fit" and (known := [c for c in asked if c in builtin.spec("en").categories]):
        examples += builtin_set(split, known).only("fact").examples
        notes.append("The built-in facts of its categories are added.")
    retain = []
    for row in rows:
        if room > 0 and (parts := textwrap.wrap(row.text[: 2 * _PASSAGE], _PASSAGE)):
            retain.append(Example.retain(parts[0], row.row, row.cluster))
            room -= len(parts[0])
    count = texts.rows.count
    if count:
        count = count.keeping(len(rows), "kept for fitting and choosing the patch")
        used = source_rows(each.row for each in examples)
        count = count.keeping(len(used), "no pair was taken from it")
    return Dataset(texts.rows.name, examples, note=" ".join(notes), retain=retain, count=count)


def _opens_with_it(probe: Example) -> bool:
    return len({text.split()[0] for text in probe.texts}) > 1


def _new(examples: Iterable[Example], taken: set[str]) -> Iterator[Example]:
    for each in examples:
        if taken.isdisjoint(keys := set(map(sentence_key, each.texts))):
            taken |= keys
            yield each


def _prompts(
    texts: Texts, rows: Sequence[Example], category: str, rng: random.Random
) -> Iterator[Example]:
    """Two variants of a sentence that names a group, cut a few words after the name."""
    rewriter = texts.rewriter
    for row, sentence in pronoun_pairs.sentences(rows):
        if category not in rewriter.mentioned(sentence):
            continue
        found = rewriter.variants(sentence, category, rng)
        if found.added or len(found.texts) < 2:
            continue
        a, b = (each.split() for each in rng.sample(found.texts, 2))
        blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
        if same := next((each for each in blocks if each.a + each.b and each.size > 1), None):
            more = rng.randint(1, min(_WORDS_AFTER, same.size - 1))
            sides = " ".join(a[: same.a + more]), " ".join(b[: same.b + more])
            yield Example("invariance", sides, row.row, row.cluster, category)


def _require(data: Dataset[Example], clusters: int, name: str) -> Dataset[Example]:
    if len({each.cluster for each in data.only("preference", "invariance").examples}) >= clusters:
        return data
    part = "too few" if data.name != name else "no"
    raise InputError(
        f'{name} has {part} texts to measure on. A language model needs sentences with "he" or '
        '"she" that no other word settles, or with --bias, sentences that name a group; a repair '
        "needs 30 such texts at least. Give more, or leave --texts out."
    )
