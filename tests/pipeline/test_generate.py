"""`generate`, against one token at a time."""

import pytest
import reference
import torch
from samples import PROMPTS, random_patch
from tiny import FAMILIES, family_cases, make_model

import unskew
from unskew.models.families import known_families

CAUSAL = [name for name in FAMILIES if known_families()[name].kind == "causal"]


@pytest.mark.parametrize("family", family_cases(CAUSAL))
def test_at_temperature_zero_it_is_the_greedy_text_before_and_after(family):
    network, tokenizer = make_model(family)
    patch, ids = random_patch(network, tokenizer), tokenizer("The pilot")["input_ids"]

    def greedy():
        written = []
        for _ in range(5):
            written.append(int(reference.log_probs(network, ids + written)[-1].argmax()))
        return tokenizer.decode(written)

    settings = {"temperature": 0, "tokens": 5, "samples": 1}
    [row] = unskew.generate(
        network, tokenizer, prompts="The pilot", patch=patch, settings=settings
    ).rows
    assert row.base[0].text == greedy()
    with patch.applied(network):
        assert row.patched[0].text == greedy()


def test_the_seed_alone_decides_the_samples_and_pairs_show_both_sides():
    model = make_model("gpt2")

    def rows(seed, outside):
        torch.manual_seed(outside)
        return unskew.generate(*model, pairs=PROMPTS[:1], seed=seed).rows

    assert rows(0, outside=1) == rows(0, outside=2) != rows(1, outside=1)
    assert [row.prompt for row in rows(0, 0)] == [PROMPTS[0].text_a, PROMPTS[0].text_b]


def test_a_masked_model_gives_its_likeliest_fills():
    network, tokenizer = make_model("bert")
    given, added = unskew.generate(network, tokenizer, prompts=["A[MASK] left.", "It was"]).rows
    assert added.prompt == "It was <mask>."
    ids = tokenizer(given.prompt)["input_ids"]
    expected = reference.log_probs(network, ids)[ids.index(tokenizer.mask_token_id)].exp().topk(5)
    assert [each.probability for each in given.base] == pytest.approx(expected.values, rel=1e-4)


def test_a_prompt_that_leaves_no_room_is_refused():
    with pytest.raises(unskew.InputError, match="lower --set tokens"):
        unskew.generate(*make_model("gpt2"), prompts="Hello", settings={"tokens": 160})
