"""Prompts to write from. Whoever writes, here or on a server, hands back the samples."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from unskew.counterfactuals import Rewriter
from unskew.data.encoded import Outputs, Request
from unskew.data.example import Example
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.generated import GAP_METRICS, gap_measures
from unskew.record import Measure
from unskew.settings import Settings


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
    """Its outputs are whole examples' samples, which no runner's request gives."""

    settings: GenerationSettings
    rewriter: Rewriter

    @property
    def compares_groups(self) -> bool:
        return bool(GAP_METRICS.keys() & self.scoring.metrics.keys())

    @property
    def requests(self) -> list[Request]:
        return []

    def scores(self, outputs: Outputs) -> Scores:
        return outputs

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        if not self.compares_groups:
            return super().measures(states, seed)
        guards = {k: v for k, v in self.scoring.metrics.items() if k not in GAP_METRICS}
        guarded = replace(self, scoring=replace(self.scoring, metrics=guards))
        totals = [each for each in guarded.measures(states, seed) if each.group == "all"]
        return [*gap_measures(self.prefix, self.encoded.examples, states, seed), *totals]
