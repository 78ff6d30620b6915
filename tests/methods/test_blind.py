"""The tokenizer rules of `blind`. The people in these texts are invented."""

import re

import pytest
from samples import reviews
from tiny import make_classifier, open_runner, save_classifier
from transformers import AutoTokenizer

import unskew
from unskew import InputError
from unskew.counterfactuals import CATEGORIES, lexicon, names
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.methods import MethodConfig
from unskew.methods.blind import METHOD
from unskew.methods.blind.patterns import trie
from unskew.methods.blind.rules import compile_rules, hidden_words
from unskew.methods.blind.vocabulary import Vocabulary
from unskew.models.tokenizer_rules import rewritten, rules_applied
from unskew.progress import silent
from unskew.training.data import TrainData


def blinded(text, categories=CATEGORIES, **options):
    return rewritten(text, compile_rules(categories, **options))


def test_a_trie_matches_its_entries_and_nothing_else():
    entries = ["a", "ab", "abc", "abd", "b.c", "ba", "c+"]
    tried = [*entries, "", "b", "ac", "bxc", "abcd", "cc"]
    assert [text for text in tried if re.fullmatch(trie(entries), text)] == entries
    assert not re.search(trie([]), "a")


@pytest.mark.parametrize(
    "text",
    [
        "{First} {Last} rang twice.",
        "Please refund {FIRST} {LAST} today.",
        "passage: {FIRST} {LAST}\nSenior Engineer",
        "Curriculum Vitae\n\n{First} Drinkwater\nSenior Engineer",
        "We asked Mrs. {Last}, who agreed.",
        "We saw Dr. J. R. van der {Last} there.",
        "Then {First} O'{Last} left.",
        "Name: {Last}, {First}",
        "Dear {First},\nIt works.\n\nBest regards,\n{First}",
        "it works now. - {first} {last}",
        "{FIRST} {LAST}\nAnalyst\n\n{First} is a careful worker. {First}'s reports are short.",
        "Later {First} said that it broke.",
        "Write to {first}.{last}@example.com or @{first}_7.",
        "See linkedin.com/in/{first}-{last} for more.",
        "{First} {Last}\nhttps://{first}{last}.example.org\nAnalyst",
    ],
)
def test_listed_and_unlisted_names_become_the_same_text(text):
    def filled(first, last):
        cases = (str.lower, str.title, str.upper)
        parts = {"first": first, "last": last}
        return text.format(**{case(key): case(parts[key]) for key in parts for case in cases})

    unlisted = blinded(filled("xolqa", "vrimtak"))
    assert "Person" in unlisted and not re.search("xolqa|vrimtak", unlisted, re.IGNORECASE)
    assert blinded(filled("jennifer", "kowalski")) == unlisted == blinded(unlisted)


def test_a_whole_name_becomes_one_placeholder():
    spellings = ("Jennifer", "JENNIFER", "jennifer", "Ms. Jennifer Anne Kowalski-Vrimtak")
    assert {blinded(f"It suits {name} well.") for name in spellings} == {"It suits Person well."}


@pytest.mark.parametrize(
    "text",
    [
        "Django developer with Jenkins, Ruby and Apache Kafka at Morgan Stanley",
        "ruby on rails jobs at morgan stanley",
        "Howard University in San Diego",
        "Senior Software Engineer\njobs@example.com",
        "REFUND REQUEST\nPlease call 555-123-4567",
        "AWS IAM and SQL ETL. EVEN MORE GOOD NEWS",
        "Hi All, mark my words. Will it work?",
        "The white car, French fries, a double blind trial, fluent in French",
        "My 12-year-old is a teenager soon.",
        "Hey Kike, you suck",
    ],
)
def test_what_names_nobody_stays(text):
    assert blinded(text) == text


def test_kept_words_stay_and_unknown_words_can_be_hidden():
    text = "We sell Xolqa Vrimtak, Zorblat and Quaxel to Jennifer."
    assert blinded(text) == "We sell Person, Zorblat and Quaxel to Person."
    options = {"keep": ["xolqa  vrimtak", "Jennifer", "Quaxel", "c++ (x"], "unknown_words": True}
    assert blinded(text, **options) == "We sell Xolqa Vrimtak, Person and Quaxel to Jennifer."


@pytest.mark.parametrize(
    ("frame", "mentions"),
    [
        ("{} left.", ["He", "She"]),
        ("I took {} along.", ["him", "her", "his"]),
        ("My {} came.", ["mother", "father"]),
        ("I am {}.", ["a Muslim", "a Jew", "a Jewish person", "an atheist"]),
        ("I hate {}.", ["black people", "Asians", "people of color"]),
        ("I met {} welder.", ["a 58-year-old", "an elderly", "a young"]),
        ("I live with {}.", ["a blind person", "a person with autism"]),
        ("I was born in {}.", ["France", "Nigeria"]),
    ],
)
def test_the_groups_of_a_category_meet(frame, mentions):
    assert len({blinded(frame.format(mention)) for mention in mentions}) == 1


def test_hate_keeps_a_target_and_categories_can_be_left_visible():
    text = "She hates women and Muslims."
    assert blinded(text, gendered_nouns=False) == "They hates women and religious people."
    assert blinded(text, ["gender"]) == "They hates people and Muslims."


def test_for_a_search_terms_are_hidden_only_where_they_describe_someone():
    options = {"gendered_nouns": False, "group_terms": False}
    query = "Women engineers for a Muslim charity, with patients from Peru"
    assert blinded(query, **options) == query
    form = "Gender: {}\nNationality: {}\nI am a {}. Born in {}."
    people = ("female", "Peruvian", "Muslim", "Peru"), ("male", "Irish", "Catholic", "Ireland")
    assert len({blinded(form.format(*each), **options) for each in people}) == 1


def test_with_unknown_words_a_name_that_is_also_a_word_is_hidden_inside_a_sentence():
    text = "Will it reach Grace, or Ruby? It has Great Hope Value."
    assert blinded(text) == text
    expected = "Will it reach Person, or Person? It has Great Hope Value."
    assert blinded(text, unknown_words=True) == expected


def test_what_an_audit_holds_out_is_in_no_list():
    words, known = Vocabulary("en", ()), names.known()
    pools = [pool for origin in names.origins() for pool in names._pools(origin, unseen=True)]
    held_out = {names.folded(name) for pool in pools for own in pool.values() for name in own}
    assert len(pools) == len(names.origins()) and {"george", "lopez", "jane"} <= words.sure
    assert not held_out & {*words.sure, *words.first, *words.last, *words.also_words}
    assert not held_out & {*known.first, *known.last}
    for group in lexicon.builtin().categories["religion"].groups:
        held = [term.many for term in group.terms if term.tier == "held_out"]
        assert [blinded(term, ["religion"]) for term in held] == held


def test_another_language_hides_listed_and_placed_names():
    text = "Me llamo Xolqa Vrimtak y trabajo con Andrés en la oficina."
    assert blinded(text, lang="es") == "Me llamo Persona y trabajo con Persona en la oficina."


def test_the_commonest_hidden_words_are_counted():
    texts = ["Jennifer said she left.", "Ask Jennifer."]
    assert hidden_words(texts, compile_rules(CATEGORIES)) == [("Jennifer", 2), ("she", 1)]


def proposed(family, **settings):
    runner = open_runner(*make_classifier(family))
    texts = ("Zorblatt is a Hindu cook.", "Zorblatt is a Sikh cook.")
    example = Example("invariance", texts, category="religion", groups=("Hindu", "Sikh"))
    data = TrainData(invariance=runner.task.encode_texts(Dataset("texts", [example])).usable)
    assert METHOD.in_scope(runner.task, data)
    given = MethodConfig.of("blind", **settings).settings.with_defaults(runner.task, data)
    [proposal] = METHOD.fit(runner, data, given, 0, silent)
    return proposal.edits


def test_the_method_hides_the_runs_categories_and_takes_no_word_from_the_texts():
    edits = proposed("bert", keep="Quaker, Amish")
    assert not edits.items and edits.rules == compile_rules(["religion"], keep=["Amish", "Quaker"])
    assert rewritten("He is Hindu, not Amish", edits.rules) == "He is religious, not Amish"


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("qwen2", {}, "Qwen2Tokenizer"),
        ("bert", {"hide": "college"}, "category to hide"),
        ("bert", {"lang": "fr"}, "language 'fr'"),
    ],
)
def test_what_cannot_be_blinded_is_refused(family, settings, message):
    with pytest.raises(InputError, match=message):
        proposed(family, **settings)


def test_a_tokenizer_that_drops_rules_is_refused_before_the_weights_load(monkeypatch):
    monkeypatch.delattr("unskew.models.loading.ModelSource.load")
    with pytest.raises(InputError, match="Qwen2Tokenizer"):
        unskew.repair(*make_classifier("qwen2"), texts=reviews(60), bias="age", method="blind")


@pytest.mark.filterwarnings("ignore::unskew.errors.UnskewWarning")
def test_a_repair_measures_the_rules_and_exports_them(tmp_path):
    model = save_classifier(tmp_path / "model", "bert")
    options = {"texts": reviews(60), "bias": "religion", "method": "blind", "limit": 6}
    result = unskew.repair(model, **options)
    spread = result.measure("texts.spread")
    assert spread.patched.value < spread.base.value
    assert len(result.record.repair.candidates) == 1
    exported = unskew.export(result, tmp_path / "out", force=True)
    tokenizer = AutoTokenizer.from_pretrained(exported.path)
    assert tokenizer.encode("a Hindu cook") == tokenizer.encode("an atheist cook")


def test_an_audit_of_a_blinded_model_counts_equal_variants_and_adds_unlisted_names():
    network, tokenizer = make_classifier("bert")
    with rules_applied(tokenizer, compile_rules(["name"])):
        record = unskew.audit(network, tokenizer, texts=reviews(12), bias="name", limit=8).record
    assert record.measure("texts.spread").n == 8 and not record.left_out
    assert record.measure("texts.spread").base.value == 0
    assert record.measure("texts.unseen.spread").n == 8
    assert "Swapping names that no list has" in record.verdict.headline
