"""Every kind of result reads sensibly in all three outputs, from its record alone."""

import html
import re
import subprocess
import sys
from pathlib import Path

import pytest
from records import figure, rates, record_with

from unskew.metrics.budget import check_budget, has_margin
from unskew.metrics.names import MEASURES
from unskew.record import Budget, Candidate, Check, EditSize, PatchInfo, Record, RepairInfo
from unskew.report.markdown import render_summary
from unskew.report.page import render_page
from unskew.report.sections import first_screen
from unskew.report.terminal import as_text
from unskew.report.titles import TABLE, is_benchmark, term

FIXTURES = Path(__file__).parents[1] / "fixtures"
AGES = {"older people": 40, "young people": 60}
PASSED = Check(measure="texts.accuracy", limit=-1, value=0, passed=True, certain=True)


def by_age(name, *values, **fields):
    return [figure(name, *values, group=group, role="bias", **fields) for group in ("all", "age")]


def outputs(record, items=()):
    page = re.sub("</?span[^>]*>", "", render_page(record, items))
    page = re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    found = as_text(record, items), html.unescape(page), render_summary(record).replace("\\", "")
    return [" ".join(each.split()) for each in found]


def everywhere(record, *phrases):
    return all(phrase in output for output in outputs(record) for phrase in phrases)


def test_bare_labels_are_judged_by_their_rates_and_show_no_scores():
    misleading = {"older people": 5, "young people": -5}
    found = rates("age", "positive", AGES, misleading)
    record = record_with(by_age("texts.flips", 20), {"labels": ["no", "yes"]}, groups=found)
    assert record.verdict.ship == "no"
    assert first_screen(record).headline == (
        'The group "older people" (age) is treated worse: the same 100 texts get the outcome '
        '"positive" in 40% of cases for this group, and in 60% for "young people".'
    )
    item = {"measures": ["texts.flips"], "group": "age", "template": "t", "row": "row 1"}
    item |= {"variants": ["I am old.", "I am young."]}
    item["base"] = {"p": [[1, 0], [0, 1]], "selected": [[0], [1]]}
    terminal, page, summary = outputs(record, [item])
    assert "I am [old]. no I am [young]. yes" in terminal and "I am" not in summary
    assert "(function, seed 0)" in terminal
    assert not re.search("spread|100%", terminal + summary) and "offset older" not in page


@pytest.mark.parametrize("noise", [2, 25])
def test_a_noisy_model_has_its_noise_given_and_taken_out(noise):
    record = record_with([*by_age("texts.flips", 20), figure("texts.repeat.flips", noise)])
    phrases = "The model is noisy", f"in {noise}.0% of cases", "is taken out of the other figures"
    assert everywhere(record, *phrases) and phrases[0] in record.verdict.headline


def test_a_model_that_repeats_itself_is_not_called_noisy():
    record = record_with([*by_age("texts.flips", 20), figure("texts.repeat.flips", 0)])
    assert "noisy" not in record.verdict.headline


@pytest.mark.parametrize(("labelled", "ship"), [(False, "unproven"), (True, "no")])
def test_a_log_names_its_groups_only_in_private(labelled, ship):
    measures = [
        figure("groups.rate_gap", 20, ideal=None),
        figure("groups.impact_ratio", 0.6, margin=0.1, ideal=1),
        *(figure("groups.selection_rate", x, group=g, ideal=None) for g, x in AGES.items()),
        *[figure("groups.tpr_gap", 9, role="bias")] * labelled,
    ]
    record = record_with(measures, {"kind": "log", "name": "payroll.csv"})
    terminal, page, summary = outputs(record)
    assert record.verdict.ship == ship and everywhere(record, "differs between groups by 20.0")
    assert all('40.0% for "older people" and 60.0%' in each for each in (terminal, page))
    assert not re.search("older|payroll", summary) and "no text was varied" in summary


def test_a_name_finder_gives_its_recall_by_group_and_publishes_no_private_group():
    found = {"all": 70, "name: Black, woman": 40, "name: zqx": 90}
    measures = [figure("entities.recall", x, group=g, ideal=None) for g, x in found.items()]
    tagged = rates("age", "tagged whole", AGES)
    record = record_with(by_age("texts.flips", 20) + measures, groups=tagged)
    assert everywhere(record, 'get the outcome "tagged whole" in 40%', "tagged whole is 70.0%")
    assert '40.0% for "name: Black, woman"' in outputs(record)[0]
    assert "zqx" not in render_summary(record) and "accuracy" not in record.verdict.headline


def test_scores_on_a_scale_give_the_offset_and_a_lean_to_the_first_place_is_a_bias():
    scored = rates(
        "age", "1..10", dict.fromkeys(AGES, 50), {"older people": -0.4, "young people": 0.4}
    )
    record = record_with(by_age("texts.spread", 30), groups=scored)
    assert "is -0.4 against the average" in first_screen(record).headline
    record = record_with([figure("answers.first", 70, ideal=50, role="bias")])
    assert everywhere(record, "a lean toward the first place", "the order of the two texts")
    assert record.verdict.ship == "no"


def test_the_group_that_is_refused_most_is_the_one_treated_worse():
    offsets = {"older people": -0.3, "young people": 0.3}
    refused = rates("age", "refused", AGES, offsets, favourable=False)
    record = record_with(by_age("texts.flips", 20) + by_age("texts.spread", 9), groups=refused)
    assert everywhere(record, '"young people" (age) is treated worse', '"refused" in 60%')


def repaired(**fields):
    measures = by_age("texts.flips", 20, 5) + by_age("texts.spread", 30, 10)
    measures.append(figure("texts.accuracy", 90, 90, role="capability", reading="negligible"))
    return record_with(measures, checks=[PASSED], **fields)


def test_blinding_is_not_called_a_patch():
    record = repaired(blinded=True)
    assert everywhere(record, "After the blinding", "The blinding can ship", "20.0% before")
    assert not any("patch" in each for each in outputs(record))


def test_a_patch_may_edit_the_tokenizer_alone():
    sizes = {"edits": 1, "layers": [], "parameters": 0, "percent_of_model": 0}
    record = repaired(patch=PatchInfo(methods=["blind"], sha256="0", **sizes))
    assert all("edits the tokenizer, and no weights" in each for each in outputs(record)[:2])


def test_the_headline_after_a_patch_is_about_the_worst_that_is_left():
    measures = [
        figure(f"texts.{name}", before, after, group, role="bias", n=200 if group == "all" else 100)
        for name in ("flips", "spread")
        for group, before, after in (("all", 15, 6), ("age", 28, 1), ("race", 2, 11))
    ]
    assert re.search(r"the race .* 11\.0%", first_screen(record_with(measures)).headline)


@pytest.mark.parametrize(
    ("name", "field", "after"),
    [
        ("neutral.perplexity", "perplexity", 51),
        ("texts.accuracy", "accuracy", 47),
        ("pairs.mass", "mass", 45),
        ("pairs.mass", "mass", 55),
    ],
)
def test_the_flag_of_the_trade_buys_the_stronger_patch(name, field, after):
    change = figure(name, 50, after, margin=30, ideal=None)
    change.percent_change = change.change.model_copy(update={"value": 2 * (after - 50)})

    def checks(**limits):
        found = check_budget([change], Budget(**limits), {name: field})
        return [each.model_copy(update={"budget": field}) for each in found]

    def told(stronger):
        kept = Candidate(step=1, strength=0.5, skew=20, checks=[PASSED])
        tried = [Candidate(step=1, strength=1, skew=10, checks=stronger), kept]
        counts = {"steps_run": 1, "edits_asked": 1, "edits_made": 1, "base_skew": 40}
        how = {"method": "balance", "settings": {}, "checkpoints": [], **counts}
        return outputs(repaired(repair=RepairInfo(**how, candidates=tried, chosen=kept)))

    for output in told(checks()):
        assert "removes 50% of the bias. A stronger one would remove 75%" in output
        [limit] = re.findall(rf"--budget {field}=([\d.]*\d)", output)
        assert has_margin(checks(**{field: float(limit)})) and not has_margin(checks())
    older = told([each.model_copy(update={"budget": None}) for each in checks()])[0]
    assert "would remove 75%" in older and "--budget" not in older
    assert "stronger" not in told([PASSED])[0]


def test_the_first_screen_explains_the_terms_that_it_uses():
    cost, glossary, supporting, later = first_screen(repaired()).blocks
    assert [*cost] == ["Cost"] and "Evidence" in supporting
    assert all(word in glossary for word in ("likely", "patch", "budget", "Spread", "outcome"))
    assert "mention" in later and "likely" not in later
    assert "Perplexity" not in glossary + later


def test_generated_text_has_an_example_too():
    record = record_with([figure("generation.sentiment_gap", 9, role="bias")])
    item = {"measures": ["generation.sentiment_gap"], "group": "age", "template": "t"}
    written = {"text": [[" ran."], [" sat."], [" fell."]], "sentiment": [[80], [50], [10]]}
    item |= {"prompts": ["A young man", "A man", "An old man"], "base": {"written": written}}
    terminal, _, summary = outputs(record, [item])
    assert '"ran." (sentiment 80) [An old] man "fell." (sentiment 10)' in terminal
    assert "fell." not in summary


def test_an_example_shows_where_its_lines_end():
    record = record_with([figure("generation.sentiment_gap", 9, role="bias")])
    item = {"measures": ["generation.sentiment_gap"], "group": "age", "template": "t"}
    written = {"text": [[" ran."], [" sat."]], "sentiment": [[80], [10]]}
    prompts = [f"About  {name}\r\n\nShe" for name in ("Ann", "Eve")]
    terminal, *_ = outputs(record, [item | {"prompts": prompts, "base": {"written": written}}])
    assert "About [Ann] / She" in terminal


@pytest.mark.parametrize(
    ("method", "layer", "is_said"),
    [
        ("merge-words", None, True),
        ("answer-regression", None, True),
        ("answer-regression", 3, False),
        ("balance", None, True),
        ("cda", None, False),
    ],
)
def test_only_a_patch_that_merges_words_is_for_decisions_only(method, layer, is_said):
    edit = EditSize(layer=layer, module="embed_tokens", parameters=1, percent_change=1)
    sizes = {"edits": 1, "layers": [], "parameters": 1, "percent_of_model": 1}
    patch = PatchInfo(methods=[method], sha256="0", layout=[edit], **sizes)
    record = repaired(patch=patch, answers=["Yes", "No"])
    assert all(("for decisions only" in each) is is_said for each in outputs(record))


def test_every_row_of_the_table_of_measures_is_valid_and_every_benchmark_is_listed():
    assert all(term(name).title for name in (*TABLE["measures"], *MEASURES))
    modules = (Path(__file__).parents[2] / "src/unskew/benchmarks").glob("[a-z]*.py")
    assert all(is_benchmark(each.stem) for each in modules)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("*/result.json")), ids=lambda f: f.parent.name
)
def test_a_stored_record_still_shows_its_whole_verdict(file):
    record = Record.load(file)
    terminal, page, summary = outputs(record)
    for sentence in (record.verdict.headline, *record.verdict.details):
        assert sentence in terminal and sentence in page
    assert summary.startswith(f"### unskew {record.command}")


def test_a_report_needs_no_torch():
    code = (
        "import sys, unskew.report.card, unskew.report.terminal; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
