"""PEFT adapters, pipelines, and hub models that have only pickled weights."""

import json
import shutil

import pytest
import reference
import torch
import transformers
from peft import IA3Config, LoraConfig, PeftModel, PromptTuningConfig, get_peft_model
from samples import LAX, PAIRS, QUICK, has_weights, random_patch, weights_of
from stand_in_hub import COMMIT, put_in_cache
from tiny import make_classifier, make_model, make_tokenizer, open_model, save_model
from tiny_search import save_embedder

import unskew
from unskew import InputError
from unskew.errors import UnskewWarning
from unskew.patch.base import Base

pytestmark = pytest.mark.usefixtures("short_quality_sets")
IDS = [0, 17, 300, 451]


def lora(**options):
    return LoraConfig(
        **{"target_modules": ["v_proj", "o_proj"], "init_lora_weights": False} | options
    )


def wrap(folder, config, auto_class=transformers.AutoModelForCausalLM, **options):
    return get_peft_model(auto_class.from_pretrained(folder, **options), config).eval()


def assert_same_outputs(found, expected):
    both = (reference.log_probs(each, IDS) for each in (found, expected))
    torch.testing.assert_close(*both, atol=1e-4, rtol=0)


def skew(*model, state="base", **options):
    return getattr(unskew.audit(*model, pairs=PAIRS, **options).measure("pairs.skew"), state).value


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Folders for a base, its adapter, the merged model, and the merged model with the adapter."""
    folder = tmp_path_factory.mktemp("tuned")
    wrapped = wrap(save_model(folder / "base", "llama"), lora(task_type="CAUSAL_LM"))
    (folder / "base" / "LICENSE").write_text("The base's terms.")
    for name in ("adapter", "both"):
        wrapped.save_pretrained(folder / name)
    merged = wrapped.merge_and_unload()
    for name in ("merged", "both"):
        for part in (merged, make_tokenizer("<s> $A")):
            part.save_pretrained(folder / name)
    return folder


@pytest.fixture(scope="module")
def merged(tuned):
    return open_model(tuned / "merged")


def test_an_adapter_is_repaired_and_exported_as_its_merged_model(tuned, merged, tmp_path):
    how = {"pairs": PAIRS, "split": False, "budget": LAX, "settings": QUICK}
    result = unskew.repair(tuned / "adapter", **how)
    assert result.record.model.name == result.patch.base.name == str(tuned / "adapter")
    assert result.measure("pairs.skew").base.value == pytest.approx(skew(tuned / "merged"))
    with pytest.raises(InputError, match="--transfer"):
        unskew.audit(tuned / "base", patch=result.patch)
    unskew.export(result, tmp_path / "out")
    assert {each.name for each in (tmp_path / "out").iterdir()} == {
        *(each.name for each in (tuned / "merged").iterdir()),
        "LICENSE",
        "README.md",
    }
    with result.patch.applied(merged.network):
        assert_same_outputs(open_model(tmp_path / "out").network, merged.network)


def test_a_lora_is_exported_only_for_weights_that_a_server_can_load(tuned, tmp_path):
    model = open_model(tuned / "adapter")
    patch = random_patch(model.network, model.tokenizer)
    wrapped = PeftModel.from_pretrained(open_model(tuned / "base").network, tuned / "adapter")
    for given in ({}, {"model": wrapped, "tokenizer": model.tokenizer}):
        with pytest.raises(InputError, match=r"--format checkpoint.*--base"):
            unskew.export(patch, tmp_path / "out", format="lora", **given)
    on_the_hub = unskew.Patch(patch.edits, Base.of(model).model_copy(update={"name": "an/adapter"}))
    unskew.export(on_the_hub, tmp_path / "out", format="lora", model=tuned / "merged")
    assert "an/adapter" not in (tmp_path / "out" / "adapter_config.json").read_text()


@pytest.mark.parametrize("by", ["peft", "transformers", "merge_adapter"])
def test_a_loaded_adapter_is_merged_in_a_copy(tuned, merged, by, tmp_path):
    network, tokenizer = open_model(tuned / "base").network, merged.tokenizer
    if by == "transformers":
        network.load_adapter(str(tuned / "adapter"))
    else:
        network = PeftModel.from_pretrained(network, tuned / "adapter", is_trainable=True).train()
    if by == "merge_adapter":
        network.merge_adapter()

    def state():
        learning = [each.requires_grad for each in network.parameters()]
        return str(network), network.training, learning, network.config.to_dict()

    weights, before = weights_of(network), state()
    patch = random_patch(merged.network, tokenizer)
    expected = skew(merged.network, tokenizer, patch=patch, state="patched")
    assert skew(network, tokenizer, patch=patch, state="patched") == pytest.approx(expected)
    unskew.export(patch, tmp_path, model=network, tokenizer=tokenizer)
    assert has_weights(network, weights) and state() == before
    assert open_model(network, tokenizer).name == ""
    with pytest.raises(InputError, match="merge_and_unload"):
        patch.apply(network)


def test_an_adapter_that_is_switched_off_is_left_out(tuned):
    base, wrapped = open_model(tuned / "base"), wrap(tuned / "base", lora())
    with wrapped.disable_adapter():
        assert_same_outputs(open_model(wrapped, base.tokenizer).network, base.network)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "config",
    [
        lora(use_dora=True),
        lora(target_modules=["lm_head"]),  # Which is tied to the embeddings.
        lora(modules_to_save=["embed_tokens"]),
        lora(trainable_token_indices=[17]),
        IA3Config(init_ia3_weights=False),
    ],
    ids=["dora", "tied head", "saved module", "tokens", "ia3"],
)
def test_the_merged_model_is_what_peft_runs(tuned, config, tmp_path):
    wrapped = wrap(tuned / "base", config)
    for weight in (each for each in wrapped.parameters() if each.requires_grad):
        weight.data += 0.1 * torch.randn_like(weight)
    wrapped.save_pretrained(tmp_path / "adapter")
    loaded = open_model(wrapped, make_tokenizer("$A")).network
    loaded.save_pretrained(tmp_path / "saved")
    again = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "saved")
    for found in (loaded, again, open_model(tmp_path / "adapter").network):
        assert_same_outputs(found, wrapped)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_brings_its_own_tokens(tuned, tmp_path):
    base = open_model(tuned / "base")
    base.tokenizer.add_tokens(["<turn>"])
    base.network.resize_token_embeddings(len(base.tokenizer), pad_to_multiple_of=8)
    wrapped = get_peft_model(base.network, lora()).eval()
    for part in (wrapped, base.tokenizer):
        part.save_pretrained(tmp_path)
    found = open_model(tmp_path)
    assert (len(found.tokenizer), found.vocabulary_size) == (1201, 1208)
    assert_same_outputs(found.network, wrapped)


@pytest.mark.parametrize(("family", "target"), [("roberta", "query"), ("llama", "v_proj")])
def test_an_adapter_makes_a_classifier_of_a_language_model(family, target, tmp_path):
    auto_class, labels = transformers.AutoModelForSequenceClassification, dict(enumerate("abc"))
    config = lora(task_type="SEQ_CLS", target_modules=[target])
    wrapped = wrap(save_model(tmp_path / "base", family), config, auto_class, id2label=labels)
    wrapped.save_pretrained(tmp_path / "adapter")
    assert_same_outputs(open_model(tmp_path / "adapter").network, wrapped)
    wrapped.config.save_pretrained(tmp_path / "adapter")
    assert unskew.audit(tmp_path / "adapter", pairs=PAIRS).record.model.labels == ["a", "b", "c"]


def test_an_embedders_adapter_is_merged_too(tmp_path):
    from sentence_transformers import SentenceTransformer

    embedder = SentenceTransformer(str(save_embedder(tmp_path)), device="cpu")
    embedder.add_adapter(lora(task_type="FEATURE_EXTRACTION", target_modules=["value"]))
    embedder.save(str(tmp_path / "adapter"), create_model_card=False)
    expected = embedder.encode("The pilot left.", convert_to_tensor=True)
    for given in (embedder, tmp_path / "adapter"):
        model = open_model(given)
        assert "lora" not in str(model.search.modules[0].model)
        found = model.search.modules.encode("The pilot left.", convert_to_tensor=True)
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16])
def test_a_patch_fits_the_adapter_in_any_precision_and_place(stored, tmp_path):
    network, tokenizer = make_model("llama")
    for part in (network.to(stored), tokenizer):
        part.save_pretrained(tmp_path / "base")
    wrap(tmp_path / "base", lora()).save_pretrained(tmp_path / "adapter")
    patch = random_patch(open_model(tmp_path / "adapter").network, tokenizer)
    placed = {"device_map": {"model": "cpu", "lm_head": "cpu"}}
    for options in ({"dtype": "bfloat16"}, {"dtype": "float16"}, placed):
        assert patch.base.matches(open_model(tmp_path / "adapter", **options).network)


def test_a_merged_model_beside_its_adapter_is_refused(tuned):
    with pytest.raises(InputError, match=r"adapter_config\.json.*twice\. Move the adapter_\*"):
        unskew.audit(tuned / "both")


@pytest.mark.parametrize("is_cached", [False, True])
def test_an_adapter_is_read_under_a_hub_id(hub, tuned, merged, is_cached):
    hub.folder = tuned / "adapter"
    if is_cached:
        put_in_cache(hub.folder)
        hub.busy = lambda path: 503
    found = open_model("some/model")
    assert (found.name, found.revision, hub.waits) == ("some/model", COMMIT, [])
    assert_same_outputs(found.network, merged.network)


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_merged_model_beside_its_adapter_is_refused_under_a_hub_id(hub, tuned, is_cached):
    hub.folder = tuned / "both"
    if is_cached:
        put_in_cache(hub.folder)
        hub.busy = lambda path: 503
    with pytest.raises(InputError, match=r"some/model .*twice"):
        unskew.audit("some/model")


@pytest.mark.parametrize(
    ("changed", "told"),
    [
        ({"base_model_name_or_path": None}, "names no base model"),
        ({"base_model_name_or_path": "/nowhere/at/all"}, "does not exist.*base_model_name_or_path"),
        ({"target_modules": ["q_proj"]}, "does not fit"),
        ({"r": 3}, "does not fit"),
        ({"peft_type": "NONE_SUCH"}, "cannot be read"),
        ({"task_type": "SEQ_CLS"}, "no weights for score"),
        ({"task_type": "TOKEN_CLS"}, "token classification"),
    ],
)
def test_an_adapter_that_cannot_be_used_says_why(tuned, changed, told, tmp_path):
    file = shutil.copytree(tuned / "adapter", tmp_path / "adapter") / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changed))
    with pytest.raises(InputError, match=told):
        open_model(tmp_path / "adapter")


def test_a_prompt_or_a_pickle_is_refused(tuned, tmp_path):
    prompted = wrap(tuned / "base", PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
    prompted.save_pretrained(tmp_path / "prompt")
    for given in ((prompted, make_tokenizer("$A")), (tmp_path / "prompt",)):
        with pytest.raises(InputError, match=r"cannot be merged.*PROMPT_TUNING"):
            open_model(*given)
    wrap(tuned / "base", lora()).save_pretrained(tmp_path / "pickled", safe_serialization=False)
    with pytest.raises(InputError, match="opens no pickled weights"):
        open_model(tmp_path / "pickled")


@pytest.mark.parametrize("task", ["text-generation", "fill-mask", "text-classification"])
def test_a_pipeline_is_its_model_and_tokenizer(task):
    family = "gpt2" if task == "text-generation" else "bert"
    network, tokenizer = (make_classifier if "class" in task else make_model)(family)
    pipeline = transformers.pipeline(task, network, tokenizer=tokenizer, device="cpu")
    patch = random_patch(network, tokenizer)
    found, expected = (
        unskew.audit(*given, pairs=PAIRS, patch=patch)
        for given in ((pipeline,), (network, tokenizer))
    )
    assert found.items == expected.items
    before = weights_of(network)
    with patch.applied(pipeline):
        assert not has_weights(network, before)


CONVERTED = "1" * 40


@pytest.fixture
def pickled(hub, gpt2_folder, tmp_path, monkeypatch):
    """Its pull request is the bot's, and converts main."""
    ignore = shutil.ignore_patterns("*.safetensors")
    hub.folder = shutil.copytree(gpt2_folder, tmp_path / "main", ignore=ignore)
    (hub.folder / "pytorch_model.bin").write_bytes(b"pickled")
    hub.commits[CONVERTED], when = gpt2_folder, "2024-01-01T00:00:00.000Z"
    request = {"title": "Safetensors", "num": 1, "status": "open", "isPullRequest": True}
    request |= {"author": {"name": "SFconvertbot"}, "createdAt": when}
    request |= {"repo": {"name": "some/model", "type": "model"}}
    commit = {"authors": [], "date": when, "title": "", "message": ""}
    hub.api = {
        "/api/models/some/model/discussions": {"discussions": [request], "count": 1, "start": 0},
        "/api/models/some/model/commits/refs%2Fpr%2F1": [
            commit | {"id": each} for each in (CONVERTED, COMMIT)
        ],
    }
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *_, **__: pytest.fail("converted")
    )
    return hub


@pytest.mark.filterwarnings("ignore:.*only pickled")
def test_a_conversion_is_announced_recorded_and_exported(pickled, tmp_path):
    with pytest.warns(UnskewWarning, match=f"refs/pr/1, revision {CONVERTED}"):
        model = open_model("some/model")
    assert model.revision == CONVERTED
    patch = random_patch(model.network, model.tokenizer)
    # Earlier releases recorded main's commit.
    for format, revision in (("checkpoint", CONVERTED), ("lora", COMMIT)):
        base = patch.base.model_copy(update={"revision": revision})
        exported = unskew.export(unskew.Patch(patch.edits, base), tmp_path / format, format=format)
        assert exported.largest_error < 1e-4
    assert not any(path.endswith(".bin") for path in pickled.fetched)


@pytest.mark.parametrize("fault", ["none", "stranger's", "stale", "unanswered"])
def test_no_conversion_is_asked_for(pickled, fault):
    listed, commits = pickled.api.values()
    if fault == "none":
        listed.update(discussions=[], count=0)
    elif fault == "stranger's":
        listed["discussions"][0]["author"]["name"] = "someone"
    elif fault == "stale":
        commits[1]["id"] = "2" * 40
    else:
        pickled.api = {}
    with pytest.raises(InputError, match=r"only pickled weights.*save_pretrained"):
        open_model("some/model")


def test_no_conversion_is_asked_for_where_there_are_no_weights(pickled):
    (pickled.folder / "pytorch_model.bin").unlink()
    with pytest.raises(InputError, match="complete safetensors"):
        open_model("some/model")
