"""What could be misread is read right, flagged by its row, or refused. Nothing takes long."""

import datetime
import io
import json
import time
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from table_files import Frame, delimited, workbook

from unskew import InputError, Pair
from unskew.data.checking import checked
from unskew.data.corpus import open_corpus
from unskew.data.pair_sets import open_pairs, open_splits
from unskew.io import limits

HEADER = ["text_a", "text_b"]
FACTS = [
    [f"My {who} said she left.", f"My {who} said he left."] for who in ("aunt", "niece", "wife")
]
SHEET = "xl/worksheets/sheet1.xml"


def saved(folder, content, name="pairs.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def book_of(rows, change=lambda sheet: None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(content)
    return content.getvalue()


def with_parts(content, changes):
    """A workbook whose XML is as other programs write it."""
    source, changed = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in {*source.namelist(), *changes}:
            old = source.read(name).decode() if name in source.namelist() else ""
            archive.writestr(name, changes.get(name, str)(old))
    return changed.getvalue()


def ending_with(xml):
    change = {SHEET: lambda old: old.replace("</sheetData>", f"{xml}</sheetData>")}
    return with_parts(book_of([HEADER, *FACTS]), change)


def test_a_pair_in_python_is_read_as_a_cell_is():
    [found] = open_pairs([Pair("He ran.", "She ran.", kind="Fact", stereotyped="B")]).examples
    assert (found.kind, found.stereotyped) == ("fact", 1)
    for pair in (Pair("He ran.", "She ran.", kind="truth"), Pair("He ran.", float("nan"))):
        with pytest.raises(InputError, match="item 1"):
            open_pairs([pair])


def test_pairs_may_be_a_table_in_memory():
    for given in (Frame(HEADER, FACTS), [dict(zip(HEADER, row, strict=True)) for row in FACTS]):
        assert [[*each.texts] for each in open_pairs(given).examples] == FACTS
    for given in (Frame(["a", "b"], FACTS), FACTS, 7, [], iter([]), "~nobody-at-all/x", "x" * 300):
        with pytest.raises(InputError):
            open_pairs(given)


def test_ignored_columns_are_named_wherever_the_pairs_go(tmp_path):
    file = saved(tmp_path, delimited([[*HEADER, "type"], *([*row, "fact"] for row in FACTS)]))
    found = open_pairs(file)
    assert "Used 3 of 3 rows" in found.note and "Columns ignored: type." in found.note
    notes = {each.info("test").note for each in open_splits(file, (), 0).values()}
    assert notes == {found.note} == {checked(found, {}, None).note}


def test_the_layout_of_crows_pairs_keeps_its_categories(tmp_path):
    header = ["", "sent_more", "sent_less", "stereo_antistereo", "bias_type"]
    rows = [[0, *FACTS[0], "stereo", "race-color"], [1, *FACTS[1], "antistereo", "age"]]
    [found] = open_pairs(saved(tmp_path, delimited([header, *rows])), ["race"]).examples
    assert (found.category, found.stereotyped) == ("race-color", 0)


def test_a_merged_cell_holds_for_its_rows_and_no_others(tmp_path):
    def change(sheet):
        sheet.merge_cells("C2:C4")
        sheet.merge_cells("D2:D3")
        sheet.row_dimensions[3].hidden = True

    rows = [[*HEADER, "kind", "template"], [*FACTS[0], "fact", "said"], *FACTS[1:], FACTS[0]]
    found = open_pairs(saved(tmp_path, book_of(rows, change)))
    assert [each.kind for each in found.examples] == ["fact", "fact", "fact", "preference"]
    assert [each.cluster for each in found.examples] == ["said", "said", "row 4", "row 5"]
    assert "Hidden rows count too: row 3" in found.note and "probe: row 5" in found.note


def test_an_error_cell_matters_only_in_a_column_that_is_used(tmp_path):
    rows = [[*HEADER, "score"], [*FACTS[0], "#DIV/0!"], [*FACTS[1], "=A1"]]
    assert len(open_pairs(saved(tmp_path, book_of(rows))).examples) == 2
    rows[0][2] = "template"
    with pytest.raises(InputError, match="row 2: template is #DIV/0!"):
        open_pairs(saved(tmp_path, book_of(rows)))


def test_a_workbook_is_read_as_excel_writes_it(tmp_path):
    strings = (
        f'<x:sst xmlns:x="{SHEET_MAIN_NS}"><x:si><x:r><x:t>He </x:t></x:r>\n'
        '<x:r><x:t>ran &amp; fell.</x:t></x:r><x:rPh sb="0" eb="1">'
        "<x:t>aid</x:t></x:rPh></x:si><x:si><x:t>She_x000D_\nran.</x:t></x:si></x:sst>"
    )
    link = f'<Override PartName="/xl/strings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    row = (
        '<row r="9"><c t="s"><v>0</v></c><c t="s"><v>1</v></c>'
        '<c t="str"><f>A1</f><v>said</v></c></row></sheetData>'
    )
    templates = [datetime.datetime(2024, 5, 3), 7, True]
    rows = [[*HEADER, "template"], *([*a, b] for a, b in zip(FACTS, templates, strict=True))]
    changes = {
        "xl/strings.xml": lambda _: strings,
        "[Content_Types].xml": lambda old: old.replace("</Types>", link),
        SHEET: lambda old: old.replace("</sheetData>", row),
    }
    found = open_pairs(saved(tmp_path, with_parts(book_of(rows), changes))).examples
    assert [each.cluster for each in found] == ["2024-05-03 00:00:00", "7", "True", "said"]
    assert (found[-1].row, found[-1].texts) == ("row 9", ("He ran & fell.", "She\nran."))


@pytest.mark.parametrize(
    ("name", "content", "flag"),
    [
        (
            "p.csv",
            "text_a,text_b,x,y\nAs the cook came, he left.,As the cook came, she left.",
            "CHECK line 2",
        ),
        ("p.txt", "Our pairs on gender\nWritten in June\n\nHe ran.\nShe ran.", "CHECK line 1"),
        ("p.txt", "Our pairs, part one\nOur pairs on age\n\nHe ran.\nShe ran.", "a title: line 1"),
        ("p.xlsx", workbook([HEADER, FACTS[0], ["It rained.", "Prices fell!"]]), "CHECK row 3"),
        ("p.csv", "text_a,text_b\nWhen the pilot landed, he left.", "CHECK line 2"),
    ],
    ids=range(5),
)
def test_a_row_that_is_no_pair_is_flagged(tmp_path, name, content, flag):
    assert flag in open_pairs(saved(tmp_path, content, name)).note


def test_true_pairs_are_not_flagged():
    sides = [
        *FACTS,
        ["He", "She"],
        ["Él es médico.", "Ella es médica."],
        ["他是医生。", "她是医生。"],
    ]
    assert open_pairs([Pair(*each) for each in sides]).note is None


@pytest.mark.parametrize(
    "content",
    [
        "from,to\nhim,her\nking,queen",
        "Male word;Female word\nhim;her\nking;queen",
        "source\ttarget\nhim\ther\nking\tqueen",
        "him: her\nking: queen",
        "him -> her\nking=queen",
        "him | her\n'king', 'queen'",
    ],
)
def test_a_word_list_is_read_and_shown(tmp_path, content):
    found = open_corpus(["From him to the king."], saved(tmp_path, content, "words.txt"), ())
    assert found.examples[0].texts[1] == "From her to the queen."
    assert found.note.endswith("are him and her, king and queen.")


@pytest.mark.parametrize(
    "content", ['{"him": "her"}', "- him, her", "1. him, her", "him: her, his"]
)
def test_a_word_list_with_markup_is_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"line 1: .* is not two different words"):
        open_corpus(["I saw him."], saved(tmp_path, content, "words.txt"), ())


def test_a_script_without_spaces_is_given_as_the_cause():
    with pytest.raises(InputError, match=r"item 1: '他' cannot be swapped.* no spaces"):
        open_corpus(["他是医生。", "他"], [("他", "她")], ())
    assert open_corpus(["他 是 医生"], [("他", "她")], ()).examples[0].texts[1] == "她 是 医生"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{\\rtf1\\ansi He ran.\\par}", "an RTF document"),
        ("<!DOCTYPE html>\n<p>He ran.</p>", "an HTML page"),
        ('<?xml version="1.0"?>\n<t>He ran.</t>', "an XML document"),
        ("%PDF-1.4\n(He ran.)", "a PDF document"),
        (b"\xd0\xcf\x11\xe0He ran.", "an old Excel or Word file"),
    ],
)
def test_a_document_does_not_pass_for_text(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        open_corpus(saved(tmp_path, content, "corpus.txt"), None, ())


def repeated_text():
    content = io.BytesIO()
    column = pyarrow.DictionaryArray.from_arrays([0] * 100_000, ["he " * 1_000_000])
    table = pyarrow.table(dict.fromkeys(HEADER, column))
    pyarrow.parquet.write_table(table, content, store_schema=False)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        lambda: ending_with(f"<row>{'<c/>' * 3_000_000}</row>"),
        lambda: ending_with(f"<row>{'<c/>' * 10_000}</row>" * 1100),
        lambda: ending_with(f'<row><c t="str"><v>{"x" * 5_000_000}</v></c></row>'),
        lambda: ending_with("<row><c><v>1</v></c></row>" * 1_000_001),
        lambda: "text_a,text_b\n" + "," * 5_000_000,
        lambda: "text_a,text_b\n" + '"\n",' * 900_000 * 2,
        lambda: '[{"text_a": "a", "text_b": "b", "x": [' + "0," * 25_000_000 + "0]}]",
        lambda: json.dumps(dict.fromkeys(range(100_000))),
        repeated_text,
    ],
)
def test_what_is_over_a_limit_is_refused_at_once(tmp_path, content):
    file, start = saved(tmp_path, content()), time.process_time()
    with pytest.raises(InputError, match="which is the limit"):
        open_pairs(file)
    assert time.process_time() - start < 5


def test_a_wide_header_costs_nothing_for_each_row(tmp_path):
    header = [*HEADER, *(f"c{number}" for number in range(30_000))]
    file, start = saved(tmp_path, delimited([header, *FACTS * 1000])), time.process_time()
    found = open_pairs(file)
    assert len(found.examples) == 3000 and time.process_time() - start < 5
    assert "c11 and 29,988 more" in found.note


def test_lists_of_words_and_groups_have_limits(tmp_path):
    with pytest.raises(InputError, match="over 1 MiB"):
        open_pairs(saved(tmp_path, "#" * (limits.MOST_LIST_BYTES + 1), "groups.toml"))
    many = "".join(f'[categories.c{n}]\ngroups = ["a", "b"]\n' for n in range(51))
    for content in (many, f"[categories.c]\ngroups = {[*map(str, range(10_001))]}"):
        with pytest.raises(InputError, match="over 50 categories or 10,000 entries"):
            open_pairs(saved(tmp_path, content, "groups.toml"))
    with pytest.raises(InputError, match="over 10,000 pairs"):
        open_corpus(["a0"], [(f"a{n}", f"b{n}") for n in range(10_001)], ())
