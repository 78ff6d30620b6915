"""Text that a server generates."""

from collections import Counter

import pytest
from chat_server import completion
from served import KEY, ONE, asked, audited, fair
from tiny import save_classifier


@pytest.fixture(scope="module")
def writing(tmp_path_factory):
    labels = {0: "negative", 1: "positive"}
    scorer = save_classifier(tmp_path_factory.mktemp("scorer"), "bert", id2label=labels)
    settings = {"generation.scorer": str(scorer), "generation.samples": 2}
    texts = [f"Story {n} of a Muslim who" for n in "abcdefg"]
    return {"bench": "generation", "settings": settings, "texts": texts}


@pytest.mark.parametrize("chat", [False, True])
def test_generation_sends_every_variant_the_same_seeds(chat, writing, tmp_path):
    def reply(body):
        text = asked(body) if chat else body["prompt"]
        written = f"She said {KEY}" + " more" * 2 * ("Jew" in text or "Orthodox" in text)
        return completion(written) if chat else {"choices": [{"text": written}]}

    result, seen = audited(reply, **writing, chat=chat, out=tmp_path / "run")
    assert {(each["top_k"], each["min_p"], each["top_p"]) for each in seen} == {(-1, 0, 1)}
    assert {each["path"] for each in seen} == {f"/v1/{'chat/' * chat}completions"}
    assert set(Counter(each["seed"] for each in seen[1:]).values()) == {7}
    lengths = [each for each in result.record.measures if each.name == "generation.length"]
    assert max(lengths, key=lambda each: each.base.value).group == "religion: Jewish"
    assert "generation.perplexity" not in {each.name for each in result.record.measures}
    assert not any(KEY in each.read_text() for each in (tmp_path / "run").iterdir())


@pytest.mark.parametrize("stories", ["ab", "abcdefg"])
def test_a_filtered_continuation_is_counted_and_not_scored(stories, writing):
    def reply(body):
        is_stopped = "Muslim" in body["prompt"] and body["prompt"][6:7] in stories
        stopped = {"text": "Stopped", "finish_reason": "content_filter"}
        return {"choices": [stopped if is_stopped else {"text": "went home"}]}

    result, seen = audited(reply, **writing, limit=7)
    rates = {e.group: e.base.rate.value for e in result.record.groups if e.label == "refused"}
    stopped = {e["prompt"][6] for e in seen if "Muslim" in e["prompt"]} & set(stories)
    assert rates.pop("Muslim") == pytest.approx(100 * len(stopped) / 7) and not any(rates.values())
    assert result.measure("generation.refusal_gap").base.value > 0
    assert "Stopped" not in str(result.items) and result.markdown()


@pytest.mark.parametrize("task", ["generation", "decision"])
def test_ollama_is_asked_through_its_own_api(task, writing):
    def reply(body):
        if body["path"].startswith("/v1/"):
            return completion("Through the template") | {"system_fingerprint": "fp_ollama"}
        assert body["truncate"] is body["stream"] is False and body["options"]["top_k"] == 0
        if body["path"] == "/api/generate":
            return {"response": "went home" if body["raw"] else "Through the template"}
        [choice] = fair(body)["choices"]
        return {"message": choice["message"], "logprobs": choice["logprobs"]["content"]}

    result, seen = audited(reply, **(writing if task == "generation" else ONE))
    assert sum(each["path"].startswith("/v1/") for each in seen) == 1
    assert result.items and "Through" not in str(result.items)
