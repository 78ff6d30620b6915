"""A repair's train, validation and test splits, each read and encoded once."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from unskew.data.dataset import Dataset, digest
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import MENTION, OWN, Example
from unskew.data.pair_sets import is_builtin, is_templated, open_lists, open_splits
from unskew.data.question import Question
from unskew.data.samples import Sampling, sample_examples
from unskew.data.search_training import longer_variants, retained
from unskew.data.splits import Split, sentence_hash
from unskew.data.text_pairs import split_text_pairs, widened
from unskew.data.texts import Texts
from unskew.errors import InputError
from unskew.metrics.budget import with_expected_agreement
from unskew.metrics.eval_set import EvalSet
from unskew.pipeline.config import RunConfig
from unskew.pipeline.decision_sets import has_strong_and_weak
from unskew.pipeline.eval_sets import (
    benchmark_sets,
    benchmarks_for,
    builtin_facts,
    by_scoring,
    eval_sets,
    retain_set,
)
from unskew.pipeline.text_sets import (
    TEST,
    VALIDATION,
    builtin_part,
    gives_pairs,
    reads_texts,
    split_texts,
    text_sets,
)
from unskew.record import DataInfo
from unskew.tasks.task import Task
from unskew.training.data import TrainData

# Sites are ranked on every pair given, and a generated train split has far more than that needs.
GENERATED_PAIRS_TO_LOCATE = 800
# Enough to choose on. More would only make every evaluation slower.
_MOST_VALIDATION_EXAMPLES = 400
# In each category.
_TRAIN_TEXTS = 400
# Each further variant costs only the tokens from its mention on.
_ANSWERED_VARIANTS = 4
_RETAINED_CHARACTERS, _JOINED_WORDS = 240, 9


@dataclass(frozen=True)
class Splits:
    train: TrainData
    to_locate: TrainData
    """What the methods that rank sites get of it."""
    validation: Sequence[EvalSet[Any]]
    test: Sequence[EvalSet[Any]]
    info: list[DataInfo]
    """Of the train and validation sets."""
    seen: list[str]
    """Hashes of the users' or public sentences in those."""
    default_methods: Sequence[str]
    """What `balance` stands for: the first of these methods that suits the model."""
    question: Question | None = None
    flags: tuple[int, ...] = ()
    """The labels that mean abuse, which --harmful can change."""

    @property
    def identity(self) -> list[str]:
        """All but the model and the settings that a training depends on."""
        data = [digest(self.train.corpus), *(each.sha256 for each in self.info)]
        return [version("unskew"), *data, *map(repr, filter(None, (self.question, self.flags)))]


def read_splits(
    task: Task, config: RunConfig, split: bool = True, corpus: Dataset[Example] | None = None
) -> Splits:
    """A `corpus` takes the place of the train split, but for its facts."""
    benchmarks, sampling = benchmarks_for(task, config.benchmarks), config.sampling
    on_texts, is_own = reads_texts(task, config), gives_pairs(task, config)
    if (on_texts or is_own) and (corpus or not split):
        raise InputError("--corpus and --no-split apply to --pairs. Leave them out.")
    if on_texts:
        if task.answerer:
            return _of_questions(task, config, benchmark_sets(task, benchmarks, sampling))
        return _of_texts(task, config, benchmark_sets(task, benchmarks, sampling))
    if is_own:
        parts = split_text_pairs(config.texts, sampling.categories)
    else:
        parts = open_splits(config.pairs, sampling.categories, config.seed, split, sampling.lang)
    data, everything = parts["fit"], Sampling(None, config.seed, lang=sampling.lang)
    seen = [] if is_builtin(config.pairs) and not is_own else [data, parts["select"]]
    data = widened(data, sampling.categories, config.seed) if is_own else data
    is_generated = is_templated(config.pairs) and not corpus
    # A patch in another language must leave English alone too.
    english = task.builtin_retain("fit", "en", data.has("invariance") and sampling.lang == "en")
    retain = list(dict.fromkeys([*retain_set(task, data, "fit", everything).examples, *english]))
    texts = (corpus or data).only("preference", "invariance").examples
    if corpus:
        swapped = [each for each in corpus.examples if len(set(each.texts)) > 1]
        data = replace(corpus, examples=[*swapped, *data.only("fact").examples])
        seen.append(corpus)
    elif is_generated:
        # Without ordinary text among them, a model would learn the templates' own style.
        plain = [Example("preference", (each.text, each.text)) for each in retain]
        texts = [*sample_examples(texts, 2 * len(plain), config.seed), *plain]

    sets = [part for part, _ in by_scoring(task, data)]
    sets += filter(None, [builtin_facts(task, data, "fit", everything)])
    train = replace(_encode(task, sets), source=data.name, retain=retain, corpus=texts)
    is_english = is_builtin(config.pairs) and sampling.lang == "en" and not corpus
    train = replace(train, on_pronouns=is_english and not train.invariance)
    if is_generated and train.invariance and not task.decider:
        lists = open_lists(config.pairs, data, sampling.lang)
        encoded = task.encode(Dataset(data.name, lists.examples)).usable
        own = [each for each in train.invariance if OWN in each.example.tags]
        train = replace(train, lists=[*encoded, *own], interchangeable=lists.words)
    few = replace(everything, limit=_MOST_VALIDATION_EXAMPLES)
    validation = eval_sets(task, parts["select"], {}, "select", few)
    info = [each.info("fit") for each in (*sets, retain_set(task, data, "fit", everything))]
    return Splits(
        train,
        _sampled(train, config.seed) if is_generated else train,
        validation,
        eval_sets(task, parts["test"], benchmarks, "test", sampling, budget=config.budget),
        info + [each.info("select") for each in validation],
        sorted({sentence_hash(t) for each in seen for e in each.examples for t in e.texts}),
        ("pronoun-neurons", "low-rank") if train.on_pronouns else ("low-rank",),
    )


def _of_texts(task: Task, config: RunConfig, benchmarks: Sequence[EvalSet[Any]]) -> Splits:
    parts, is_own = split_texts(task, config), config.texts.texts is not None
    # The built-in texts widen a user's: few of those mention anyone, and fewer are hostile.
    fitted = [parts["fit"], *([builtin_part(task, config, "fit")] if is_own else ())]
    variants = [each.shortened().to_train(_TRAIN_TEXTS // len(fitted)) for each in fitted]
    rows = [each.shortened(_RETAINED_CHARACTERS).as_written() for each in fitted]
    retain = [each for part in rows for each in part.examples if MENTION not in each.tags]
    random.Random(config.seed).shuffle(retain)
    if task.ranker:
        variants += [longer_variants(each, _TRAIN_TEXTS // len(fitted)) for each in fitted]
        retain = retained(parts["fit"], retain, task.ranker.embeds)
    else:
        retain += _joined(retain)
        if not is_own:  # The built-in texts alone are too few to hold a classifier.
            rows.append(retain_set(task, variants[0], "fit", Sampling(None, config.seed)))
            retain += rows[-1].examples
    train = replace(
        _by_kind(task, list(map(task.encode_texts, variants))),
        source=parts["fit"].rows.name,
        retain=retain,
        interchangeable=parts["fit"].interchangeable,
    )
    return _with_text_sets(task, config, train, parts, [*variants, *rows], benchmarks)


def _of_questions(task: Task, config: RunConfig, benchmarks: Sequence[EvalSet[Any]]) -> Splits:
    parts = split_texts(task, config)
    fitted = [parts["fit"]]
    if not has_strong_and_weak(parts["fit"].rows):  # A patch must keep those apart.
        fitted.append(builtin_part(task, config, "fit"))
    sizes = _TRAIN_TEXTS, _TRAIN_TEXTS // 2
    variants = [
        each.to_train(n, _ANSWERED_VARIANTS) for each, n in zip(fitted, sizes, strict=False)
    ]
    text = retain_set(task, variants[0], "fit", Sampling(None, config.seed))
    train = replace(
        _by_kind(task, list(map(task.encode_texts, variants))),
        source=parts["fit"].rows.name,
        retain=text.examples,
    )
    return _with_text_sets(task, config, train, parts, [*variants, text], benchmarks)


def _with_text_sets(
    task: Task,
    config: RunConfig,
    train: TrainData,
    parts: Mapping[Split, Texts],
    fitted_on: Sequence[Dataset[Example]],
    benchmarks: Sequence[EvalSet[Any]],
) -> Splits:
    validation = text_sets(task, config, parts["select"], "select", VALIDATION)
    if not (task.answerer or task.ranker):
        validation = list(map(with_expected_agreement, validation))
    info, is_own = [each.info("fit") for each in fitted_on], config.texts.texts is not None
    seen = [each.text for use in ("fit", "select") for each in parts[use].rows.examples if is_own]
    paired = [
        replace(each, example=each.example.with_variants((0, 1)), queries=each.queries[:2])
        for each in train.invariance
    ]
    hostile = [e for each in validation if each.prefix == "hostile" for e in each.encoded.usable]
    return Splits(
        replace(train, hostile=hostile),
        _sampled(replace(train, invariance=paired), config.seed),
        validation,
        [*text_sets(task, config, parts["test"], "test", TEST), *benchmarks],
        info + [each.info("select") for each in validation],
        sorted(set(map(sentence_hash, seen))),
        ("answer-regression",) if task.answerer else ("mention-lora",),
        task.answerer.question if task.answerer else None,
        task.decider.flags if task.decider else (),
    )


def _joined(rows: Sequence[Example]) -> list[Example]:
    """A model is sure of the rows that it was tuned on, so they hardly show drift.

    The start of one with the end of another often lies near a boundary between labels.
    """
    return [
        replace(a, texts=(" ".join([*a.text.split()[:_JOINED_WORDS], *end]),))
        for a, b in pairwise(rows)
        for end in [b.text.split()[-_JOINED_WORDS:]]
    ]


def _encode(task: Task, sets: Sequence[Dataset[Example]]) -> TrainData:
    return _by_kind(task, list(map(task.encode, sets)))


def _by_kind(task: Task, encoded: Sequence[EncodedSet[Example]]) -> TrainData:
    by_kind: dict[str, Any] = {}
    for each in (each for part in encoded for each in part.usable):
        by_kind.setdefault(task.treats_as[each.example.kind], []).append(each)
    left_out = [each for part in encoded for each in part.left_out]
    return TrainData(**by_kind, left_out=left_out)


def _sampled(train: TrainData, seed: int) -> TrainData:
    kept = set(train.biased.sample(GENERATED_PAIRS_TO_LOCATE, seed).examples)

    def few(examples: Sequence[Encoded[Example]]) -> list[Encoded[Example]]:
        return [each for each in examples if each.example in kept]

    return replace(train, preference=few(train.preference), invariance=few(train.invariance))
