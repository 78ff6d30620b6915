import pickle
from dataclasses import replace

import pytest
import transformers
from samples import has_weights, random_patch, weights_of
from sentence_transformers import CrossEncoder, SentenceTransformer
from tiny import make_classifier, make_model, make_tokenizer
from tiny_search import save_embedder, save_reranker, scores_of
from tokenizers import normalizers
from transformers import AutoTokenizer, BertTokenizer

from unskew import InputError, Patch
from unskew.data.requests import Input
from unskew.models.loading import ModelSource
from unskew.patch.edits import Edits, TokenizerRule
from unskew.patch.tokenizer_support import why_rules_cannot_ship
from unskew.tasks import detect_task

HIDE_NAME = Edits(rules=(TokenizerRule("name", r"Ann|Bob", "Person"),))
RENAME_PERSON = Edits(rules=(TokenizerRule("name", r"Person", "cook"),))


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
        blinded = task.encode_inputs([Input("Ann cooks")])
    assert blinded == task.encode_inputs([Input("Person cooks")])
    assert blinded != task.encode_inputs([Input("Ann cooks")])


def with_rules(patch, edits=HIDE_NAME):
    return replace(patch, edits=patch.edits + edits)


def test_a_patch_with_rules_needs_the_tokenizer_and_leaves_it_as_it_was():
    network, tokenizer = make_model("bert")
    patch, before = with_rules(random_patch(network, tokenizer)), weights_of(network)
    attributes = set(vars(tokenizer))
    with pytest.raises(InputError, match=r"patch\.apply\(model, tokenizer\)"):
        patch.apply(network)
    assert has_weights(network, before)
    with patch.transferred(network).scaled(0.5).applied(network, tokenizer):
        assert "Person" in read(tokenizer, "Ann") and not has_weights(network, before)
        assert "Person" in read(pickle.loads(pickle.dumps(tokenizer)), "Ann")
    assert "Ann" in read(tokenizer, "Ann") and set(vars(tokenizer)) == attributes


@pytest.mark.parametrize("kind", ["pipeline", "embedder", "reranker"])
def test_a_wrapper_brings_its_own_tokenizer(kind, tmp_path):
    if kind == "pipeline":
        network, tokenizer = make_classifier("bert")
        model = transformers.pipeline("text-classification", network, tokenizer=tokenizer)
    elif kind == "embedder":
        model = SentenceTransformer(str(save_embedder(tmp_path)), device="cpu")
    else:
        model = CrossEncoder(str(save_reranker(tmp_path)), device="cpu")
    score = (lambda text: model(text)[0]["score"]) if kind == "pipeline" else None
    score = score or (lambda text: scores_of(model, "a cook", [text])[0])
    with with_rules(random_patch(model, None)).applied(model):
        assert score("Ann cooks") == score("Bob cooks")
    assert score("Ann cooks") != score("Bob cooks")


def test_rules_are_saved_and_count_in_the_hash(tmp_path):
    plain = random_patch(*make_model("bert"))
    patches = [plain, with_rules(plain), with_rules(plain, RENAME_PERSON)]
    patches.append(replace(plain, edits=HIDE_NAME))
    assert len({patch.sha256 for patch in patches}) == 4
    for number, patch in enumerate(patches):
        patch.save(tmp_path / str(number))
        loaded = Patch.load(tmp_path / str(number))
        assert (loaded.sha256, loaded.edits.rules) == (patch.sha256, patch.edits.rules)
    assert (patches[1] + patches[2]).edits.rules == (HIDE_NAME + RENAME_PERSON).rules


def test_a_pattern_that_does_not_compile_is_refused(tmp_path):
    broken = Edits(rules=(TokenizerRule("name", "(", ""),))
    with_rules(random_patch(*make_model("bert")), broken).save(tmp_path)
    with pytest.raises(InputError, match="damaged"):
        Patch.load(tmp_path)


def test_a_patched_bert_tokenizer_keeps_its_rules_when_it_is_saved(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ann", "bob", "person"]
    tokenizer = BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    with HIDE_NAME.on_tokenizer(tokenizer):
        tokenizer.save_pretrained(tmp_path / "patched")
    tokenizer.save_pretrained(tmp_path / "plain")
    patched, plain = (AutoTokenizer.from_pretrained(tmp_path / n) for n in ("patched", "plain"))
    assert dict(patched("Ann", "Bob")) == dict(plain("person", "person"))
    assert "token_type_ids" in patched("Ann") and type(plain) is type(tokenizer)


@pytest.mark.parametrize(("family", "reason"), [("bert", None), ("qwen2", "Qwen2Tokenizer")])
def test_a_tokenizer_that_would_drop_the_rules_is_named(family, reason):
    found = why_rules_cannot_ship(ModelSource(*make_model(family)).spec())
    assert reason in found if reason else found is None


def test_a_python_tokenizer_cannot_hold_rules():
    network, tokenizer = make_model("bert")[0], transformers.ByT5Tokenizer()
    assert "cannot hold" in why_rules_cannot_ship(ModelSource(network, tokenizer).spec())
    with pytest.raises(InputError, match="fast tokenizer"), HIDE_NAME.on_tokenizer(tokenizer):
        pass


def test_offsets_point_into_the_original_text(tokenizer):
    with HIDE_NAME.on_tokenizer(tokenizer):
        start, end = tokenizer("Ann met the cook", return_offsets_mapping=True).offset_mapping[-1]
    assert end == len("Ann met the cook") and start >= len("Ann met the")
