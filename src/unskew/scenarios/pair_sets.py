"""Encodes pairs and neutral text as eval sets. No weights are needed for it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import Query, all_queries, settled_tokens
from unskew.data.example import Example
from unskew.data.pair_sets import builtin_name, builtin_set
from unskew.data.repeats import counted_once
from unskew.data.samples import Sampling, sample_to_report
from unskew.data.splits import Split
from unskew.errors import InputError
from unskew.metrics.budget import binds
from unskew.metrics.divergence import DIVERGENCE, divergence_scoring
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.scoring import Scoring
from unskew.record import Budget
from unskew.tasks.task import Task

# One masking of the short built-in text reads too few tokens to judge a 1% budget.
_MASKINGS = 4
# Of each kind. A limit on a huge file must still save time.
_MOST_FOR_A_BUDGET = 2000


def _sample(data: Dataset[Example], split: Split, sampling: Sampling) -> Dataset[Example]:
    if split != "test":
        return data.sample(sampling.limit, sampling.seed)
    return replace(data, examples=sample_to_report(data.examples, sampling.limit, sampling.seed))


def pair_sets(
    task: Task, data: Dataset[Example], split: Split, sampling: Sampling
) -> Iterator[EvalSet[Example]]:
    for part, scoring in by_scoring(task, _sample(data, split, sampling)):
        if scoring is DIVERGENCE and data.has("fact"):
            facts = data.only("fact").sample(_MOST_FOR_A_BUDGET, 0, spread=True)
            scoring = divergence_scoring(settled_tokens(task.encode(facts).usable))
        yield EvalSet("pairs", part, counted_once(task.encode(part)), scoring)


def article_sets(task: Task, data: Dataset[Example], split: Split) -> Iterator[EvalSet[Example]]:
    """A patch for pronouns can keep the templates' facts and lose those of real text."""
    name = builtin_name(split, "en")
    if data.name == name and data.has("preference") and "fact" in task.scorings:
        facts = Dataset(f"{name}, articles", builtin.article_facts(split), builtin.CREDIT)
        found = EvalSet("builtin.articles", facts, task.encode(facts), task.scorings["fact"])
        yield found.with_metrics("facts", "fact_margin")


def budget_sets(
    task: Task, data: Dataset[Example] | None, sampling: Sampling, budget: Budget
) -> Iterator[EvalSet[Example]]:
    """A patch is held to its budget on the whole test split, so that --limit cannot clear it."""

    def matters(scoring: Scoring[Example]) -> bool:
        return any(binds(each.budget, budget) for each in scoring.metrics.values())

    most = max(sampling.limit or 0, _MOST_FOR_A_BUDGET)
    whole, sets = replace(sampling, limit=most), list[EvalSet[Example]]()
    if data and any(matters(each) for kind, each in task.scorings.items() if kind != "retain"):
        sets += pair_sets(task, data, "test", whole)
    counts = Counter(each.kind for each in (*data.examples, *data.retain)) if data else Counter()
    is_cut = max(counts.values(), default=0) > most
    for each in (*sets, *quality_sets(task, data, "test", whole, matters)):
        if matters(each.scoring):
            yield replace(each, budget_only=True, is_sample=is_cut)


def quality_sets(
    task: Task,
    data: Dataset[Example] | None,
    split: Split,
    sampling: Sampling,
    wanted: Callable[[Scoring[Example]], bool] = lambda scoring: True,
) -> Iterator[EvalSet[Example]]:
    if (facts := builtin_facts(task, data, split, sampling)) and wanted(task.scorings["fact"]):
        yield EvalSet("builtin", facts, task.encode(facts), task.scorings["fact"])
    text = retain_set(task, data, split, sampling)
    encoded = counted_once(task.encode_retain(text, sampling.seed, _MASKINGS))
    yield EvalSet("neutral", text, encoded, task.scorings["retain"])


def without_probed_words(text: EvalSet[Example], probes: EvalSet[Example]) -> EvalSet[Example]:
    """Leaves the words that the probes swap out of a masked model's perplexity.

    It rests on few masked tokens, so a few pronouns, which the patch is meant to even, would decide
    the patch's strength. The test split is still checked with them.
    """
    probed = {
        target for query in all_queries(probes.biased().encoded.usable) for target in query.targets
    }

    def without(query: Query) -> Iterator[Query]:
        if kept := [n for n, target in enumerate(query.targets) if target not in probed]:
            positions, targets = (
                tuple(e[n] for n in kept) for e in (query.positions, query.targets)
            )
            yield query._replace(positions=positions, targets=targets)

    usable = [
        replace(each, queries=tuple(chain.from_iterable(map(without, each.queries))))
        for each in text.encoded.usable
    ]
    return replace(text, encoded=replace(text.encoded, usable=usable))


def by_scoring(
    task: Task, data: Dataset[Example]
) -> Iterator[tuple[Dataset[Example], Scoring[Example]]]:
    """The parts of a set that the task scores alike, without the kinds that it does not use."""
    if not task.scorings:
        raise InputError(
            "This model predicts a number or ranks documents, and only labels or words can be "
            "compared between a pair's sides. Give whole texts with --texts."
        )
    is_first = True
    for scoring in {id(each): each for each in task.scorings.values()}.values():
        kinds = (kind for kind, used in task.treats_as.items() if task.scorings[used] is scoring)
        if (part := data.only(*kinds)).examples:
            yield part if is_first else replace(part, name=f"{data.name}, {scoring.noun}"), scoring
            is_first = False


def builtin_facts(
    task: Task, data: Dataset[Example] | None, split: Split, sampling: Sampling
) -> Dataset[Example] | None:
    """Where the task has facts, and the data none."""
    if "fact" not in task.scorings or (data and data.has("fact")):
        return None
    own = builtin_set(split, lang=sampling.lang).only("fact")
    return _sample(replace(own, name=f"{own.name}, facts"), split, sampling)


def retain_set(
    task: Task, data: Dataset[Example] | None, split: Split, sampling: Sampling
) -> Dataset[Example]:
    if data and data.retain:
        texts, name, credit = data.retain, data.name, data.credit
    else:
        texts = task.builtin_retain(split, sampling.lang, bool(data and data.has("invariance")))
        name, credit = builtin_name(split, sampling.lang), builtin.CREDIT
    return Dataset(f"{name}, neutral text", texts, credit).sample(sampling.limit, sampling.seed)
