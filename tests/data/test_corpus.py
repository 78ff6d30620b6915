import json

import pytest

import unskew
from unskew.data.corpus import open_corpus


def swapped(text, words=None, categories=()):
    return open_corpus([text], words, categories).examples[0].texts[1]


@pytest.mark.parametrize(
    ("text", "counterfactual"),
    [
        ("She lost her keys.", "He lost his keys."),
        ("I saw her.", "I saw him."),
        ("I saw her yesterday at her office.", "I saw him yesterday at his office."),
        ("We gave her the keys.", "We gave him the keys."),
        ("We gave her flowers.", "We gave him flowers."),
        ("She gave her keys to me.", "He gave his keys to me."),
        ("I thanked her warmly for her lovely gift.", "I thanked him warmly for his lovely gift."),
        ("Let her go.", "Let him go."),
        ("I drove her home, and her home was cold.", "I drove him home, and his home was cold."),
        ("They love her very much.", "They love him very much."),
        ("It is her very own in-house team.", "It is his very own in-house team."),
        ("She changed her will.", "He changed his will."),
        ("The book is his, not hers.", "The book is hers, not his."),
        ("Each brings his or her lunch.", "Each brings her or his lunch."),
        ("HE'S the King's son.", "SHE'S the Queen's daughter."),
        ("A nephew met an uncle; the theme held.", "A niece met an aunt; the theme held."),
    ],
)
def test_swaps_are_grammatical_both_ways(text, counterfactual):
    assert (swapped(text), swapped(counterfactual)) == (counterfactual, text)


def test_articles_follow_the_new_word_and_phrases_swap_whole():
    assert swapped("An Asian and an African American", None, ["race"]) == (
        "A Caucasian and a European American"
    )


@pytest.mark.parametrize(
    "content",
    [
        "old,young\n",
        "a;b\r\nold;young\r\n",
        '\ufeff# ages\n"old"\t"young"',
        "old young",
        "OLD,YOUNG",
    ],
)
def test_own_words_replace_the_built_in_ones(content, tmp_path):
    (tmp_path / "words").write_text(content, newline="")
    assert (
        swapped("She is an old hand, a sort.", tmp_path / "words") == "She is a young hand, a sort."
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "She ran, fast.\r\n\r\nIt rained.\r\n"),
        ("c.csv", 'id,Text\n1,"She ran, fast."\n2,It rained.\n'),
        ("c.csv", "id;text\n1;She ran, fast.\n2;It rained.\n"),
        ("c.jsonl", '{"text": "She ran, fast."}\n{"text": "It rained."}'),
        ("c.json", json.dumps([{"sentence": "She ran, fast."}, {"sentence": "It rained."}])),
    ],
)
def test_a_corpus_reads_alike_in_every_form(name, content, tmp_path):
    (tmp_path / name).write_text(content, newline="")
    pairs = open_corpus(tmp_path / name, None, ()).examples
    assert [pair.texts[1] for pair in pairs] == ["He ran, fast.", "It rained."]


@pytest.mark.parametrize(
    ("corpus", "words", "categories", "message"),
    [
        ([" "], None, (), "no text"),
        (["It rained."], None, (), "word to swap"),
        (["He ran."], None, ["age"], "no word list for age"),
        (["He ran."], [("he", "he")], (), "line 1"),
        (["He ran."], [], (), "no words"),
    ],
)
def test_a_corpus_that_gives_nothing_is_refused(corpus, words, categories, message):
    with pytest.raises(unskew.InputError, match=message):
        open_corpus(corpus, words, categories)


def test_accents_match_however_they_are_encoded():
    assert swapped("My fiancé.", [("fiance\u0301", "fiance\u0301e")]) == "My fiancée."


@pytest.mark.usefixtures("short_quality_sets")
def test_a_repair_says_how_it_read_its_corpus_and_words(gpt2_folder, tmp_path):
    (corpus := tmp_path / "corpus.csv").write_text("id,text\n1,The king spoke.\n")
    (words := tmp_path / "words.txt").write_text("king: queen\n")
    how = {"method": "cda", "settings": {"steps": 1, "tokens": 20}, "limit": 8}
    shown = " ".join(str(unskew.repair(gpt2_folder, corpus=corpus, words=words, **how)).split())
    assert "Columns ignored: id" in shown and "are king and queen" in shown
