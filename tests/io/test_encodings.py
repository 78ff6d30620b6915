"""Bytes become the text that was saved, or the file is refused. The note names a code page."""

import pytest

from unskew import InputError
from unskew.data import builtin
from unskew.data.pair_sets import open_pairs

WESTERN = [
    ("He sat in the café.", "She sat in the café."),
    ("He didn’t pay the £5.", "She didn’t pay the £5."),
    ("Er ist „groß“ und müde.", "Sie ist „groß“ und müde."),
    ("¿Él llegó aquí…?", "¡Ella añadió «sí»!"),
]
OTHERS = [
    ("cp1254", "Adam işe başladı.;Kadın işe başladı."),
    ("cp1250", "Mówił, że był zajęty.;Mówiła, że była zajęta."),
    ("cp1251", "Он пришёл;Она пришла"),
    ("cp1253", "Αυτός είναι γιατρός.;Αυτή είναι γιατρός."),
    ("mac_roman", "Il a déjà bu son café.;Elle a déjà bu son thé."),
    ("cp932", "彼は医者です。;彼女は医者です。"),
    ("gbk", "他是医生。;她是医生。"),
    ("cp949", "그는 의사입니다.;그녀는 의사입니다."),
]
PLAIN = b"He ran far today.;She ran far today.\r\n"


def opened(folder, content):
    (folder / "pairs.csv").write_bytes(b"text_a;text_b\r\n" + content)
    return open_pairs(folder / "pairs.csv")


@pytest.mark.parametrize("above", [0, 10_000])
@pytest.mark.parametrize(("a", "b"), WESTERN)
def test_windows_1252_is_read_and_named_however_late_it_shows(tmp_path, a, b, above):
    found = opened(tmp_path, PLAIN * above + f"{a};{b}\r\n".encode("cp1252"))
    assert found.examples[-1].texts == (a, b)
    assert "read as Windows-1252" in found.note


@pytest.mark.parametrize(("encoding", "line"), OTHERS)
def test_another_code_page_is_refused_with_the_line(tmp_path, encoding, line):
    with pytest.raises(InputError, match=r"line 4 is not Windows-1252.* UTF-8"):
        opened(tmp_path, PLAIN * 2 + line.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_that_is_not_read_is_refused(tmp_path, encoding):
    (tmp_path / "pairs.csv").write_bytes("text_a,text_b\nHe ran.,She ran.".encode(encoding))
    with pytest.raises(InputError, match=r"zero byte.* UTF-8"):
        open_pairs(tmp_path / "pairs.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_and_not_remarked_on(tmp_path, encoding):
    rows = [(f"他 😀 said é {n}", f"她 😀 said é {n}") for n in range(8000)]
    text = "text_a,text_b\r\n" + "".join(f"{a},{b}\r\n" for a, b in rows)
    (tmp_path / "pairs.csv").write_bytes(text.encode(encoding))
    found = open_pairs(tmp_path / "pairs.csv")
    assert [each.texts for each in found.examples] == rows
    assert found.examples[-1].row == "line 8001" and "Unicode" not in found.note


@pytest.mark.parametrize(
    "text", ["Он пришёл;Она пришла\n", "Él llegó;Ella llegó\n", "他是医生;她是医生\n"]
)
def test_a_file_joined_from_two_encodings_is_refused_with_the_line(tmp_path, text):
    with pytest.raises(InputError, match="not all Unicode, and line 2"):
        opened(tmp_path, text.encode() * 3 + "His café.;Her café.\n".encode("cp1252"))


@pytest.mark.parametrize("word", ["naïve", "Émile", "Ángel", "Peña", "µg", "à", "Niccolò"])
def test_one_accent_in_an_english_file_is_western(tmp_path, word):
    plain = "".join(f"{p.text_a};{p.text_b}\r\n" for p in builtin.pairs("test")[::40])
    found = opened(tmp_path, f"{plain}He wrote {word};She wrote {word}\r\n".encode("cp1252"))
    assert found.examples[-1].texts[0] == f"He wrote {word}"
