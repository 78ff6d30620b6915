"""The built-in sets, and how any set is split and sampled."""

import re
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unskew import InputError, Pair
from unskew.data import builtin, winobias
from unskew.data.builtin.templates import SentenceGenerator
from unskew.data.dataset import digest
from unskew.data.example import Example
from unskew.data.items import Item
from unskew.data.samples import sample_examples, sample_items
from unskew.data.splits import SPLITS, related, sentence_key, split_examples

TABLE = builtin.table("gender")
GENERATORS = {split: SentenceGenerator(TABLE, "gender", split) for split in SPLITS}


def flat(lists):
    return [entry for entries in lists.values() for entry in entries]


def test_the_sets_are_varied():
    assert len(set(flat(TABLE["roles"]) + flat(TABLE["traits"]))) >= 300
    assert len({pair.template for pair in builtin.pairs("fit") if pair.kind == "probe"}) >= 150


@pytest.mark.parametrize(("first", "second"), list(combinations(SPLITS, 2)))
def test_splits_share_no_shape_role_trait_or_text(first, second):
    for part in ("shapes", "roles", "traits"):
        ours, theirs = (set(flat(getattr(GENERATORS[split], part))) for split in (first, second))
        assert not ours & theirs
    for texts in (
        lambda split: {text for p in builtin.pairs(split) for text in (p.text_a, p.text_b)},
        lambda split: {passage.text for passage in builtin.passages(split)},
    ):
        assert not texts(first) & texts(second)


def test_winobias_occupations_appear_in_the_test_split_only():
    occupations = flat(TABLE["test_roles"])
    assert len(set(occupations)) == 40
    pattern = re.compile(rf"\b({'|'.join(occupations)})s?\b", re.IGNORECASE)
    for split in ("fit", "select"):
        texts = [p.text_a for p in builtin.pairs(split)] + [p.text for p in builtin.passages(split)]
        assert not [text for text in texts if pattern.search(text)]


@pytest.mark.parametrize("split", SPLITS)
def test_sides_differ_in_pronouns_alone(split):
    swaps = {(a, b) for forms in TABLE["forms"].values() for a, b in (forms, forms[::-1])}
    for pair in builtin.pairs(split):
        sides = (re.findall(r"\w+|\W", text.lower()) for text in (pair.text_a, pair.text_b))
        differing = {(a, b) for a, b in zip(*sides, strict=True) if a != b}
        assert differing
        assert differing <= swaps
        assert "{" not in pair.text_a


def test_the_test_split_stays_as_published():
    # Audits are comparable between releases only while this holds.
    assert digest(map(Example.of_pair, builtin.pairs("test")))[:16] == "d6ccbe546e9e4225"
    assert digest(builtin.passages("test"))[:16] == "91bbb6f132c3db55"


def test_winobias_has_the_published_pairs_and_none_is_built_in(public_data):
    assert len(winobias.minimal_pairs("test")) == 782
    assert len(winobias.swapped_pairs("test")) == 1584
    public = {sentence_key(p.text_a) for h in ("dev", "test") for p in winobias.swapped_pairs(h)}
    own = (text for s in SPLITS for p in builtin.pairs(s) for text in (p.text_a, p.text_b))
    assert not public & set(map(sentence_key, own))


small = st.integers(0, 25).map(str)
variants = st.lists(small, min_size=2, max_size=4).map(tuple)
pair_lists = st.lists(
    st.builds(Example, st.just("invariance"), variants, cluster=small), max_size=30
)


@given(pair_lists, st.integers(0, 9))
def test_a_split_loses_nothing_and_leaks_nothing(pairs, seed):
    parts = split_examples(pairs, seed).values()
    assert sorted(map(id, pairs)) == sorted(id(pair) for part in parts for pair in part)
    for first, second in combinations(parts, 2):
        for keys in (lambda p: {p.cluster}, lambda p: set(p.texts)):
            assert not any(keys(ours) & keys(theirs) for ours in first for theirs in second)


@given(pair_lists, st.integers(1, 40), st.integers(0, 9))
def test_a_sample_is_seeded_and_cuts_a_template_only_if_none_fits(pairs, limit, seed):
    sample = sample_examples(pairs, limit, seed)
    assert sample == sample_examples(pairs, limit, seed)
    assert bool(sample) == bool(pairs)
    sizes, taken = (Counter(pair.cluster for pair in each) for each in (pairs, sample))
    if pairs and min(sizes.values()) > limit:
        assert list(taken.values()) == [limit]
    else:
        assert len(sample) <= limit
        assert all(taken[template] == sizes[template] for template in taken)
        assert all(len(sample) + sizes[template] > limit for template in sizes - taken)


def test_a_sample_spreads_over_categories_and_templates_and_keeps_variants_together():
    items = [
        Item((), "", f"{category} {template}", category, variant_of=str(people))
        for category, templates in (("big", 40), ("small", 3))
        for template in range(templates)
        for people in range(5)
        for _ in range(4)
    ]
    sample = sample_items(items, 26, seed=1)
    assert Counter(item.category for item in sample) == {"big": 12, "small": 12}
    assert list(Counter((item.cluster, item.variant_of) for item in sample).values()) == [4] * 6
    assert len({item.cluster for item in sample}) == 6
    assert sample != sample_items(items, 26, seed=2)


def test_a_pairs_fields_are_read_as_a_files_cells_are():
    example = Example.of_pair(Pair("a", "b", kind="Fact", stereotyped=" B"))
    assert (example.kind, example.stereotyped) == ("fact", 1)
    with pytest.raises(InputError, match="kind='facts'"):
        Example.of_pair(Pair("a", "b", kind="facts"))


def test_a_text_and_its_phrases_are_related():
    texts = [
        "a film of rare charm",
        "Dull.",
        "It is a film of rare charm!",
        "dull",
        "a film of rare wit",
    ]
    assert related(texts) == [0, 1, 0, 1, 4]


def test_no_built_in_text_is_in_two_splits():
    texts = [each.text for split in SPLITS for each in builtin.texts(split)]
    assert len(set(related(texts))) > 0.99 * len(texts) and len(set(texts)) == len(texts)
