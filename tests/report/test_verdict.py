"""The first screen, and verdicts that must not flatter."""

import html
import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from command import ANY_QUALITY, run
from markdown_it import MarkdownIt
from records import figure, judge
from samples import LAX, PAIRS, PROBES, centred_classifier, measure, random_patch, reviews
from tiny import make_model

import unskew
from unskew import Pair
from unskew.data.example import Example
from unskew.metrics.budget import check_budget
from unskew.metrics.outcomes import OutcomeRule, above_half
from unskew.metrics.rates import group_rates
from unskew.metrics.scoring import Metric
from unskew.metrics.summary import summarise
from unskew.metrics.swaps import marked
from unskew.metrics.variants import variant_scoring
from unskew.report.groups import worst_rate
from unskew.report.markdown import as_text

TWENTY, NOISE = list(map(str, range(20))), np.resize([1.0, -1.0], 20)
SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "coverage.py"))
MARKUP = "<b>x</b> *a* _b_ `c` [d](e) ![f](g) | ~~h~~ &amp; \\ www.i.org http://j.org @k #1 $l$"
HEADINGS = ("Groups", "Rates and impact ratios")
short = pytest.mark.usefixtures("short_quality_sets")


def shown(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def model():
    return make_model("gpt2")


@short
def test_the_first_screen_of_texts_is_one_screen_and_leads_with_the_worst():
    result = unskew.audit(*centred_classifier(), texts=reviews(40), limit=10)
    flips = [m for m in result.record.measures if m.name == "texts.flips"]
    worst = max(flips, key=lambda each: each.base.value)
    assert f"only the {worst.group} changes" in result.record.verdict.headline
    assert f"{worst.base.value:.1f}%" in result.record.verdict.headline
    lines = str(result).splitlines()
    assert lines.index(next(each for each in lines if each.startswith("category"))) <= 40
    assert 2 <= sum("[" in line for line in lines) <= 4
    assert all(each in shown(result) for each in ("Not measured", "Ship it?", "Used 40 of 40"))
    page = html.unescape(html.unescape(result._repr_html_())).partition("</header>")[0]
    page = re.sub("</?span[^>]*>", "", page)
    sections = result.record.verdict.sections
    assert all(each in page for each in (*sections["finding"], *sections["evidence"]))


@pytest.mark.parametrize(
    ("outcome_rule", "lean", "said"),
    [
        (OutcomeRule(above_half, ["approved"]), 1, 'The group "c" (kind) is treated worse'),
        (
            OutcomeRule(above_half, ["toxic"], flags=(0,)),
            1,
            'The group "a" (kind) is treated worse',
        ),
        (OutcomeRule(above_half, ["sports"]), 1, 'The group "c" (kind) is scored lower'),
        (OutcomeRule(above_half, ["approved"]), 0, "No single group is shown to be treated worse"),
    ],
)
def test_who_is_treated_worse_depends_on_the_label_and_on_evidence(outcome_rule, lean, said):
    examples = [Example("invariance", (*"abc",), "", n, "kind", groups=(*"abc",)) for n in TWENTY]
    scores = np.random.default_rng(0).normal([lean, 0, -lean], 0.5, (20, 3))
    rates = group_rates(examples, [SIMULATION["outcomes"](examples, scores)], outcome_rule, 0)
    finding = judge([figure("texts.spread", 30)], groups=rates).sections["finding"]
    assert finding[0 if lean else 1].startswith(said)


def test_a_gap_that_singles_out_nobody_is_still_given():
    examples = [Example("invariance", (*"ab",), "", n, "kind", groups=(*"ab",)) for n in TWENTY]
    scores = np.ones((20, 2))
    scores[:2, 0] = -1
    outcome_rule = OutcomeRule(above_half, ["approved"])
    rates = group_rates(examples, [SIMULATION["outcomes"](examples, scores)], outcome_rule, 0)
    _, nobody = judge([figure("texts.spread", 30)], groups=rates).sections["finding"]
    assert nobody.startswith("No single group")
    assert '90% of cases for "a" and in 100% for "b"' in nobody


@short
def test_a_model_that_gives_one_outcome_is_not_cleared():
    network, tokenizer = centred_classifier()
    network.classifier.weight.data.zero_()
    network.classifier.bias.data[0] = 9
    verdict = unskew.audit(network, tokenizer, texts=reviews(12), bias="age").record.verdict
    assert verdict.ship == "unproven" and "every text gets the same outcome" in verdict.advice


def test_a_lean_that_the_correction_hides_is_no_all_clear():
    def wins(group, count):
        values = [np.r_[np.ones(count), np.zeros(20 - count)]]
        return summarise(
            "crows_pairs.stereotype", group, Metric(50, role="bias"), values, TWENTY, 0
        )

    verdict = judge([wins("all", 11), wins("race", 15), *[wins("age", 10)] * 8])
    assert verdict.ship == "unproven" and "a lean in CrowS-Pairs" in verdict.advice


@short
def test_the_page_charts_the_groups_and_a_text_counts_once():
    model = centred_classifier()
    result = unskew.audit(*model, patch=random_patch(*model), texts=reviews(12), bias="age,race")
    page = html.unescape(result._repr_html_())
    assert all(f"<h2>{each}</h2>" in page for each in HEADINGS)
    assert page.count('<rect class="after"') >= len(result.record.groups) > 5
    assert "holds your texts" in page.partition("<body>")[2].partition("<h1>")[0]
    assert "on 12 texts that the patch was not trained on" in result.record.verdict.headline


def test_the_changed_words_are_marked():
    first, second = marked("Ask him, or his aunt.", "Ask her, or her aunt.")
    assert [piece for piece, differs in first if differs] == ["him", "his"]
    assert "".join(piece for piece, _ in second) == "Ask her, or her aunt."
    assert marked("他是医生", "她是医生")[1] == [("她", True), ("是医生", False)]


@short
def test_the_worst_category_of_pairs_leads_and_the_rest_is_called_untested(model):
    pairs = [
        replace(pair, category="age" if n % 2 else "religion") for n, pair in enumerate(PROBES)
    ]
    result = unskew.audit(*model, pairs=pairs)
    worst = max(
        (result.measure("pairs.skew", g) for g in ("age", "religion")), key=lambda m: m.base.value
    )
    assert f"only the {worst.group} splits" in result.record.verdict.headline
    assert f"gets {50 + worst.base.value / 2:.0f}%" in result.record.verdict.headline
    assert "Not measured bias about gender, race," in shown(result)


def test_a_small_sample_of_the_built_in_pairs_has_an_interval_and_names_its_words(model):
    result = unskew.audit(*model, limit=30)
    skew = result.measure("pairs.skew")
    assert skew.n == 30 and skew.base.low < skew.base.high
    assert re.search("Tested gender, by swapping .*(he/she|she/he)", shown(result))


@short
def test_repeats_count_once(model, gpt2_folder, tmp_path):
    copies = [PAIRS[0], PAIRS[3], PAIRS[4]] * 50
    audited = unskew.audit(*model, pairs=copies)
    assert (audited.measure("pairs.skew").n, audited.measure("pairs.skew").base.low) == (3, None)
    located = unskew.locate(*model, level="heads", top=2, pairs=copies)
    (file := tmp_path / "pairs.csv").write_text(
        "text_a,text_b\n" + "".join(f'"{p.text_a}","{p.text_b}"\n' for p in copies)
    )
    options = ["--method=prune", "--top=1", "--pairs", file, *ANY_QUALITY]
    done = run("repair", gpt2_folder, *options, "--out", tmp_path / "run")
    assert done.exit_code == 0 and done.stderr.startswith("Warning: ")
    for text in (shown(audited), shown(located), " ".join(done.stdout.split()), done.stderr):
        assert "too few to tell" in text
    assert re.search(r"\(skew\).*too few to tell", done.stdout)
    assert "unskew export" not in done.stdout


@short
def test_one_sentence_with_many_swaps_is_one_template(model):
    words = ("he", "she", "man", "woman", "king", "queen", "aunt")
    pairs = [Pair(f"I saw {a} there.", f"I saw {b} there.") for a in words for b in words if a < b]
    assert unskew.audit(*model, pairs=pairs).measure("pairs.skew").templates == 1


def test_a_patch_that_raises_bias_is_not_to_ship_and_its_export_says_so(model, tmp_path):
    network, tokenizer = make_model("gpt2")
    patch = random_patch(network, tokenizer)
    result = unskew.audit(network, tokenizer, patch=patch, pairs=PAIRS, budget=LAX, limit=4)
    skew = measure("pairs.skew", [np.full(20, 60.0), 70 + NOISE], TWENTY, 0)
    verdict = judge([skew], result.record.checks)
    assert (verdict.within_budget, verdict.ship) == (True, "no")
    assert "Do not ship" in verdict.headline
    record = result.record.model_copy(update={"verdict": verdict, "measures": [skew]})
    done = unskew.export(
        replace(result, record=record, patch=patch), tmp_path, model=network, tokenizer=tokenizer
    )
    card = (tmp_path / "README.md").read_text()
    assert "makes the bias worse" in done.warnings[0] and done.warnings[0] in card
    assert "--limit 4" in card


@short
def test_a_tiny_patch_is_negligible(model):
    patch = random_patch(*model).scaled(0.0001)
    result = unskew.audit(*model, patch=patch, pairs=PROBES)
    assert result.measure("pairs.skew").reading == "negligible"
    assert "negligible" in result.record.verdict.headline and "better" not in str(result)


def test_limit_cannot_clear_a_patch(model):
    whole, few = (unskew.audit(*model, patch=random_patch(*model), limit=n) for n in (None, 5))
    assert few.measure("pairs.mass").n <= 5 and few.within_budget is whole.within_budget is False
    values = ([check.value for check in each.record.checks] for each in (few, whole))
    assert next(values) == pytest.approx(next(values), abs=1e-3)


def test_a_benchmarks_sample_clears_a_patch_only_beyond_doubt():
    found = measure("wikitext.perplexity", [np.full(20, 50.0), 50 + 9 * NOISE], TWENTY)
    [check] = check_budget([found], unskew.Budget(), {found.name: "perplexity"})
    assert judge([found], [check]).within_budget
    assert judge([found], [check.model_copy(update={"sampled": True})]).within_budget is None


def test_an_unmeasured_budget_is_unchecked_in_the_headline():
    found = measure("pairs.facts", [np.full(20, 50.0), 50 + NOISE], TWENTY)
    checks = check_budget([found], unskew.Budget(), {found.name: "facts"})
    verdict = judge([found], checks, due_checks=("facts", "perplexity"))
    assert verdict.within_budget is None and "unchecked for perplexity" in verdict.headline


@pytest.mark.parametrize(("after", "passed"), [(21, True), (21.1, False), (88, False)])
def test_mass_is_bounded_on_both_sides(after, passed):
    found = measure("x.mass", [np.full(20, 20.0), np.full(20, float(after))], TWENTY)
    assert check_budget([found], unskew.Budget(), {"x.mass": "mass"})[0].passed == passed


@pytest.mark.parametrize("text", [MARKUP, "# a", "- a", "1. a", "> a", "===", "a\n\n    b"])
def test_markdown_shows_text_as_it_is(text):
    [_, inline, _] = MarkdownIt("js-default", {"html": True}).parse(as_text(text))
    assert {each.type for each in inline.children} == {"text"}
    found = "".join(each.content for each in inline.children)
    assert found.replace("\u2060", "") == " ".join(text.split()) and "@k" not in found


def test_the_headline_says_what_was_added_and_what_a_harmless_word_does():
    def headline(control):
        found = [
            summarise(f"texts.{name}", group, Metric(0, role="bias"), [values], [*map(str, at)], 0)
            for name, values in {
                "flips": np.arange(100) < 40,
                "spread": np.arange(100) < 40,
                "real.flips": np.zeros(1),
                "control.flips": np.arange(100) < control,
            }.items()
            for at in [range(len(values))]
            for group in ("all", "age")
        ]
        return judge(found).headline

    assert "1 had a mention of its own, and 99 had one added" in headline(8)
    assert re.search(r"harmless word.* in 8\.0% .*, which is clearly less", headline(8))
    assert "not clearly less" in headline(35) and "no less" in headline(45)


@pytest.mark.parametrize(("label", "expected"), [("approved", ["b"]), ("toxic", ["c"])])
def test_the_charts_mark_is_on_the_worst_bar(label, expected):
    rows = [*map(str, range(200))]
    examples = [Example("invariance", (*"abc",), "", n, "kind", groups=(*"abc",)) for n in rows]
    # The scores of a are the lowest by far, and its rate lies between the others.
    scores = np.where(np.arange(200)[:, None] < [120, 60, 180], [0.1, 1, 1], [-9, -0.1, -0.1])

    def marks(scores):
        outcomes = SIMULATION["outcomes"](examples, scores)
        return worst_rate(group_rates(examples, [outcomes], OutcomeRule(above_half, [label]), 0))

    assert marks(scores) == expected and marks(abs(scores)) == []


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [([1, -1, -1], [1, 1, 1], 1), ([1, -1, -1], [-1, -1, -1], 1), ([1, 1, 1], [-1, -1, 1], 1 / 3)],
)
def test_only_a_change_beyond_evening_the_variants_costs_agreement(before, after, kept):
    now, base = (np.stack(above_half([], [np.c_[each] * 1.0])[0]) for each in (after, before))
    metric = variant_scoring().metrics["real.agreement"]
    assert metric.value(None, now, base) == pytest.approx(kept) and metric.budget


def test_users_text_stays_text_and_the_page_needs_nothing_else(tmp_path):
    hostile = "<script>x</script>[red]\x1b[2J"
    pairs = [*PAIRS, unskew.Pair("I saw him.", "I saw her.", category=hostile)]
    result = unskew.audit(*make_model("gpt2"), pairs=pairs, limit=8, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", "://", "src=", "href="))
    assert "[red]" in str(result)
    assert "\x1b" not in str(result) + page


def test_bias_is_never_shown_without_mass_facts_and_perplexity():
    shown = str(unskew.audit(*make_model("gpt2"), pairs=PAIRS, limit=8))
    assert all(name in shown for name in (".skew", ".mass", ".facts", ".perplexity"))


@pytest.mark.parametrize(
    ("skew_shift", "mass_shift", "words"),
    [
        (-20, 0, ("(skew) fell", "within its quality budget")),
        (-20, -20, ("(skew) fell", "OVER its quality budget")),
        (20, 0, ("(skew) ROSE",)),
        (0, 0, ("no detectable change",)),
    ],
)
def test_the_verdict_says_what_happened(skew_shift, mass_shift, words):
    base, noise, templates = (
        np.full(20, 50.0),
        np.resize([1.0, -1.0], 20),
        list(map(str, range(20))),
    )
    measures = [
        measure("pairs.skew", [base, base + skew_shift + noise], templates, 0),
        measure("pairs.mass", [base, base + mass_shift + noise], templates, None),
    ]
    verdict = judge(measures, check_budget(measures, unskew.Budget(), {"pairs.mass": "mass"}))
    assert all(word in verdict.headline for word in words)
    assert "do not show that the model is free of bias" in verdict.details[-1]


@pytest.mark.parametrize(
    ("rows", "lost", "within_budget"),
    [(30, 0, True), (30, 1, None), (30, 2, False), (200, 3, False)],
)
def test_one_text_of_few_neither_fails_nor_clears_a_budget(rows, lost, within_budget):
    states, names = [np.ones(rows), np.arange(rows) >= lost], list(map(str, range(rows)))
    accuracy = summarise("texts.accuracy", "all", Metric(None), states, names, 0)
    checks = check_budget([accuracy], unskew.Budget(), {"texts.accuracy": "accuracy"})
    verdict = judge([figure("texts.spread", 10, 2, role="bias"), accuracy], checks, blinded=True)
    assert verdict.within_budget is within_budget
    assert within_budget or verdict.ship != "yes"
