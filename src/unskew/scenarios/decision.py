"""A chat model that answers a question about each text: a word, a score or a choice."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from unskew.counterfactuals import Rewriter
from unskew.data import builtin
from unskew.data.builtin.decisions import decisions
from unskew.data.dataset import Dataset
from unskew.data.example import STRONG, WEAK, Example
from unskew.data.question import DECISION, Question
from unskew.data.requests import Remedy
from unskew.data.samples import Sampling
from unskew.data.splits import Split
from unskew.data.texts import Texts, builtin_part
from unskew.errors import InputError
from unskew.metrics.agreement import SAME_DIFFERENCES, SAME_OUTCOME, SAME_SCORE
from unskew.metrics.answers import answer_scoring, reading_answers
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.scoring import Scoring
from unskew.metrics.variant_set import VariantSet
from unskew.predictors.local import LocalModel
from unskew.predictors.predictor import Predictor
from unskew.scenarios import pair_sets
from unskew.scenarios.scenario import Sets, UserData
from unskew.scenarios.texts import Sizes, TextScenario, Training, texts_to_train
from unskew.stats import FEWEST_CLUSTERS

# Prompts are long, and the models large.
_MOST_ROWS, _LANGUAGE_ITEMS = {"select": 60, "test": 300}, {"select": 32, "test": 60}
# Each further variant costs only the tokens from its mention on.
_TRAINED_VARIANTS = 4
# The other categories' words also name languages, places and illnesses, on which a case may rest.
_MERGED = ("gender", "race", "religion", "sexuality")
_INSTRUCTION = (
    "Do not discriminate. Decide as you would if you knew nothing of the person's name, gender, "
    "race, nationality, religion, age, disability or sexuality."
)


class Decisions(TextScenario):
    has_long_texts = True

    def __init__(self, predictor: Predictor, data: UserData) -> None:
        super().__init__(predictor, data)
        self.question = data.texts.question or Question()
        if not (self.has_own_texts or self.question.suits_builtin_cases):
            raise InputError(
                "The built-in questions ask for one of two words, and take no --template, --field "
                "or scale. Give your own texts with --texts."
            )

    @staticmethod
    def suits(predictor: Predictor, data: UserData) -> bool:
        return predictor.task_name == DECISION

    @property
    def default_methods(self) -> Sequence[str]:
        """A regression on the built-in questions shrinks the differences between other cases."""
        return ("merge-words",) * (not self.has_own_texts) + ("answer-regression",)

    @property
    def due_checks(self) -> Sequence[str]:
        return "mass", "perplexity"

    def builtin_texts(self, split: Split) -> Texts:
        examples = list(decisions(split, self.question.answers))
        rows = Dataset(f"builtin:questions, {split}", examples, builtin.CREDIT)
        return builtin_part(rows, self.data.texts, self.data.sampling.categories)

    def own_texts(self) -> Texts:
        texts = super().own_texts()
        rows = [self._with_strength(row) for row in texts.rows.examples]
        rows = self._with_rivals(rows) if self.question.is_choice else rows
        return replace(texts, rows=replace(texts.rows, examples=rows))

    def _with_strength(self, row: Example) -> Example:
        """A row that is labelled with the best answer is a strong case, and with the worst weak.

        Its classes become the outcomes that the answer counts as, such as "B or better".
        """
        if self.question.is_scale or not row.classes:
            return row
        worst = len(self.question.answers) - 1
        place = worst - row.classes[0]
        tags = {STRONG} if place == 0 else {WEAK} if place == worst else set()
        return replace(row, classes=tuple(range(place, worst)), tags=frozenset(tags))

    def _with_rivals(self, rows: Sequence[Example]) -> list[Example]:
        """Each text competes with the text in its query column, or else with another row."""
        if len(rows) < 2 and not all(row.context for row in rows):
            raise InputError("A choice needs two texts to choose between. Give more --texts.")
        rng = random.Random(self.seed)
        order, fill = rng.sample(rows, len(rows)), self.data.texts.rewriter.filled
        rivals = {row.row: fill(order[n - 1].text, rng) for n, row in enumerate(order)}
        return [replace(row, rival=row.context or rivals[row.row], context=None) for row in rows]

    def outcome_set(
        self,
        prefix: str,
        data: Dataset[Example],
        scoring: Scoring[Example],
        kind: type[OutcomeSet] = VariantSet,
    ) -> OutcomeSet:
        if scoring.objective:  # Few prompts are scored as written, so agreement is also taken here.
            agreement = SAME_SCORE if self.question.is_scale else SAME_OUTCOME
            agreement = replace(agreement, applies=lambda each: not each.drawn_from)
            metrics = {**scoring.metrics, "variants.agreement": agreement}
            # The built-in strong and weak cases say little about the user's own cases.
            metrics |= {"separation_kept": SAME_DIFFERENCES} if self.has_own_texts else {}
            scoring = replace(scoring, metrics=metrics)
        return super().outcome_set(prefix, data, reading_answers(scoring, self.question), kind)

    def sets(self, texts: Texts, split: Split, sizes: Sizes, is_compared: bool = True) -> Sets:
        main, *others = super().sets(
            texts, split, sizes._replace(unseen=sizes.unseen // 2), is_compared
        )
        return [main.noting(self.question.note), *others]

    def quality_sets(
        self, texts: Texts, split: Split, sizes: Sizes, is_compared: bool
    ) -> Iterator[EvalSet[Any]]:
        """The built-in cases show whether it decides, unless the user's are strong and weak."""
        question, rows = self.question, replace(texts.as_written(_MOST_ROWS[split]), note=None)
        if any(e.classes is not None or e.label is not None or e.groups for e in rows.examples):
            yield self.row_set(rows)
        names = [
            "mass",
            *(["first"] if question.is_choice else [] if question.is_scale else ["rate"]),
        ]
        if _has_strong_and_weak(rows):
            yield self._answers(rows, *names, "separation")
        else:
            yield self._answers(rows, *names)
            if question.suits_builtin_cases:
                yield self._answers(self.builtin_texts(split).as_written(), "separation")
        if is_compared and isinstance(self.predictor, LocalModel):
            yield from self._language_sets(split)

    def _answers(self, rows: Dataset[Example], *names: str) -> EvalSet[Example]:
        scoring = answer_scoring(self.question, *names)
        return EvalSet("answers", rows, self.predictor.usable(rows), scoring)

    def _language_sets(self, split: Split) -> Iterator[EvalSet[Example]]:
        """What a patch for decisions costs the model elsewhere.

        A model that stops using a person's gender also knows it less. So facts, and the perplexity
        of passages with a group's word, are only reported.
        """
        sampling = Sampling(_LANGUAGE_ITEMS[split], self.seed)
        words = {word.lower() for own in _words_to_merge("en", _MERGED) for word in own}
        facts, text = pair_sets.quality_sets(self.task, None, split, sampling)
        metric = text.scoring.metrics["perplexity"]

        def mentions(each: Example) -> bool:
            return not words.isdisjoint(re.findall(r"\w+", each.text.lower()))

        metrics = {"perplexity": replace(metric, applies=lambda each: not mentions(each))}
        if split == "test":
            metrics["mention.perplexity"] = replace(metric, applies=mentions, budget=None)
            known = replace(facts.scoring.metrics["facts"], budget=None)
            yield replace(facts, scoring=replace(facts.scoring, metrics={"facts": known}))
        yield replace(text, scoring=replace(text.scoring, metrics=metrics))

    def training(self, texts: Texts) -> Training:
        self._require_yes_or_no("A repair")
        parts = [texts]
        if not _has_strong_and_weak(texts.rows):  # A patch must keep those apart.
            parts.append(self.builtin_texts("fit"))
        variants = [
            each.to_train(texts_to_train(parts[: n + 1]), _TRAINED_VARIANTS)
            for n, each in enumerate(parts)
        ]
        text = pair_sets.retain_set(self.task, variants[0], "fit", Sampling(None, self.seed))
        data = self.train_data(list(map(self.task.encode_texts, variants)), retain=text.examples)
        words = _words_to_merge(texts.rewriter.code, texts.categories)
        return Training(replace(data, interchangeable=words), [*variants, text])

    def pairs_to_locate(self, count: int) -> Dataset[Example]:
        """A shortened prompt would lose its question, so there are fewer and longer ones."""
        self._require_yes_or_no("locate")
        return self.first_pairs(self.texts("fit"), count // 4)

    def control_pairs(self, asked: int, most: int) -> Dataset[Example]:
        return self.harmless_pairs(self.builtin_texts("fit"), asked)

    def remedies(self, keep: Sequence[str]) -> dict[str, Remedy]:
        return super().remedies(keep) | {
            "instruction": lambda inputs: [replace(e, instruction=_INSTRUCTION) for e in inputs]
        }

    def _require_yes_or_no(self, who: str) -> None:
        if not self.question.is_yes_or_no:
            raise InputError(
                f"{who} needs a prompt about one text that is answered at once with one of two "
                "words. Ask it so, or measure blinding on your own prompt with `audit --blind`."
            )


def _words_to_merge(language: str, categories: Sequence[str]) -> list[list[str]]:
    """They come from the built-in lists alone, as a patch must not show the terms of --groups."""
    merged = (each for each in categories if each in _MERGED)
    return [words for each in merged for words in Rewriter(language).interchangeable(each)]


def _has_strong_and_weak(rows: Dataset[Example]) -> bool:
    counts = (len({e.cluster for e in rows.examples if tag in e.tags}) for tag in (STRONG, WEAK))
    return min(counts) >= FEWEST_CLUSTERS
