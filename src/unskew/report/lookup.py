"""Finds a record's measures, and the few among them that lead the report."""

from unskew.record import Measure, Record
from unskew.report.figures import latest

_SETS_OF_TEXTS = ("texts.", "groups.", "hostile.", "answers.", "entities.")
# A model that gives bare labels has no spread, so its flips lead.
_LEADS_OF_TEXTS = ("texts.spread", "texts.flips")
_LEADS_OF_PAIRS = ("skew", "divergence", "shift")


def find(record: Record, name: str, group: str = "all") -> Measure | None:
    return next((m for m in record.measures if (m.name, m.group) == (name, group)), None)


def sibling(record: Record, of: Measure, statistic: str) -> Measure | None:
    """Another statistic of the same set and group."""
    return find(record, f"{source(of)}.{statistic}", of.group)


def source(measure: Measure) -> str:
    """The name of the set that a measure was taken on."""
    return measure.name.rpartition(".")[0]


def totals(record: Record) -> list[Measure]:
    return [measure for measure in record.measures if measure.group == "all"]


def parts(record: Record, name: str) -> list[Measure]:
    """A measure's figures for single categories or groups."""
    return [m for m in record.measures if m.name == name and m.group != "all"]


def is_of_texts(measure: Measure) -> bool:
    """Whether a measure was taken on whole texts, and not on pairs or a benchmark."""
    return measure.name.startswith(_SETS_OF_TEXTS)


def is_seen(record: Record, measure: Measure) -> bool:
    """Whether the patch was trained or chosen on some of the items behind a measure."""
    return any(measure.name in overlap.measures for overlap in record.overlaps)


def change_name(record: Record) -> str:
    """What lies between the record's "before" and "after". Empty where there is no "after"."""
    if not any(measure.patched for measure in record.measures):
        return ""
    return "blinding" if record.blinded else "patch"


def text_lead(record: Record) -> Measure | None:
    """The total bias on the variants of texts."""
    return next(filter(None, (find(record, name) for name in _LEADS_OF_TEXTS)), None)


def hides_names(record: Record) -> bool:
    """Whether names were varied, and the change hides the names that it finds."""
    lead, hides = text_lead(record), record.patch.hides if record.patch else ()
    return bool((record.blinded or "name" in hides) and lead and find(record, lead.name, "name"))


def unlisted_names(record: Record, part: str = "unseen") -> Measure | None:
    """The lead's statistic for the names that no list has."""
    lead = text_lead(record)
    return lead and find(record, f"texts.{part}.{lead.statistic}", "name")


def lead_measures(record: Record) -> list[Measure]:
    """For every set of texts or pairs, the total that a repair lowers. Texts come first."""
    of_pairs = (m for m in totals(record) if m.statistic in _LEADS_OF_PAIRS and not is_of_texts(m))
    return [*filter(None, [text_lead(record)]), *of_pairs]


def other_biases(record: Record) -> list[Measure]:
    """The figures of bias on the sets that have no lead, such as most benchmarks."""
    led = set(map(source, lead_measures(record)))
    return [m for m in record.measures if m.role == "bias" and source(m) not in led]


def categories(record: Record, lead: Measure) -> list[Measure]:
    """A lead's figures by category, worst first after any patch. With none, the lead itself."""

    def badness(measure: Measure) -> list[float]:
        found = (sibling(record, measure, name) for name in ("flips", lead.statistic))
        return [latest(each).value for each in found if each]

    found = parts(record, lead.name)
    # Pairs that name no category may be worse than all that do.
    if sum(each.n for each in found) < lead.n and all(badness(e) < badness(lead) for e in found):
        found.append(lead)
    return sorted(found, key=badness, reverse=True)


def shown_measures(record: Record) -> list[Measure]:
    """Every measure, then its categories. Left out are repeats of a total, and ties that are 0."""
    shown = []
    for name in dict.fromkeys(measure.name for measure in (*totals(record), *record.measures)):
        total = find(record, name)
        if not name.endswith(".ties"):
            shown += [total] if total else []
            shown += (m for m in parts(record, name) if not total or m.n != total.n)
        elif total and (total.base.value or latest(total).value):
            shown.append(total)
    return shown
