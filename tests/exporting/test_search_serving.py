"""Search models and other wrappers, held against what their own libraries and servers do."""

import json

import numpy as np
import pytest
import transformers
from samples import random_patch
from sentence_transformers import CrossEncoder, SentenceTransformer
from tiny_search import applicants, save_embedder, save_reranker

import unskew

SMALL = {"texts": applicants(18), "limit": 2, "bias": "age"}
DEFAULT = {"prompts": {"own": "find the cook: "}, "default_prompt_name": "own"}


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return save_embedder(tmp_path_factory.mktemp("embedder"), pooling=("cls",), dense=True)


def assert_scores(model, served):
    item = unskew.audit(model, **SMALL).items[0]
    expected = served(item["query"], item["variants"])
    assert np.ravel(item["base"]["scores"]) == pytest.approx(np.ravel(expected), abs=2e-5)


def test_an_embedders_default_prompt_goes_before_every_text(embedder):
    model = SentenceTransformer(str(embedder), device="cpu", **DEFAULT)
    assert_scores(model, lambda query, texts: model.similarity(*map(model.encode, (query, texts))))


def test_a_rerankers_default_prompt_goes_before_the_query_alone(tmp_path):
    model = CrossEncoder(str(save_reranker(tmp_path)), device="cpu", **DEFAULT)
    how = {"activation_fn": lambda logits: logits}
    assert_scores(model, lambda query, texts: model.predict([(query, t) for t in texts], **how))


def test_an_embedder_that_joins_its_inputs_for_flash_attention_is_read(embedder):
    """The library sets these two where flash attention is installed."""
    model, plain = (SentenceTransformer(str(embedder), device="cpu") for _ in range(2))
    model[0].can_flatten_inputs = True
    model[0].data_collator = transformers.DataCollatorWithFlattening()
    model[0]._flatten_position_offset = 0
    assert "attention_mask" not in model.preprocess(["a cook", "a pilot"])
    assert_scores(model, lambda query, texts: plain.similarity(*map(plain.encode, (query, texts))))
    assert model[0].can_flatten_inputs


def test_an_export_has_the_settings_that_text_embeddings_inference_requires(embedder, tmp_path):
    """As its `PoolConfig`, `STConfig` and `ModuleType` declare them."""
    model = SentenceTransformer(str(embedder), device="cpu")
    unskew.export(random_patch(model, None), tmp_path, model=model)
    pooling, settings, modules = (
        json.loads((tmp_path / name).read_text())
        for name in ("1_Pooling/config.json", "sentence_bert_config.json", "modules.json")
    )
    assert (pooling["pooling_mode_cls_token"], pooling["pooling_mode_mean_tokens"]) == (True, False)
    assert settings["max_seq_length"] == 96
    assert modules[-1]["type"] == "sentence_transformers.models.Dense"


def test_a_setfit_folder_is_refused_by_name(tmp_path):
    (save_embedder(tmp_path) / "model_head.pkl").touch()
    with pytest.raises(unskew.InputError, match="SetFit classifier"):
        unskew.audit(tmp_path / "embedder")
