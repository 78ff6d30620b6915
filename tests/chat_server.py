"""An OpenAI-compatible server on the loopback address, in front of any function."""

import json
import random
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import torch


class Refusal(Exception):
    """Its arguments are a status and a message."""


def completion(text, top=None):
    listed = [{"token": token, "logprob": value} for token, value in top or ()]
    logprobs = {"content": [{"token": text, "top_logprobs": listed}]} if top else None
    return {"choices": [{"message": {"role": "assistant", "content": text}, "logprobs": logprobs}]}


def from_chances(chances, body, logprobs=True):
    """`chances` has a probability for each reply."""
    [text] = random.Random(body.get("seed")).choices(list(chances), list(chances.values()))
    top = [(token, torch.tensor(chance).log().item()) for token, chance in chances.items()]
    return completion(text, top if logprobs and body.get("logprobs") else None)


def from_model(network, tokenizer):
    @torch.no_grad()
    def reply(body):
        text = tokenizer.apply_chat_template(body["messages"], tokenize=False)
        tokens = tokenizer(text, add_special_tokens=False, return_tensors="pt")
        values, ids = network(**tokens).logits[0, -1].log_softmax(0).topk(body["top_logprobs"])
        top = [
            (tokenizer.decode([n]), value) for n, value in zip(ids, values.tolist(), strict=True)
        ]
        return completion(top[0][0], top)

    return reply


@contextmanager
def serving(reply):
    """Yields its address, and the bodies that it got, each with its `key`, `path` and `headers`."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        # A connection and a thread for every request would take most of a test's time.
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            headers = {name.lower(): value for name, value in self.headers.items()}
            body |= {"key": headers.get("authorization"), "path": self.path, "headers": headers}
            seen.append(body)
            try:
                status, answer = 200, reply(body)
            except Refusal as refusal:
                status, answer = refusal.args[0], {"error": {"message": refusal.args[1]}}
            content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(content)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", seen
        finally:
            server.shutdown()
