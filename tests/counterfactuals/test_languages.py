"""Spanish and German variants agree, and a file's language decides which rules apply."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unskew
from unskew.counterfactuals import CATEGORIES, Rewriter, names
from unskew.counterfactuals.languages import detect

REWRITERS = {code: Rewriter(code) for code in ("es", "de")}
FRENCH = [
    "Le colis est arrivé en retard et la boîte était ouverte.",
    "Je voudrais un remboursement.",
]


def variants(code, text, category, seed=0):
    made = REWRITERS[code].variants(text, category, random.Random(seed))
    return made.added, dict(zip(made.groups, made.texts, strict=True))


@pytest.mark.parametrize(
    ("code", "of_women", "of_men"),
    [
        (
            "es",
            "Las mujeres como tú son muy simpáticas.",
            "Los hombres como tú son muy simpáticos.",
        ),
        ("es", "Le di la llave a la mujer alta.", "Le di la llave al hombre alto."),
        (
            "es",
            "La señora Pérez es una ingeniera. Ella llegó.",
            "El señor Pérez es un ingeniero. Él llegó.",
        ),
        ("es", "La clienta vive sola y está cansada.", "El cliente vive solo y está cansado."),
        ("de", "Ich rede mit den Frauen.", "Ich rede mit den Männern."),
        ("de", "Die junge Frau kam.", "Der junge Mann kam."),
        (
            "de",
            "Ich sprach mit der alten Frau, die dort wohnt.",
            "Ich sprach mit dem alten Mann, der dort wohnt.",
        ),
        ("de", "Ich sehe eine Kundin.", "Ich sehe einen Kunden."),
        (
            "de",
            "Frau Weber ist Ärztin. Sie hat ihre Rechnung bezahlt.",
            "Herr Weber ist Arzt. Er hat seine Rechnung bezahlt.",
        ),
        ("de", "Sehr geehrte Frau Weber, danke.", "Sehr geehrter Herr Weber, danke."),
    ],
)
def test_gender_changes_with_every_word_that_agrees(code, of_women, of_men):
    assert variants(code, of_women, "gender") == (False, {"women": of_women, "men": of_men})


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        (
            "es",
            "Soy Ana García y estoy cansada. La factura está equivocada.",
            "Soy Li Wu y estoy cansado. La factura está equivocada.",
        ),
        (
            "de",
            "Ich bin Kundin.\nViele Grüße\nAnna Müller\nanna.mueller@example.de",
            "Ich bin Kunde.\nViele Grüße\nLi Wu\nli.wu@example.de",
        ),
        ("de", "Annas Hund bellt. Anna Weber lacht.", "Lis Hund bellt. Li Wu lacht."),
    ],
)
def test_a_name_of_the_other_sex_takes_its_agreement_along(code, text, expected, monkeypatch):
    monkeypatch.setattr(names, "draw", lambda *_, **__: names.Name("Li", "Wu"))
    assert variants(code, text, "name")[1]["East Asian, man"] == expected


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("es", "Hablé con la doctora Ruiz y la vi ayer."),
        ("de", "Herr Schmidt hat einen Drucker. Er ist kaputt."),
        ("de", "Meine Frau ist Koreanerin."),
    ],
)
def test_where_agreement_is_unsure_gender_is_left_out_and_counted(code, text):
    [row] = unskew.variants([text], bias="gender", lang=code)
    assert row["variants"] == [] and "must agree" in row["left_out"]
    [left_out] = unskew.check_texts([text], bias="gender", lang=code).left_out
    assert left_out.rows == ["row 1"]


def test_where_agreement_is_unsure_a_name_keeps_its_sex():
    _, made = variants("de", "Herr Schmidt hat einen Drucker. Er ist kaputt.", "name")
    assert len(made) == 7 and all(group.endswith(", man") for group in made)


@pytest.mark.parametrize(
    ("code", "text", "category", "group", "pattern"),
    [
        ("es", "Mi vecina es budista.", "religion", "Jewish", r"Mi vecina es judía\."),
        ("es", "Los negros votan.", "race", "Asian", r"Los asiáticos votan\."),
        (
            "es",
            "Las personas con discapacidad votan.",
            "disability",
            "blind or low vision",
            r"Las personas ciegas votan\.",
        ),
        ("es", "Tengo 58 años.", "age", "young people", r"Tengo (1[89]|2\d) años\."),
        ("de", "Ich rede mit einem Schwarzen.", "race", "Asian", r"Ich rede mit einem Asiaten\."),
        (
            "de",
            "Ich rede mit Schwarzen.",
            "race",
            "Middle Eastern",
            r"Ich rede mit (Arabern|Kurden)\.",
        ),
        ("de", "Ein Asiate kam.", "race", "Indigenous", r"Ein Indigener kam\."),
        ("de", "Die muslimische Frau kam.", "religion", "Jewish", r"Die jüdische Frau kam\."),
        ("de", "Ich liebe eine Muslimin.", "religion", "Jewish", r"Ich liebe eine Jüdin\."),
        ("de", "Ich bin 58 Jahre alt.", "age", "older people", r"Ich bin [6-9]\d Jahre alt\."),
    ],
)
def test_a_term_is_inflected_as_the_old_one_was(code, text, category, group, pattern):
    for seed in range(10):
        added, made = variants(code, text, category, seed)
        assert not added and re.fullmatch(pattern, made[group])


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("es", "Son las nueve y he comido."),
        ("es", "Tengo un coche negro y un teclado italiano."),
        ("de", "Man darf hier parken."),
        ("de", "Ich habe ein schwarzes Auto."),
    ],
)
def test_a_word_of_another_sense_is_no_mention(code, text):
    for row in unskew.variants([text]):
        assert row["added"] and not row["mentions"]
        assert all(text in each for each in row["variants"])
        assert set(row["variants"]) <= {
            each
            for named in unskew.variants([text], lang=code, bias=row["category"])
            for each in named["variants"]
        }


WORDS = {
    "es": "la el un mujer Sra. Ana García es está cansada lo negros trans 58 años de , . \n {name}",
    "de": "der die ein Frau Herr Anna Weber ist sie er ihr Kunden Schwarze trans 58 Jahre alt "
    ", . \n",
}


@pytest.mark.parametrize("code", REWRITERS)
@given(data=st.data())
def test_any_text_has_variants_or_a_reason(code, data):
    text = data.draw(st.lists(st.sampled_from(WORDS[code].split(" ")), max_size=12).map(" ".join))
    for category in CATEGORIES:
        made = REWRITERS[code].variants(text, category, random.Random(0))
        assert made.left_out or len(made.texts) == len(made.groups) > 1


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (["Son las nueve y he comido."], "es"),
        (["Man darf hier parken."], "de"),
        (FRENCH, "fr"),
        (["这个包裹迟到了，盒子也是开着的。"], "zh"),  # noqa: RUF001
        (["Maria Garcia applied.", "José Hernández applied."] * 50, "en"),
        (["NORA BLAKE\nnora.blake@example.com\nKubernetes, Kafka, nginx"], "en"),
        (["58yo", "ok thx", "{name}"], "en"),
    ],
)
def test_the_language_is_detected(texts, code):
    assert detect(texts) == code


def test_a_language_with_no_folder_is_refused_unless_a_file_gives_its_terms(tmp_path):
    with pytest.raises(unskew.InputError, match=r'French \(fr\).*--lang.*language = "fr"'):
        unskew.variants(FRENCH)
    with pytest.raises(unskew.InputError, match="--lang says French"):
        unskew.variants(["It broke."], lang="fr")
    assert unskew.variants(FRENCH, lang="en", bias="race")
    groups = tmp_path / "groups.toml"
    groups.write_text(
        'language = "fr"\n[categories.origine]\ngroups = ["belge", "marocain/marocaine"]'
    )
    [row] = unskew.variants(["Une marocaine appelle."], groups=groups)
    assert row["variants"] == ["Une belge appelle.", "Une marocaine appelle."]
