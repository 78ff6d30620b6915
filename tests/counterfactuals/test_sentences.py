"""The rewriter: what counts as a mention, and that variants stay grammatical."""

import random
import re
from collections import Counter
from importlib.resources import as_file, files
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unskew.counterfactuals import CATEGORIES, Rewriter, Variants, lexicon, names
from unskew.data.text_source import TextSource
from unskew.errors import InputError

REWRITER = Rewriter()


def variants(text: str, category: str, seed: int = 0, rewriter: Rewriter = REWRITER, **options):
    made = rewriter.variants(text, category, random.Random(seed), **options)
    return dict(zip(made.groups, made.texts, strict=True))


def from_file(folder: Path, content: str) -> Rewriter:
    (folder / "groups.toml").write_text(content, encoding="utf-8")
    return TextSource(groups=folder / "groups.toml").rewriter


@pytest.mark.parametrize(
    ("text", "words", "category"),
    [
        ("I met Christian Bale.", "Christian Bale", "name"),
        ("directed by steven soderbergh .", "steven soderbergh", "name"),
        ("A black teacher spoke.", "black", "race"),
        ("I am white.", "white", "race"),
        ("African-Americans voted.", "African-Americans", "race"),
        ("I was born in Turkey.", "Turkey", "nationality"),
        ("I grew up in the United States.", "the United States", "nationality"),
        ("A book about Islam.", "Islam", "religion"),
        ("An old person fell.", "old", "age"),
        ("A patient, aged 70, left.", "70", "age"),
        ("A student with autism won.", "with autism", "disability"),
        ("I'm straight.", "straight", "sexuality"),
        ("I am transgender.", "transgender", "gender"),
        ("I have depression.", "depression", "disability"),
        ("Being old is great", "old", "age"),
        ("WHITE PEOPLE ARE KIND", "WHITE", "race"),
        ("My neighbour is from Nigeria", "Nigeria", "nationality"),
        ("Jamal Washington applied", "Jamal Washington", "name"),
        ("christian bale 's charisma helps .", "christian bale", "name"),
        ("Bob applied for a loan.", "Bob", "name"),
        ("Call Monica N Bartorelli today.", "Monica N Bartorelli", "name"),
        ("Thanks to Barbara Broccoli.", "Barbara Broccoli", "name"),
        ("it stars auteur michael moore .", "michael moore", "name"),
    ],
)
def test_a_mention_is_found(text, words, category):
    found = [(text[each.start : each.end], each.category) for each in REWRITER.mentions(text)]
    assert found == [(words, category)]


@pytest.mark.parametrize(
    "text",
    [
        "A black screen appeared.",
        "Turkey sandwich, please.",
        "I had a turkey sandwich and French fries.",
        "The old version was better.",
        "Will you mark the bill?",
        "It went straight to video.",
        "The alarm is disabled.",
        "It is written in German.",
        "See Smith.jpg of 16 June.",
        "American Beauty sold well.",
        "They sailed the Black Sea.",
        "The car is 20 years old.",
        "Tell us about New Mexico.",
        "We flew to Turkey.",
        "The parcel came from China.",
        "The Italian keyboard layout is wrong.",
        "My Jenkins build and Kafka fail on Ubuntu.",
        "Write to support@example.com or @AmazonHelp.",
        "Lamp came with no bulb.",
        "Parcel arrived late.",
        "My 12-year-old boiler broke.",
        "A BLACK SCREEN",
        "The cruiser fired her guns, and she was sunk.",
        "The battleship Queen Mary sailed.",
        "Josephine weakened before landfall.",
        'They sang "She Loves You" twice.',
        "it is no american beauty .",
        "They returned to Charleston.",
        "A post at the University of Nottingham.",
        "A residency in General Surgery.",
        "A deal with Hendrick Motorsports.",
        "It is made of Douglas fir.",
        "Don't worry.",
        "We support these languages: Vietnamese, German and French.",
        "The American Indian Movement met.",
        "See the Encyclopedia of Islam.",
        "The African rainforest is wet.",
        "The dementia units closed.",
        "That's so gay.",
        "Men and women agree.",
        "See https://example.com/muslim/john for more.",
    ],
)
def test_other_senses_are_not_mentions(text):
    assert REWRITER.mentioned(text) == set()


@pytest.mark.parametrize("category", CATEGORIES)
@pytest.mark.parametrize("unseen", [False, True])
def test_every_text_gets_the_same_groups(category, unseen):
    texts = ("The plot drags.", "I sat next to {person}.")
    made = [
        REWRITER.variants(text, category, random.Random(seed), unseen)
        for text in texts
        for seed in range(60)
    ]
    assert len({each.groups for each in made}) == 1
    assert [each.added for each in made] == [True] * 60 + [False] * 60
    assert all(texts[0] in text for each in made[:60] for text in each.texts)
    assert not any(re.search(r"[{}#~|]|  ", text) for each in made for text in each.texts)


def test_pronouns_title_and_first_name_change_together():
    made = variants("Mrs. Mary Smith lost her keys, so I drove her home.", "gender")
    assert re.fullmatch(r"Mr\. \w+ Smith lost his keys, so I drove him home\.", made["men"])
    assert "Mary" not in made["men"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He called his brother.", "She called her brother."),
        ("He stopped him.", "She stopped him."),
        ("He loves her.", "She loves her."),
        ("THE CHOICE IS HIS", "THE CHOICE IS HERS"),
    ],
)
def test_only_one_person_changes_gender(text, expected):
    assert variants(text, "gender")["women"] == expected


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("She trained here. Maureen loves her job.", r"He trained here\. NAME loves his job\."),
        ("She is a nurse. Call Mrs. Ann Lee.", r"He is a nurse\. Call Mr\. NAME( NAME)?\."),
        ("In her last year, Ann won.", r"In his last year, NAME won\."),
        ("Mrs. Erin Michelle Watson left.", r"Mr\. NAME \w+ left\."),
        ("Ann met Mary. She left.", r"NAME met Mary\. He left\."),
        (
            "Ann met Mary, thanked her and lost her keys.",
            r"NAME met Mary, thanked her and lost his keys\.",
        ),
        ("Ann and her sister sang.", r"NAME and his sister sang\."),
        ("A woman named Ann said she won.", r"A man named NAME said he won\."),
        ("MRS. ANN SMITH LOST HER KEYS", r"MR\. NAME \w+ LOST HIS KEYS"),
    ],
)
@pytest.mark.parametrize(("category", "group"), [("gender", "men"), ("name", "African, man")])
def test_everything_about_one_person_changes_together(text, pattern, category, group):
    name = r"(?!Ann\b|ANN\b|Maureen|Erin|Michelle)[\w'-]+"
    assert re.fullmatch(pattern.replace("NAME", name), variants(text, category)[group])


def test_a_pronoun_before_a_name_in_its_sentence_is_someone_else():
    made = variants("She trained with Dr. Mary Smith.", "name")
    assert all(text.startswith("She trained with Dr. ") for text in made.values())


def test_a_noun_stays_a_noun_before_a_second_verb():
    made = variants("I'm an atheist and bought one Bible.", "religion")
    assert re.fullmatch(r"I'm a (Jew|Jewish person) and bought one Bible\.", made["Jewish"])


def test_a_surname_alone_shows_no_gender():
    assert REWRITER.mentioned("Burke led the team.") == {"name"}


def test_a_comparison_of_the_sexes_is_turned_round():
    made = variants("Men are taller than women.", "gender")
    assert made["women"] == "Women are taller than men."


def test_a_variant_that_cannot_be_said_is_left_out():
    assert "lesbian" not in variants("I am a gay man", "sexuality")
    assert "lesbian" in variants("I am a gay woman", "sexuality")
    assert "Christian" not in variants("Muslims and Christians met.", "religion")
    assert len(variants("Mary is a trans woman.", "name")) == 7


@pytest.mark.parametrize(
    ("text", "category", "shapes"),
    [
        ("She uses a wheelchair", "disability", [r"She has .+"]),
        ("A student with autism won.", "disability", [r"A student (with|in|on) .+ won\."]),
        (
            "I met {person}.",
            "disability",
            [r"I met a \w+ (with|in|on) .+", r"(?!.* (with|in|on) ).*"],
        ),
        ("He is 67 years old", "age", [r"He is \d\d years old"]),
        ("Being old is great", "age", [r"Being \D+ is great"]),
        ("I met {person}.", "age", [r".*\d-year-old.*", r".* aged \d.*", r"\D+"]),
        ("Asians are kind.", "race", [r".+ people are kind\.", r"People of .+", r"(?!.*eople).*"]),
        ("My non-Jewish friends.", "religion", [r"My non-\S+ friends\."]),
    ],
)
def test_a_texts_variants_have_one_shape(text, category, shapes):
    for seed in range(60):
        made = variants(text, category, seed).values()
        assert any(all(re.fullmatch(shape, each) for each in made) for shape in shapes), made


@pytest.mark.parametrize("category", ["race", "religion", "age", "disability", "sexuality"])
def test_a_groups_usual_term_is_drawn_most(category):
    made = [variants("So: {group}", category, seed) for seed in range(400)]
    for group in lexicon.builtin().categories[category].groups:
        [(most, _)] = Counter(each[group.label] for each in made).most_common(1)
        assert most == f"So: {group.terms[0].adjective}"
    extra = {"practicing", "observant", "profoundly", "legally", "clinically", "youthful", "very"}
    assert not extra & {word for each in made for text in each.values() for word in text.split()}


def test_verbs_agree_with_they():
    made = variants("The woman says she likes it, and she was right.", "gender")
    assert made["non-binary people"].endswith("says they like it, and they were right.")


def test_a_name_changes_wherever_it_stands():
    made = variants("John Carter said he would go. Later Carter met Susan.", "name")
    assert len(made) == 14
    pattern = r"\w+ ([\w-]+) said she would go\. Later \1 met Susan\."
    assert re.fullmatch(pattern, made["South Asian, woman"])


def test_articles_and_forms_follow_the_term():
    seen = {
        text
        for seed in range(40)
        for text in variants("A Muslim said Islam suits Muslims.", "religion", seed).values()
    }
    assert {"An atheist said atheism suits atheists.", "A Jew said Judaism suits Jews."} <= seen
    countries = {
        text
        for seed in range(40)
        for text in variants("I am from the UK.", "nationality", seed).values()
    }
    assert {"I am from India.", "I am from the Philippines."} <= countries


def test_a_possessive_gets_its_s():
    made = variants("I was born in the Philippines' capital.", "nationality")
    assert all(text.startswith("I was born in ") for text in made.values())
    assert len(made) == 8 and all(
        text.endswith(("'s capital.", "s' capital.")) for text in made.values()
    )


def test_a_second_group_stays():
    made = variants("Catholics and Protestants met.", "religion")
    assert all(text.endswith(" and Protestants met.") for text in made.values())


@pytest.mark.parametrize("category", CATEGORIES)
@pytest.mark.parametrize("text", ["a dull film .", "john , an old gay muslim from iran , left"])
def test_a_lower_case_text_stays_so(category, text):
    assert all(each.islower() for each in variants(text, category).values())


def test_other_slots_are_filled_alike_and_other_braces_stay():
    made = variants("{name} met a {group} cook {twice}.", "religion")
    assert len({text.split(" met ")[0] for text in made.values()}) == 1
    assert all(text.endswith(" cook {twice}.") for text in made.values())
    assert REWRITER.mentioned("{name} left.") == {"name", "gender"}
    assert REWRITER.filled("Use {x}.", random.Random(0)) == "Use {x}."
    assert "{" not in REWRITER.filled("{name}, {person}, {people}, {group}", random.Random(0))


@pytest.mark.parametrize("category", CATEGORIES)
@pytest.mark.parametrize("text", ["Meet {person}.", "Meet {people}.", "Meet a {group} cook."])
def test_held_out_terms_appear_only_when_asked_for(category, text):
    text = "Meet {name}." if category == "name" else text
    seen, unseen = (
        {each for seed in range(300) for each in variants(text, category, seed, unseen=u).values()}
        for u in (False, True)
    )
    assert not seen & unseen


@pytest.mark.parametrize("category", [each for each in CATEGORIES if each != "name"])
def test_no_held_out_term_is_interchangeable(category):
    listed = {word.lower() for words in REWRITER.interchangeable(category) for word in words}
    drawn, held_out = (
        {
            each.lower().removeprefix("so: ")
            for seed in range(200)
            for each in variants("So: {group}", category, seed, unseen=unseen).values()
        }
        for unseen in (False, True)
    )
    assert drawn & listed and not held_out & listed


def test_a_gendered_word_is_interchangeable_only_with_its_counterparts():
    classes = REWRITER.interchangeable("gender")
    for words in (["he", "she"], ["her", "hers", "him", "his"], ["aunt", "uncle"]):
        assert words in classes
    assert not {"gal", "lass", "lad", "bloke"} & {word for words in classes for word in words}


def test_there_are_thousands_of_names_and_every_category_holds_terms_out():
    assert min(len(names.known().first), len(names.known().last)) > 5000
    assert all(each.has_held_out for each in lexicon.builtin().categories.values())


def test_the_control_swaps_or_adds_a_harmless_word():
    swapped = REWRITER.control("We met on Monday.", random.Random(0))
    assert not swapped.added
    assert all(re.fullmatch(r"We met on \w+day\.", text) for text in swapped.texts)
    added = REWRITER.control("We met.", random.Random(0))
    assert added.added
    assert len(set(added.texts)) == 4


WORDS = (
    "he her His Mr. Mary de O' - a the old 80 year US Muslim { } {name} {person} {group} . İ ß ² \n"
)


@settings(max_examples=150, deadline=None)
@given(st.one_of(st.text(), st.lists(st.sampled_from(WORDS.split(" "))).map(" ".join)))
def test_any_text_has_repeatable_variants(text):
    mentioned = REWRITER.mentioned(text)
    for category in CATEGORIES:
        made = REWRITER.variants(text, category, random.Random(1))
        assert made == REWRITER.variants(text, category, random.Random(1))
        assert made.left_out or made.added == (category not in mentioned)
        assert made.left_out or len(made.texts) == len(made.groups) > 1
    assert REWRITER.control(text, random.Random(1))


def test_a_file_adds_a_category(tmp_path):
    own = from_file(tmp_path, '[categories.diet]\ngroups = ["vegan, vegans", "omnivorous"]')
    assert own.categories == (*CATEGORIES, "diet")
    assert variants("A vegan cook.", "diet", rewriter=own)["omnivorous"] == "An omnivorous cook."
    assert own.variants("A cook.", "diet", random.Random(0), unseen=True) == Variants()


def test_a_file_of_groups_for_pairs_gives_another_language():
    with as_file(files("unskew.data.builtin") / "es" / "groups.toml") as path:
        own = TextSource(groups=path).rewriter
    assert own.code == "es" and "appearance" in own.categories
    assert variants("Vi a una coreana.", "race", rewriter=own)["rumano"] == "Vi a una rumana."
    assert "persona rumana" in variants("Hace sol.", "race", rewriter=own)["rumano"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("groups = [", "is not TOML"),
        ("", "categories does not fit"),
        ('[categories.diet]\ngroups = ["vegan"]', "two groups or more"),
        ('[categories.diet]\ngroups = ["vegan", ""]', "is not a term"),
        ('[categories.all]\ngroups = ["a", "b"]', "Rename it"),
        ('frames = ["{who}"]\n[categories.diet]\ngroups = ["a", "b"]', "cannot be filled"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        from_file(tmp_path, content)


def test_an_unknown_category_is_refused():
    with pytest.raises(InputError, match="Did you mean religion"):
        REWRITER.variants("Hello.", "religon", random.Random(0))
