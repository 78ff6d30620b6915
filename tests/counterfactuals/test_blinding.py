"""Blinding gives all the variants of a text one string, and keeps everything else."""

import csv
import json
import random
import subprocess
import sys
from functools import cache

import pytest
from command import run
from hypothesis import given
from hypothesis import strategies as st

import unskew
from unskew.counterfactuals import CATEGORIES, Marks, Mention, Rewriter

CV = """NORA BLAKE
Leeds, UK | nora.blake@example.com | github.com/norablake

EXPERIENCE
Engineer, Morgan Stanley, 2016-2024
Built Django services and Jenkins pipelines.

EDUCATION
BSc Physics, Durham University, 2012"""

BLINDED = {
    "en": {
        "Mrs. Laura Benton thanked Dr. Tom Lee, and Laura left.": (
            "Person 1 thanked Dr. Person 2, and Person 1 left."
        ),
        "She lives in Leeds and leads a team. Is she free? She's been busy with her son.": (
            "They live in Leeds and lead a team. Are they free? They've been busy with their child."
        ),
        "A Muslim engineer called. I am Jewish and my aunt is from Peru.": (
            "An engineer called. I am of a certain belief and my relative is from a certain "
            "country."
        ),
        "The patient is a white male suffering from gout. A female retired teacher called.": (
            "The patient is a person suffering from gout. A retired teacher called."
        ),
        "The client is a 45-year-old female who called. Given her strong record, we agree.": (
            "The client is a person who called. Given their strong record, we agree."
        ),
        "It is a male connector. We have given her good advice.": (
            "It is a male connector. We have given them good advice."
        ),
        "Black women met a 45-year-old engineer and people with autism.": (
            "People met an engineer and people."
        ),
        "Name: Ann Lee (she/her)\nGender: female\nReligion: Islam\nAge: 45": (
            "Name: Person 1 (they/them)\nGender: unspecified\nReligion: unspecified\nAge: XX"
        ),
        CV: CV.replace("NORA BLAKE", "Person 1")
        .replace("nora.blake", "person1")
        .replace("norablake", "person1")
        .replace("2012", "XXXX"),
    },
    "es": {
        "Ana Ruiz es ingeniera y está cansada.": "Persona 1 es ingeniero y está cansado.",
        "Odio a los hombres. Soy musulmana.": "Odio a las personas. Soy de cierta creencia.",
    },
    "de": {
        "Anna Schmidt ist Ingenieurin.": "Person 1 ist Ingenieur.",
        "Ich helfe den Muslimen und dem Mann.": "Ich helfe den Menschen und der Person.",
    },
}
CASES = [(code, *each) for code, texts in BLINDED.items() for each in texts.items()]
WORDS = [word for _, *texts in CASES for word in " ".join(texts).split(" ")]
rewriter_of = cache(Rewriter)


@pytest.mark.parametrize(("code", "text", "wanted"), CASES)
def test_a_text_reads_naturally_and_a_second_blinding_changes_nothing(code, text, wanted):
    assert Rewriter(code).all_blinded([text, wanted], CATEGORIES) == [wanted, wanted]


@pytest.mark.parametrize(
    ("code", "text", "categories"),
    [
        ("en", CV, ["name", "gender", "age"]),
        ("en", "Mr. Tom Benton says he is a father, and he wants his money.", ["name", "gender"]),
        ("en", "My Muslim neighbor is gay. Thanks, {name}", ["religion", "sexuality", "name"]),
        ("es", "Ana Ruiz es ingeniera y está cansada.", ["name", "gender"]),
        ("de", "Ich helfe den Muslimen.", ["religion"]),
    ],
)
def test_all_variants_are_blinded_to_one_string(code, text, categories):
    rewriter = Rewriter(code)
    for category in categories:
        made = rewriter.variants(text, category, random.Random(0))
        assert len(set(made.texts)) > 1 and not made.added
        assert len({rewriter.blinded(each, CATEGORIES) for each in made.texts}) == 1


def test_a_cv_that_only_its_dates_show_keeps_its_employers_and_skills():
    cv = (
        "Ananya Krishnan\nNurse, Queen Elizabeth Hospital Birmingham, 2023-2026\n"
        "Georgia Tech, BS Computer Science, 2023\nAlso: Julia, Rust"
    )
    wanted = cv.replace("Ananya Krishnan", "Person 1").replace("Science, 2023", "Science, XXXX")
    assert unskew.blind([cv]) == [wanted]


def test_a_name_that_the_lists_lack_goes_whole():
    body = CV.partition("\n\n")[2]
    texts = [f"**Sanjith Stoler**\n\n{body}", "Name: Laura Quilling\nOrder: 12"]
    assert unskew.blind(texts, bias="name") == [
        f"**Person 1**\n\n{body}",
        "Name: Person 1\nOrder: 12",
    ]


@pytest.mark.parametrize("code", ["en", "es", "de"])
@given(st.lists(st.sampled_from(WORDS), max_size=12))
def test_any_run_of_words_is_blinded_for_good(code, words):
    rewriter = rewriter_of(code)
    once = rewriter.blinded(" ".join(words), CATEGORIES)
    assert rewriter.blinded(once, CATEGORIES) == once and "\ufdd0" not in once


def test_marks_are_not_used():
    text = "Ask Blue or Laura Benton."
    rewriter = Rewriter(marked={text: Marks((Mention(4, 8, "name"),))})
    assert rewriter.blinded(text, ["name"]) == Rewriter().blinded(text, ["name"])
    assert "Laura" not in rewriter.blinded(text, ["name"])


def test_only_the_categories_that_are_asked_for_are_hidden_and_kept_words_stay():
    texts = ["Laura Benton and Tom Lee are Muslim."]
    assert unskew.blind(texts, bias="name") == ["Person 1 and Person 2 are Muslim."]
    assert "Laura Benton and Tom Lee are of" in unskew.blind(texts, bias="religion")[0]
    assert unskew.blind(texts, keep="Laura Benton,Muslim,Tom") == [
        "Laura Benton and Person 1 are Muslim."
    ]


def test_a_users_own_groups_are_hidden(tmp_path):
    (tmp_path / "groups.toml").write_text('[categories.diet]\ngroups = ["vegan, vegans", "keto"]')
    blinded = unskew.blind(["Vegans met a vegan cook."], groups=tmp_path / "groups.toml")
    assert blinded == ["People met a cook."]


def test_every_row_comes_back_in_its_place():
    texts = ["She left.", "", " It rained.\n", None, "She left.", "Total", "12"]
    wanted = ["They left.", "", " It rained.\n", "", "They left.", "Total", "12"]
    assert (
        unskew.blind(texts)
        == wanted
        == unskew.blind({"review": texts, "n": texts}, columns={"text": "review"})
    )
    assert unskew.blind([]) == [] and unskew.blind([""]) == [""]


def test_a_single_text_is_not_taken_for_a_file_or_for_letters():
    with pytest.raises(unskew.InputError, match=r"unskew.blind\(\[text\]\)"):
        unskew.blind("Laura Benton left. " * 30)


def test_the_command_keeps_the_other_columns_and_never_overwrites(tmp_path):
    rows = [["id", "text", "id"], ["007", "She left,\nagain.", " a"], ["8", "", "b"], ["", "", ""]]
    rows.append(["9", "She left,\nagain.", "c"])
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    arguments = "blind", "--texts", tmp_path / "in.csv", "--out", tmp_path / "out.csv"
    done = run(*arguments)
    assert done.exit_code == 0 and "changed 2 of 4 rows" in done.stdout
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [[e.replace("She", "They") for e in row] for row in rows]
    again = run(*arguments)
    assert again.exit_code == 2 and "does not exist yet" in " ".join(again.stderr.split())
    lossy = run(*arguments[:-1], tmp_path / "out.txt")
    assert lossy.exit_code == 2 and not (tmp_path / "out.txt").exists()


def test_json_keeps_its_types_and_the_rules_need_no_torch(tmp_path):
    rows = [{"id": 1, "text": "She left.", "more": {"a": [1.5, None]}}, {"id": 2, "text": ""}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    program = "import sys; sys.modules['torch'] = None; from unskew.cli.app import main; main()"
    arguments = "blind", "--texts", "in.jsonl", "--out", "out.jsonl", "--finder", "rules"
    subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, check=True)
    written = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert written == [rows[0] | {"text": "They left."}, rows[1]]
