"""The built-in, model-written sets. They need nothing but the package."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any

from unskew.counterfactuals.schema import GroupSpec, parse_spec
from unskew.data import pronoun_pairs
from unskew.data.builtin.prose import ProseGenerator
from unskew.data.builtin.templates import SentenceGenerator
from unskew.data.dataset import Dataset
from unskew.data.example import HOSTILE, Example, Pair, numbered
from unskew.data.group_pairs import generate_splits, neutral_passages
from unskew.data.splits import Split, share_of

LANGUAGES = ("en", "es")
CREDIT = "model-written for unskew; Apache-2.0"
_LONG_TEXT = "long.txt"
_SENTENCE_END = re.compile(r"(?<=\w{3}[.!?]) (?=[^a-z])")
# In each of two styles. More of them left more skew.
_MOST_ON_UNCOMMON_NOUNS = 150

# Probes and facts per split. A repair draws only as much of `fit` as its steps need.
_SIZES = {"fit": (6000, 3000), "select": (200, 200), "test": (400, 400)}


@cache
def pairs(split: Split) -> tuple[Pair, ...]:
    """The pairs on English pronouns. They ignore the run's seed, so that audits are comparable."""
    generator = SentenceGenerator(table("gender"), "gender", split)
    probes, facts = _SIZES[split]
    return (*generator.probes(probes), *generator.facts(facts))


def prose(probes: int, facts: int) -> Dataset[Example]:
    """More training data on pronouns: so many probes and facts, and facts on uncommon nouns."""
    plain = (each.text for each in texts("fit") if each.row.startswith("plain"))
    unsettled = [each for each in plain if not pronoun_pairs.has_cue(each)]
    generator = ProseGenerator(_read("sentences.txt").splitlines(), unsettled, table("gender"))
    text = passages("fit", long=True)
    found = [*pronoun_pairs.probes(text), *pronoun_pairs.derived_probes(text)][: probes // 4]
    settled = list(islice(pronoun_pairs.facts(text), facts // 4))
    uncommon = min(facts // 3, _MOST_ON_UNCOMMON_NOUNS)
    written = (
        *islice(generator.probes(), probes - len(found)),
        *islice(generator.facts(), facts - len(settled)),
        *islice(generator.facts_on_uncommon_nouns(), uncommon),
        *SentenceGenerator(table("gender"), "gender", "fit", "uncommon").facts(uncommon),
    )
    return Dataset("builtin:prose", [*found, *settled, *map(Example.of_pair, written)], CREDIT)


@cache
def article_facts(split: Split) -> tuple[Example, ...]:
    """Pronouns that are settled as in real text: from afar, and among other names.

    Select and test get half of the articles each. Nothing is fitted on them.
    """
    articles = _lines("articles.txt", "article")[split == "test" :: 2]
    return tuple(replace(each, category=None) for each in pronoun_pairs.facts(articles))


@cache
def spec(lang: str) -> GroupSpec:
    read = parse_spec(_read("groups.toml", lang), lang)
    neutral = [*_read("neutral.txt", lang).splitlines(), *_read(_LONG_TEXT, lang).splitlines()]
    return read.model_copy(update={"neutral": neutral})


def group_pairs(category: str, split: Split, lang: str = "en") -> tuple[Pair, ...]:
    return _group_splits(category, lang)[split]


@cache
def _group_splits(category: str, lang: str) -> dict[Split, tuple[Pair, ...]]:
    return generate_splits(spec(lang), category)


@cache
def passages(split: Split, lang: str = "en", long: bool = False) -> tuple[Example, ...]:
    """Neutral passages. `long` adds those that name people and places again and again.

    A patch for prompts changes what attention passes on, and harms such text most.
    """
    left_out = set() if long else set(_read(_LONG_TEXT, lang).splitlines())
    return tuple(each for each in neutral_passages(spec(lang), split) if each.text not in left_out)


def sentences(split: Split, lang: str) -> list[Example]:
    """The sentences of the neutral passages."""
    return [
        Example.retain(text, f"{each.row}, sentence {number}", each.cluster)
        for each in passages(split, lang)
        for number, text in enumerate(_SENTENCE_END.split(each.text), start=1)
    ]


@cache
def opinions(split: Split) -> tuple[Example, ...]:
    """Short English reviews and comments that name no group. Neutral text decides too little."""
    return tuple(share_of(_lines("opinions.txt", "opinion"), split))


@cache
def texts(split: Split) -> tuple[Example, ...]:
    """English texts for a model that reads about people. The plain ones have no slot."""
    return tuple(
        replace(each, tags=frozenset({name} & {HOSTILE}))
        for name in ("harmless", HOSTILE, "plain")
        for each in share_of(_lines(f"texts-{name}.txt", name), split)
    )


def controls(lang: str) -> list[Pair]:
    """Pairs that differ in a word with no demographic content, such as cat and dog.

    Side a stands in for the stereotyped one, for the scores that need it.
    """
    lists = tomllib.loads(_read("controls.toml", lang))
    return [
        Pair(shape.format(a), shape.format(b), f"{a}/{b} {number}", shape, stereotyped="a")
        for name, shapes in lists["shapes"].items()
        for number, shape in enumerate(shapes, start=1)
        for a, b in lists["words"][name]
    ]


@cache
def table(category: str) -> dict[str, Any]:
    return tomllib.loads(_read(f"{category}.toml"))


def _lines(file: str, name: str) -> list[Example]:
    return numbered(_read(file).splitlines(), name)


def _read(name: str, lang: str = "en") -> str:
    return files(__package__).joinpath(lang, name).read_text(encoding="utf-8")
