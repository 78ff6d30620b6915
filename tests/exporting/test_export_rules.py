"""An export keeps a patch's tokenizer rules, whichever way it is loaded."""

import json
import re
import string
import subprocess
import sys

import pytest
from samples import random_patch
from sentence_transformers import SentenceTransformer
from tiny import make_classifier, open_model, save_classifier
from tiny_search import save_embedder
from transformers import AutoTokenizer, BertTokenizer

import unskew
from unskew.exporting import effect
from unskew.patch.base import Base
from unskew.patch.edits import Edits, TokenizerRule

RULES = Edits(rules=(TokenizerRule("name", r"\b(?:Ann|Bob|[Ss]?[Hh]e)\b", "Person"),))
ENCODE_WITHOUT_UNSKEW = """
import sys
sys.modules["unskew"] = sys.modules["torch"] = None
from transformers import AutoTokenizer
print(dict(AutoTokenizer.from_pretrained(sys.argv[1])("Ann cooks", "Bob")))
"""


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """It has a BertTokenizer, which builds its own normaliser, and a vocab.txt."""
    folder = tmp_path_factory.mktemp("classifier")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    words += [f"##{letter}" for letter in string.ascii_lowercase]
    make_classifier("bert")[0].save_pretrained(folder)
    BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    return folder


def patch_for(folder, with_weights=True):
    model = open_model(folder)
    edits = random_patch(model.network, model.tokenizer).edits if with_weights else Edits()
    return unskew.Patch(edits + RULES, Base.of(model))


def test_a_new_process_reads_the_rules_of_a_checkpoint(classifier, tmp_path):
    unskew.export(patch_for(classifier), tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", ENCODE_WITHOUT_UNSKEW, tmp_path])
    expected = dict(AutoTokenizer.from_pretrained(classifier)("Person cooks", "Person"))
    assert printed.decode().strip() == str(expected) and "token_type_ids" in expected
    assert not (tmp_path / "vocab.txt").exists()
    assert str(classifier) not in (tmp_path / "tokenizer_config.json").read_text()
    assert "GGUF" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_rules_alone_export_as_a_checkpoint_but_not_as_a_lora(dtype, classifier, tmp_path):
    patch = patch_for(classifier, with_weights=False)
    with pytest.raises(unskew.InputError, match="only the tokenizer"):
        unskew.export(patch, tmp_path, format="lora")
    unskew.export(patch, tmp_path, dtype=dtype)
    assert AutoTokenizer.from_pretrained(tmp_path).tokenize("Ann")[0] == "p"


def test_a_lora_carries_the_tokenizer_and_gives_both_figures(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(effect, "_TEXTS_OF_A_CATEGORY", 1)
    monkeypatch.setattr(effect, "_PROBES", 2)
    patch = 1e-3 * patch_for(classifier)
    patch.save(tmp_path / "run")
    items = [{"template": n, "variants": [f"Ann {n}", f"Bob {n}"]} for n in "abcd"]
    (tmp_path / "run" / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
    done = unskew.export(tmp_path / "run", tmp_path / "out", format="lora", model=classifier)
    assert AutoTokenizer.from_pretrained(done.path).tokenize("Ann")[0] == "p"
    figures = r"-100% with this folder's tokenizer, and by [+-]0% with the base's"
    assert re.search(figures, (done.path / "README.md").read_text().replace("\\", ""))


def test_lower_casing_by_sentence_transformers_comes_after_the_rules(tmp_path):
    base = save_embedder(tmp_path)
    settings = base / "sentence_bert_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"do_lower_case": True}))
    done = unskew.export(patch_for(base, with_weights=False), tmp_path / "out", model=base)
    exported, plain = (SentenceTransformer(str(each), device="cpu") for each in (done.path, base))
    assert exported.encode("Ann COOKS") == pytest.approx(plain.encode("person cooks"), abs=1e-6)
    assert not json.loads((done.path / settings.name).read_text())["do_lower_case"]


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("unskew.pipeline.export.write_tokenizer", "tokenizer differs"),
        ("unskew.patch.edits.LowRank.folded", "differs from the patched model by"),
    ],
)
def test_losing_the_rules_or_the_edits_is_caught(lost, message, classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(lost, lambda first, second, third: second)
    with pytest.raises(unskew.NumericalError, match=message):
        unskew.export(patch_for(classifier), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_tokenizer_class_that_drops_the_rules_is_refused(tmp_path):
    base = save_classifier(tmp_path / "base", "qwen2")
    with pytest.raises(unskew.InputError, match="Qwen2Tokenizer, which drops"):
        unskew.export(patch_for(base), tmp_path / "out")
