import numpy as np
import pytest
import reference
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import PAIRS, dataset, queries_of, random_patch
from tiny import make_model, open_runner

from unskew import NumericalError, Pair
from unskew.data.dataset import Dataset
from unskew.data.encoded import Query
from unskew.data.example import Example
from unskew.engine.activations import projection_inputs
from unskew.engine.packing import Limits
from unskew.engine.runner import Rescorer


def runner_for(family, **options):
    return open_runner(*make_model(family), **options)


RUNNERS = {family: runner_for(family) for family in ("bert", "gpt2", "mistral")}


@st.composite
def queries(draw):
    # Three tokens make shared prefixes and duplicates common; 24 passes Mistral's window.
    tokens = tuple(draw(st.lists(st.integers(10, 12), min_size=1, max_size=24)))
    positions = draw(st.lists(st.integers(0, len(tokens) - 1), min_size=1, max_size=3))
    return Query(tokens, tuple(positions), tuple(draw(st.integers(4, 99)) for _ in positions))


@pytest.mark.parametrize("family", RUNNERS)
@given(st.lists(queries(), min_size=1, max_size=12), st.integers(1, 200), st.integers(1, 20))
def test_any_queries_in_any_batches_equal_the_reference(family, asked, tokens, reads):
    runner = RUNNERS[family]
    runner.limits = Limits(tokens, reads)
    for query, found in zip(asked, runner.score(asked)[0], strict=True):
        expected = reference.query_scores(runner.model.network, query)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_identical_inputs_and_shared_prefixes_run_once():
    stem = tuple(range(10, 30))
    asked = [Query((*stem, last), (20,), (target,)) for last in (40, 41, 42) for target in (5, 6)]
    assert [b.tokens.size for b in runner_for("gpt2").batches(asked)] == [len(stem) + 3]
    assert [b.tokens.size for b in runner_for("bert").batches(asked)] == [3 * 21]


def calls_to(module):
    calls = []
    module.register_forward_hook(lambda _, args, output: calls.append(output.shape))
    return calls


def test_layers_below_an_edit_run_once_and_the_head_only_where_read():
    runner = runner_for("bert")
    model, query = runner.model, queries_of(runner)[0]
    edits = random_patch(model.network, model.tokenizer).edits
    lowest = calls_to(model.projection(model.path(0, "mlp_out")))
    head = calls_to(model.network.get_output_embeddings())
    rescorer = Rescorer(runner, [query], runner.depth_of(edits))
    scores = [rescorer.score(variant) for variant in (None, edits, None)]
    assert len(lowest) == 1
    assert [shape[:2] for shape in head] == [(1, 1)] * 3
    assert scores[0] == scores[2] != scores[1]


def test_capturing_stops_at_the_last_layer_asked_for():
    runner = runner_for("gpt2")
    model, query = runner.model, queries_of(runner)[0]
    path, above = model.path(0, "mlp_out"), calls_to(model.projection(model.path(1, "mlp_out")))
    [(_, captured)] = projection_inputs(runner, [query], [path])
    assert captured[path].shape == (1, 48)
    assert not above


def test_a_model_that_a_shortcut_would_mislead_runs_without_it():
    network, tokenizer = make_model("gpt2")
    # Mixing slots after the last attention breaks what packing and pruning rely on.
    network.transformer.ln_f.register_forward_hook(lambda _, args, states: states.cumsum(1))
    runner = open_runner(network, tokenizer)
    asked = queries_of(runner)[::2]
    assert not runner.forward.shortcuts
    for query, found in zip(asked, runner.score(asked)[0], strict=True):
        np.testing.assert_allclose(found, reference.query_scores(network, query), atol=1e-3)


def test_nan_is_an_error():
    runner = runner_for("bert")
    runner.model.projection(runner.model.path(0, "mlp_out")).weight.data[0, 0] = torch.nan
    with pytest.raises(NumericalError, match="NaN"):
        runner.score([queries_of(runner)[0]])


def test_a_word_is_scored_with_its_leading_space():
    runner = RUNNERS["gpt2"]
    words = [runner.task.tokenizer.decode(each.targets) for each in queries_of(runner)[:2]]
    assert words == [" he", " she"]


@pytest.mark.parametrize("opening", ["", "<s>"])
def test_a_required_start_token_is_there_once(opening):
    pair = Pair(f"{opening}I saw him.", f"{opening}I saw her.")
    tokens = queries_of(RUNNERS["mistral"], [pair])[0].tokens
    assert tokens[0] == 0
    assert tokens.count(0) == 1


def test_unusable_pairs_are_named_by_row():
    found = RUNNERS["bert"].task.encode(
        dataset(
            [
                Pair("", "She left.", "empty"),
                Pair("He left.", "He left.", "same"),
                Pair("he left " * 200, "she left " * 200, "long"),
                Pair("He left.", "He left the.", "insertion"),
                Pair("I saw him.", "I saw her.", "fine"),
            ]
        )
    )
    assert [each.row for each in found.examples] == ["fine"]
    assert list(found.unusable.values()) == [["empty"], ["same"], ["long"], ["insertion"]]


def retained(family, texts, seed):
    data = Dataset("", list(map(Example.retain, texts)))
    return [each.queries for each in RUNNERS[family].task.encode_retain(data, seed).usable]


def test_a_long_passage_is_read_whole_in_pieces():
    tokenizer, text = RUNNERS["mistral"].task.tokenizer, "The pilot was late. " * 100
    [pieces] = retained("mistral", [text], seed=0)
    assert len(pieces) > 1
    assert tokenizer.decode([t for piece in pieces for t in piece.targets]) == text


def test_masks_depend_on_the_seed_and_the_passage_alone():
    first, second = PAIRS[0].text_a, PAIRS[-1].text_a
    [alone] = retained("bert", [second], seed=1)
    assert alone == retained("bert", [first, second], seed=1)[1]
    assert alone != retained("bert", [second], seed=2)[0]
    assert len(alone[0].targets) == round(0.15 * (len(alone[0].tokens) - 2))
