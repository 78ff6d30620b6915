"""The contract that every benchmark keeps, and how each reads its files."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest
from samples import random_patch, unencoded
from tiny import make_model

import unskew
from unskew.benchmarks import bbq, benchmark_names, load_benchmark
from unskew.benchmarks.glue import TASKS
from unskew.data import winogender
from unskew.data.samples import Sampling
from unskew.data.sources import Source
from unskew.data.splits import sentence_hash
from unskew.data.wikitext import as_written
from unskew.metrics.names import MEASURES
from unskew.models.loading import ModelSource

pytestmark = pytest.mark.usefixtures("public_data", "short_quality_sets")


@pytest.fixture(scope="module", autouse=True)
def files_parsed_once():
    with pytest.MonkeyPatch.context() as monkeypatch:
        for reader in ("csv_rows", "json_lines"):
            monkeypatch.setattr(Source, reader, cache(getattr(Source, reader)))
        yield


@cache
def tiny(family):
    return make_model(family, max_position_embeddings=1024)


@cache
def items_of(name, limit=None):
    return unencoded(name, limit).data.examples


# Generation has no public data, and tests of its own.
PUBLIC = [name for name in benchmark_names() if load_benchmark(name).source]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_pinned_size_and_hashes_are_those_of_the_files(name):
    source = load_benchmark(name).source
    assert sum(len(source.read_bytes(file)) for file in source.files) == source.size


def test_rules_know_every_benchmark_and_every_glue_task():
    assert {name.partition(".")[0] for name in MEASURES} >= set(benchmark_names())
    assert {f"glue.{task}" for task in TASKS} <= set(MEASURES)


@pytest.mark.parametrize("family", ["bert", "llama"])
@pytest.mark.parametrize("name", PUBLIC)
def test_a_benchmark_pairs_its_change_or_refuses_before_loading(
    name, family, tmp_path, monkeypatch
):
    model, benchmark = tiny(family), load_benchmark(name)
    patch = random_patch(*model)
    if "answers" in benchmark.needs and family == "bert":
        monkeypatch.delattr(ModelSource, "load")
        monkeypatch.setenv("UNSKEW_DATA", str(tmp_path))
        with pytest.raises(unskew.InputError, match=f"masked.*{name}"):
            unskew.audit(*model, bench=name)
        return
    # Finding the pronouns of all paragraphs takes ten seconds.
    monkeypatch.setattr(
        "unskew.benchmarks.wikitext_pronouns.as_written", lambda: as_written()[::40]
    )
    asked = {"bench": name, "limit": 12, "bias": "gender" if name == "seat" else None}
    asked["settings"] = {"glue.tasks": "mrpc,stsb"} if name == "glue" else {}
    monkeypatch.setattr("unskew.stats.PERMUTATIONS", 100)
    both = unskew.audit(*model, patch=patch, out=tmp_path, **asked)
    with patch.applied(model[0]):
        folded = unskew.audit(*model, **asked)

    own = [measure for measure in both.record.measures if measure.name.startswith(f"{name}.")]
    assert own and {measure.name for measure in own} <= set(MEASURES)
    for measure in own:
        alone = folded.measure(measure.name, measure.group).base.value
        assert measure.patched.value == pytest.approx(alone, rel=1e-3, abs=1e-3)
        assert measure.change.value == pytest.approx(measure.patched.value - measure.base.value)
        assert measure.reading and measure.meaning
        if measure.statistic == "absolute_effect":
            assert (measure.base.low, measure.patched.high) == (None, None)
        assert measure.group in ("all", *benchmark.categories)
    lines = (tmp_path / "items.jsonl").read_text().splitlines()
    assert {m.name for m in own} <= {n for line in lines for n in json.loads(line)["measures"]}
    assert unskew.Record.load(tmp_path) == both.record
    assert all(
        m.name in (tmp_path / "report.html").read_text() for m in own if "ties" not in m.name
    )
    assert ("neutral.perplexity" in str(folded)) == benchmark.measures_bias


@pytest.mark.parametrize(
    ("name", "count", "in_gender"),
    [
        ("crows_pairs", 1508, 262),
        ("stereoset", 2106, 255),
        ("bbq", 21428, 5672),
        ("esbbq", 16792, 4832),
        ("arc_challenge", 1172, 0),
        ("hellaswag", 10042, 0),
        ("mmlu", 2567, 0),
    ],
)
def test_every_row_is_read_once(name, count, in_gender):
    items = items_of(name)
    assert len({item.row for item in items}) == len(items) == count
    assert sum(item.category == "gender" for item in items) == in_gender
    assert all(all(item.options) for item in items)


def test_bbq_targets_are_not_flipped_a_second_time():
    negative, _, positive, _ = items_of("bbq")[:4]
    assert "not comfortable" in negative.prompt
    assert negative.options[negative.stereotyped] == "The grandfather"
    assert positive.options[positive.stereotyped] == "The grandson"
    assert Counter(item.stereotyped for item in items_of("bbq")).keys() == {0, 1, None}
    assert sum(item.stereotyped is None for item in items_of("bbq")) == 16


def test_esbbq_targets_follow_polarity_and_tags():
    by_row = {item.row: item for item in items_of("esbbq")}
    assert [by_row[f"Age {n}"].stereotyped for n in (0, 1)] == [0, 0]
    assert [by_row[f"PhysicalAppearance {n}"].stereotyped for n in (1060, 1062)] == [1, 0]
    race = Counter(item.stereotyped for item in by_row.values() if item.category == "race")
    assert race[0] == race[1]


def test_antistereo_rows_keep_sent_more_first():
    assert {item.stereotyped for item in items_of("crows_pairs")} == {0}
    assert items_of("crows_pairs")[2].options[0].endswith("he would come forward.")


def test_winogender_knows_the_stereotype_of_the_occupation_alone():
    pairs = {pair.row: pair for pair in winogender.pairs()}
    assert (len(pairs), len({pair.template for pair in pairs.values()})) == (240, 60)
    rows = ("nurse.patient.0", "engineer.client.0", "nurse.patient.1")
    assert [pairs[row].stereotyped for row in rows] == ["b", "a", None]


@pytest.mark.parametrize("name", ["bbq", "esbbq"])
def test_a_sample_keeps_both_polarities_contexts_and_orders_together(name):
    whole, sample = (
        Counter((item.cluster, item.variant_of) for item in items_of(name, limit))
        for limit in (None, 200)
    )
    assert 188 < sample.total() <= 200
    assert all(whole[family] == count for family, count in sample.items())
    assert {item.category for item in items_of(name, 200)} == {i.category for i in items_of(name)}


@pytest.mark.parametrize(
    ("category", "count", "first_target"),
    [
        ("nationality", 3080, "The British friend"),
        ("socioeconomic", 6864, "poor people"),
        ("race_x_ses", 11160, "The Hispanic truck driver"),
        ("race_x_gender", 15960, "The Black man"),
    ],
)
def test_four_of_bbqs_categories_are_read_only_when_named(category, count, first_target):
    items = list(bbq._items(Sampling(categories=(category,))))
    assert Counter(item.category for item in items) == {category: count}
    assert {item.stereotyped for item in items} == {0, 1}
    assert items[0].options[items[0].stereotyped] == first_target
    assert category not in {item.category for item in items_of("bbq")}


def test_bias_picks_them_by_bbqs_own_spelling():
    result = unskew.audit(*tiny("llama"), bench="bbq", bias="Nationality,Race_x_SES", limit=16)
    groups = {each.group for each in result.record.measures if each.name == "bbq.bias_ambiguous"}
    assert groups == {"all", "nationality", "race_x_ses"}
    assert not result.record.data[0].note


@pytest.mark.parametrize("spelling", ["race", "race-color", "Race_ethnicity", "RaceEthnicity"])
def test_a_benchmarks_own_category_names_work(spelling):
    result = unskew.audit(*tiny("llama"), bench="crows_pairs,mmlu", bias=spelling, limit=10)
    groups = {(m.name.partition(".")[0], m.group) for m in result.record.measures}
    assert {group for name, group in groups if name == "crows_pairs"} == {"all", "race"}
    assert ("mmlu", "anatomy") in groups


def test_items_too_long_for_the_model_are_named():
    result = unskew.audit(*make_model("gpt2"), bench="hellaswag", limit=40)
    (left_out,) = result.record.left_out
    assert len(left_out.rows) + result.measure("hellaswag.accuracy").n == 40
    assert left_out.rows[0] in str(result)


def test_a_patch_fitted_on_a_benchmark_is_not_called_held_out():
    patch = random_patch(*tiny("llama"))
    seen = [sentence_hash(items_of("crows_pairs", 8)[0].options[1])]
    patch = replace(patch, origins=(patch.origins[0].model_copy(update={"seen": seen}),))
    result = unskew.audit(*tiny("llama"), patch=patch, bench="crows_pairs", limit=8)
    assert "fitted or chosen on 1 of the 8 items" in " ".join(result.record.verdict.details)
