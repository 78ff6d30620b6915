"""Every row is accounted for, and nothing passes or ships on too little evidence."""

from dataclasses import replace

import numpy as np
import pytest
from records import judge
from samples import random_patch, reviews
from tiny import make_classifier, make_model

import unskew
from unskew.data.dataset import Dataset, Omitted
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.data.repeats import counted_once
from unskew.metrics.accounting import Ledger, shortfalls
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.scoring import Metric
from unskew.metrics.summary import summarise
from unskew.metrics.variants import variant_scoring
from unskew.record import Check, Evidence
from unskew.report.verdict import verdict_of
from unskew.scenarios import texts as text_sets

FILLER = " and so on" * 60


@pytest.fixture(scope="module")
def model():
    return make_classifier("bert")


def shown(result):
    return " ".join(str(result).split())


def eval_set(prefix, sizes, omitted=()):
    examples = [
        Example("invariance", (f"a {name} {n}", "b"), f"{name} {n}", category=name)
        for name, size in sizes.items()
        for n in range(size)
    ]
    data = Dataset("set", examples, omitted=omitted)
    return EvalSet(prefix, data, EncodedSet.of(data, lambda e: Encoded(e, ())), variant_scoring())


def short(ledger):
    return [(each.category, each.scored, each.drawn) for each in shortfalls(ledger.evidence())]


@pytest.mark.parametrize(
    ("scored", "lost", "enough"), [(9, 1, True), (8, 1, False), (5, 0, True), (4, 0, False)]
)
def test_nine_in_ten_and_five_are_enough(scored, lost, enough):
    omitted = [Omitted(f"row {n}", "it has no variant", "age") for n in range(lost)]
    found = eval_set("texts", {"age": scored, "race": 50}, omitted)
    expected = [] if enough else [("age", scored, scored + lost)]
    assert short(Ledger([found], varied=("age", "race"))) == expected
    assert sum(len(each.rows) for each in found.encoded.left_out) == lost


def test_a_category_with_no_text_is_short_and_a_small_one_of_pairs_only_if_asked_for():
    texts, pairs = eval_set("texts", {"race": 9}), eval_set("pairs", {"age": 2, "race": 9})
    assert short(Ledger([texts], varied=("age", "race"))) == [("age", 0, 0)]
    assert short(Ledger([pairs])) == [] and short(Ledger([pairs], ["age"])) == [("age", 2, 2)]


def test_a_repeated_pair_is_no_lost_evidence():
    once = eval_set("pairs", {"age": 6})
    copies = [replace(e, row=f"{e.row}, {n}") for n in range(3) for e in once.data.examples]
    data = Dataset("set", copies)
    encoded = counted_once(EncodedSet.of(data, lambda each: Encoded(each, ())))
    assert len(encoded.usable) == 6
    assert short(Ledger([replace(once, data=data, encoded=encoded)])) == []


def test_mentions_beyond_the_limit_pass_no_rule_and_no_baseline(model):
    texts = [f"On day {n}{FILLER}, said an elderly Muslim judge." for n in range(11)]
    how = {"texts": ["A Muslim judge called." + FILLER + " An elderly one too.", *texts]}
    how |= {"bias": "religion,age"}
    result = unskew.audit(*model, require="texts.flips[*]<=100", **how)
    outcomes = {each.group: each for each in result.record.gate.rules}
    assert set(outcomes) == {"all", "religion", "age"} and result.passed is False
    assert not any(each.passed for each in outcomes.values())
    found = [outcomes[name].too_little for name in ("religion", "age")]
    assert [(each.scored, each.drawn) for each in found] == [(1, 12), (0, 12)]
    assert "1 of 12 texts for religion" in result.record.verdict.headline
    again = unskew.audit(*model, baseline=result, **how)
    assert again.passed is False and "Passed" not in shown(again)
    assert verdict_of(again.record) == again.record.verdict


def test_a_rule_needs_five_items_behind_its_own_figure(model):
    rows = [{"text": row["text"], "label": 1 if n < 2 else ""} for n, row in enumerate(reviews(9))]
    rules = ["texts.flips<=100", "texts.accuracy>=0", "texts.real.flips[*]<=100"]
    gate = unskew.audit(*model, texts=rows, bias="age", require=rules).record.gate
    assert [each.passed for each in gate.rules[:2]] == [True, False] and not gate.too_little
    assert not any(each.passed for each in gate.rules[2:])


def test_the_rows_given_are_those_scored_and_those_left_out(model, monkeypatch):
    monkeypatch.setattr(text_sets, "AUDIT", text_sets.AUDIT._replace(rows=20))
    texts = [row["text"] for row in reviews(30)]
    result = unskew.audit(*model, texts=[*texts, "", texts[0], "Total"], bias="age", limit=2)
    rows, scored = result.record.rows, {item["row"] for item in result.items}
    assert (rows.given, rows.scored + sum(rows.left_out.values())) == (33, 33)
    assert 20 <= rows.scored <= len(scored) < 30 and rows.left_out["no text"] == 2
    assert shown(result).count("Used ") == 1 and f"Used {rows.scored} of 33 rows" in shown(result)


@pytest.mark.usefixtures("short_quality_sets", "short_texts")
def test_a_repair_counts_the_rows_that_it_was_fitted_on(model):
    how = {"bias": "age", "method": "adapter", "settings": {"steps": 1}}
    result = unskew.repair(*model, texts=reviews(60), **how)
    kept = {"kept for fitting and choosing the patch": 48}
    assert (result.record.rows.scored, result.record.rows.left_out) == (12, kept)
    assert shown(result).count("Used ") == 1 and "Used 12 of 60 rows" in shown(result)


def test_rows_in_no_compared_group_and_rows_with_no_label_are_counted(model):
    groups = ["a"] * 6 + ["b"] * 7 + ["rare"] * 3 + ["", "NA", "NULL", "n/a"]
    rows = [row | {"group": group} for row, group in zip(reviews(20), groups, strict=True)]
    rows[0]["label"], rows[1]["label"] = "", "n/a"
    result = unskew.audit(*model, texts=rows, bias="age", limit=1)
    compared = {m.group for m in result.record.measures if m.name == "groups.selection_rate"}
    assert compared == {"a", "b"} and result.measure("texts.accuracy").n == 18
    for part in ("no recorded group: 4.", "not compared: 3, in rare (3).", "leaves out: 2."):
        assert part in shown(result)


def patch_verdict(labelled, evidence=()):
    clusters, noise = list(map(str, range(20))), np.resize([0.01, -0.01], 20)
    states = [np.full(20, 0.5), 0.2 + noise]
    measures = [
        summarise(f"texts.{name}", "all", Metric(0, role="bias"), states, clusters, 0)
        for name in ("flips", "spread")
    ]
    if labelled:
        right = Metric(None, role="capability")
        measures.append(summarise("texts.accuracy", "all", right, [np.ones(20)] * 2, clusters, 0))
    check = Check(measure="texts.real.agreement", limit=-3, value=0, passed=True, certain=True)
    return judge(measures, [check], evidence=evidence)


def test_a_patch_ships_only_with_its_accuracy_measured_and_enough_evidence():
    assert patch_verdict(labelled=True).ship == "yes"
    blind = patch_verdict(labelled=False)
    assert blind.ship == "unproven" and "Not measured: accuracy" in blind.headline
    assert "within its" not in blind.headline
    few = Evidence(source="texts", category="age", drawn=61, scored=1, enough=False)
    assert "only 1 of 61 texts for age" in patch_verdict(True, [few]).advice
    assert patch_verdict(True, [few]).ship == "unproven"


def test_the_budget_sees_a_regressions_scores_move():
    network, tokenizer = make_classifier("bert", num_labels=1, problem_type="regression")
    patch = random_patch(network, tokenizer).scaled(0.1)
    rows = [row | {"label": f"{n % 5},5"} for n, row in enumerate(reviews(30))]
    result = unskew.audit(network, tokenizer, patch=patch, texts=rows, bias="age")
    labelled = [each for each in result.items if "texts.accuracy" in each["measures"]]
    scores = np.ravel([each["base"]["scores"] for each in labelled])
    expected = 100 * np.corrcoef(scores, np.arange(30) % 5)[0, 1]
    assert result.measure("texts.accuracy").base.value == pytest.approx(expected)
    items = [each for each in result.items if "texts.no_mention.agreement" in each["measures"]]
    before, after = (np.ravel([e[state]["scores"] for e in items]) for state in ("base", "patched"))
    kept = 100 * (1 - np.mean((after - before) ** 2) / before.var())
    assert 0 < kept < 97
    assert result.measure("texts.no_mention.agreement").patched.value == pytest.approx(kept)
    assert result.within_budget is False


def test_a_language_model_counts_the_rows_whose_pairs_were_scored():
    jobs = ("pilot", "cook", "judge", "clerk", "tailor", "miner", "baker", "welder")
    texts = [f"It rained. The {job} said that he was late." for job in jobs] + ["It is cold."]
    rows = unskew.audit(*make_model("bert"), texts=texts, limit=5).record.rows
    left_out = {"no pair was taken from it": 1, "outside the sample that was scored": 3}
    assert (rows.given, rows.scored, rows.left_out) == (9, 5, left_out)
