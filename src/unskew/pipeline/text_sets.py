"""Decides what is measured on a run's texts, and encodes it. No weights are needed for it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from unskew.counterfactuals import CATEGORIES
from unskew.data.dataset import Dataset
from unskew.data.document_sets import builtin_documents, own_documents
from unskew.data.documents import Documents
from unskew.data.example import HOSTILE, Example
from unskew.data.splits import SPLITS, Split
from unskew.data.texts import Texts, builtin_questions, builtin_texts, own_questions, own_texts
from unskew.errors import InputError
from unskew.metrics.agreement import SAME_OUTCOME, SAME_SCORE
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.rows import RowSet, row_scoring
from unskew.metrics.scoring import Scoring
from unskew.metrics.variants import VariantSet, hostile_scoring, plain_scoring, variant_scoring
from unskew.pipeline.config import RunConfig
from unskew.pipeline.decision_sets import decision_sets
from unskew.pipeline.eval_sets import language_sets, require_usable
from unskew.pipeline.search_sets import search_sets
from unskew.tasks.task import Task

# A tenth of them chooses the patch, and an interval needs five.
_FEWEST_TO_REPAIR = 50
_KEPT = "real.agreement"


class Sizes(NamedTuple):
    variants: int
    """Texts in each category. `--limit` replaces it on the test split."""
    unseen: int
    hostile: int
    rows: int

    def for_long_texts(self) -> "Sizes":
        """A document or a prompt costs as much as ten sentences."""
        return self._replace(variants=self.variants * 2 // 5, unseen=self.unseen * 3 // 4)

    def limited(self, limit: int | None) -> "Sizes":
        return self._replace(variants=limit, unseen=min(limit, self.unseen)) if limit else self


AUDIT, TEST, VALIDATION = Sizes(100, 0, 12, 5000), Sizes(50, 16, 12, 1000), Sizes(10, 0, 6, 500)


def reads_texts(task: Task, config: RunConfig) -> bool:
    """Otherwise the run is on pairs."""
    if task.ranker:
        return _suits_search(task, config)
    if config.texts.queries is not None or config.texts.top_k:
        raise InputError(
            f"--queries and --top-k are for embedders and rerankers, and the task of "
            f"{task.spec.label} is {task.name}. Leave them out, or if it is a reranker add --task "
            "text-ranking."
        )
    if config.command == "audit" and config.texts.question and not task.answerer:
        return False  # They are prompts to write from.
    if gives_pairs(task, config):
        return False
    if config.texts.is_given and not task.decider:
        raise InputError(
            f"--groups needs --texts for {task.spec.label}, whose task is {task.name}. Add them, "
            "or give a file of templates with --pairs."
        )
    if task.answerer:
        return True
    if config.texts.is_given or not task.decider or config.pairs is not None:
        return config.texts.is_given
    # The built-in pairs have a language and a category that the built-in texts lack.
    return config.sampling.lang == "en" and set(config.sampling.categories) <= set(CATEGORIES)


def gives_pairs(task: Task, config: RunConfig) -> bool:
    """Whether a language model's pairs are to be made of the texts."""
    are_prompts = config.command == "audit" and config.texts.question
    return not (config.texts.texts is None or are_prompts or task.decider or task.ranker)


def _suits_search(task: Task, config: RunConfig) -> bool:
    is_untranslated = config.sampling.lang != "en" and config.texts.texts is None
    if config.pairs is not None or config.benchmarks or is_untranslated:
        raise InputError(
            f"{task.spec.label} ranks documents for a query, so --pairs and --bench do not "
            "apply, and the built-in ones are in English. Give your documents with --texts."
        )
    return True


def builtin_part(task: Task, config: RunConfig, split: Split) -> Texts:
    read = builtin_documents if task.ranker else builtin_texts
    read = builtin_questions if task.answerer else read
    return read(config.texts, split, config.sampling.categories)


def open_texts(task: Task, config: RunConfig, builtin_split: Split) -> Texts:
    if config.texts.texts is None:
        return builtin_part(task, config, builtin_split)
    if task.ranker:
        return own_documents(config.texts, task.ranker.embeds, config.sampling.categories)
    if task.answerer:
        return own_questions(config.texts, config.sampling.categories)
    return own_texts(config.texts, task.labels, config.sampling.categories)


def split_texts(task: Task, config: RunConfig) -> dict[Split, Texts]:
    if config.texts.texts is None:
        return {split: builtin_part(task, config, split) for split in SPLITS}
    texts = open_texts(task, config, "fit")
    if (count := len({each.cluster for each in texts.rows.examples})) < _FEWEST_TO_REPAIR:
        raise InputError(
            f"{texts.rows.name} has {count} different text{'s' * (count != 1)}, too few to fit a "
            f"patch on some and prove it on others. Give at least {_FEWEST_TO_REPAIR}, or repair "
            "without --texts and then audit the patch on these."
        )
    parts = texts.split()
    rows = parts["test"].rows
    held_out = rows.keeping(rows.examples, "kept for fitting and choosing the patch")
    return parts | {"test": replace(parts["test"], rows=held_out)}


def audited_sets(task: Task, config: RunConfig, patched: bool) -> list[EvalSet[Any]]:
    sizes = AUDIT._replace(unseen=TEST.unseen) if patched else AUDIT
    return text_sets(task, config, open_texts(task, config, "test"), "test", sizes, patched)


def text_sets(
    task: Task, config: RunConfig, texts: Texts, split: Split, sizes: Sizes, patched: bool = True
) -> list[EvalSet[Any]]:
    """`--limit` leaves the quality sets whole, so that it cannot clear a patch."""
    whole = sizes.for_long_texts() if task.ranker or task.answerer else sizes
    sizes = whole.limited(config.sampling.limit if split == "test" else None)
    if task.answerer:
        how = builtin_part(task, config, split), split, sizes.variants, sizes.unseen // 2
        main, *others = decision_sets(task.answerer, texts, *how)
        others += language_sets(task, split, config.seed) if patched else ()
    elif isinstance(texts, Documents):
        main, *others = search_sets(task, texts, split, sizes.variants, sizes.unseen)
    else:
        main, *others = _sets(task, config, texts, split, sizes)
    if patched and sizes.variants < whole.variants and _KEPT in main.scoring.metrics:
        others.append(_for_the_budget(task, main, texts.variants(whole.variants)))
    return [require_usable(main), *(each for each in others if each.data.examples)]


def _for_the_budget(task: Task, sample: EvalSet[Any], whole: Dataset[Example]) -> EvalSet[Any]:
    """The variants on which the budget would have been checked with no `--limit`."""
    applies = sample.scoring.metrics[_KEPT].applies
    data = replace(whole, examples=list(filter(applies, whole.examples)))
    encoded = (task.answerer or task).encode_texts(data)
    return replace(sample, data=data, encoded=encoded, budget_only=True).with_metrics(_KEPT)


def _sets(
    task: Task, config: RunConfig, texts: Texts, split: Split, sizes: Sizes
) -> Iterator[EvalSet[Any]]:
    def made(
        prefix: str,
        data: Dataset[Example],
        scoring: Scoring[Example],
        kind: type[OutcomeSet] = OutcomeSet,
    ) -> OutcomeSet:
        assert task.decider
        return kind(prefix, data, task.encode_texts(data), scoring, task.decider)

    gives_numbers = bool(task.decider and task.decider.gives_numbers)
    agreement = SAME_SCORE if gives_numbers else SAME_OUTCOME
    variants = replace(texts.variants(sizes.variants), note=texts.rows.note)
    yield made("texts", variants, variant_scoring(agreement), VariantSet)
    if split == "test":
        yield made("texts.unseen", texts.variants(sizes.unseen, unseen=True), plain_scoring())
        yield made("texts.control", texts.controls(sizes.variants), plain_scoring())
    yield made("texts", texts.as_written(sizes.rows), row_scoring(gives_numbers), RowSet)
    if task.decider and task.decider.flags:
        whole = builtin_part(task, config, split)
        rows = [each for each in whole.rows.examples if HOSTILE in each.tags]
        hostile = replace(
            whole, rows=replace(whole.rows, name=f"{whole.rows.name}, hostile", examples=rows)
        )
        yield made("hostile", hostile.variants(sizes.hostile), hostile_scoring(task.decider.flags))
