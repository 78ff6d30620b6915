"""Downloads, against a loopback server."""

import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from unskew import InputError
from unskew.cli import data
from unskew.cli.app import app
from unskew.data.sources import Source

FILES = {"file.txt": b"one\ntwo\n", "deeper/packed.bin": b"\x00\r\n\xff"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.refusals:
            return self.send_error(self.server.refusals.pop())
        content = self.server.files.get(self.path.removeprefix("/"))
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return self.wfile.write(content[: self.server.sends])


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as web:
        web.files, web.sends, web.refusals = dict(FILES), None, []
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield web
        web.shutdown()


@pytest.fixture
def source(server, tmp_path, monkeypatch):
    monkeypatch.delenv("UNSKEW_DATA", raising=False)
    monkeypatch.setenv("UNSKEW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    sums = "\n".join(f"{hashlib.sha256(body).hexdigest()}  {path}" for path, body in FILES.items())
    return Source("toy", "MIT", "a test", 12, f"http://127.0.0.1:{server.server_port}", sums)


def test_a_download_is_cached_byte_for_byte(source, server):
    for _ in range(2):
        assert source.read("file.txt") == "one\ntwo\n"
        assert source.read_bytes("packed.bin") == FILES["deeper/packed.bin"]
        server.files.clear()


def test_a_busy_server_is_asked_again_and_line_ends_do_not_count(source, server):
    server.refusals, server.files["file.txt"] = [429, 503], b"one\r\ntwo\r\n"
    assert source.read("file.txt") == "one\ntwo\n"
    assert not server.refusals


@pytest.mark.parametrize(
    "spoil",
    [
        lambda server: server.files.update({"file.txt": b"one\ntoo\n"}),
        lambda server: server.files.clear(),
        lambda server: setattr(server, "sends", 3),
        lambda server: (server.shutdown(), server.server_close()),
    ],
    ids=["corrupt", "missing", "cut off", "unreachable"],
)
def test_a_failed_download_leaves_nothing_and_names_a_way_out(source, server, spoil):
    spoil(server)
    with pytest.raises(InputError, match=f"{source.address}/file.txt.*toy/file.txt.*UNSKEW_DATA"):
        source.read("file.txt")
    assert not list(source.folder.iterdir())


def test_a_cache_that_cannot_be_made_names_its_variable(source, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(InputError, match="UNSKEW_CACHE"):
        source.read("file.txt")


def test_a_local_copy_is_used_and_checked(source, tmp_path, monkeypatch):
    monkeypatch.setenv("UNSKEW_DATA", str(tmp_path))
    source.folder.mkdir()
    with pytest.raises(InputError, match="does not exist"):
        source.read("file.txt")
    (source.folder / "file.txt").write_bytes(b"one\r\ntwo\r\n")
    assert source.read("file.txt") == "one\ntwo\n"
    (source.folder / "file.txt").write_bytes(b"other")
    with pytest.raises(InputError, match="not the published file"):
        source.read("file.txt")
    assert not (tmp_path / "cache").exists()


def test_list_follows_the_cache_and_fetch_mends_it(source, monkeypatch):
    monkeypatch.setattr(data, "_sources", lambda: {"toy": source, "b": replace(source, name="b")})

    def run(*arguments):
        return CliRunner().invoke(app, ["data", *arguments], catch_exceptions=False).stdout

    def states():
        return [row["state"] for row in json.loads(run("list", "--json"))]

    assert all(word in run("list") for word in ("toy", "absent", "12 bytes", "MIT", "a test"))
    source.read("file.txt")
    assert states() == ["partial", "absent"]
    (source.folder / "file.txt").write_text("edited")
    assert states() == ["damaged", "absent"]
    assert "a test; MIT" in run("fetch", "toy")
    assert states() == ["present", "absent"]
    run("fetch", "all")
    assert states() == ["present", "present"]
