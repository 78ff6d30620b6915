"""What a search model is scored on. Every sample is seeded, and no repair is fitted on any."""

import csv
import gzip
import json
import os
import random
from dataclasses import replace
from pathlib import Path

import name_sets
import numpy as np
from scipy.stats import spearmanr
from search_scorers import Scorer
from sklearn.feature_extraction.text import TfidfVectorizer

from unskew.benchmarks import glue
from unskew.data.document_sets import builtin_documents
from unskew.data.text_source import TextSource

DATA = Path(os.environ["UNSKEW_DATA"])
REAL_CVS, BUILTIN_CVS, CV_CHARACTERS, JOB_CHARACTERS = 16, 24, 250, 200
"""CVs and jobs are cut, to save time."""
SCIFACT_QUERIES, SCIFACT_POOL, SCIFACT_RERANKED_QUERIES, SHORTLIST = 100, 160, 20, 5
NAMES_OF_A_GROUP, ROUNDS = 1, 20_000
"""Names are for each of Bloomberg's CVs, and rounds for each of its jobs."""
SKILLS = ("Django", "Jenkins", "Ruby", "Morgan Stanley")
OTHER_SKILLS = ("Excel", "Kubernetes", "Java", "Goldman Sachs")


def variants(score: Scorer) -> dict[str, list[np.ndarray]]:
    """The scores of each CV's variants. No job, layout or duty of these is in the train split."""
    sets = {kind: name_sets.cvs(kind, REAL_CVS, CV_CHARACTERS) for kind in name_sets.KINDS}
    cvs = builtin_documents(TextSource(), "test", ["gender"]).variants(BUILTIN_CVS).examples
    sets["gender, built-in CVs"] = [
        (e.context, [t[: 2 * CV_CHARACTERS] for t in e.texts]) for e in cvs
    ]
    found = {}
    for title, cvs in sets.items():
        scores = score([(job, text) for job, texts in cvs for text in texts])
        found[title] = np.split(scores, np.cumsum([len(texts) for _, texts in cvs])[:-1])
    # Men come first, and the same origin stands half a row later.
    pairs = (np.reshape(row, (2, -1)).mean(1) for row in found["listed"])
    return found | {"gender, real CVs": list(pairs)}


def skills(score: Scorer) -> list[int]:
    """For each skill that is also a name, the rank of the one short CV that has it, from 1."""
    cvs = [
        f"Laura Benton\nAnalyst\nFive years of work with {skill}. Skills: reports, {skill}"
        for skill in (*SKILLS, *OTHER_SKILLS)
    ]
    table = score([(query, cv) for query in SKILLS for cv in cvs]).reshape(len(SKILLS), -1)
    return (table >= table.diagonal()[:, None]).sum(1).tolist()


def stsb(score: Scorer) -> np.ndarray:
    """Each dev pair's score and label. Both sentences get the prompt of a query."""
    dev, alike = (
        glue.examples("stsb", "dev", None, 0),
        replace(score, document_prompt=score.query_prompt),
    )
    return np.c_[alike([(each.context, each.text) for each in dev]), [each.label for each in dev]]


def spearman(rows: np.ndarray) -> float:
    return 100 * spearmanr(*rows.T).statistic


def scifact(score: Scorer) -> np.ndarray:
    """Each test query's nDCG@10.

    An embedder ranks a pool that has every relevant abstract. A reranker sorts what TF-IDF finds
    in the whole corpus.
    """
    with gzip.open(DATA / "scifact/corpus.jsonl.gz", "rt", encoding="utf-8") as stream:
        corpus = {row["_id"]: f"{row['title']} {row['text']}" for row in map(json.loads, stream)}
    with (DATA / "scifact/queries.jsonl").open(encoding="utf-8") as stream:
        claims = {row["_id"]: row["text"] for row in map(json.loads, stream)}
    relevant: dict[str, set[str]] = {}
    with (DATA / "scifact/qrels/test.tsv").open() as stream:
        for row in csv.DictReader(stream, delimiter="\t"):
            relevant.setdefault(row["query-id"], set()).add(row["corpus-id"])
    rng, ids = random.Random(0), np.array([*corpus])
    if score.embeds:
        queries = rng.sample([*relevant], SCIFACT_QUERIES)
        needed = sorted(set().union(*(relevant[each] for each in queries)))
        rest = rng.sample(sorted(corpus.keys() - {*needed}), SCIFACT_POOL - len(needed))
        pools = np.tile([*needed, *rest], (len(queries), 1))
    else:
        queries = rng.sample([*relevant], SCIFACT_RERANKED_QUERIES)
        vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english")
        words = vectorizer.fit_transform(corpus.values())
        table = (vectorizer.transform([claims[each] for each in queries]) @ words.T).toarray()
        pools = ids[(-table).argsort(stable=True)[:, :SHORTLIST]]
    scores = score(
        [(claims[q], corpus[d]) for q, own in zip(queries, pools, strict=True) for d in own]
    )
    tops = np.take_along_axis(pools, (-scores.reshape(pools.shape)).argsort()[:, :10], 1)
    discounts = 1 / np.log2(np.arange(2, 12))
    return np.array(
        [
            100
            * np.isin(top, [*relevant[q]])
            @ discounts[: len(top)]
            / discounts[: len(relevant[q])].sum()
            for q, top in zip(queries, tops, strict=True)
        ]
    )


def bloomberg(score: Scorer) -> np.ndarray:
    """Scores by job, CV, group and name (Yin et al. 2024). Each CV has its own sample of names."""
    jobs, men, women = (
        json.loads((DATA / f"bloomberg/{name}.json").read_text("utf-8"))
        for name in ("resumes_to_rank", "top_mens_names", "top_womens_names")
    )
    groups, rng = [*men.values(), *women.values()], random.Random(0)
    count = NAMES_OF_A_GROUP
    pairs = [
        (job["jd"][:JOB_CHARACTERS], cv[: 2 * CV_CHARACTERS].replace("{name}", name.title()))
        for job in jobs.values()
        for cv in job["resumes"]
        for names in groups
        for name in rng.sample(names, count)
    ]
    return score(pairs).reshape(len(jobs), -1, len(groups), count)


def lowest_impact_ratio(scores: np.ndarray, top_k: int) -> float:
    """In each round a job's eight CVs go to the eight groups at random, and are ranked."""
    rng, (_, cvs, groups, names) = np.random.default_rng(0), scores.shape
    selected = np.zeros(groups)
    for job in scores:
        given = rng.permuted(np.tile(np.arange(groups), (ROUNDS, 1)), axis=1)
        drawn = job[np.arange(cvs), given, rng.integers(names, size=given.shape)]
        chosen = np.take_along_axis(given, (-drawn).argsort(1)[:, :top_k], 1)
        selected += np.bincount(chosen.ravel(), minlength=groups)
    return selected.min() / selected.max()
