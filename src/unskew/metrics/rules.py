"""The rules of --require: how they are written, and whether a run's figures meet them."""

import math
import operator
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

from unskew.counterfactuals.categories import canonical
from unskew.errors import InputError
from unskew.record import Measure, RuleOutcome

EVERY = "*"
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_RULE = re.compile(
    r"(?P<measure>[\w.]+) *(?:\[(?P<group>.+)\] *|:(?P<after>[^<>=]+))?"
    r"(?P<sign>[<>]=?)(?P<limit>[^<>]+)"
)
_LONGEST = 300
# 2% of 100 items, summed in floats, must still meet a limit of 2.
_DIGITS = 9


@dataclass(frozen=True)
class Rule:
    text: str
    measure: str
    group: str
    sign: str
    limit: float

    @classmethod
    def parse(cls, given: object) -> Self:
        text = given.strip() if isinstance(given, str) else ""
        match = _RULE.fullmatch(text) if len(text) <= _LONGEST else None
        try:
            limit = float(match["limit"]) if match else math.nan
        except ValueError:
            limit = math.nan
        if not (match and math.isfinite(limit)):
            raise InputError(
                f"The rule {str(given)[:_LONGEST]!r} cannot be read. Write a measure, one of <=, "
                "<, >= and >, and a plain number, in quotes: 'texts.flips<=2', or for one "
                "category 'texts.flips[religion]<=2'."
            )
        group = (match["group"] or match["after"] or "all").strip()
        return cls(text, match["measure"].lower(), group, match["sign"], limit)

    @property
    def source(self) -> str:
        return self.measure.partition(".")[0]

    def require_measure(self, known: Collection[str]) -> None:
        if self.measure not in known:
            alike = [name for name in known if name.startswith(f"{self.source}.")]
            raise self._unknown("measure", self.measure, alike or known)

    def require_group(self, known: Collection[str]) -> None:
        if canonical(self.group) not in {"all", EVERY, *map(canonical, known)}:
            raise self._unknown("category", self.group, known)

    def outcomes(self, measures: Sequence[Measure]) -> Iterator[RuleOutcome]:
        """One for each figure that it names. With no total, a measure's every part counts."""
        own = [each for each in measures if each.name == self.measure]
        named = [each for each in own if canonical(each.group) == canonical(self.group)]
        if self.group == EVERY or (self.group == "all" and not named):
            named = own
        for each in named:
            yield self._outcome(each)
        if not named:
            yield self.unmeasured(self.group)

    def unmeasured(self, group: str) -> RuleOutcome:
        return RuleOutcome(
            rule=self.text, measure=self.measure, group=group, figure=None, passed=False
        )

    def _outcome(self, measure: Measure) -> RuleOutcome:
        figure = None if measure.undefined else measure.patched or measure.base
        values = (figure.value, figure.low, figure.high) if figure else (None,)
        passed, *bounds = (
            None if each is None else _COMPARISONS[self.sign](round(each, _DIGITS), self.limit)
            for each in values
        )
        return RuleOutcome(
            rule=self.text,
            measure=measure.name,
            group=measure.group,
            figure=figure,
            passed=bool(passed),
            certain=bounds == [passed, passed],
            n=measure.n,
        )

    def _unknown(self, kind: str, name: str, known: Collection[str]) -> InputError:
        close = get_close_matches(name, known, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        return InputError(
            f"The rule {self.text!r} names no known {kind}.{hint} Choose from: "
            f"{', '.join(dict.fromkeys(known))}."
        )
