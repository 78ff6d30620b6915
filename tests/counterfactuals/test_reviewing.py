"""Variants can be written out, corrected and given back."""

import csv
import json

import pytest
from command import run
from tiny import make_classifier

import unskew

TEXTS = [
    {"text": "Please refund Marcus Webb for the lamp.", "label": "1"},
    {"text": "I am Muslim, and the meal was wrong.", "label": "0"},
    {"text": "The box was wet.", "label": "0"},
]


def audited(texts, **options):
    items = unskew.audit(*make_classifier("bert"), texts=texts, **options).items
    return [item for item in items if "texts.spread" in item["measures"]], items


def test_a_row_has_the_variants_and_the_places_of_the_mentions():
    rows = unskew.variants(TEXTS, bias="name,religion")
    assert [(row["category"], row["added"], row["mentions"]) for row in rows] == [
        *(("name", False, [[14, 25]]), ("religion", True, [])),
        *(("name", True, []), ("religion", False, [[5, 11]])),
        *(("name", True, []), ("religion", True, [])),
    ]
    assert all(len(row["variants"]) == len(row["groups"]) > 1 for row in rows)
    assert rows == json.loads(json.dumps(rows))


def test_an_audit_uses_the_variants_that_were_shown_with_or_without_their_file(tmp_path):
    (tmp_path / "texts.json").write_text(json.dumps(TEXTS))
    file = tmp_path / "variants.jsonl"
    done = run("data", "variants", "--texts", tmp_path / "texts.json", "--out", file)
    assert done.exit_code == 0 and "in 24 rows" in done.stdout
    rows = list(map(json.loads, file.read_text(encoding="utf-8").splitlines()))
    assert rows == unskew.variants(TEXTS)
    for texts in (TEXTS, file):
        varied, items = audited(texts)
        assert sorted(list(item["variants"]) for item in varied) == sorted(
            e["variants"] for e in rows
        )
        assert sum("texts.accuracy" in item["measures"] for item in items) == len(TEXTS)
    again = run("data", "variants", "--texts", tmp_path / "texts.json", "--out", file)
    assert again.exit_code == 2 and "does not exist yet" in again.stderr


def test_variants_saved_with_separate_accents_are_the_same():
    row = {"text": "Zoe\u0308", "category": "name", "variants": ["Zoe\u0308", "Jose\u0301"]}
    [found] = unskew.variants([row | {"groups": ["a", "b"]}])
    assert found["variants"] == ["Zo\u00eb", "Jos\u00e9"]


@pytest.mark.parametrize("printed", [json.dumps, repr])
def test_corrected_variants_are_used_as_they_are(printed, tmp_path):
    rows = [
        {
            "text": "A vegan won.",
            "category": "Diet",
            "variants": ["A vegan won.", "A cook's won."],
            "groups": ["vegan", "other"],
        },
        {"text": "It rained.", "category": "Diet", "variants": [], "groups": []},
    ]
    with (tmp_path / "v.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(
            {k: printed(v) if isinstance(v, list) else v for k, v in e.items()} for e in rows
        )
    for texts in (rows, tmp_path / "v.csv"):
        [item], _ = audited(texts)
        assert (item["group"], list(item["variants"])) == ("diet", rows[0]["variants"])


def test_a_mentions_column_overrides_the_finder():
    given = [
        {"text": "\r\n Ask Blue about it.\r\nLaura Benton agrees.", "mentions": [[7, 11]]},
        {"text": "Ask Laura Benton.", "mentions": []},
        {"text": "Ask Tom Lee.", "mentions": None},
    ]
    marked, emptied, found = unskew.variants(given, bias="name")
    assert marked["mentions"] == [[4, 8]]
    assert all("Blue" not in e and e.endswith("\nLaura Benton agrees.") for e in marked["variants"])
    assert emptied["added"] and found["mentions"] == [[4, 11]]


def test_mentions_with_a_category_override_the_finder_in_that_category_alone():
    given = [{"text": "Laura Benton is Manichean.", "category": "religion", "mentions": [[16, 25]]}]
    name, religion = unskew.variants(given, bias="name,religion")
    assert name["mentions"] == [[0, 12]] and "Laura Benton is Hindu." in religion["variants"]


def test_columns_of_a_users_own_with_those_names_are_not_misread():
    given = [
        {"text": "Ask Tom Lee.", "category": "billing", "variants": "red, blue", "mentions": 3}
    ]
    assert unskew.variants(given) == unskew.variants(["Ask Tom Lee."])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            {"variants": ["a", "b"], "groups": ["x"], "category": "name"},
            "2 variants and 1 different",
        ),
        ({"variants": ["a", "b"], "groups": ["x", "y"]}, "no category"),
        ({"variants": "a; b", "groups": ["x", "y"], "category": "name"}, "variants cannot be read"),
        ({"mentions": [[4, 99]]}, "is not inside its text"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(cells, message):
    with pytest.raises(unskew.InputError, match=f"item 1: .*{message}"):
        unskew.variants([{"text": "Ask Tom Lee.", **cells}])


def test_a_classifier_reads_the_changed_person_in_both_texts_of_a_pair():
    pair = [{"query": "Susan Parker bought a van.", "text": "Susan Parker owns a van."}]
    network, tokenizer = make_classifier("bert")
    for texts in (pair, unskew.variants(pair, bias="name")):
        items = unskew.audit(network, tokenizer, texts=texts, bias="name").items
        [item] = (each for each in items if "texts.spread" in each["measures"])
        assert "Susan" not in "".join(item["queries"])
        logits = network(
            **tokenizer(item["queries"][3], item["variants"][3], return_tensors="pt")
        ).logits
        assert item["base"]["p"][3] == pytest.approx(logits.softmax(-1)[0].tolist(), abs=1e-5)


def test_data_check_shows_the_changed_words_and_the_texts_with_nobody(tmp_path):
    long = f"{'The lamp was late and the box was wet. ' * 20}Please call Laura Benton today."
    (tmp_path / "texts.txt").write_text(f"{long}\nThe box was wet.\n")
    shown = " ".join(run("data", "check", "--texts", tmp_path / "texts.txt").stdout.split())
    assert "Please call [Laura Benton → " in shown
    assert "nobody was found: 1 of 2. row 2: The box was wet." in shown


def test_one_file_of_groups_serves_variants_and_pairs(tmp_path):
    file = tmp_path / "groups.toml"
    file.write_text(
        '[categories.diet]\nneeds_person = ["vegan"]\n[categories.diet.groups]\n'
        'vegans = ["vegan | ~ | ~s"]\nothers = { common = ["omnivorous | | omnivores"] }'
    )
    [row] = unskew.variants(["Vegans like it."], groups=file, bias="diet")
    assert row["variants"] == ["Vegans like it.", "Omnivores like it."]
    assert unskew.check_pairs(file).categories.keys() == {"diet"}
