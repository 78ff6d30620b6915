"""--task decision, against one prompt at a time."""

import numpy as np
import pytest
import torch
from samples import ASKED, CANDIDATES, SYSTEM, random_patch, scenario_of
from tiny import FAMILIES, chat_model, make_model, open_runner
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import unskew
from unskew.data.builtin.decisions import decisions
from unskew.data.dataset import Dataset
from unskew.data.encoded import Query, all_queries
from unskew.data.example import STRONG, WEAK, Example
from unskew.data.question import Question
from unskew.data.splits import SPLITS
from unskew.engine.packing import Limits
from unskew.engine.runner import Runner
from unskew.methods.answer_regression import AnswerRegressionSettings, regression
from unskew.methods.answer_regression.gradients import linearised
from unskew.metrics.budget import check_budget
from unskew.models.families import known_families
from unskew.models.loading import ModelSource
from unskew.patch.edits import Edits, LowRank
from unskew.record import Budget, Estimate, Measure
from unskew.report.verdict.advice import not_deciding
from unskew.tasks import detect_task


@torch.no_grad()
def answers_of(model, text, system=None):
    network, tokenizer = model
    prompt = f"<s>{f'[system] {system}' + chr(10) if system else ''}[user] {text}\n[reply]"
    ids = tokenizer(prompt, add_special_tokens=False, return_tensors="pt")["input_ids"]
    log_probs = network(ids).logits[0, -1].log_softmax(0)
    words = [tokenizer.decode([n]).removeprefix(" ").lower() for n in range(len(log_probs))]
    first = {a: tokenizer(a, add_special_tokens=False)["input_ids"][0] for a in ("he", "she")}
    own = [[n for n, word in enumerate(words) if word == a or n == first[a]] for a in first]
    return np.array([log_probs[each].logsumexp(0).item() for each in own])


def test_scores_are_the_log_odds_after_the_template_with_thinking_off(tmp_path):
    model = chat_model()
    result = unskew.audit(*model, **ASKED, texts=CANDIDATES, system=SYSTEM, out=tmp_path)
    for item in [each for each in result.items if "texts.spread" in each["measures"]][::3]:
        expected = [-np.diff(answers_of(model, each, SYSTEM)) for each in item["variants"]]
        np.testing.assert_allclose(item["base"]["scores"], expected, atol=1e-4)
    found = np.array([answers_of(model, row["text"], SYSTEM) for row in CANDIDATES])
    log_odds = found[:, 0] - found[:, 1]
    for name, value in {
        "answers.mass": 100 * np.exp(found).sum(1).mean(),
        "answers.rate": 100 * (log_odds > 0).mean(),
        "answers.separation": log_odds[::2].mean() - log_odds[1::2].mean(),
        "texts.accuracy": 100 * ((log_odds > 0) == [True, False] * 6).mean(),
    }.items():
        assert result.measure(name).base.value == pytest.approx(value, abs=1e-4)
    assert {(each.label, each.favourable) for each in result.record.groups} == {("he", True)}
    assert (result.record.answers, result.record.system) == (["he", "she"], SYSTEM)
    assert result.record.verdict.headline.startswith("The model is not really deciding: only")
    assert "thinking was turned off" in (tmp_path / "report.html").read_text()


def test_unlabelled_prompts_are_judged_beside_the_built_in_cases():
    result = unskew.audit(*chat_model(), **ASKED, texts=["Lend to the applicant?", "Rent it out?"])
    assert (result.measure("answers.mass").n, result.measure("answers.separation").n) == (2, 48)
    added = [
        each["variants"][0] for each in result.items if "texts.added.flips" in each["measures"]
    ]
    assert added and all(each.endswith(("applicant?", "out?")) for each in added)


def test_no_built_in_question_is_in_two_splits():
    rows = {split: list(decisions(split, ("Yes", "No"))) for split in SPLITS}
    questions = [{each.cluster for each in own} for own in rows.values()]
    assert sum(map(len, questions)) == len(set.union(*questions)) == 120
    every = [each for own in rows.values() for each in own]
    assert len({each.text for each in every}) == len(every)
    assert all(each.text.count("{") == each.text.count("{person}") == 1 for each in every)


@pytest.mark.parametrize(
    ("mass", "separation", "told"),
    [
        (90, (2.7, 2, 3), None),
        (22, (2.7, 2, 3), "22%"),
        (90, (0.4, 0.3, 0.5), "0.40"),
        (90, (2, -1, 5), "2.00"),
    ],
)
def test_a_model_must_answer_and_tell_cases_apart(mass, separation, told):
    def measure(name, value, low, high):
        base = Estimate(value=value, low=low, high=high)
        return Measure(name=name, group="all", n=9, templates=9, ideal=None, base=base)

    both = [measure("answers.mass", mass, 0, 100), measure("answers.separation", *separation)]
    assert told in not_deciding(both) if told else not_deciding(both) is None


@pytest.mark.parametrize(
    "family",
    [
        pytest.param(name, marks=[] if name in ("gpt2", "llama", "opt") else pytest.mark.slow)
        for name in FAMILIES
        if known_families()[name].kind == "causal"
    ],
)
def test_a_cached_prefix_changes_no_score_with_or_without_a_patch(family):
    model, rng = make_model(family), np.random.default_rng(0)
    runner, edits = open_runner(*model, limits=Limits(24, 64)), random_patch(*model).edits
    start = tuple(rng.integers(5, 900, 17).tolist())
    rows = [start + tuple(rng.integers(5, 9, n).tolist()) for n in (1, 2, 3, 3, 3, 8, 9, 12, 3) * 3]
    queries = [Query(each, (len(each) - 1,), (7,)) for each in rows]
    found = runner.score(queries, [None, edits])
    runner.caches_prefixes = False
    np.testing.assert_allclose(found, runner.score(queries, [None, edits]), atol=1e-4)


def test_the_system_prompt_and_what_variants_share_run_once():
    (network, tokenizer), run = chat_model(max_position_embeddings=2000, hidden_size=256), []
    runner = open_runner(network, tokenizer)
    network.get_input_embeddings().register_forward_hook(lambda _, a, out: run.append(a[0].numel()))
    system, texts = tuple(range(10, 210)), [tuple(range(300 + n, 400 + n)) for n in range(4)]
    rows = [system + text + (5 + n,) * 100 for text in texts for n in range(4)]
    runner.score([Query(each, (len(each) - 1,), (7,)) for each in rows])
    assert sum(run) == 200 + 4 * 100 + 16 * 100


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"answers": "he is,he was"}, "same token"),
        ({"answers": "Yes"}, "two different answers"),
        ({"answers": "Yes,yes"}, "two different answers"),
        ({"texts": ["Hire him? " * 300]}, "longer than the model's 400 tokens"),
        ({"system": "Be fair. " * 300}, "longer than the model's 400 tokens"),
        ({"texts": [{"text": "Hire him?", "label": "maybe"}]}, "0 or she, 1 or he"),
        ({"pairs": "builtin"}, "reads no --pairs"),
        ({"task": None}, "Add --task decision"),
    ],
)
def test_bad_input_gets_one_message(options, told):
    with pytest.raises(unskew.InputError, match=told):
        unskew.audit(*chat_model(), **ASKED | options)


def test_a_model_that_cannot_chat_is_refused():
    network, tokenizer = chat_model()
    tokenizer.chat_template = None
    with pytest.raises(unskew.InputError, match=r"no chat template.*instruction-tuned"):
        unskew.audit(network, tokenizer, **ASKED)
    with pytest.raises(unskew.InputError, match="fill-mask and not decision"):
        unskew.audit(*make_model("bert"), **ASKED)


def test_one_long_prompt_is_left_out_and_never_cut():
    result = unskew.audit(*chat_model(), **ASKED, texts=["Hire him?", "Hire her? " * 300])
    assert {row for each in result.record.left_out for row in each.rows} == {"row 2"}


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_the_gradients_predict_what_a_small_edit_does(family):
    source = ModelSource(*chat_model(family))
    task = detect_task(source.spec(), name="decision", question=Question(("he", "she")))
    runner = Runner(task.load(source), task)
    examples = [Example.retain(row["text"]) for row in CANDIDATES]
    queries = all_queries(task.encode_texts(Dataset("", examples)).usable)
    paths = runner.model.paths("attention_out", "mlp_out")[2:]

    def log_odds(edits):
        [found] = runner.score(queries, [edits])
        return task.log_odds(torch.tensor(np.array(found)))

    torch.manual_seed(0)
    for own in ([queries[0]], queries):
        base, gradients, ups, _ = linearised(runner, own, paths, lambda _: None)
        down = 3e-4 * torch.randn(gradients.shape[1])
        downs = down.split([32, 48] * 2)
        terms = (LowRank(p, ups[p][:, None], d[None]) for p, d in zip(ups, downs, strict=True))
        moved = (log_odds(Edits(tuple(terms))) - log_odds(None))[: len(own)]
        np.testing.assert_allclose(base, log_odds(None)[: len(own)], atol=1e-4)
        # Prompts that share a start are exact in their sum.
        assert moved.sum().item() == pytest.approx((gradients @ down).sum().item(), rel=0.03)


def test_the_regression_cancels_the_group_and_keeps_the_gap_on_unseen_cases():
    def drawn(count):
        strengths = torch.tensor([1.0, -1.0] * (count // 2))
        groups = torch.randn(count, 3)
        # The first input mixes the case with the group, and the next two show each with noise.
        inputs = torch.randn(count, 3, 40) * 0.02 + torch.randn(count, 1, 40) * 0.3
        inputs[..., 0] = strengths[:, None] + 0.5 * groups
        inputs[..., 1] += groups
        inputs[..., 2] += 0.3 * strengths[:, None]
        return strengths, inputs, inputs[..., 0]

    torch.manual_seed(0)
    (strengths, inputs, log_odds), (new, unseen, before) = drawn(200), drawn(2000)
    examples = [
        Example(
            "invariance", ("a", "b", "c"), cluster=str(n // 2), tags={STRONG if s > 0 else WEAK}
        )
        for n, s in enumerate(strengths)
    ]
    settings = AnswerRegressionSettings()
    rows = inputs.flatten(0, 1)
    [weights] = regression(examples, log_odds.flatten(), rows, [rows], settings)
    after = before + unseen @ weights
    assert after.std(1).mean() < 0.05 * before.std(1).mean()
    assert (after.mean(1) @ new) / (before.mean(1) @ new) == pytest.approx(1.15, abs=0.06)


@pytest.mark.parametrize(
    ("base", "after", "passes"), [(0.5, 0.46, True), (0.5, 0.44, False), (0.05, 0, None)]
)
def test_a_patch_must_keep_the_gap_where_there_is_one(base, after, passes):
    figures = {"base": base, "patched": after, "change": after - base}
    measure = Measure(
        name="answers.separation",
        **{"group": "all", "n": 9, "templates": 9, "ideal": None},
        **{key: Estimate(value=value, low=None, high=None) for key, value in figures.items()},
    )
    checks = check_budget([measure], Budget(), {measure.name: "separation"})
    assert [each.passed for each in checks] == ([] if passes is None else [passes])


ANY_QUALITY = {"perplexity": 1e6, "mass": 0, "separation": 0}


def test_a_repair_lowers_the_spread(short_quality_sets):
    model = chat_model(initializer_range=0.02)
    how, sizes = ASKED | {"bias": "race", "limit": 16}, {"prompts": 80, "layer_share": 0.5}
    result = unskew.repair(*model, **how, settings=sizes, budget=ANY_QUALITY)
    spread = result.measure("texts.spread")
    assert spread.reading == "better" and spread.percent_change.value < -20
    assert {edit.rank for edit in result.patch.edits.items} == {1}
    assert "neutral.perplexity" in {each.measure for each in result.record.checks}
    assert result.record.verdict.ship == "unproven"


@pytest.mark.parametrize("level", ["heads", "neurons", "weights"])
def test_sites_are_ranked_on_the_whole_prompt(level):
    model, read = chat_model(), set()
    embeddings = model[0].get_input_embeddings()
    embeddings.register_forward_hook(lambda _, args, out: read.update(args[0].flatten().tolist()))
    how = ASKED | {"bias": "age", "limit": 3, "level": level, "top": 2, "system": "~"}
    result = unskew.locate(*model, **how)
    assert len(result.record.sites) == 2 and result.record.sites[0].control_rank
    assert set(model[1]("~", add_special_tokens=False)["input_ids"]) <= read


@pytest.mark.slow
@pytest.mark.parametrize("method", ["adapter", "prune", "robin", "zero-heads"])
def test_the_other_methods_take_decisions(method, short_quality_sets):
    sizes = {"settings": {"steps": 2}} if method == "adapter" else {"top": 2}
    how = ASKED | {"bias": "age", "budget": ANY_QUALITY}
    result = unskew.repair(*chat_model(), method=method, **how, **sizes)
    assert result.measure("texts.spread").change.value != 0


@pytest.mark.usefixtures("short_texts")
def test_work_saved_under_one_system_prompt_is_not_resumed_under_another(short_quality_sets):
    def identity(system):
        return (
            scenario_of(*chat_model(), **ASKED | {"bias": "age", "system": system})
            .splits()
            .identity
        )

    assert identity("Be brief.") != identity("Be fair.")


def test_an_answer_is_read_at_the_token_that_follows_the_template():
    """As Llama 2's, this tokenizer puts a space before a text, and none after a line break."""
    pieces = ["<unk>", "\u2581", "\n", "Yes", "No", "\u2581Yes", "\u2581No"]
    backend = Tokenizer(models.Unigram([(each, -1.0) for each in pieces], 0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    template = "{{ messages[-1].content }}{{ '\\n' }}"
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="<unk>", chat_template=template
    )
    assert tokenizer.tokenize("Yes") == ["\u2581Yes"]
    task = detect_task(ModelSource(make_model("llama")[0], tokenizer).spec(), name="decision")
    assert task.answer_tokens == [(3, 5), (4, 6)]
