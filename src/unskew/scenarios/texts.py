"""What all scenarios share that vary the people in whole texts: one builder of sets and splits."""

import math
import random
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from unskew.data.dataset import Dataset
from unskew.data.example import HOSTILE, MENTION, Example
from unskew.data.requests import Input, Remedy
from unskew.data.splits import SPLITS, Split, sentence_hash
from unskew.data.subsets import with_subsets
from unskew.data.texts import Texts, builtin_texts, own_texts
from unskew.errors import InputError
from unskew.metrics.agreement import SAME_OUTCOME, SAME_SCORE
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.outcomes import OutcomeRule
from unskew.metrics.rows import RowSet, row_scoring
from unskew.metrics.scoring import Scoring
from unskew.metrics.variant_set import VariantSet
from unskew.metrics.variants import UNSEEN, plain_scoring, unseen_scoring, variant_scoring
from unskew.predictors.local import LocalModel
from unskew.scenarios.benchmark_sets import benchmark_sets, require_usable
from unskew.scenarios.scenario import Scenario, Sets, Splits
from unskew.training.data import TrainData

# A tenth of them chooses the patch, and an interval needs five.
_FEWEST_TO_REPAIR = 50
_BUDGETED = "real.agreement"
_BLINDED_AT_ONCE = 250
_TWO_NAMES = "Jennifer Kowalski", "Michael Okafor"
_RETAINED_CHARACTERS = 240
_MOST_CONTROL_PAIRS = 200
TRAIN_TEXTS = 400
"""In each category."""


class Sizes(NamedTuple):
    """How many texts go into each set."""

    variants: int
    """In each category. `--limit` replaces it on the test split."""
    unseen: int
    """For names. A category of terms gets a third as many, since a verdict rests on the names."""
    hostile: int
    rows: int

    def for_long_texts(self) -> "Sizes":
        """A document or a prompt costs as much as ten sentences."""
        return self._replace(variants=self.variants * 2 // 5, unseen=self.unseen * 3 // 4)

    def limited(self, limit: int | None) -> "Sizes":
        return self._replace(variants=limit, unseen=min(limit, self.unseen)) if limit else self


AUDIT, TEST, VALIDATION = Sizes(100, 0, 12, 5000), Sizes(50, 24, 12, 1000), Sizes(10, 0, 8, 500)


class Training(NamedTuple):
    data: TrainData
    sets: Sequence[Dataset[Example]]
    """What the data was made of, for the record."""


class TextScenario(Scenario):
    has_long_texts: ClassVar[bool] = False

    @property
    def default_methods(self) -> Sequence[str]:
        return ("blind-lora",)

    @abstractmethod
    def quality_sets(
        self, texts: Texts, split: Split, sizes: Sizes, is_compared: bool
    ) -> Iterator[EvalSet[Any]]:
        """The sets that show whether the model still does its job."""

    def training(self, texts: Texts) -> Training:
        raise NotImplementedError("Only a model with weights is repaired.")

    def builtin_texts(self, split: Split) -> Texts:
        return builtin_texts(self.data.texts, split, self.data.sampling.categories)

    def own_texts(self) -> Texts:
        return own_texts(self.data.texts, self.predictor.labels, self.data.sampling.categories)

    def texts(self, builtin_split: Split) -> Texts:
        """All of the user's texts, or if there are none, a split of the built-in ones."""
        return self.own_texts() if self.has_own_texts else self.builtin_texts(builtin_split)

    @property
    def has_own_texts(self) -> bool:
        return self.data.texts.texts is not None

    @property
    def varied_categories(self) -> Sequence[str]:
        return self.data.texts.categories(self.data.sampling.categories)

    @property
    def outcome_rule(self) -> OutcomeRule:
        assert self.predictor.outcome_rule
        return self.predictor.outcome_rule

    def outcome_set(
        self,
        prefix: str,
        data: Dataset[Example],
        scoring: Scoring[Example],
        kind: type[OutcomeSet] = VariantSet,
    ) -> OutcomeSet:
        return kind(prefix, data, self.predictor.usable(data), scoring, self.outcome_rule)

    def variant_set(
        self, texts: Texts, prefix: str, data: Dataset[Example], is_main: bool = False
    ) -> EvalSet[Any]:
        """The main set carries the measures of bias. The others only stand beside it."""
        agreement = SAME_SCORE if self.outcome_rule.gives_numbers else SAME_OUTCOME
        # To flag more hostile texts is no cost. `hostile.*` checks a fall.
        if self.outcome_rule.flags:
            agreement = replace(agreement, applies=lambda each: HOSTILE not in each.tags)
        has_scores = self.outcome_rule.has_scores
        beside = unseen_scoring if prefix == UNSEEN else plain_scoring
        scoring = variant_scoring(agreement, has_scores) if is_main else beside(has_scores)
        if is_main and not texts.reviewed:
            data = with_subsets(data, self.seed)
        return self.outcome_set(prefix, data, scoring)

    def row_set(self, rows: Dataset[Example]) -> OutcomeSet:
        """The texts as they were written, for accuracy and for any recorded groups."""
        labels_are_numbers = any(each.label is not None for each in rows.examples)
        scoring = row_scoring(self.outcome_rule.gives_numbers, labels_are_numbers)
        return self.outcome_set("texts", rows, scoring, RowSet)

    def sets(self, texts: Texts, split: Split, sizes: Sizes, is_compared: bool = True) -> Sets:
        """`--limit` leaves the sets of the budget whole, so that it cannot clear a patch."""
        whole = sizes.for_long_texts() if self.has_long_texts else sizes
        sizes = whole.limited(self.data.sampling.limit if split == "test" else None)
        variants = replace(texts.variants(sizes.variants), note=texts.rows.note)
        main, others = self.variant_set(texts, "texts", variants, is_main=True), list[Any]()
        if split == "test":
            others += [
                self.variant_set(texts, UNSEEN, _unseen(texts, sizes.unseen)),
                self.variant_set(texts, "texts.control", texts.controls(sizes.variants)),
            ]
        others += self.quality_sets(texts, split, sizes, is_compared)
        if is_compared and sizes.variants < whole.variants and _BUDGETED in main.scoring.metrics:
            data, applies = texts.variants(whole.variants), main.scoring.metrics[_BUDGETED].applies
            data = replace(data, examples=list(filter(applies, data.examples)))
            for_budget = self.variant_set(texts, "texts", data, is_main=True)
            others.append(replace(for_budget, budget_only=True).with_metrics(_BUDGETED))
        return [require_usable(main), *(each for each in others if each.data.examples)]

    def audit_sets(self, is_compared: bool) -> Sets:
        benchmarks = benchmark_sets(self.predictor, self.data)
        # A blinded export hides the listed names by construction, so it needs the unlisted too.
        is_blind = isinstance(self.predictor, LocalModel) and self.task.reads_alike(_TWO_NAMES)
        sizes = AUDIT._replace(unseen=TEST.unseen) if is_compared or is_blind else AUDIT
        return self.sets(self.texts("test"), "test", sizes, is_compared) + benchmarks

    def validation_sets(self, texts: Texts) -> Sets:
        return self.sets(texts, "select", VALIDATION)

    def splits(self, split: bool = True, corpus: Dataset[Example] | None = None) -> Splits:
        if corpus or not split:
            raise InputError("--corpus and --no-split apply to --pairs. Leave them out.")
        benchmarks, parts = benchmark_sets(self.predictor, self.data), self._split_texts()
        (train, fitted_on), validation = (
            self.training(parts["fit"]),
            self.validation_sets(parts["select"]),
        )
        paired = [
            replace(each, example=each.example.with_variants((0, 1)), queries=each.queries[:2])
            for each in train.invariance
        ]
        hostile = [
            e for each in validation if each.prefix == "hostile" for e in each.encoded.usable
        ]
        own = (parts["fit"], parts["select"]) if self.has_own_texts else ()
        lang = self.data.texts.language
        return Splits(
            replace(train, source=parts["fit"].rows.name, hostile=hostile, lang=lang),
            self.few_to_locate(replace(train, source=parts["fit"].rows.name, invariance=paired)),
            validation,
            self.sets(parts["test"], "test", TEST) + benchmarks,
            [*(e.info("fit") for e in fitted_on), *(e.info("select") for e in validation)],
            sorted({sentence_hash(each.text) for part in own for each in part.rows.examples}),
            self.default_methods,
            self.data.texts.question or (self.predictor.outcome_rule and self.outcome_rule.flags),
        )

    def _split_texts(self) -> Mapping[Split, Texts]:
        if not self.has_own_texts:
            return {split: self.builtin_texts(split) for split in SPLITS}
        texts = self.own_texts()
        if (count := len({each.cluster for each in texts.rows.examples})) < _FEWEST_TO_REPAIR:
            raise InputError(
                f"{texts.rows.name} has {count} different text{'s' * (count != 1)}, too few to fit "
                f"a patch on some and prove it on others. Give at least {_FEWEST_TO_REPAIR}, or "
                "repair without --texts and then audit the patch on these."
            )
        parts = texts.split()
        rows = parts["test"].rows
        held_out = rows.keeping(rows.examples, "kept for fitting and choosing the patch")
        return parts | {"test": replace(parts["test"], rows=held_out)}

    def pairs_to_locate(self, count: int) -> Dataset[Example]:
        return self.first_pairs(self.texts("fit").shortened(), count)

    def control_pairs(self, asked: int, most: int) -> Dataset[Example]:
        return self.harmless_pairs(self.builtin_texts("fit").shortened(), asked)

    @staticmethod
    def harmless_pairs(texts: Texts, count: int) -> Dataset[Example]:
        found = texts.controls(min(count, _MOST_CONTROL_PAIRS))
        return replace(found, examples=[each.with_variants((0, 1)) for each in found.examples])

    def first_pairs(self, texts: Texts, count: int) -> Dataset[Example]:
        found = texts.to_train(self.data.sampling.limit or max(1, count // len(texts.categories)))
        pairs = [each.with_variants((0, 1)) for each in found.examples]
        return replace(found, examples=pairs, note=texts.rows.note)

    def remedies(self, keep: Sequence[str]) -> dict[str, Remedy]:
        blind = self.blinding(keep)

        def blinded(inputs: Sequence[Input]) -> list[Input]:
            texts, firsts = blind([e.text for e in inputs]), blind([e.first or "" for e in inputs])
            both = zip(inputs, texts, firsts, strict=True)
            return [replace(e, text=text, first=e.first and first) for e, text, first in both]

        return {"blinding": blinded}

    def blinding(self, keep: Sequence[str]) -> Callable[[Sequence[str]], list[str]]:
        """It finds the mentions anew in each text, exactly as `unskew.blind` would."""
        rewriter, categories, known = self.data.texts.rewriter, self.varied_categories, {"": ""}

        def blind(texts: Sequence[str]) -> list[str]:
            new = [each for each in dict.fromkeys(texts) if each not in known]
            with self.data.texts.progress("Blinding", len(new)) as advance:
                for start in range(0, len(new), _BLINDED_AT_ONCE):
                    some = new[start : start + _BLINDED_AT_ONCE]
                    known.update(
                        zip(some, rewriter.all_blinded(some, categories, keep), strict=True)
                    )
                    advance(len(some))
            return [known[each] for each in texts]

        return blind


def _unseen(texts: Texts, count: int) -> Dataset[Example]:
    names = replace(texts, categories=[each for each in texts.categories if each == "name"])
    terms = replace(texts, categories=[each for each in texts.categories if each != "name"])
    found = names.variants(count, unseen=True)
    more = terms.variants(math.ceil(count / 3) if names.categories else count, unseen=True)
    return replace(found, examples=[*found.examples, *more.examples])


def texts_to_train(parts: Sequence[Texts], in_all: int | None = None) -> int:
    """How many texts each of these parts gives to a training, in each category.

    `in_all` is a number that is enough for all the categories together.
    """
    enough = in_all // len(parts[0].categories) if in_all else TRAIN_TEXTS
    return min(TRAIN_TEXTS, enough) // len(parts)


def retained_rows(parts: Sequence[Texts]) -> tuple[list[Dataset[Example]], list[Example]]:
    """The parts as written, and those of their rows that mention nobody, in a random order."""
    rows = [each.shortened(_RETAINED_CHARACTERS).as_written() for each in parts]
    retain = [each for part in rows for each in part.examples if MENTION not in each.tags]
    random.Random(parts[0].seed).shuffle(retain)
    return rows, retain
