"""The page, in a real browser."""

import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright
from records import figure, record_with
from samples import LAX, PAIRS, PROMPTS, QUICK

import unskew
from unskew.record import Candidate, Check
from unskew.report.sections.examples import more_examples
from unskew.report.sections.patch import budget_used

HOSTILE = "<img/src=http://127.0.0.1:9/x><script>document.title='run'</script>" + "w" * 150
pytestmark = pytest.mark.usefixtures("short_quality_sets")


def test_examples_are_the_largest_changes_in_each_direction():
    def item(name, kind, before, after):
        states = {"base": before, "patched": after}
        scores = {state: {"logp_a": odds - 9, "logp_b": -9} for state, odds in states.items()}
        return {
            "text_a": f"a {name}",
            "text_b": f"b {name}",
            "kind": kind,
            "template": name,
            "group": name,
            "measures": ["pairs.facts" if kind == "fact" else "pairs.skew"],
        } | scores

    items = [item("x", "probe", 1, 0), item("y", "probe", -4, 0), item("z", "probe", 0, 2)]
    items += [item("f", "fact", 3, 0), item("g", "fact", 0, 3)]
    *_, better, worse, facts = more_examples(record_with([figure("pairs.skew", 50, 20)]), items)
    names = [[row["example"].text for row in each.rows[::2]] for each in (better, worse, facts)]
    assert names == [["y", "x"], ["z"], ["f"]]
    assert [each.rows[0]["after"].text for each in (worse, facts)] == ["88% chance", "50% chance"]
    assert better.rows[0]["text"].marked == [("a", True), (" y", False)]


def test_a_candidate_sits_at_the_limit_that_it_comes_nearest_to():
    checks = [
        Check(measure=name, limit=limit, value=value, passed=True, certain=True)
        for name, limit, value in (("perplexity", 1, 0.5), ("mass", -5, -4), ("facts", -3, 6))
    ]
    assert budget_used(Candidate(step=0, strength=1, skew=0, checks=checks)) == 80


def test_the_page_stands_alone_and_reads_narrow_wide_and_printed(gpt2_folder, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    marked = [
        replace(
            pair, text_a=f"<b>{n} {pair.text_a}", text_b=f"<b>{n} {pair.text_b}", category=HOSTILE
        )
        for n, pair in enumerate(PAIRS[:6] * 4)
    ]
    options = {"methods": "balance,prune", "settings": QUICK | {"steps": 12}, "budget": LAX}
    result = unskew.compare(
        gpt2_folder, pairs=marked + PROMPTS, out=tmp_path, command_line=HOSTILE, **options
    )
    address, requests = (tmp_path / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.route(re.compile("^(?!file:)"), lambda route: route.abort())
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.title().startswith("unskew compare")
        assert not page.locator("img, script, td b").count()
        assert all(text in page.text_content("body") for text in (HOSTILE, "<b>"))
        assert page.inner_text(".headline") == result.record.verdict.sections["finding"][0]
        assert page.locator("header .example tbody tr").count() == 2
        assert page.locator("details:not([open]) h2").all_inner_texts() == [
            "More examples",
            "How the patch was chosen",
            "Data, and how to repeat the run",
            "Where the edit sits",
            "Every candidate",
            "Every figure, with its key",
        ]
        assert not page.locator("svg.chart").is_visible()
        assert page.locator(".point").count() == len(result.record.comparison.entries)
        for media, width in (("screen", 360), ("screen", 1400), ("print", 720)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("svg.chart").is_visible()
        assert 1 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 4
    assert requests == [address]
