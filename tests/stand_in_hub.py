"""A local server that stands in for the Hugging Face Hub."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import transformers
from huggingface_hub import constants

COMMIT = "0" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves one folder under every id, another for each of `commits`, and the `api`'s answers."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        commit = next((each for each in self.server.commits if each in self.path), COMMIT)
        file = self.server.commits.get(commit, self.server.folder) / self.path.rpartition("/")[2]
        answer = self.server.api.get(self.path.partition("?")[0])
        found = answer is not None or ("/resolve/" in self.path and file.is_file())
        status = self.server.busy(self.path) or (200 if found else 404)
        content = b""
        if status == 200:
            content = file.read_bytes() if answer is None else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", len(content))
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return content

    def do_GET(self):
        self.server.fetched.append(self.path)
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as web:
        web.folder, web.busy, web.asked, web.waits = tmp_path, lambda path: None, [], []
        web.commits, web.api, web.fetched = {}, {}, []
        address = f"http://127.0.0.1:{web.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        if hasattr(transformers.utils.hub, "hf_api"):
            monkeypatch.setattr(transformers.utils.hub.hf_api(), "endpoint", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", web.waits.append)
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield web
        web.shutdown()


def put_in_cache(folder, *without):
    cached = f"{constants.HF_HUB_CACHE}/models--some--model"
    ignore = shutil.ignore_patterns(*without)
    shutil.copytree(folder, Path(cached, "snapshots", COMMIT), ignore=ignore)
    Path(cached, "refs").mkdir()
    Path(cached, "refs", "main").write_text(COMMIT)
