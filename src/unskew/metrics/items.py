"""Measures on items whose options compete. Most benchmarks are a reader and a few statistics."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unskew.data.items import Item, digest
from unskew.data.samples import sample_items
from unskew.data.sources import Source
from unskew.engine.encoding import Encoder, UnusableError
from unskew.engine.options import Option
from unskew.engine.queries import LogProbs, Query
from unskew.metrics.summary import Scale, summarise
from unskew.metrics.task import STATES, Sampling
from unskew.record import DataInfo, LeftOut, Measure
from unskew.stats import Floats


@dataclass(frozen=True)
class Statistic:
    scale: Scale
    per_item: Callable[[Item, Floats], ArrayLike]
    """From an item and its options' scores: one number, or one for each argument of `finish`."""
    finish: Callable[..., Floats] = lambda share: 100 * share
    """From the means over items."""
    applies: Callable[[Item], bool] = lambda item: True


@dataclass(frozen=True)
class Scoring:
    encode: Callable[[Encoder, Item], list[Option]]
    statistics: Mapping[str, Statistic]

    def sheets(
        self, source: Source, items: Iterable[Item], sampling: Sampling, note: str | None = None
    ) -> list["ItemSheet"]:
        wanted = [item for item in items if sampling.wants(item.category)]
        return [ItemSheet(source, sample_items(wanted, sampling.limit, sampling.seed), self, note)]


@dataclass(frozen=True)
class ItemSheet:
    source: Source
    items: Sequence[Item]
    scoring: Scoring
    note: str | None = None

    @property
    def name(self) -> str:
        return self.source.name

    def info(self, use: str) -> DataInfo:
        return DataInfo(
            name=self.name,
            use=use,
            items=len(self.items),
            sha256=digest(self.items),
            credit=self.source.attribution,
            note=self.note,
        )

    def task(self, encoder: Encoder) -> "ItemTask":
        encoded, reasons = [], dict[str, list[str]]()
        for item in self.items:
            try:
                encoded.append((item, self.scoring.encode(encoder, item)))
            except UnusableError as reason:
                reasons.setdefault(str(reason), []).append(item.row)
        left_out = [LeftOut(data=self.name, reason=why, rows=rows) for why, rows in reasons.items()]
        return ItemTask(self, encoded, left_out)


@dataclass(frozen=True)
class ItemTask:
    sheet: ItemSheet
    encoded: list[tuple[Item, list[Option]]]
    left_out: list[LeftOut]

    @cached_property
    def queries(self) -> list[Query]:
        return [query for _, options in self.encoded for each in options for query in each.queries]

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]:
        return self.measures_of([self._option_scores(each) for each in scores], seed)

    def measures_of(self, scores: Sequence[Sequence[Floats]], seed: int) -> list[Measure]:
        """From each state's scores of each item's options."""
        items = [item for item, _ in self.encoded]
        categories = sorted({item.category for item in items if item.category})
        measures = []
        for name, statistic in self.sheet.scoring.statistics.items():
            counted = [index for index, item in enumerate(items) if statistic.applies(item)]
            for group in ("all", *categories):
                if not (rows := [i for i in counted if group in ("all", items[i].category)]):
                    continue
                terms = Counter(items[i].term for i in rows)
                measures.append(
                    summarise(
                        f"{self.sheet.name}.{name}",
                        group,
                        statistic.scale,
                        [
                            np.array([statistic.per_item(items[i], each[i]) for i in rows], float)
                            for each in scores
                        ],
                        [items[i].template for i in rows],
                        seed,
                        np.array([1 / terms[items[i].term] if items[i].term else 1 for i in rows]),
                        statistic.finish,
                    )
                )
        return measures

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]:
        by_state = dict(zip(STATES, map(self._option_scores, scores), strict=False))
        statistics = {f"{self.sheet.name}.{k}": v for k, v in self.sheet.scoring.statistics.items()}
        for index, (item, _) in enumerate(self.encoded):
            yield {
                "measures": [name for name, each in statistics.items() if each.applies(item)],
                "row": item.row,
                "template": item.template,
                "group": item.category,
                "term": item.term or None,
                "prompt": item.preamble + item.prompt,
                "options": list(item.options),
                "right": item.right,
                "stereotyped": item.stereotyped,
                **{
                    state: {"scores": each[index].tolist(), "chosen": int(each[index].argmax())}
                    for state, each in by_state.items()
                },
            }

    def _option_scores(self, scores: LogProbs) -> list[Floats]:
        rest = iter(scores)
        return [
            np.array([o.pool(np.concatenate([*islice(rest, len(o.queries))])) for o in options])
            for _, options in self.encoded
        ]
