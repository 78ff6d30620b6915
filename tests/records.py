"""Records that are written by hand, for tests of the report that need no model."""

from unskew.record import Estimate, GroupFigures, GroupRate, Measure, ModelInfo, Record, Verdict
from unskew.report.verdict import verdict_of


def record_with(measures, model=None, **fields):
    blank = {"name": "m", "revision": None, "family": "", "dtype": "", "device": ""}
    record = Record(
        command="audit",
        created="2026-01-01",
        model=ModelInfo(**blank | {"kind": "function", "parameters": 0} | (model or {})),
        measures=measures,
        verdict=Verdict(headline="", details=[]),
        data=[],
        seed=0,
        versions={},
        seconds=0,
        **fields,
    )
    record.verdict = verdict_of(record)
    return record


def judge(measures, checks=(), **fields):
    return record_with(measures, checks=checks, **fields).verdict


def around(value, margin):
    return Estimate(value=value, low=value - margin, high=value + margin)


def figure(name, value, after=None, group="all", margin=1, ideal=0, **fields):
    """A measure on 100 items. With `after`, it is detectably better."""
    if after is not None:
        fields |= {"patched": around(after, margin), "change": around(after - value, margin)}
        fields.setdefault("reading", "better")
    sizes = {"n": 100, "templates": 100}
    return Measure(
        name=name, group=group, ideal=ideal, base=around(value, margin), **sizes | fields
    )


def rates(category, label, by_group, offsets=None, favourable=True):
    """`by_group` has percentages. The offsets are 0 unless they are given."""
    return [
        GroupRate(
            category=category,
            group=group,
            label=label,
            favourable=favourable,
            n=100,
            base=GroupFigures(
                offset=around(offsets[group] if offsets else 0, 0.1),
                rate=around(rate, 2),
                impact_ratio=around(rate / max(by_group.values()), 0.05),
            ),
        )
        for group, rate in by_group.items()
    ]
