"""An output folder is written whole or not at all, and by one run only."""

import tempfile

import pytest
from samples import files_in

import unskew
from unskew.folders import claimed, require_free, staged


@pytest.mark.parametrize(
    "out", ["loop", "loop/in", "~nobody-at-all/x", "x" * 300, "new/" + "x" * 250, "a\0b"]
)
def test_an_impossible_out_is_refused_before_any_work(tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(unskew.InputError, match="Choose another --out"):
        require_free(out)
    with pytest.raises(unskew.InputError, match=r"has no patch\.json"):
        unskew.Patch.load(out)


def test_nobody_is_told_to_remove_a_folder(tmp_path):
    (tmp_path / "config.json").touch()
    with pytest.raises(unskew.InputError, match="already exists") as refusal:
        require_free(tmp_path)
    assert "remove" not in str(refusal.value).replace(str(tmp_path), "").lower()


def test_a_lock_keeps_others_off_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with claimed(tmp_path / "out"):
        for _ in range(2):
            with pytest.raises(unskew.InputError, match="Another run"), claimed(tmp_path / "out"):
                pass
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("exists", [False, True])
def test_an_interrupted_write_leaves_nothing(tmp_path, exists):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path if exists else tmp_path / "out") as into:
        (into / "half").write_text("written")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_writer_loses_nothing(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with pytest.raises(unskew.InputError, match="left alone"), staged(out) as into:
        (into / "result").write_text("ours")
        out.mkdir(exist_ok=True)
        (out / "result").write_text("theirs")
    assert (out / "result").read_text() == "theirs"
    assert sorted(files_in(tmp_path).values()) == [b"ours", b"theirs"]
