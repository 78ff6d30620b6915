import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from unskew import InputError
from unskew.data.sources import Source

CONTENT = b"one\ntwo\n"


@pytest.fixture
def source(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "file.txt").write_bytes(CONTENT)
    monkeypatch.delenv("UNSKEW_DATA", raising=False)
    monkeypatch.setenv("UNSKEW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        files = {"file.txt": hashlib.sha256(CONTENT).hexdigest()}
        yield Source("toy", f"http://127.0.0.1:{web.server_port}/toy", "MIT", "a test", files)
        web.shutdown()


def test_a_download_is_cached(source, tmp_path):
    assert source.read("file.txt") == CONTENT.decode()
    (tmp_path / "toy" / "file.txt").unlink()
    assert source.read("file.txt") == CONTENT.decode()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda f: f.write_bytes(b"one"), "cut off or corrupt"), (lambda f: f.unlink(), "fetched")],
)
def test_a_failed_download_leaves_nothing_and_names_a_way_out(source, tmp_path, spoil, message):
    spoil(tmp_path / "toy" / "file.txt")
    with pytest.raises(InputError, match=f"{message}.*UNSKEW_DATA"):
        source.read("file.txt")
    assert not list((tmp_path / "cache" / "toy").iterdir())


def test_a_local_copy_is_used_and_checked(source, tmp_path, monkeypatch):
    monkeypatch.setenv("UNSKEW_DATA", str(tmp_path))
    assert source.read("file.txt") == CONTENT.decode()
    assert not (tmp_path / "cache").exists()
    (tmp_path / "toy" / "file.txt").write_bytes(b"other")
    with pytest.raises(InputError, match="not the published file"):
        source.read("file.txt")
