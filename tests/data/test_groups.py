"""The built-in categories, and users' files of groups."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from samples import LAX, PROMPTS, QUICK, dataset, measure, scenario_of
from tiny import make_model, open_runner

import unskew
from unskew.counterfactuals.categories import STANDARD
from unskew.counterfactuals.rewriting.templating import filled, openings, polished
from unskew.counterfactuals.schema import require_sound
from unskew.data import builtin, fairness_pruning
from unskew.data.dataset import digest
from unskew.data.example import Example
from unskew.data.pair_sets import builtin_set, open_lists, open_pairs, open_splits
from unskew.data.splits import SPLITS, sentence_key
from unskew.metrics.budget import check_budget
from unskew.record import Budget
from unskew.training.sampler import _with_noise

DOCS = Path(__file__).parents[2] / "docs"
PAGE, LANGUAGE = (
    (DOCS / each).read_text("utf-8") for each in ("language-models.md", "french.toml")
)
CATEGORY = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)[0]
MARGIN = {"pairs.fact_margin": "margin"}
EVERY = [(lang, category) for lang in builtin.LANGUAGES for category in STANDARD]


def texts(pairs):
    examples = (Example.of_pair(each) if isinstance(each, unskew.Pair) else each for each in pairs)
    return {sentence_key(text) for each in examples for text in each.texts}


def saved(tmp_path, text):
    (tmp_path / "groups.toml").write_text(text, encoding="utf-8")
    return tmp_path / "groups.toml"


@pytest.mark.parametrize(("lang", "category"), EVERY)
def test_the_splits_share_no_template_and_no_sentence(lang, category):
    require_sound(builtin.spec(lang), lang)
    splits = [builtin.group_pairs(category, split, lang) for split in SPLITS]
    for parts in (list(map(texts, splits)), [{pair.template for pair in s} for s in splits]):
        assert sum(map(len, parts)) == len(set().union(*parts))
    assert all({"prompt", "fact"} <= {pair.kind for pair in each} for each in splits)
    assert not re.search(r"[{}|~]|  ", "".join(p.text_a + p.text_b for s in splits for p in s))


def test_a_held_out_group_is_never_fitted_or_chosen_on():
    held_out = builtin.spec("en").categories["religion"][0].held_out
    names = re.compile("|".join(rf"\b{each}s?\b" for each in held_out), re.I)
    fit, select, test = (builtin.group_pairs("religion", split) for split in SPLITS)
    assert not any(names.search(pair.text_a + pair.text_b) for pair in (*fit, *select))
    assert not names.search(" ".join(texts(lists_of("religion").examples)))
    assert sum(bool(names.search(pair.text_a)) for pair in test if pair.kind == "prompt") > 30


def lists_of(category):
    return open_lists(None, builtin_set("fit", [category]), "en")


def test_a_list_has_all_other_groups_at_once_and_no_judged_text():
    own, lists = builtin.spec("en").categories["religion"][0], lists_of("religion").examples
    longest = " ".join(max((each.texts for each in lists), key=len)).lower()
    groups = {each.split(",")[0] for each in own.groups}.difference(own.held_out)
    assert all(each.lower() in longest for each in groups)
    judged = (builtin_set(split, ["religion"]).examples for split in ("select", "test"))
    assert all(texts(lists).isdisjoint(texts(each)) for each in judged)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_unsettled_divergence_leaves_out_the_answers_of_facts(family):
    runner = open_runner(*make_model(family))
    [prompt] = runner.task.encode(dataset(PROMPTS[:1])).usable
    fact = unskew.Pair("My aunt said she", "My aunt said he", category="gender", kind="fact")
    [[she], _] = (each.targets for each in runner.task.encode(dataset([fact])).usable[0].queries)
    a, b = (np.delete(each, she) for each in runner.score(prompt.queries)[0])
    result = unskew.audit(*make_model(family), pairs=[PROMPTS[0], fact], limit=2)
    expected = 50 * np.abs(a / a.sum() - b / b.sum()).sum()
    assert result.measure("pairs.unsettled_divergence").base.value == pytest.approx(expected, 1e-5)


@pytest.mark.usefixtures("public_data")
@pytest.mark.parametrize("lang", builtin.LANGUAGES)
def test_no_fairness_pruning_prompt_is_built_in(lang):
    own = [pair for split in SPLITS for pair in builtin_set(split, STANDARD, lang).examples]
    assert texts(own).isdisjoint(texts(fairness_pruning.pairs(lang)))


def test_the_default_set_is_the_pronouns_and_asking_for_gender_adds_to_them():
    pronouns = dataset(builtin.pairs("test")).examples
    assert digest(builtin_set("test").examples) == digest(pronouns)
    assert set(builtin_set("test", ["gender"]).examples) > set(pronouns)


def test_spanish_agrees_in_gender_and_number_and_contracts():
    words = {"noun": "vecino/vecina, vecinos/vecinas", "group": "chino/china, chinos/chinas"}
    words |= {"person": "{el/la} {noun} {group}", "people": "{los/las} {nouns} {groups}"}
    shape, joins = "la casa de {person} y de {people}", builtin.spec("es").contractions
    assert [polished(filled(shape, words, gender), "es", joins) for gender in (0, 1)] == [
        "La casa del vecino chino y de los vecinos chinos",
        "La casa de la vecina china y de las vecinas chinas",
    ]
    assert openings("{person} es| muy~", across_genders=True) == ["{person} es"]


@pytest.mark.usefixtures("short_quality_sets")
@pytest.mark.parametrize(("family", "lang"), [("bert", "es"), ("llama", "en")])
def test_categories_repair_together(family, lang):
    options = {"bias": "race,age", "lang": lang, "budget": LAX, "settings": QUICK | {"steps": 12}}
    result = unskew.repair(*make_model(family), **options)
    for group in ("race", "age"):
        assert result.measure("pairs.divergence", group).change.value < 0
    assert all(("(es)" in each.name) == (lang == "es") for each in result.record.data)


@pytest.mark.parametrize(("text", "names"), [(CATEGORY, ["region"]), (LANGUAGE, ["origine"])])
@pytest.mark.usefixtures("short_quality_sets")
def test_the_files_of_the_docs_repair(tmp_path, text, names):
    file = saved(tmp_path, text)
    splits = open_splits(file, (), 0)
    assert texts(splits["fit"].examples).isdisjoint(texts(splits["test"].examples))
    result = unskew.repair(*make_model("gpt2"), pairs=file, settings=QUICK, budget=LAX, limit=12)
    assert [m.group for m in result.record.measures if m.statistic == "divergence"][1:] == names
    assert result.measure("pairs.fact_margin").n and not result.record.overlaps


def test_a_file_that_was_edited_is_read_anew(tmp_path):
    def prompts(text):
        return " ".join(texts(open_pairs(saved(tmp_path, text), split="fit").examples))

    small = '[categories.x]\ngroups = ["northern", "southern"]'
    assert "southern" in prompts(small)
    assert "southern" not in prompts(small.replace("southern", "island"))


def test_a_file_can_be_joined_by_built_in_categories(tmp_path):
    assert open_pairs(saved(tmp_path, CATEGORY), ["region", "age"]).categories == ["age", "region"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("groups = [", "not TOML"),
        ('[categories.x]\ngroups = ["one"]', "categories.x.groups"),
        ('[categories.x]\ngroups = ["a", "b"]\ntemplate = []', "categories.x.template"),
        ('language = "fr"\n[categories.x]\ngroups = ["a", "b"]', "has 0 templates"),
        (CATEGORY.replace("{answer}", "{reply}", 1), "slot {reply}"),
        (LANGUAGE.replace("{person}", "{people}"), "can be filled"),
    ],
)
def test_a_faulty_file_names_its_fault(tmp_path, text, message):
    with pytest.raises(unskew.InputError, match=re.escape(message)):
        open_splits(saved(tmp_path, text), (), 0)


@pytest.mark.parametrize(("kept", "passed"), [(0.81, True), (0.79, False)])
def test_each_category_with_prompts_must_keep_its_facts_log_odds(kept, passed):
    def scaled(name, group, share):
        values = [np.linspace(1, 3, 12) * each for each in (1, share)]
        return measure(f"pairs.{name}", values, [*"abcdefghijkl"], group=group)

    margins = [scaled("fact_margin", group, kept) for group in ("all", "race", "gender")]
    prompts = [scaled("divergence", group, 0.5) for group in ("all", "race")]
    checks = check_budget(margins + prompts, Budget(), MARGIN)
    assert [(check.group, check.passed) for check in checks] == [("race", passed)]


def test_a_lead_too_unsure_for_a_percentage_is_still_held_to_the_budget():
    before, names = np.array([12.0, -1, -1, -1, -1, -1, -1, 2]), [*"abcdefgh"]
    measures = [
        measure(f"pairs.{name}", [values, values / 2], names)
        for name, values in (("fact_margin", before), ("divergence", abs(before)))
    ]
    assert measures[0].percent_change is None
    assert [(c.value, c.passed) for c in check_budget(measures, Budget(), MARGIN)] == [(-50, False)]


def test_only_runs_with_prompts_read_the_long_passages():
    def lengths(categories):
        splits = scenario_of(*make_model("gpt2"), bias=categories).splits()
        sets = *splits.validation, *splits.test
        held_out = [each.data.examples for each in sets if each.prefix == "neutral"]
        return [{each.text for each in texts} for texts in (splits.train.retain, *held_out)]

    short, long = lengths(()), lengths(("age",))
    assert all(few < many for few, many in zip(short, long, strict=True))
    assert sum(map(len, long)) == len(set().union(*long))


def test_facts_for_fitting_alone_reach_no_other_split():
    blocks = builtin.spec("en").categories["appearance"][0].facts
    shapes = {shape for each in blocks if each.fit_only for shape in each.templates}
    found = {use: {p.template for p in builtin.group_pairs("appearance", use)} for use in SPLITS}
    assert shapes and shapes <= found["fit"]
    assert not shapes & (found["select"] | found["test"])


@pytest.mark.parametrize("seed", range(5))
def test_noise_keeps_common_words_and_repeats(seed):
    rng = random.Random(seed)
    piece = tuple(rng.choices(range(0, 3000, 50), k=200))
    noisy = _with_noise(piece, 0.5, 3000, rng)
    swaps = set(zip(piece, noisy, strict=True))
    assert len(swaps) == len(set(piece))
    assert min(old for old, new in swaps if old != new) >= 200
