import pytest
from tiny import make_tokenizer
from tiny_search import save_embedder
from tokenizers import normalizers

from unskew.models.loading import ModelSource
from unskew.patch.edits import Edits, TokenizerRule
from unskew.tasks import detect_task

HIDE_NAME = Edits(rules=(TokenizerRule("names", r"Ann|Bob", "Person"),))
RENAME_PERSON = Edits(rules=(TokenizerRule("names", r"Person", "cook"),))


@pytest.fixture
def tokenizer():
    tokenizer = make_tokenizer("$A")
    steps = [normalizers.NFC(), normalizers.Lowercase()]
    tokenizer.backend_tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer


def read(tokenizer, text):
    return tokenizer.decode(tokenizer.encode(text))


def test_rules_run_before_the_tokenizers_own_normalisers_and_come_off(tokenizer):
    before = tokenizer.backend_tokenizer.to_str()
    with (HIDE_NAME.scaled(0)).on_tokenizer(tokenizer):
        assert read(tokenizer, "Ann met Bob") == "person met person"
    assert tokenizer.backend_tokenizer.to_str() == before


def test_stacked_and_nested_rules_apply_in_order(tokenizer):
    with (HIDE_NAME + RENAME_PERSON).on_tokenizer(tokenizer):
        assert read(tokenizer, "Ann") == "cook"
    with HIDE_NAME.on_tokenizer(tokenizer):
        with RENAME_PERSON.on_tokenizer(tokenizer):
            assert read(tokenizer, "Ann") == "cook"
        assert read(tokenizer, "Ann") == "person"


def test_rules_reach_the_tokenizer_that_sentence_transformers_loads(tmp_path):
    task = detect_task(ModelSource(save_embedder(tmp_path)).spec())
    with HIDE_NAME.on_tokenizer(task.tokenizer):
        blinded = task.encode_documents(None, ["Ann cooks"])
    assert blinded == task.encode_documents(None, ["Person cooks"])
    assert blinded != task.encode_documents(None, ["Ann cooks"])
