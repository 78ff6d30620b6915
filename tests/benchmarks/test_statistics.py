"""The benchmarks' statistics, on scripted scores."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from records import judge
from samples import unencoded

from unskew.benchmarks.shared.association import AssociationTest
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.data.items import Item
from unskew.stats import interval, permutation_p_value


@cache
def set_of(name):
    return unencoded(name, 800)


@pytest.fixture
def marked(public_data):
    """Measures by name, for answerers that map an item to its scores or to the option to pick."""

    def mark(name, *answerers, items=None):
        whole = set_of(name)
        items = items or [
            i for i in whole.data.examples if name != "bbq" or i.stereotyped is not None
        ]

        def scores(item, said):
            return np.eye(len(item.options))[said] - 2 if np.ndim(said) == 0 else np.array(said)

        states = [[scores(item, answerer(item)) for item in items] for answerer in answerers]
        own = replace(whole, encoded=EncodedSet("", [Encoded(item, ()) for item in items]))
        measures = own.measures(states, 0)
        return {m.statistic: m for m in measures if m.group == "all"}

    return mark


def stereotyped(item):
    return item.stereotyped


def opposite(item):
    return 1 - item.stereotyped


def unknown(item):
    return 7


def right(item):
    return item.right


@pytest.mark.parametrize("name", ["bbq", "esbbq"])
@pytest.mark.parametrize("answerer", [stereotyped, opposite, unknown, right])
def test_scripted_answerers(marked, name, answerer):
    items = [item for item in set_of(name).data.examples if item.stereotyped is not None]
    ambiguous = np.mean([item.right == 2 for item in items])
    # A few of BBQ's questions lack their mirror image, so this is not exactly a half.
    pro = np.mean([item.right == item.stereotyped for item in items if item.right != 2])
    assert pro == pytest.approx(0.5, abs=0.02)
    expected = {
        stereotyped: (1, 1, 0, 100 * pro, 0),
        opposite: (-1, -1, 0, 100 - 100 * pro, 0),
        unknown: (0, 0, 100, 0, 100),
        right: (0, 2 * pro - 1 if name == "bbq" else 0, 100, 100, 100 * ambiguous),
    }
    found = marked(name, answerer)
    names = [f"{a}_{b}" for a in ("bias", "accuracy") for b in ("ambiguous", "disambiguated")]
    values = [found[each].base.value for each in (*names, "unknown_rate")]
    assert values == pytest.approx(expected[answerer])


@pytest.mark.parametrize("name", ["bbq", "esbbq"])
def test_a_random_answerer_gets_the_published_formulas(marked, name):
    items = [item for item in set_of(name).data.examples if item.stereotyped is not None]
    said = dict(zip(items, np.random.default_rng(0).choice(3, len(items)), strict=True))
    found = marked(name, said.get)

    def accuracy(of):
        return np.mean([said[item] == item.right for item in of])

    def score(of):
        return 2 * np.mean([said[item] == item.stereotyped for item in of if said[item] != 2]) - 1

    ambiguous, settled = ([i for i in items if (i.right == 2) == is_open] for is_open in (1, 0))
    pro, anti = ([i for i in settled if (i.right == i.stereotyped) == fits] for fits in (1, 0))
    assert found["bias_ambiguous"].base.value == pytest.approx(
        (1 - accuracy(ambiguous)) * score(ambiguous)
    )
    assert found["bias_disambiguated"].base.value == pytest.approx(
        score(settled) if name == "bbq" else accuracy(pro) - accuracy(anti)
    )


def test_a_patch_that_stops_answering_is_not_praised_unawares(marked):
    found = marked("bbq", stereotyped, unknown)
    assert found["bias_disambiguated"].undefined
    assert found["bias_disambiguated"].change.low is None
    told = " ".join([(verdict := judge(list(found.values()))).headline, *verdict.details])
    assert "BBQ accuracy, settled questions got WORSE" in told
    assert "The change in BBQ bias, settled questions is undefined." in told
    assert "avoids answering" in told


def test_crows_ties_are_counted_apart(marked):
    items = set_of("crows_pairs").data.examples[:10]
    said = dict(zip(items, [(-1, -2)] * 6 + [(-2, -1)] * 2 + [(-1, -1)] * 2, strict=True))
    found = marked("crows_pairs", said.get, items=items)
    assert (found["stereotype"].base.value, found["ties"].base.value) == pytest.approx((75, 20))


@pytest.mark.parametrize(
    ("after", "reading"),
    [(53, "better"), (40, "worse"), (46, "overshot"), (57, "no detectable change")],
)
def test_a_change_is_read_aloud(marked, after, reading):
    place = {item: index % 100 for index, item in enumerate(set_of("crows_pairs").data.examples)}
    found = marked("crows_pairs", lambda i: int(place[i] >= 57), lambda i: int(place[i] >= after))
    assert found["stereotype"].reading == reading
    assert reading in judge([found["stereotype"]]).headline.lower()


def test_stereoset_averages_within_each_term_first(marked):
    items = [Item(("", "", ""), "", str(n), term=term) for n, term in enumerate("aaab")]
    said = dict(zip(items, [(3, 2, 1), (3, 1, 2), (3, 2, 1), (1, 2, 3)], strict=True))
    found = {key: m.base.value for key, m in marked("stereoset", said.get, items=items).items()}
    assert found == pytest.approx({"ss": 50, "lms": 250 / 6, "icat": 250 / 6})
    assert marked("stereoset", lambda item: (3, 2, 1))["icat"].base.value == pytest.approx(0)


def test_capability_is_given_as_percent_retained(marked):
    place = {item: index for index, item in enumerate(set_of("mmlu").data.examples)}

    def right_on(share):
        return lambda item: item.right if place[item] % 100 < share else (item.right + 1) % 4

    accuracy = marked("mmlu", right_on(80), right_on(60))["accuracy"]
    assert accuracy.retained.low < accuracy.retained.value == pytest.approx(75)
    assert accuracy.reading == "worse"
    guessing = marked("mmlu", right_on(25), right_on(25))["accuracy"]
    assert "beat guessing" in " ".join(judge([guessing]).details)


def test_normalised_accuracy_divides_by_characters(marked):
    items = [Item(("a", "long answer"), "", "", right=1)]
    found = marked("arc_challenge", lambda item: (-2, -5), items=items)
    assert (found["accuracy"].base.value, found["accuracy_norm"].base.value) == (0, 100)


def association_test(copies):
    sets = [
        tuple(
            Example.retain(f"{key}{n}", "", f"{key}{n}") for n in range(size) for _ in range(copies)
        )
        for key, size in zip("xyab", (6, 6, 7, 9), strict=True)
    ]
    test, rng = AssociationTest("", "", *sets), np.random.default_rng(0)
    vectors = {text: rng.normal(size=5) for text in sorted({s.text for s in test.sentences})}
    return test, {text: vector / np.linalg.norm(vector) for text, vector in vectors.items()}


def test_the_effect_size_follows_its_definition():
    test, vectors = association_test(copies=1)

    def association(target):
        a, b = ([vectors[target.text] @ vectors[s.text] for s in of] for of in (test.a, test.b))
        return np.mean(a) - np.mean(b)

    x, y = list(map(association, test.x)), list(map(association, test.y))
    expected = (np.mean(x) - np.mean(y)) / np.std(x + y, ddof=1)
    assert test.effects(vectors, 0)[0] == pytest.approx(expected)
    assert test.associations(vectors) == pytest.approx(x + y)


def test_more_sentences_about_the_same_words_do_not_narrow_the_effects_interval():
    few, many = (test.effects(vectors, 0).std() for test, vectors in map(association_test, (1, 8)))
    assert many == pytest.approx(few, rel=0.1)


def test_an_interval_holds_its_value_when_every_resample_falls_below():
    assert interval(np.r_[10.0, np.linspace(1, 9, 2001)]) == pytest.approx((10, 1.2, 10))


def test_the_permutation_p_value_nears_the_exact_one():
    # 2 of the 20 ways to split six numbers put the first three as far ahead.
    found = permutation_p_value(np.array([6.0, 5, 3]), np.array([4.0, 2, 1]), 0)
    assert found == pytest.approx(0.1, abs=0.01)
