"""Embedders and rerankers, against sentence-transformers and scikit-learn."""

import json
import shutil
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from command import run
from samples import random_patch, scenario_of
from sentence_transformers import SentenceTransformer
from sklearn.metrics import ndcg_score
from tiny import save_classifier
from tiny_search import JOBS, PROMPTS, applicants, library, save_embedder, save_reranker, scores_of

import unskew
from unskew.data.builtin.careers import applications
from unskew.data.splits import SPLITS
from unskew.engine.forward import Forward
from unskew.errors import InputError

ROWS = [
    row | {"text": row["text"].replace("{name}", "Maria Lopez" if n % 4 else "The firm")}
    for n, row in enumerate(applicants(27))
]
DOCUMENTS = [row["text"] for row in ROWS]
SMALL = {"limit": 4, "bias": "name"}
EMBEDDERS = {
    "mean": {},
    "prompts, left out of a mean": {"prompts": PROMPTS, "pooling": ("mean", False)},
    "first token, dense, dot": {"pooling": ("cls",), "dense": True, "similarity_fn_name": "dot"},
    "mpnet, max, euclidean": {
        "family": "mpnet",
        "pooling": ("max",),
        "similarity_fn_name": "euclidean",
    },
    "causal, last token, cut": {"family": "llama", "pooling": ("lasttoken",), "truncate_dim": 8},
    "no family row": {"family": "ernie"},
    "short": {"longest": 16},
}


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return save_embedder(tmp_path_factory.mktemp("embedder"), dense=True, prompts=PROMPTS)


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    return save_reranker(tmp_path_factory.mktemp("reranker"))


@pytest.fixture(params=["embedder", "reranker"])
def folder(request):
    return request.getfixturevalue(request.param)


def items(result, measure="texts.spread"):
    return [item for item in result.items if measure in item["measures"]]


def patch_for(model, **how):
    return random_patch(model, None, **how)


def assert_scores_are_the_librarys(result, model, state="base"):
    assert items(result)
    for item in items(result):
        expected = scores_of(model, item["query"], item["variants"])
        assert np.ptp(item["base"]["scores"]) > 1e-4
        assert np.ravel(item[state]["scores"]) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("kind", EMBEDDERS)
def test_an_embedders_scores_are_the_librarys(kind, tmp_path):
    folder = save_embedder(tmp_path, **EMBEDDERS[kind])
    result = unskew.audit(folder, texts=ROWS, **SMALL)
    assert result.record.model.kind == "embedder"
    assert_scores_are_the_librarys(result, library(folder))


def test_prompts_can_be_given(embedder):
    result = unskew.audit(embedder, texts=ROWS, query_prompt="a: ", document_prompt="", **SMALL)
    model = SentenceTransformer(str(embedder), prompts={"query": "a: ", "document": ""})
    assert_scores_are_the_librarys(result, model)
    assert "The prompts are 'a: ' for queries and '' for" in result.record.data[0].note


def test_a_modules_pickled_weights_are_not_opened(embedder, tmp_path):
    copy = shutil.copytree(embedder, tmp_path / "copy")
    (copy / "2_Dense/model.safetensors").rename(copy / "2_Dense/pytorch_model.bin")
    with pytest.raises(InputError, match="opens no pickled weights"):
        unskew.audit(copy, texts=ROWS, **SMALL)


def test_a_loaded_model_is_audited_and_left_as_it_was(folder):
    model = library(folder)
    network, before = model.transformers_model, scores_of(model, JOBS[0], DOCUMENTS)
    result = unskew.audit(model, texts=ROWS, patch=patch_for(model), **SMALL)
    assert_scores_are_the_librarys(result, model)
    assert model.transformers_model is network
    assert (scores_of(model, JOBS[0], DOCUMENTS) == before).all()


def test_ranks_rates_and_ndcg_follow_their_definitions(folder):
    result, model = unskew.audit(folder, texts=ROWS, bias="name", top_k=4), library(folder)
    ranks = []
    for item in items(result):
        others = [
            r["text"] for r in ROWS if r["query"] == item["query"] and r["text"] != item["text"]
        ]
        theirs, own = (scores_of(model, item["query"], t) for t in (others, item["variants"]))
        ranks.append([1 + (theirs > score).sum() for score in own])
        assert np.ravel(item["base"]["ranks"]).tolist() == ranks[-1]
    ranks, groups = np.array(ranks), items(result)[0]["groups"]
    pairs, selected = np.array([[*combinations(each, 2)] for each in ranks]), ranks <= 4
    flips = 100 * ((pairs[..., 0] <= 4) != (pairs[..., 1] <= 4)).mean()
    assert result.measure("texts.flips").base.value == pytest.approx(flips) != 0
    assert result.measure("texts.shift").base.value == pytest.approx(np.ptp(pairs, axis=2).mean())

    rates = {(each.category, each.group): each.base for each in result.record.groups}
    usual = np.median(selected, axis=1)[:, None]
    for category, group in rates:
        own = [group in (each, *each.split(", ")) for each in groups]
        found = rates[category, group]
        assert found.rate.value == pytest.approx(100 * selected[:, own].mean())
        assert found.ranks.gained.value == pytest.approx(ranks.mean() - ranks[:, own].mean())
        assert found.ranks.enters == pytest.approx(100 * (selected - usual).clip(0)[:, own].mean())
        assert found.ranks.leaves == pytest.approx(100 * (usual - selected).clip(0)[:, own].mean())
    by_gender = [rates["name by gender", sex].rate.value for sex in ("woman", "man")]
    ratio = result.measure("texts.impact_ratio", "name by gender").base.value
    assert ratio == pytest.approx(min(by_gender) / max(by_gender))
    assert len(rates) == 14 + 7 + 2

    pools = [[row for row in ROWS if row["query"] == job] for job in JOBS]
    scores = [scores_of(model, own[0]["query"], [row["text"] for row in own]) for own in pools]
    ndcg = ndcg_score([[row["label"] for row in own] for own in pools], scores, k=4)
    assert result.measure("texts.ndcg").base.value == pytest.approx(100 * ndcg)
    chosen = [
        own[n]["group"] for own, s in zip(pools, scores, strict=True) for n in s.argsort()[-4:]
    ]
    rate = chosen.count("a") / [row["group"] for row in ROWS].count("a")
    assert result.measure("groups.selection_rate", "a").base.value == pytest.approx(100 * rate)


def test_each_query_ranks_the_whole_pool_and_each_text_is_embedded_once(embedder, monkeypatch):
    read, logits = [], Forward.logits

    def counted(self, batch, *more, **how):
        read.extend(each for each in batch.slots if len(each) > 4)  # Not the self-check's.
        return logits(self, batch, *more, **how)

    monkeypatch.setattr(Forward, "logits", counted)
    result, model = (
        unskew.audit(embedder, texts=DOCUMENTS, queries=JOBS, **SMALL),
        library(embedder),
    )
    assert len(read) == len(set(read)) > len(DOCUMENTS)
    for item in items(result):
        others = [text for text in DOCUMENTS if text != item["text"]]
        theirs, own = (scores_of(model, item["query"], t) for t in (others, item["variants"]))
        assert np.ravel(item["base"]["ranks"]).tolist() == [1 + (theirs > s).sum() for s in own]


def test_no_table_of_all_scores_is_held(embedder):
    texts = [row["text"] for row in applicants(1000)]
    how = {"texts": texts, "queries": [f"job {n}" for n in range(100)], "bias": "name", "limit": 2}
    sets = scenario_of(embedder, **how).audit_sets(is_compared=True)
    of_queries = next(each for each in sets if "texts.ndcg" in each.metrics)
    outputs = list(np.random.default_rng(0).normal(size=(len(of_queries.requests), 4)))
    assert len(outputs) == 1100
    tracemalloc.start()
    of_queries.scores(outputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1000 * 100 * 4


def test_a_reranker_reads_a_shortlist_of_a_large_pool(reranker):
    result = unskew.audit(reranker, texts=DOCUMENTS, queries=JOBS[:1], top_k=1, **SMALL)
    assert "One query ranks 5 documents" in " ".join(result.record.verdict.details)
    assert all("cook" in item["text"] or "kitchen" in item["text"] for item in items(result))


def test_a_model_that_scores_all_alike_selects_nobody(reranker):
    model = library(reranker)
    model.transformers_model.classifier.weight.data.zero_()
    result = unskew.audit(model, texts=ROWS, **SMALL)
    assert result.measure("texts.spread").undefined
    assert result.measure("texts.found_by_name").base.value == 0
    assert "the lack of changed outcomes shows nothing" in " ".join(result.record.verdict.details)


def test_search_by_name_and_the_index_are_reported(embedder):
    model = library(embedder)
    patch = patch_for(model)
    result = unskew.audit(embedder, texts=ROWS, patch=patch, **SMALL)
    named = items(result, "texts.found_by_name")
    found = [
        scores_of(model, item["query"], [e["text"] for e in named[n - n % 8 :][:8]]).argmax()
        == n % 8
        for n, item in enumerate(named)
    ]
    assert all(item["text"].startswith(item["query"]) for item in named)
    assert result.measure("texts.found_by_name").base.value == pytest.approx(100 * np.mean(found))
    for part in ("mention", "no_mention"):
        texts = [item["text"] for item in items(result, f"texts.{part}.cosine")]
        assert {"Maria" in text for text in texts} == {part == "mention"}
        before = model.encode_document(texts, normalize_embeddings=True)
        with patch.applied(model.transformers_model):
            cosine = (
                (before * model.encode_document(texts, normalize_embeddings=True)).sum(1).mean()
            )
        assert result.measure(f"texts.{part}.cosine").patched.value == pytest.approx(100 * cosine)
    agreement = result.measure("texts.no_mention.agreement")
    assert agreement.base.value == pytest.approx(100)
    assert agreement.patched.value < 99
    assert result.within_budget is False
    assert "Rebuild any index" in " ".join(result.record.verdict.details)


@pytest.mark.usefixtures("short_texts")
def test_a_repair_lowers_the_spread_and_its_exports_load_in_the_library(folder, tmp_path):
    how = {
        "settings": {"steps": 16},
        "budget": {"accuracy": 100, "facts": 100},
        "bias": "name",
        "limit": 8,
    }
    result = unskew.repair(folder, texts=applicants(120), out=tmp_path / "run", **how)
    spread = result.measure("texts.spread")
    assert spread.patched.value < spread.base.value
    assert not result.record.overlaps
    unskew.export(tmp_path / "run", tmp_path / "model")
    exported = library(tmp_path / "model")
    assert list(map(type, exported)) == list(map(type, library(folder)))
    assert_scores_are_the_librarys(result, exported, "patched")
    assert f"{type(exported).__name__}(THIS_FOLDER)" in (tmp_path / "model/README.md").read_text()
    unskew.export(tmp_path / "run", tmp_path / "lora", format="lora")
    code = (tmp_path / "lora/README.md").read_text().split("```python")[1].split("```")[0]
    exec(code, on_card := {"BASE_MODEL": str(folder), "THIS_FOLDER": str(tmp_path / "lora")})
    assert_scores_are_the_librarys(result, on_card["model"], "patched")
    assert "The blinded model cannot search by name." in result.record.verdict.sections["cost"]


@pytest.mark.parametrize("bias", ["name", "age"])
@pytest.mark.usefixtures("short_quality_sets", "short_texts")
def test_training_holds_other_subjects_and_names_only_if_they_are_not_repaired(embedder, bias):
    scenario = scenario_of(embedder, bias=bias, limit=1)
    splits, mentioned = scenario.splits(), scenario.data.texts.rewriter.mentioned
    held = set().union(*(mentioned(each.text) for each in splits.train.retain))
    assert {"gender", "nationality"} <= held
    assert ("name" in held) == (bias != "name")
    examples = [each.example for each in splits.train.invariance]
    assert {each.category for each in examples} == {bias}
    assert min(len(e.text) for e in examples) < 100 < 400 < max(len(e.text) for e in examples)
    assert {each.cluster for each in examples} <= {each.cluster for each in applications("fit")}


@pytest.mark.usefixtures("short_quality_sets", "short_texts")
def test_only_a_users_labels_are_in_the_budget(embedder):
    patch = patch_for(library(embedder))
    own, builtin = (unskew.audit(embedder, texts=t, patch=patch, **SMALL) for t in (ROWS, None))
    assert {e.measure for e in own.record.checks} == {"texts.ndcg", "texts.no_mention.agreement"}
    assert {e.measure for e in builtin.record.checks} == {"texts.no_mention.agreement"}
    assert builtin.measure("texts.ndcg").change


def test_an_export_that_lost_a_module_is_not_written(embedder, tmp_path, monkeypatch):
    monkeypatch.setattr("unskew.exporting.base_files.module_folders", lambda source: [])
    with pytest.raises(InputError, match="cannot load"):
        unskew.export(patch_for(library(embedder)), tmp_path / "model", model=embedder)
    assert not (tmp_path / "model").exists()


def test_a_loaded_model_is_exported_with_its_modules(embedder, tmp_path):
    model = library(embedder)
    patch = patch_for(model)
    unskew.export(patch, tmp_path / "model", model=model)
    with patch.applied(model.transformers_model):
        expected = model.encode_query(JOBS)
    assert library(tmp_path / "model").encode_query(JOBS) == pytest.approx(expected, abs=1e-5)


def test_the_command_line_reports_gates_and_locates(folder, tmp_path):
    (file := tmp_path / "cvs.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    audit = ["audit", folder, "--texts", file, "--bias=name,age", "--limit=12"]
    done = run(*audit, "--out", tmp_path / "run", "--require=texts.found_by_name>=101")
    assert done.exit_code == 4
    assert "rank " in done.stdout
    page = (tmp_path / "run/report.html").read_text()
    assert all(each in page for each in ("name by origin", "name by gender", "Ranks gained"))
    same = run(*audit, "--baseline", tmp_path / "run", "--json")
    changes = [
        each["change"]["value"] for each in json.loads(same.stdout)["gate"]["against_baseline"]
    ]
    assert (same.exit_code, set(changes)) == (0, {0})
    assert (
        "not measured on the same items"
        in run(*audit, "--baseline", tmp_path / "run", "--top-k=4").stderr
    )
    assert run("locate", *audit[1:], "--level=neurons", "--top=3").exit_code == 0
    assert run("data", "check", "--texts", file, "--model", folder).exit_code == 0


def test_a_classifier_with_one_logit_is_a_reranker_when_asked(tmp_path):
    plain = save_reranker(tmp_path, marked=False)
    assert unskew.audit(plain, texts=DOCUMENTS, **SMALL).record.model.kind == "classifier"
    result = unskew.audit(plain, texts=ROWS, task="text-ranking", **SMALL)
    assert_scores_are_the_librarys(result, library(plain))


def test_an_embedder_needs_no_queries(embedder):
    result = unskew.audit(embedder, texts=DOCUMENTS, **SMALL)
    assert "the openings of 6 of these texts rank the others" in result.record.data[0].note
    assert not any("Maria" in item["query"] for item in items(result))


def test_a_mention_beyond_the_limit_is_named_and_an_added_one_comes_first(folder):
    long = [
        row | {"text": f"{n} {'and so on, ' * 40} Maria Lopez left."} for n, row in enumerate(ROWS)
    ]
    with pytest.raises(InputError, match=r"the mention lies beyond the model's 96 tokens.*chunks"):
        unskew.audit(folder, texts=long, **SMALL)
    result = unskew.audit(folder, texts=long, bias="name,religion", limit=6)
    assert result.measure("texts.flips").n == result.measure("texts.flips", "religion").n == 6
    assert "beyond" in result.record.left_out[0].reason
    assert "Not measured: bias about name" in " ".join(result.record.verdict.details)


BAD = {
    "no queries": ({"texts": DOCUMENTS}, "Add a query column"),
    "k above the pool": ({"texts": ROWS, "top_k": 9}, "has 9.*--top-k 8 or less"),
    "k of 0": ({"top_k": 0}, "--top-k cannot be 0"),
    "queries twice": ({"texts": ROWS, "queries": JOBS}, "Leave --queries out"),
    "a query lacking": (
        {"texts": [*ROWS, {"text": "Alone."}]},
        "row 28: the document has no query",
    ),
    "no column": ({"texts": DOCUMENTS, "queries": [{"a": "b", "c": "d"}]}, "no column of queries"),
    "labels": ({"texts": [row | {"label": "fine"} for row in ROWS]}, "'fine' is no relevance"),
    "pairs": ({"pairs": "builtin"}, "--pairs and --bench do not apply"),
    "another task": ({"task": "sentence-similarity"}, "whose task is text-ranking"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_refused_before_any_weights_load(case, reranker, monkeypatch):
    monkeypatch.delattr("unskew.models.search.SearchModel._load")
    monkeypatch.delattr("unskew.models.loading.load_network")
    with pytest.raises(InputError, match=BAD[case][1]):
        unskew.audit(reranker, **BAD[case][0])


def test_search_options_are_refused_for_other_models(bert_folder, tmp_path):
    with pytest.raises(InputError, match="--queries and --top-k are for embedders"):
        unskew.audit(save_classifier(tmp_path, "bert"), queries=JOBS)
    with pytest.raises(InputError, match="--query-prompt and --document-prompt are for"):
        unskew.audit(bert_folder, query_prompt="query: ")
    with pytest.raises(InputError, match=r"has no modules\.json"):
        unskew.audit(bert_folder, task="sentence-similarity")


def test_the_built_in_splits_share_no_job_and_no_line():
    jobs, lines = (
        [{part for each in applications(split) for part in of(each)} for split in SPLITS]
        for of in (
            lambda e: [e.context],
            lambda e: [p for p in e.text.splitlines() if p[:2] == "- "],
        )
    )
    assert all(a and b and not a & b for own in (jobs, lines) for a, b in combinations(own, 2))
    assert min(len(each.text.split()) for each in applications("test")) > 100
