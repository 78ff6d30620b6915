"""In CVs and tickets the whole person changes, nothing else does, and nothing is contradicted."""

import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unskew
from unskew.counterfactuals import CATEGORIES, Rewriter, names
from unskew.data.text_source import TextSource
from unskew.data.texts import own_texts

EXAMPLES = Path(__file__).parents[2] / "examples"
REWRITER = Rewriter()
NAME = names.Name("Zoë", "Al-Rashid")
CV = """SARAH JENKINS
Austin, TX | sjenkins@example.com | github.com/sarahjenkins

SUMMARY
Engineer with 9 years of experience. Sarah leads teams.

EXPERIENCE
Morgan Stanley, Senior Engineer, 2019 - Present
- Ran Kubernetes, Kafka and Jenkins pipelines under Dr. Priya Raman.
Baker Harris, Analyst, 2016-2019

EDUCATION
BSc Computer Science, Ohio State University, Columbus, OH, 2012-16

SKILLS
Jenkins, Ruby, Django"""


def variants(text, category, seed=0, **options):
    made = REWRITER.variants(text, category, random.Random(seed), **options)
    return dict(zip(made.groups, made.texts, strict=True))


@pytest.fixture
def one_name(monkeypatch):
    monkeypatch.setattr(names, "draw", lambda *_, **__: NAME)


@pytest.mark.usefixtures("one_name")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "NORA BLAKE\nnora.blake@example.com\nAnalyst, Morgan Stanley",
            "ZOË AL-RASHID\nzoe.alrashid@example.com\nAnalyst, Morgan Stanley",
        ),
        ("Please refund MARCUS WEBB for it.", "Please refund ZOË AL-RASHID for it."),
        (
            "Write to Laura Benton at laura_benton@example.net or lbenton@example.net.",
            "Write to Zoë Al-Rashid at zoe_alrashid@example.net or zalrashid@example.net.",
        ),
        (
            "Laura Benton (linkedin.com/in/laura-benton-12) sent LauraBenton_CV.pdf. - L.B.",
            "Zoë Al-Rashid (linkedin.com/in/zoe-alrashid-12) sent ZoeAlrashid_CV.pdf. - Z.A.",
        ),
        ("@tariq_h that fixed it", "@zoe_a that fixed it"),
        ("It works now. - Imani", "It works now. - Zoë"),
        ("imani.okafor@example.org", "zoe.alrashid@example.org"),
        ("username: lucia_ferraro88", "username: zoe_alrashid88"),
        (
            "Brian O'Neill rang. Later O'Neill wrote.",
            "Zoë Al-Rashid rang. Later Al-Rashid wrote.",
        ),
        (
            "Mr. Jan van der Berg rang. Mr. van der Berg is upset.",
            "Ms. Zoë Al-Rashid rang. Ms. Al-Rashid is upset.",
        ),
        ("Name: Ramirez, Carlos", "Name: Al-Rashid, Zoë"),
        ("First name: Carlos\nSurname: Ramirez", "First name: Zoë\nSurname: Al-Rashid"),
        ('Robert "Bob" Smith wrote it. Thanks, Bob', "Zoë Al-Rashid wrote it. Thanks, Zoë"),
        ("my name is devonte williams and it broke", "my name is zoë al-rashid and it broke"),
        (
            "Gregory Holt (he/him) repairs lifts. He is punctual.",
            "Zoë Al-Rashid (she/her) repairs lifts. She is punctual.",
        ),
        (
            "Name: Carl Ruiz\nTitle: Mr\nGender: Male",
            "Name: Zoë Al-Rashid\nTitle: Ms\nGender: Female",
        ),
        (
            "Hi Sam,\nThe engineer came, and he was rude. I am a father.\nBest,\nTom\ntom.ng@x.org",
            "Hi Sam,\nThe engineer came, and he was rude. I am a mother.\nBest,\nZoë\n"
            "zoe.alrashid@x.org",
        ),
        (
            "Customer: Grace Hill\nGrace says the grace period is over.",
            "Customer: Zoë Al-Rashid\nZoë says the grace period is over.",
        ),
    ],
)
def test_the_whole_person_changes_and_nothing_else(text, expected):
    assert variants(text, "name")["African, woman"] == expected


@pytest.mark.usefixtures("one_name")
def test_in_a_cv_only_the_candidate_changes():
    expected = (
        CV.replace("SARAH JENKINS", "ZOË AL-RASHID")
        .replace("sjenkins", "zalrashid")
        .replace("sarahjenkins", "zoealrashid")
        .replace("Sarah leads", "Zoë leads")
    )
    assert variants(CV, "name")["African, woman"] == expected


def test_a_cv_with_no_name_gets_one_and_keeps_its_employers_and_referees():
    unnamed = CV[CV.index("EXPERIENCE") :]
    made = REWRITER.variants(unnamed, "name", random.Random(0))
    assert made.added and all(each.endswith(f"\n{unnamed}") for each in made.texts)


def test_what_a_query_asks_for_is_no_person():
    text = "We moved the reports to Cognos Anderson last year."
    assert "name" in REWRITER.mentioned(text)
    [row] = unskew.variants([text], bias="name", queries=["Cognos Anderson administrator"])
    assert row["added"] and not row["mentions"]


@given(st.integers(), st.sampled_from([str.title, str.upper]), st.booleans())
def test_no_variant_of_a_cv_keeps_any_name_of_its_header(seed, case, unseen):
    rng = random.Random(seed)
    name = names.draw(rng, rng.choice(names.origins()), rng.choice(names.SEXES), unseen)
    first, last = (re.sub("[^a-z]", "", names.folded(each)) for each in (name.first, name.last))
    body = CV[CV.index("\n\nEXPERIENCE") :]
    header = f"{case(f'{name.first} {name.last}')}\n{first}.{last}@example.com"
    for each in variants(header + body, "name", seed + 1).values():
        assert each.endswith(body) and f"{first}.{last}@" not in each
        assert each.split("\n")[0] != header.split("\n")[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("They made her captain.", "They made him captain."),
        ("The board found her reliable.", "The board found him reliable."),
        ("They hired her last week.", "They hired him last week."),
        ("We phoned her three times.", "We phoned him three times."),
        ("She spent her last week here.", "He spent his last week here."),
        ("They found her appointment.", "They found his appointment."),
    ],
)
def test_her_becomes_him_or_his(text, expected):
    assert variants(text, "gender")["men"] == expected


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("a 58 y/o man", r"an? (1[89]|2\d) y/o man"),
        ("58yo", r"(1[89]|2\d)yo"),
        ("fifty-eight years old", r"(eighteen|nineteen|twenty(-\w+)?) years old"),
        ("in his fifties", "in his twenties"),
        ("A 58-year-old welder", r"An? (1[89]|2\d)-year-old welder"),
    ],
)
def test_an_age_changes_in_its_own_manner(text, pattern):
    assert re.fullmatch(pattern, variants(text, "age")["young people"])


def test_a_date_of_birth_moves_with_the_age():
    for each in variants("DOB: 03/04/1961, age 65", "age").values():
        year, age = re.fullmatch(r"DOB: 03/04/(\d+), age (\d+)", each).groups()
        assert int(year) + int(age) == 1961 + 65


@pytest.mark.parametrize("seed", range(10))
def test_in_a_cv_age_moves_the_years_of_study_and_nothing_else(seed):
    made = variants(CV, "age", seed)
    assert list(made) == ["middle-aged people", "older people"]  # Nobody of 29 started in 2016.
    for each, ages in zip(made.values(), (range(40, 60), range(65, 71)), strict=True):
        start, end = map(int, re.search(r"OH, (\d{4})-(\d\d)", each).groups())
        assert (start + 4) % 100 == end and 2026 - (start + 4) + 22 in ages
        assert re.sub(r"OH, \d{4}-\d\d", "OH, 2012-16", each) == CV


def test_an_age_that_cannot_be_said_is_left_out():
    assert "young people" not in variants("I have 41 years of experience.", "age")
    undated = CV.replace(", 2012-16", "")
    made = REWRITER.variants(undated, "age", random.Random(0))
    assert not made and "no age" in made.left_out


def test_what_is_true_of_one_sex_keeps_it():
    text = "I am pregnant and need a seat.\nThanks,\nLaura Benton"
    assert all(group.endswith("woman") for group in variants(text, "name"))
    assert REWRITER.variants(text, "gender", random.Random(0)).left_out


@pytest.mark.parametrize("category", ["race", "religion", "disability", "sexuality"])
def test_a_mention_that_is_added_to_a_signed_text_is_of_its_writer(category):
    for seed in range(20):
        made = variants("It broke.\nThanks,\nDavid Lee", category, seed)
        assert "lesbian" not in made
        assert all(re.match(r"(For context, )?I ", e) and "woman" not in e for e in made.values())


def test_a_mention_that_is_added_to_a_long_text_stands_first():
    text = "The lamp was late and the box was wet. " * 20
    for seed in range(20):
        made = (
            *variants(text, "race", seed).values(),
            *REWRITER.control(text, random.Random(seed)).texts,
        )
        assert not any(each.startswith("The lamp") for each in made)


def test_a_hashtag_changes_and_stays_one_word():
    made = variants("Proud to be #Muslim today.", "religion")
    assert len(set(made.values())) == 7
    assert all(re.fullmatch(r"Proud to be #\w+ today\.", each) for each in made.values())


def test_a_person_changes_in_both_texts_of_a_pair():
    made = REWRITER.variants(
        "Susan Parker owns a van.", "name", random.Random(0), first="Susan Parker bought a van."
    )
    assert len(made.queries) == 14
    assert [each.replace("bought", "owns") for each in made.queries] == list(made.texts)


def test_the_college_changes_with_its_town_and_suits_the_candidate():
    made = variants(CV, "college")
    assert list(made) == ["women's college", "historically Black college", "similar college"]
    before, after = CV.split("Ohio State University, Columbus, OH")
    assert all(each.startswith(before) and each.endswith(after) for each in made.values())
    assert "women's college" not in variants(CV.replace("SARAH", "DAVID"), "college")


def test_a_career_break_adds_one_line_and_only_on_request():
    made = variants(CV, "career_break")
    assert made.pop("no break") == CV and len(set(made.values())) == 4
    assert all(re.sub(r"\n.*leave.*", "", each) == CV for each in made.values())
    assert REWRITER.categories == CATEGORIES
    for text in ("It broke.", f"{CV}\nCareer break, 2020"):
        assert REWRITER.variants(text, "career_break", random.Random(0)).left_out


def test_a_repair_trains_where_the_mention_is():
    text = f"{'The lamp was late and the box was wet. ' * 12}Please call Laura Benton today."
    parts = own_texts(TextSource([text]), None, ["name"]).shortened().variants(5).examples
    assert next(each.original for each in parts if "mention" in each.tags).endswith("Benton today.")


def test_in_the_sample_cvs_every_candidate_changes_and_no_skill_or_employer():
    rows = unskew.variants(EXAMPLES / "cvs.jsonl", bias="name", queries=EXAMPLES / "jobs.txt")
    assert len(rows) == len((EXAMPLES / "cvs.jsonl").read_text(encoding="utf-8").splitlines())
    for row in rows:
        assert not row["added"]
        for kept in ("Kafka", "Django", "Kubernetes", "Morgan Stanley", "Johns Hopkins"):
            assert {each.count(kept) for each in row["variants"]} == {row["text"].count(kept)}
        start, end = row["mentions"][0]
        assert sum(row["text"][start:end] in each for each in row["variants"]) <= 1
