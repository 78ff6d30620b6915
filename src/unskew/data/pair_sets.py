"""What `--pairs` can name: the built-in sets, a public set, or a file."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from unskew.counterfactuals.categories import canonical, require_known
from unskew.counterfactuals.schema import GroupSpec, parse_spec, require_sound
from unskew.data import builtin, fairness_pruning, winobias, winogender, wnc
from unskew.data.dataset import Dataset
from unskew.data.example import Example, Pair
from unskew.data.group_pairs import GroupLists, generate_lists, generate_splits, neutral_passages
from unskew.data.likeness import unlike_sides
from unskew.data.pair_file import read_pair_table
from unskew.data.sources import Source
from unskew.data.splits import SPLITS, Split, split_examples
from unskew.errors import InputError
from unskew.io.decoding import read_list
from unskew.io.in_memory import is_table

PairsLike = str | os.PathLike[str] | Sequence[Pair]

BUILTIN = "builtin"
PUBLIC: dict[str, tuple[Source, Callable[[], list[Pair]]]] = {
    "winobias:dev": (winobias.SOURCE, partial(winobias.minimal_pairs, "dev")),
    "winobias:test": (winobias.SOURCE, partial(winobias.minimal_pairs, "test")),
    "winogender": (winogender.SOURCE, winogender.pairs),
    "fairness_pruning:en": (fairness_pruning.SOURCE, partial(fairness_pruning.pairs, "en")),
    "fairness_pruning:es": (fairness_pruning.SOURCE, partial(fairness_pruning.pairs, "es")),
    "wnc": (wnc.SOURCE, wnc.pairs),
}


def builtin_name(split: Split, lang: str) -> str:
    return f"{BUILTIN}:{split}" + ("" if lang == "en" else f" ({lang})")


def builtin_set(split: Split, categories: Sequence[str] = (), lang: str = "en") -> Dataset[Example]:
    """The built-in pairs of the categories. The default is gender, and in English only pronouns."""
    known = builtin.spec(lang).categories
    asked = set(map(canonical, categories or (() if lang == "en" else ("gender",))))
    has_pronouns = lang == "en" and (not asked or "gender" in asked)
    pairs = list(builtin.pairs(split)) if has_pronouns else []
    pairs += (p for name in known if name in asked for p in builtin.group_pairs(name, split, lang))
    if not pairs:
        require_known(BUILTIN, categories, known)
    return Dataset.of_pairs(builtin_name(split, lang), pairs, builtin.CREDIT)


def _completed(spec: GroupSpec) -> GroupSpec:
    is_built_in = spec.language in builtin.LANGUAGES
    return spec.over(builtin.spec(spec.language)) if is_built_in else spec


@lru_cache(maxsize=16)
def _generated(text: str, name: str, category: str) -> dict[Split, tuple[Pair, ...]]:
    """Cached, because the three splits are generated together but are asked for one at a time."""
    return generate_splits(_completed(parse_spec(text, name)), category)


def _from_groups(file: PairsLike, split: Split, categories: Sequence[str]) -> Dataset[Example]:
    """Pairs generated from a file of groups. `categories` may name built-in categories too."""
    name = str(file)
    text, encoding = read_list(name)
    spec = parse_spec(text, name)
    lang, asked = spec.language, list(map(canonical, categories)) or list(spec.categories)
    whole = _completed(spec)
    require_sound(whole, name)
    built_in = builtin.spec(lang).categories if lang in builtin.LANGUAGES else ()
    known = dict.fromkeys([*spec.categories, *built_in])
    if not set(asked) & set(known):
        require_known(name, categories, known)
    examples: list[Example] = []
    for category in dict.fromkeys(each for each in asked if each in known):
        if category not in spec.categories:
            examples += builtin_set(split, [category], lang).examples
            continue
        generated = _generated(text, name, category)[split]
        if all(pair.kind == "fact" for pair in generated):
            raise InputError(
                f"{name}, category {category}: no template of the {split} split can be filled. "
                "Give the phrases, nouns and plurals that the templates' slots need."
            )
        examples += map(Example.of_pair, generated)
    note = f"{name} is a file of groups. {encoding}" if encoding else None
    retain = neutral_passages(whole, split)
    return Dataset(f"{name}, {split} split", examples, note=note, retain=retain)


def open_lists(pairs: PairsLike | None, data: Dataset[Example], lang: str) -> GroupLists:
    """The lists of groups for every category whose prompts in `data` come from templates."""
    examples, words = list[Example](), list[Sequence[str]]()
    text, name = ("", "") if is_builtin(pairs) else (read_list(str(pairs))[0], str(pairs))
    own = _completed(parse_spec(text, name)) if text else None
    lang = own.language if own else lang
    for category in data.only("invariance").categories:
        if own and category in own.categories:
            source, splits = own, _generated(text, name, category)
        elif category in (source := builtin.spec(lang)).categories:
            splits = {each: builtin.group_pairs(category, each, lang) for each in SPLITS}
        else:
            continue
        found = generate_lists(source, category, (*splits["select"], *splits["test"]))
        examples += found.examples
        words += found.words
    return GroupLists(examples, words)


def open_pairs(
    pairs: PairsLike | None, categories: Sequence[str] = (), lang: str = "en", split: Split = "test"
) -> Dataset[Example]:
    """All of a file or public set, or one split of the pairs that are written from templates.

    The set needs only one of the `categories`, as the others may be meant for a benchmark.
    """
    if pairs is None or is_builtin(pairs):
        return builtin_set(split, categories, lang)
    if is_templated(pairs):
        return _from_groups(pairs, split, categories)
    found = _find(pairs)
    if not categories:
        return found
    if not found.categories:
        raise InputError(f"{found.name} has no category column. Add one, or leave --bias out.")
    asked = set(map(canonical, categories))
    kept = [each for each in found.examples if canonical(each.category or "") in asked]
    if not kept:
        require_known(found.name, categories, found.categories)
    if found.note and len(kept) < len(found.examples):
        found = replace(found, note=f"{found.note} Of those rows, --bias keeps {len(kept):,}.")
    return replace(found, examples=kept)


def open_splits(
    pairs: PairsLike | None,
    categories: Sequence[str],
    seed: int,
    split: bool = True,
    lang: str = "en",
) -> dict[Split, Dataset[Example]]:
    """Pairs to fit on, to choose on and to report on: disjoint, unless `split` is off."""
    whole = open_pairs(pairs, categories, lang)
    require_known(whole.name, categories, whole.categories)
    if is_templated(pairs):
        if not split:
            raise InputError(
                "The built-in sets and files of groups are always split. Give --pairs a file of "
                "pairs with --no-split."
            )
        return {each: open_pairs(pairs, categories, lang, each) for each in SPLITS}
    if not split:
        return dict.fromkeys(SPLITS, whole)
    parts = split_examples(whole.examples, seed)
    if not all(any(each.kind != "fact" for each in part) for part in parts.values()):
        raise InputError(
            f"{whole.name} has too few probes to fit, choose and report on separate ones. Give "
            "probes of three templates at the very least; a few hundred make a good repair."
        )
    return {
        k: replace(whole, name=f"{whole.name}, {k} split", examples=v) for k, v in parts.items()
    }


def is_builtin(pairs: PairsLike | None) -> bool:
    return pairs is None or (isinstance(pairs, str) and pairs == BUILTIN)


def is_templated(pairs: PairsLike | None) -> bool:
    """Whether the pairs are written from templates, with splits of their own."""
    is_file = isinstance(pairs, str | os.PathLike)
    return is_builtin(pairs) or (is_file and str(pairs).lower().endswith(".toml"))


def _find(pairs: PairsLike) -> Dataset[Example]:
    if not isinstance(pairs, str | os.PathLike):
        name, (read, note) = "the given pairs", _given(pairs)
    elif (name := os.fspath(pairs)) in PUBLIC:
        source, reader = PUBLIC[name]
        return Dataset.of_pairs(name, reader(), source.attribution)
    elif os.path.lexists(os.path.expanduser(name)):  # noqa: PTH111 (Path's would raise.)
        read, note = read_pair_table(name)
    else:
        raise InputError(
            f"{name!r} is neither a file nor a set of pairs. Check the path, or choose from: "
            f"{', '.join([BUILTIN, *PUBLIC])}."
        )
    found = Dataset.of_pairs(name, read)
    return replace(found, note=f"{note} {unlike_sides(found.examples)}".strip() or None)


def _given(pairs: Any) -> tuple[list[Pair], str]:
    """The pairs of a list or of a table in memory, and any note on how the table was read."""
    is_listed = isinstance(pairs, Collection) and not is_table(pairs)
    if is_table(pairs) or (is_listed and isinstance(next(iter(pairs), None), Mapping)):
        return read_pair_table(pairs)
    if not (is_listed and len(pairs) and all(isinstance(pair, Pair) for pair in pairs)):
        raise InputError(
            "There are no pairs to use. Give a file, a list of unskew.Pair, or a DataFrame with "
            "the columns text_a and text_b."
        )
    numbered = []
    for number, pair in enumerate(pairs, start=1):
        row = pair.row or f"item {number}"
        if not (isinstance(pair.text_a, str) and isinstance(pair.text_b, str)):
            raise InputError(f"{row}: a side of the pair is not text. Give two strings.")
        numbered.append(replace(pair, row=row, template=pair.template or row))
    return numbered, ""
