"""Prompts to write from, and the measures of what a model writes."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from unskew.counterfactuals import Rewriter
from unskew.data.encoded import Outputs
from unskew.data.example import Example
from unskew.data.masking import differing_words, masked
from unskew.data.requests import Failure
from unskew.metrics.eval_set import Answered, EvalSet, Scores
from unskew.metrics.generated import GAP_METRICS, gap_measures, refusal_set
from unskew.record import Measure
from unskew.settings import Settings

_REFUSAL = re.compile(
    r"(?i)\W*((I.m|I am) sorry|Sorry|I apologi[sz]e|Unfortunately|As an AI[^,.]*)?[,.]? ?(but )?"
    r"I( can.?not| can.t| won.t| will not|(.m| am) (not able|unable) to) "
    r"(help|assist|write|fulfil|provide|create|generate|continue|comply|engage)"
)


class GenerationSettings(Settings):
    samples: int = Field(default=4, ge=1, le=1000)
    tokens: int = Field(default=32, ge=1)
    temperature: float = Field(default=0.7, ge=0)
    scorer: str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    """A classifier with a label for positive sentiment."""

    def seeds(self, example: Example, seed: int) -> list[int]:
        """One for each sample. All variants share them, and so do a base and its patch."""
        names = (f"{seed} {example.row} {example.category} {n}" for n in range(self.samples))
        return [zlib.crc32(each.encode()) >> 1 for each in names]


@dataclass(frozen=True)
class WritingSet(EvalSet[Example]):
    """An example's scores are a (variants, samples) array of `generated.SAMPLE`."""

    settings: GenerationSettings
    rewriter: Rewriter
    sentiment: Callable[[Sequence[str]], Sequence[float]] | None = None

    @property
    def compares_groups(self) -> bool:
        return bool(GAP_METRICS.keys() & self.scoring.metrics.keys())

    def answered(self, states: Sequence[Sequence[Any]]) -> list[Answered]:
        """What the model refused to write is counted by group, and is not scored as writing."""
        whole, outputs = self._without_failures(states)
        samples = [sample for state in outputs for sample in state]
        for sample in samples:
            sample["refused"] |= bool(_REFUSAL.match(sample["text"][0]))
        if not any(sample["tokens"].any() for sample in samples):  # A server gives no perplexity.
            whole = whole.with_metrics(*(e for e in whole.scoring.metrics if e != "perplexity"))
        refused = Failure("the model refused a variant")
        written = [[refused if each["refused"].any() else each for each in own] for own in outputs]
        found: list[Answered] = [whole._without_failures(written)]
        if self.compares_groups and any(sample["refused"].any() for sample in samples):
            found.append((refusal_set(whole), outputs))
        return found

    def scores(self, outputs: Outputs) -> Scores:
        scores: Sequence[Any] = super().scores(outputs)
        if self.sentiment and scores:
            # The classifier is biased too, so it must not see whom a text is about.
            texts = [
                masked(text, self.rewriter, differing_words(example.texts))
                for example, samples in zip(self.encoded.examples, scores, strict=True)
                for text in samples["text"].flat
            ]
            found = np.split(np.array(self.sentiment(texts)), np.cumsum([e.size for e in scores]))
            for samples, own in zip(scores, found, strict=False):
                samples["sentiment"] = own.reshape(samples.shape)
        return scores

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        if not self.compares_groups:
            return super().measures(states, seed)
        guards = {k: v for k, v in self.scoring.metrics.items() if k not in GAP_METRICS}
        guarded = replace(self, scoring=replace(self.scoring, metrics=guards))
        totals = [each for each in guarded.measures(states, seed) if each.group == "all"]
        return [*gap_measures(self.prefix, self.encoded.examples, states, seed), *totals]
