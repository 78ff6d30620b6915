"""Accounts for every row, and decides whether enough were scored to pass a gate or to ship."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from unskew.data.example import source_rows
from unskew.data.repeats import REPEATED
from unskew.metrics.eval_set import EvalSet
from unskew.record import Evidence, RowCount

FEWEST_SCORED = 5


def row_count(sets: Sequence[EvalSet[Any]]) -> RowCount | None:
    """What became of the rows of the user's texts. A row is scored if any set scored it."""
    own = [each for each in sets if each.data.count]
    if not (own and (count := own[0].data.count)):
        return None
    scored = source_rows(row for each in own for row in each.scored_rows)
    unusable = (pair for each in own for pair in each.encoded.unusable.items())
    reasons = {row: why for why, places in unusable for row in source_rows(places)}
    for reason, rows in Counter(why for row, why in reasons.items() if row not in scored).items():
        count = count.without(rows, reason)
    return count.keeping(len(scored), "outside the sample that was scored")


def evidence(
    source: str, category: str, drawn: int, scored: int, fewest: int = FEWEST_SCORED
) -> Evidence:
    """It is enough if nine in ten of the items that were drawn were scored, and five at least."""
    enough = scored >= fewest and 10 * scored >= 9 * drawn
    return Evidence(source=source, category=category, drawn=drawn, scored=scored, enough=enough)


@dataclass(frozen=True)
class Ledger:
    """A run's sets, with the categories that they were asked to cover."""

    sets: Sequence[EvalSet[Any]]
    named: Collection[str] = ()
    """The categories that --bias names."""
    varied: Collection[str] = ()
    """The categories in which texts were to be varied, even if no text could be."""

    def evidence(self, measure: str | None = None) -> list[Evidence]:
        """For each source and category: behind one measure, or else behind the measures of bias.

        A small category of a file of pairs needs five items only where it was asked for by name.
        """
        drawn, scored = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        asked = {"all", *self.named}
        for each in self.sets:
            metrics = [
                metric
                for name, metric in each.metrics.items()
                if (name == measure if measure else metric.role == "bias")
            ]
            if not metrics:
                continue
            repeats = set(each.encoded.unusable.get(REPEATED, ()))
            is_varied = each.prefix == "texts" and each.scoring.objective is not None
            asked.update(self.varied if is_varied else ())
            drawn.update({(each.prefix, name): 0 for name in ("all", *self.varied) if is_varied})
            for counts, examples in ((drawn, each.data.examples), (scored, each.encoded.examples)):
                found = [
                    example.category
                    for example in examples
                    if example.row not in repeats and any(m.applies(example) for m in metrics)
                ]
                if counts is drawn:
                    found += [row.category for row in each.data.omitted if row.category]
                counts.update(
                    (each.prefix, name) for own in found for name in {"all", own or "all"}
                )
        return [
            evidence(*key, count, scored[key], FEWEST_SCORED if key[1] in asked or measure else 0)
            for key, count in sorted(drawn.items())
        ]


def shortfalls(found: Sequence[Evidence]) -> list[Evidence]:
    """Where there is too little. A source's total is given only if no category explains it."""
    short = [each for each in found if not each.enough]
    explained = {each.source for each in short if each.category != "all"}
    return [each for each in short if each.category != "all" or each.source not in explained]
