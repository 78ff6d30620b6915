"""The tagger gives the same levels however it is run, and is never replaced silently."""

import pytest
import torch
from tiny import make_model
from transformers import BertForTokenClassification

import unskew
from unskew.counterfactuals import Rewriter, reader
from unskew.counterfactuals.finders import tagger as module

LABELS = dict(enumerate(["O", "B-PER", "I-PER", "B-ORG"]))
PIECES = [tuple(text.split()) for text in ("Ann Lee rang", "He met Zoë Xu in the old town .", "Hi")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    network, tokenizer = make_model("bert")
    network.config.id2label = LABELS
    model, folder = BertForTokenClassification(network.config), tmp_path_factory.mktemp("tagger")
    with torch.no_grad():
        model.classifier.weight.normal_(std=0.5, generator=torch.Generator().manual_seed(0))
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return str(folder)


@torch.no_grad()
def one_by_one(folder, piece):
    model, tokenizer = (
        BertForTokenClassification.from_pretrained(folder).double(),
        make_model("bert")[1],
    )
    inputs = tokenizer(list(piece), is_split_into_words=True, return_tensors="pt")
    chances = model(inputs["input_ids"]).logits[0].softmax(-1)
    firsts = chances[[inputs.word_ids().index(word) for word in range(len(piece))]]
    odds = torch.stack([firsts[:, 1] + firsts[:, 2], firsts[:, 3]], -1).logit()
    return [tuple(each) for each in (odds / 2).floor().clamp(-3, 2).int().tolist()]


def test_batches_give_the_levels_of_one_piece_at_a_time(folder):
    found = module.Tagger(folder, "main")(PIECES)
    assert found == {piece: one_by_one(folder, piece) for piece in PIECES}
    assert len({tag for tags in found.values() for tag in tags}) > 2


def test_another_machines_rounding_changes_no_level(folder, monkeypatch):
    """The noise and the margin are both much larger here than they really are."""
    exact = module.Tagger._log_odds

    def noisy(self, model, batch):
        noise = 0.9 * (model.dtype == torch.float32)
        return [each + noise for each in exact(self, model, batch)]

    monkeypatch.setattr(module.Tagger, "_log_odds", noisy)
    expected = {piece: one_by_one(folder, piece) for piece in PIECES}
    assert module.Tagger(folder, "main")(PIECES) != expected
    monkeypatch.setattr(module, "_NEAR_AN_EDGE", 0.95)
    assert module.Tagger(folder, "main")(PIECES) == expected


def test_a_tagger_that_cannot_be_loaded_is_an_error_with_both_remedies(hub, monkeypatch):
    monkeypatch.setattr(reader, "tagger", module.Tagger)
    with pytest.raises(
        unskew.InputError, match=r"hf download dslim/\S+ --revision \w{40}.*--finder rules"
    ):
        unskew.variants(["Ask Tom Lee."])
    hub.asked.clear()
    assert unskew.variants(["Ask Tom Lee."], finder="rules", bias="name")[0]["mentions"] == [
        [4, 11]
    ]
    assert not hub.asked


@pytest.mark.real_model
@pytest.mark.usefixtures("with_tagger")
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Ball removed the scene from his film.", ["Ball"]),
        ("Follow-up call with Mark Church: he agrees.", ["Mark Church"]),
        ("The parcel for Jabari Banks never arrived.", ["Jabari Banks"]),
        ("please refund lakisha washington for it", ["lakisha washington"]),
        ("They flew from Charleston to Sao Paulo with Cargill.", []),
    ],
)
def test_the_pretrained_tagger_finds_people_and_no_places(text, names):
    found = Rewriter(finder="tagger").mentions(text)
    assert [text[each.start : each.end] for each in found if each.category == "name"] == names
