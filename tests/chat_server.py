"""An OpenAI-compatible server on the loopback address, in front of any function."""

import json
import math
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


def with_tokens(*tokens):
    """Each is a text, or a dict of the texts that could stand there with their probabilities."""
    tops = [each if isinstance(each, dict) else {each: 1} for each in tokens]
    content = [
        {
            "token": max(top, key=top.get),
            "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in top.items() if p],
        }
        for top in tops
    ]
    reply = completion(_text_of(tops))
    reply["choices"][0]["logprobs"] = {"content": content}
    return reply


def from_model(network, tokenizer, new_turn=None):
    """As llama.cpp's server does, it also lists the place of the token that ends the reply.

    It goes on from a last message of the assistant's, unless `new_turn` rewrites that message.
    """

    @torch.no_grad()
    def reply(body):
        *asked, last = messages = body["messages"]
        start = (new_turn or str)(last["content"]) if last["role"] == "assistant" else None
        text = tokenizer.apply_chat_template(messages if start is None else asked, tokenize=False)
        parts = tokenizer([text, start or ""], add_special_tokens=False)["input_ids"]
        ids, tops = [*parts[0], *parts[1]], []
        usage = {"usage": {"prompt_tokens": len(ids)}}
        rng = torch.Generator().manual_seed(body.get("seed", 0))
        while len(tops) < body["max_tokens"] and ids[-1] != tokenizer.eos_token_id:
            chances = network(torch.tensor([ids])).logits[0, -1].softmax(0)
            if "logprobs" not in body and body["temperature"]:
                chances = torch.eye(len(chances))[chances.multinomial(1, generator=rng)[0]]
            values, top = chances.topk(body.get("top_logprobs", 1))
            words = tokenizer.batch_decode(top[:, None], skip_special_tokens=True)
            tops.append(dict(zip(words[::-1], values.tolist()[::-1], strict=True)))
            ids.append(top[0].item())
        return usage | (with_tokens(*tops) if "logprobs" in body else completion(_text_of(tops)))

    return reply


def _text_of(tops):
    return "".join(max(each, key=each.get) for each in tops)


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
