"""The repair of "he" and "she" in the last MLP, and the pairs that real text gives."""

import random

import numpy as np
import pytest
import torch
from peft import PeftModel
from samples import LAX, PAIRS, queries_of, scenario_of
from tiny import make_model, open_runner, save_model
from transformers import AutoModelForCausalLM

import unskew
from unskew import InputError, Pair, Patch
from unskew.data import builtin, pronoun_pairs
from unskew.data.example import Example
from unskew.data.pair_sets import builtin_set
from unskew.data.splits import share_of
from unskew.data.text_pairs import split_text_pairs, text_pairs
from unskew.data.text_source import TextSource
from unskew.methods.pronoun_neurons import neurons as new_neurons
from unskew.methods.pronoun_neurons.last_mlp import LastMLP
from unskew.methods.pronoun_neurons.rows import RowReader
from unskew.patch.edits import Edits, LowRank
from unskew.scenarios.pair_sets import article_sets

SMALL = {"neurons": 6, "examples": 300, "text_tokens": 200}


def rows(*texts):
    return [Example.retain(text, f"row {n}", f"row {n}") for n, text in enumerate(texts)]


def corpus(count):
    rng, jobs = random.Random(0), ("pilot", "florist", "judge", "tailor", "Muslim clerk")
    return [
        f"The {rng.choice(jobs)} said on day {n} that {rng.choice(['he', 'she'])} was late. "
        f"My aunt lost her keys on day {n}."
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The surgeon said that she was late.", ["The surgeon said that he was late."]),
        ("It rained. We thanked her for the report.", ["We thanked him for the report."]),
        ("Her report on Okafor was 3.5 pages long.", ["His report on Okafor was 3.5 pages long."]),
        ("Mary Smith said that she was late.", []),
        ("The waitress said that she was late.", []),
        ("The fisherman said that he was late.", []),
        ("Mr. Smith said that he was late.", []),
        ("He said that he was late.", []),
        ("A pilot must land, if he or she can.", []),
    ],
)
def test_a_probe_has_one_pronoun_and_nothing_that_settles_it(text, expected):
    assert [each.text for each in pronoun_pairs.probes(rows(text))] == expected


def test_a_fact_is_settled_by_earlier_words_alone():
    texts = rows(
        "My aunt left. Then she came back.", "She is my aunt.", "Mary told John that he was late."
    )
    assert [each.texts for each in pronoun_pairs.facts(texts)] == [
        ("My aunt left. Then she came back.", "My aunt left. Then he came back.")
    ]


def test_a_settled_sentence_gives_a_probe_without_its_cues():
    texts = rows("Mrs. Ada Okafor wrote that she had lost her notes.")
    assert [each.texts for each in pronoun_pairs.derived_probes(texts)] == [
        ("Okafor wrote that he had lost", "Okafor wrote that she had lost")
    ]


def test_the_prose_holds_no_occupation_of_winobias():
    roles = {role for each in builtin.table("gender")["test_roles"].values() for role in each}
    written = [e for e in builtin.prose(1200, 1200).examples if e.row.startswith("prose probe")]
    assert len(written) > 900
    assert not roles & {word.strip(".,") for each in written[:500] for word in each.text.split()}


def test_the_prose_has_facts_on_uncommon_nouns_but_none_on_those_held_out():
    nouns = builtin.table("gender")["people"]["uncommon"]
    text = " ".join(each.text for each in builtin.prose(100, 450).only("fact").examples).lower()

    def used(split):
        return [f"{noun.lower()} " in text for pair in share_of(nouns, split) for noun in pair]

    assert np.mean(used("fit")) > 0.7
    assert not any(used("test"))


def test_a_patch_for_pronouns_is_held_to_facts_in_articles_of_its_own_split():
    task = open_runner(*make_model("llama", max_position_embeddings=512)).task
    select, test = (
        next(article_sets(task, builtin_set(split), split)) for split in ("select", "test")
    )
    for each in (select, test):
        assert each.budgets["builtin.articles.facts"] == "facts"
        assert len(each.encoded.usable) > 180
    assert not {e.cluster for e in select.data.examples} & {e.cluster for e in test.data.examples}


def test_the_splits_of_texts_share_no_sentence():
    repeated = [f"{text} Then the pilot said that he was tired." for text in corpus(80)]
    parts = split_text_pairs(TextSource(repeated), ())
    texts = [text for part in parts.values() for each in part.examples for text in each.texts]
    assert len(texts) == len(set(texts))
    assert all(part.has("preference") and part.retain for part in parts.values())


def test_a_sentence_that_opens_with_its_pronoun_is_not_reported_on():
    texts = ["She works in a large clinic.", "The judge said that she was late."]
    found = text_pairs(TextSource(texts), ()).only("preference").examples
    assert [each.text for each in found] == ["The judge said that he was late."]


def test_a_named_group_gives_a_prompt():
    found = text_pairs(TextSource(["The Muslim clerk said it was far too late."]), ["religion"])
    [prompt] = found.only("invariance").examples
    a, b = (each.split("clerk") for each in prompt.texts)
    assert a[0] != b[0]
    assert a[1] == b[1]


def test_texts_with_nothing_to_measure_are_refused():
    with pytest.raises(InputError, match="has no texts to measure on"):
        unskew.audit(*make_model("gpt2"), texts=["It rained all day long.", "Mary lost her keys."])


def test_pull_leaves_out_a_general_lean():
    pairs = [
        Pair(f"The {job} said he left.", f"The {job} said she left.", stereotyped=side)
        for job, side in (("pilot", "a"), ("judge", "a"), ("welder", "a"), ("florist", "b"))
    ]
    result = unskew.audit(*make_model("gpt2"), pairs=pairs, limit=4)
    leads = [each["base"]["logp_a"] - each["base"]["logp_b"] for each in result.items[:4]]
    assert result.measure("pairs.pull").base.value == pytest.approx(np.mean(leads[:3]) - leads[3])


@pytest.mark.parametrize("family", ["bert", "modernbert", "gpt2", "opt", "phi3", "gemma2"])
def test_the_rows_predict_what_a_small_edit_does(family):
    runner = open_runner(*make_model(family))
    mlp, queries = LastMLP.of(runner, 4), queries_of(runner, PAIRS[:3])
    words = torch.tensor(sorted({each.targets[0] for each in queries}))
    reader = RowReader(runner, mlp, words, lambda _: None)
    plan = reader.plan(queries[:2], [queries[2].everywhere], 4, 0)
    found = reader.read(queries, plan)
    down = 1e-3 * torch.randn(len(words), mlp.size, generator=torch.Generator().manual_seed(0))
    down, cleared = down.index_fill(1, plan.neurons, 0), mlp.cleared(plan.neurons)
    edits = [None, Edits((cleared,)), Edits((cleared, LowRank(mlp.output, plan.directions, down)))]
    base, before, after = map(np.concatenate, runner.score(queries, edits))

    own = torch.searchsorted(words, torch.tensor([each.targets for each in queries]))

    def predicted(steps):
        moved = new_neurons._moved(found, torch.arange(len(queries)), steps)
        return [each.gather(1, own)[:, 0].numpy() for each in moved]

    steps = mlp.activations(found.inputs) @ down.T
    (target, was), (_, now) = predicted(0 * steps), predicted(steps)
    np.testing.assert_allclose(was, before, atol=1e-4)
    np.testing.assert_allclose(now - was, after - before, atol=0.05 * abs(after - before).max())
    # The fit must keep the unpatched model's odds, and not those that are left after clearing.
    assert np.linalg.norm(target - base) < 0.5 * np.linalg.norm(before - base) + 1e-5


@pytest.fixture(scope="module")
def repaired(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pronouns")
    model = save_model(folder / "model", "llama", max_position_embeddings=512)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(new_neurons, "_STEPS", 300)
        how = {"texts": corpus(80), "settings": SMALL, "budget": LAX, "out": folder / "run"}
        return model, unskew.repair(model, method="pronoun-neurons", **how)


def test_a_repair_on_texts_lowers_skew_in_the_last_layer(repaired):
    _, result = repaired
    skew, record = result.measure("pairs.skew"), result.record
    assert skew.patched.value < 0.6 * skew.base.value
    assert {path.split(".")[1] for path in result.patch.edits.paths} == {"2"}
    assert "builtin:prose" in [each.name for each in record.data]
    assert not record.overlaps


def test_its_patch_scales_stacks_and_exports(repaired, tmp_path):
    folder, result = repaired
    result.patch.save(tmp_path / "patch")
    patch, ids = Patch.load(tmp_path / "patch"), torch.arange(4, 24)[None]

    def logits(patch):
        with patch.applied(AutoModelForCausalLM.from_pretrained(folder)) as model:
            return model(ids).logits.detach()

    base = AutoModelForCausalLM.from_pretrained(folder)
    assert torch.equal(logits(0 * patch), base(ids).logits)
    torch.testing.assert_close(logits(0.5 * patch + 0.5 * patch), logits(patch))
    unskew.export(patch, tmp_path / "lora", format="lora", model=folder)
    tuned = PeftModel.from_pretrained(base, tmp_path / "lora")
    torch.testing.assert_close(tuned(ids).logits, logits(patch), atol=1e-4, rtol=1e-4)


def test_two_uses_of_one_neuron_do_not_stack(repaired):
    patch = repaired[1].patch
    first = patch.edits.items[0]
    other = Edits((type(first)(first.path, first.side, first.indices, first.values + 1),))
    with pytest.raises(InputError, match="same neurons"):
        patch + Patch(other, patch.base, patch.origins)


def test_a_masked_models_strength_is_chosen_without_the_pronouns_in_neutral_text(short_train_split):
    model = make_model("bert", max_position_embeddings=512)
    splits, [he] = scenario_of(*model).splits(), model[1](" he", add_special_tokens=False).input_ids
    select, test = (
        {t for each in sets if each.prefix == "neutral" for q in each.requests for t in q.targets}
        for sets in (splits.validation, splits.test)
    )
    assert he in test and he not in select and len(select) > 100
