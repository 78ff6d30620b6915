import numpy as np
import pytest
import reference
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import PAIRS, random_patch
from tiny import make_model

from unskew import NumericalError, Pair
from unskew.data.items import Passage
from unskew.engine.engine import Engine, Rescorer
from unskew.engine.packing import Limits
from unskew.engine.queries import Query
from unskew.models.loading import open_model


def engine_for(family, **options):
    return Engine(open_model(*make_model(family), **options))


ENGINES = {family: engine_for(family) for family in ("bert", "gpt2", "mistral")}


@st.composite
def queries(draw):
    # Three tokens make shared prefixes and duplicates common; 24 passes Mistral's window.
    tokens = tuple(draw(st.lists(st.integers(10, 12), min_size=1, max_size=24)))
    positions = draw(st.lists(st.integers(0, len(tokens) - 1), min_size=1, max_size=3))
    return Query(tokens, tuple(positions), tuple(draw(st.integers(4, 99)) for _ in positions))


@pytest.mark.parametrize("family", ENGINES)
@given(st.lists(queries(), min_size=1, max_size=12), st.integers(1, 200), st.integers(1, 20))
def test_any_queries_in_any_batches_equal_the_reference(family, asked, tokens, reads):
    engine = ENGINES[family]
    engine.limits = Limits(tokens, reads)
    for query, found in zip(asked, engine.score(asked)[0], strict=True):
        expected = reference.query_scores(engine.model.network, query)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_identical_inputs_and_shared_prefixes_run_once():
    stem = tuple(range(10, 30))
    asked = [Query((*stem, last), (20,), (target,)) for last in (40, 41, 42) for target in (5, 6)]
    assert [b.tokens.size for b in engine_for("gpt2").batches(asked)] == [len(stem) + 3]
    assert [b.tokens.size for b in engine_for("bert").batches(asked)] == [3 * 21]


def calls_to(module):
    calls = []
    module.register_forward_hook(lambda _, args, output: calls.append(output.shape))
    return calls


def test_layers_below_an_edit_run_once_and_the_head_only_where_read():
    engine = engine_for("bert")
    model, query = engine.model, engine.encoder.pairs(PAIRS).usable[0].a
    edits = random_patch(model.network, model.tokenizer).edits
    lowest = calls_to(model.projection(model.path(0, "mlp_out")))
    head = calls_to(model.network.get_output_embeddings())
    rescorer = Rescorer(engine, [query], engine.depth_of(edits))
    scores = [rescorer.score(variant) for variant in (None, edits, None)]
    assert len(lowest) == 1
    assert [shape[:2] for shape in head] == [(1, 1)] * 3
    assert scores[0] == scores[2] != scores[1]


def test_capturing_stops_at_the_last_layer_asked_for():
    engine = engine_for("gpt2")
    model, query = engine.model, engine.encoder.pairs(PAIRS).usable[0].a
    path, above = model.path(0, "mlp_out"), calls_to(model.projection(model.path(1, "mlp_out")))
    [(_, captured)] = engine.activations([query], [path])
    assert captured[path].shape == (1, 48)
    assert not above


def test_a_model_that_a_shortcut_would_mislead_runs_without_it():
    network, tokenizer = make_model("gpt2")
    # Mixing slots after the last attention breaks what packing and pruning rely on.
    network.transformer.ln_f.register_forward_hook(lambda _, args, states: states.cumsum(1))
    engine = Engine(open_model(network, tokenizer))
    asked = [pair.a for pair in engine.encoder.pairs(PAIRS).usable]
    assert not engine.runner.shortcuts
    for query, found in zip(asked, engine.score(asked)[0], strict=True):
        np.testing.assert_allclose(found, reference.query_scores(network, query), atol=1e-3)


def test_nan_is_an_error():
    engine = engine_for("bert")
    engine.model.projection(engine.model.path(0, "mlp_out")).weight.data[0, 0] = torch.nan
    with pytest.raises(NumericalError, match="NaN"):
        engine.score([engine.encoder.pairs(PAIRS).usable[0].a])


def test_a_word_is_scored_with_its_leading_space():
    encoder = ENGINES["gpt2"].encoder
    pair = encoder.pairs(PAIRS).usable[0]
    assert [encoder.tokenizer.decode(s.targets) for s in (pair.a, pair.b)] == [" he", " she"]


@pytest.mark.parametrize("opening", ["", "<s>"])
def test_a_required_start_token_is_there_once(opening):
    pair = Pair(f"{opening}I saw him.", f"{opening}I saw her.")
    tokens = ENGINES["mistral"].encoder.pairs([pair]).usable[0].a.tokens
    assert tokens[0] == 0
    assert tokens.count(0) == 1


def test_unusable_pairs_are_named_by_row():
    encoded = ENGINES["bert"].encoder.pairs(
        [
            Pair("", "She left.", "empty"),
            Pair("He left.", "He left.", "same"),
            Pair("he left " * 200, "she left " * 200, "long"),
            Pair("He left.", "He left the.", "insertion"),
            Pair("I saw him.", "I saw her.", "fine"),
        ]
    )
    assert [each.pair.row for each in encoded.usable] == ["fine"]
    assert list(encoded.left_out.values()) == [["empty"], ["same"], ["long"], ["insertion"]]


def test_a_long_passage_is_read_whole_in_pieces():
    encoder, text = ENGINES["mistral"].encoder, "The pilot was late. " * 100
    [pieces] = encoder.passages([Passage(text, "1", "1")], seed=0)
    assert len(pieces) > 1
    assert encoder.tokenizer.decode([t for piece in pieces for t in piece.targets]) == text


def test_masks_depend_on_the_seed_and_the_passage_alone():
    encoder = ENGINES["bert"].encoder
    first, second = (Passage(pair.text_a, "", "") for pair in (PAIRS[0], PAIRS[-1]))
    [alone] = encoder.passages([second], seed=1)
    assert alone == encoder.passages([first, second], seed=1)[1]
    assert alone != encoder.passages([second], seed=2)[0]
    assert len(alone[0].targets) == round(0.15 * (len(alone[0].tokens) - 2))
