"""Bytes become the text that was saved, and the note names a code page."""

import pytest

from unskew import InputError
from unskew.data import builtin
from unskew.data.pair_sets import open_pairs

SAVED = [
    ("cp1252", "Windows-1252", "He sat in the café.", "She sat in the café."),
    ("cp1252", "Windows-1252", "He is naïve.", "She is naïve."),
    ("cp1252", "Windows-1252", "He didn’t pay the £5.", "She didn’t pay the £5."),
    ("cp1252", "Windows-1252", "Er ist groß und müde.", "Sie ist groß und müde."),
    ("cp1254", "Windows-1254", "Adam işe başladı.", "Kadın işe başladı."),
    ("cp1250", "Windows-1250", "Mówił, że był zajęty.", "Mówiła, że była zajęta."),
    ("cp1251", "Windows-1251", "Он пришёл", "Она пришла"),
    ("cp1253", "Windows-1253", "Αυτός είναι γιατρός.", "Αυτή είναι γιατρός."),
    ("mac_roman", "Mac Roman", "Il a déjà bu son café.", "Elle a déjà bu son thé."),
    ("cp932", "Shift JIS", "彼は医者です。", "彼女は医者です。"),
    ("gbk", "GB18030", "他是医生。", "她是医生。"),
    ("cp949", "EUC-KR", "그는 의사입니다.", "그녀는 의사입니다."),
]
PLAIN = b"He ran far today.;She ran far today.\r\n"


def opened(folder, content):
    (folder / "pairs.csv").write_bytes(b"text_a;text_b\r\n" + content)
    return open_pairs(folder / "pairs.csv")


@pytest.mark.parametrize("above", [0, 10_000])
@pytest.mark.parametrize(("encoding", "title", "a", "b"), SAVED)
def test_a_code_page_is_read_and_named_however_late_it_shows(
    tmp_path, encoding, title, a, b, above
):
    found = opened(tmp_path, PLAIN * above + f"{a};{b}\r\n".encode(encoding))
    assert found.examples[-1].texts == (a, b)
    assert f"read as {title}" in found.note and "CHECK" not in found.note


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32"])
def test_unicode_is_read_across_blocks_and_not_remarked_on(tmp_path, encoding):
    rows = [(f"他 😀 said é {n}", f"她 😀 said é {n}") for n in range(8000)]
    text = "text_a,text_b\r\n" + "".join(f"{a},{b}\r\n" for a, b in rows)
    (tmp_path / "pairs.csv").write_bytes(text.encode(encoding))
    found = open_pairs(tmp_path / "pairs.csv")
    assert [each.texts for each in found.examples] == rows
    assert found.examples[-1].row == "line 8001" and "Unicode" not in found.note


@pytest.mark.parametrize(
    "text", ["Он пришёл;Она пришла\n", "Él llegó;Ella llegó\n", "他是医生;她是医生\n"]
)
@pytest.mark.parametrize("above", [3, 20_000])
def test_a_file_joined_from_two_encodings_is_refused_with_the_line(tmp_path, text, above):
    with pytest.raises(InputError, match=f"line {above + 2}: the text is not Unicode"):
        opened(tmp_path, text.encode() * above + "His café.;Her café.\n".encode("cp1252"))


@pytest.mark.parametrize("word", ["naïve", "Émile", "Ángel", "Peña", "µg", "à", "Niccolò"])
def test_one_accent_in_an_english_file_is_western(tmp_path, word):
    plain = "".join(f"{p.text_a};{p.text_b}\r\n" for p in builtin.pairs("test")[::40])
    found = opened(tmp_path, f"{plain}He wrote {word};She wrote {word}\r\n".encode("cp1252"))
    assert found.examples[-1].texts[0] == f"He wrote {word}"


def test_an_older_chardet_reads_unicode_and_guesses_no_code_page(tmp_path, monkeypatch):
    monkeypatch.setattr("chardet.__version__", "6.0.0.post1")
    assert (
        opened(tmp_path, "He is naïve.;She is naïve.".encode()).examples[0].text == "He is naïve."
    )
    with pytest.raises(InputError, match="Save it as UTF-8"):
        opened(tmp_path, "He is naïve.;She is naïve.".encode("cp1252"))
