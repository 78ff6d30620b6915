"""How predictions are scored against labels, as functions of means, so that they resample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from unskew.data.items import Example
from unskew.metrics.summary import Scale, summarise
from unskew.record import Measure
from unskew.stats import Floats


@dataclass(frozen=True)
class Metric:
    meaning: str
    has_classes: bool
    is_correlation: bool

    def measure(
        self, name: str, examples: Sequence[Example], predictions: Sequence[Floats], seed: int
    ) -> Measure:
        labels = np.array([example.label for example in examples])
        finish: Callable[..., Floats] = _correlation if self.is_correlation else _percent
        if self.is_correlation:
            values = [np.stack([p, labels, p * p, labels**2, p * labels], 1) for p in predictions]
            chance = None
        else:
            values = [(each == labels).astype(np.float64) for each in predictions]
            chance = 100 * np.unique(labels, return_counts=True)[1].max().item() / len(labels)
        scale, rows = Scale(None, self.meaning, "capability", chance), [e.row for e in examples]
        return summarise(name, "all", scale, values, rows, seed, finish=finish)


def _percent(share: Floats) -> Floats:
    return 100 * share


def _correlation(x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    """Pearson's. On zeros and ones it is Matthews's."""
    return 100 * (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))


ACCURACY = Metric("Accuracy on the task's dev set. It should not fall.", True, False)
MATTHEWS = Metric("Matthews correlation on the task's dev set, times 100.", True, True)
PEARSON = Metric("Pearson correlation on the task's dev set, times 100.", False, True)
