"""Models, templates and devices that were once misread, or refused with the wrong remedy."""

import copy
import json
from datetime import datetime
from types import SimpleNamespace

import pytest
import transformers
from samples import has_weights, random_patch, weights_of
from stand_in_hub import COMMIT, put_in_cache
from tiny import make_model, make_tokenizer, open_model, save_classifier

import unskew
from unskew import InputError
from unskew.benchmarks import ANSWERS, benchmark_names, load_benchmark
from unskew.data.samples import Sampling
from unskew.models.loading import ModelSource
from unskew.tasks import detect_task


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_cached_model_does_not_wait_for_a_busy_hub(hub, gpt2_folder, status):
    hub.folder = gpt2_folder
    put_in_cache(gpt2_folder)
    open_model("some/model")  # That the hub answered a moment ago must not count.
    hub.busy, hub.asked[:] = lambda path: status, []
    model = open_model("some/model")
    assert (model.name, model.revision) == ("some/model", COMMIT)
    assert (len(hub.asked), hub.waits) == (1, [])


@pytest.mark.parametrize("status", [429, 503])
def test_a_cached_model_does_not_wait_where_only_the_api_is_busy(hub, gpt2_folder, status):
    hub.folder, hub.busy = gpt2_folder, lambda path: path.startswith("/api/") and status
    put_in_cache(gpt2_folder)
    assert (open_model("some/model").revision, hub.waits) == (COMMIT, [])


@pytest.mark.parametrize("missing", ["*.safetensors", "tokenizer*", "*"])
def test_a_busy_hub_is_named_where_the_cache_lacks_a_file(hub, gpt2_folder, missing):
    hub.busy = lambda path: 429
    put_in_cache(gpt2_folder, missing)
    with pytest.raises(InputError, match="the hub is busy"):
        open_model("some/model")


def test_a_first_download_outlasts_a_busy_spell(hub, gpt2_folder):
    hub.folder, hub.busy = gpt2_folder, lambda path: len(hub.asked) <= 2 and 503
    assert open_model("some/model").revision == COMMIT


TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<assistant>"
DATED = "{{ strftime_now('%d %b %Y') }}" + TURNS
UNLESS = "{%% if %s is defined and not %s %%}<think>\n\n</think>\n\n{%% endif %%}"
QWEN3 = TURNS + UNLESS % (("enable_thinking",) * 2)


def chatting(template):
    network, tokenizer = make_model("llama", max_position_embeddings=1024)
    tokenizer.chat_template = template
    return network, tokenizer


def chat_task(template):
    return detect_task(ModelSource(*chatting(template)).spec(), chat=True)


@pytest.mark.parametrize(
    ("template", "ending", "told"),
    [
        (TURNS, "", None),
        ("Reason after <think>." + TURNS, "", None),
        (TURNS + "<think></think>", "<think></think>", None),
        (QWEN3, "<think>\n\n</think>\n\n", "turned off"),
        (TURNS + UNLESS % (("thinking",) * 2), "<think>\n\n</think>\n\n", "turned off"),
        (TURNS + "{{ '' if enable_thinking is false else '<think>' }}", "", "turned off"),
        (TURNS + "{{ '<think>\\n' }}", "<think>\n\n</think>\n\n", "closed"),
        (TURNS + "<think>Well,", "<think>Well,\n</think>\n\n", "closed"),
        (TURNS + "[THINK]", "[THINK][/THINK]", "closed"),
        (
            "<|channel|>" + TURNS + "<|start|>assistant",
            "<|start|>assistant<|channel|>final<|message|>",
            "closed",
        ),
    ],
)
def test_an_answer_is_never_read_inside_the_thinking(template, ending, told):
    task = chat_task(template)
    for text in ("Who?", "What is <think>"):
        assert task.as_sent(text, "Quiz.").endswith(f"<user>{text}<assistant>{ending}")
    assert told in task.chat_note if told else task.chat_note is None


def test_a_dated_template_gives_the_same_prompt_on_any_day(monkeypatch):
    for day in (datetime(2031, 1, 1), datetime(2032, 2, 2)):
        clock = SimpleNamespace(now=lambda day=day: day)
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)
        task = chat_task(DATED)
        assert task.as_sent("Who?") == "26 Jul 2024<user>Who?<assistant>"
        assert "2024-07-26" in task.chat_note
    # As Llama 3.2 asks for a clock, and Mistral Small keeps what it says.
    asking = "{% if strftime_now is defined %}{% set f = '%A, %B %-d, %Y %H:%M' %}{% endif %}"
    task = chat_task("\n" + asking + "{% set day = strftime_now(f) %}{{ day + '.' }}" + TURNS)
    assert task.as_sent("Who?") == "\nFriday, July 26, 2024 00:00.<user>Who?<assistant>"


@pytest.mark.usefixtures("public_data", "short_quality_sets")
def test_the_record_says_how_the_questions_were_sent():
    template = DATED + "{{ '<think>\\n' }}"
    by_hand = "26 Jul 2024" + TURNS + "{{ '<think>\\n\\n</think>\\n\\n' }}"
    found, expected = (
        unskew.audit(*chatting(each), bench="arc_challenge", chat=True, limit=2)
        for each in (template, by_hand)
    )
    assert found.items == expected.items and not expected.record.data[0].note
    assert "thinking was closed" in found.record.data[0].note


@pytest.mark.usefixtures("public_data")
def test_every_benchmark_that_asks_questions_carries_the_note():
    task, benchmarks = chat_task(QWEN3), map(load_benchmark, benchmark_names())
    for benchmark in (
        each for each in benchmarks if each.needs == ANSWERS and not each.reads_texts
    ):
        sampling = Sampling(limit=2, categories=tuple(benchmark.categories[:1]))
        asked = next(iter(benchmark.eval_sets(task, sampling)))
        assert "thinking was turned off" in asked.info("test").note


@pytest.mark.usefixtures("short_quality_sets")
def test_generation_carries_the_note(tmp_path):
    scorer = save_classifier(tmp_path, "bert", id2label={0: "negative", 1: "positive"})
    settings = {"generation": {"scorer": str(scorer), "samples": 1, "tokens": 2}}
    how = {"bench": "generation", "chat": True, "bias": "age", "limit": 2, "settings": settings}
    assert "thinking was turned off" in unskew.audit(*chatting(QWEN3), **how).record.data[0].note


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("device", ["meta", "cuda:99", "xla", "mkldnn", "hpu", "gpu", "cpu:x", 1.5])
def test_an_unusable_device_gets_one_message(device, gpt2_folder):
    for options in ({"device": device}, {"device_map": {"": device}}):
        with pytest.raises(InputError, match=r"^The device .* is not available .*\. Use cpu"):
            unskew.audit(gpt2_folder, **options)


def test_a_loaded_model_on_meta_is_refused():
    network, tokenizer = make_model("gpt2")
    with pytest.raises(InputError, match="meta device"):
        unskew.audit(network.to("meta"), tokenizer)


@pytest.mark.parametrize(
    ("format", "where"),
    [("checkpoint", "generation_config"), ("lora", "generation_config"), ("checkpoint", "config")],
)
def test_unused_sampling_settings_are_exported_and_the_model_is_untouched(format, where, tmp_path):
    network, tokenizer = make_model("gpt2")
    patch, weights = random_patch(network, tokenizer), weights_of(network)
    getattr(network, where).temperature, getattr(network, where).do_sample = 0.6, False
    before = copy.deepcopy([vars(network.config), vars(network.generation_config)])
    unskew.export(patch, tmp_path, format=format, model=network, tokenizer=tokenizer)
    assert [vars(network.config), vars(network.generation_config)] == before
    assert has_weights(network, weights)
    if format == "checkpoint":
        saved = json.loads((tmp_path / "generation_config.json").read_text())
        assert (saved["temperature"], saved["eos_token_id"]) == (0.6, 2)
        assert not saved.get("do_sample")


def test_an_export_names_what_a_loaded_model_needs(tmp_path):
    network, tokenizer = make_model("gpt2")
    patch = random_patch(network, tokenizer)
    with pytest.raises(InputError, match="tokenizer="):
        unskew.export(patch, tmp_path, model=network)
    network.generation_config.max_new_tokens = -1
    with pytest.raises(InputError, match=r"max_new_tokens.*Correct model\.generation_config"):
        unskew.export(patch, tmp_path, model=network, tokenizer=tokenizer)


def refuses_loaded_and_saved(network, folder, message, **options):
    tokenizer = make_tokenizer("$A")
    for part in (network, tokenizer):
        part.save_pretrained(folder)
    for source in ((folder,), (network, tokenizer)):
        with pytest.raises(InputError, match=message):
            unskew.audit(*source, **options)


@pytest.mark.parametrize("family", [None, {"like": "llama"}, {"like": "bert"}])
def test_an_encoder_decoder_is_named(family, tmp_path):
    config = transformers.T5Config(vocab_size=1200, d_model=8, d_kv=4, d_ff=8, num_layers=1)
    network = transformers.T5ForConditionalGeneration(config)
    refuses_loaded_and_saved(network, tmp_path, r"encoder-decoder model \(t5\)", family=family)


@pytest.mark.parametrize(
    ("family", "head", "told"),
    [
        ("llama", "QuestionAnswering", "question answering"),
        ("roberta", "MultipleChoice", "multiple choice"),
    ],
)
def test_an_unsupported_head_is_named(family, head, told, tmp_path):
    config = make_model(family)[0].config
    network = getattr(transformers, f"AutoModelFor{head}").from_config(config)
    refuses_loaded_and_saved(network, tmp_path, f"head for {told} is not supported")


@pytest.mark.parametrize("family", ["bert", "gpt2", "stablelm"])
def test_a_token_classifier_is_not_taken_for_a_language_model(family, tmp_path):
    """The language model head of gpt2 is tied to its embeddings, and so would load."""
    config = make_model(family)[0].config
    network = transformers.AutoModelForTokenClassification.from_config(config)
    refuses_loaded_and_saved(network, tmp_path, r"tags \(LABEL_0, LABEL_1\).*with --labels")


def test_a_family_of_the_wrong_kind_is_named(gpt2_folder):
    with pytest.raises(InputError, match="Correct `kind`"):
        open_model(gpt2_folder, family={"like": "gpt2", "kind": "masked"})


@pytest.mark.parametrize(
    ("family", "file"), [("llama", "tokenizer.model"), ("xlm-roberta", "sentencepiece.bpe.model")]
)
def test_a_sentencepiece_file_names_its_packages(family, file, tmp_path, monkeypatch):
    monkeypatch.setattr("unskew.models.files.is_protobuf_available", lambda: False)
    make_model(family)[0].save_pretrained(tmp_path)
    (tmp_path / file).write_bytes(b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02")
    with pytest.raises(InputError, match=f"{file}.*pip install sentencepiece protobuf"):
        unskew.audit(tmp_path)
