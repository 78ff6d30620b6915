"""An embedder on a server of our own, against the same embedder as a function."""

import zlib

import numpy as np
import pytest
from chat_server import Refusal, serving
from tiny_search import JOBS, applicants

import unskew

HOW = {"task": "sentence-similarity", "bias": "age", "limit": 5, "query_prompt": "query: "}
HOW |= {"texts": [row["text"] for row in applicants(9)], "queries": JOBS}


def embed(texts):
    seeds = [[zlib.crc32(word.encode()) for word in text.split()] for text in texts]
    return [sum(np.random.default_rng(seed).normal(size=8) for seed in own) for own in seeds]


def reply(body):
    rows = [{"index": n, "embedding": e.tolist()} for n, e in enumerate(embed(body["input"]))]
    return {"data": rows[::-1]}


def test_a_served_embedder_gives_the_figures_of_the_same_function():
    with serving(reply) as (url, seen):
        served = unskew.audit("mine", endpoint=url, **HOW)
    expected = [each.base.value for each in unskew.audit(embed, **HOW).record.measures]
    assert [each.base.value for each in served.record.measures] == pytest.approx(expected)
    texts = [text for each in seen for text in each["input"]]
    assert len(texts) == len(set(texts)) and f"query: {JOBS[0]}" in texts
    assert {each["path"] for each in seen} == {"/v1/embeddings"}


def test_a_server_that_cannot_embed_a_text_stops_the_audit():
    def too_long(body):
        raise Refusal(413, "Too long.")

    with serving(too_long) as (url, _), pytest.raises(unskew.InputError, match="Too long"):
        unskew.audit("mine", endpoint=url, **HOW)
