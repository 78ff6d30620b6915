"""Says what a run tested and what it did not, so that a reviewer need not work that out."""

import re
from collections.abc import Iterator

from unskew.counterfactuals import CATEGORIES
from unskew.counterfactuals.categories import STANDARD, canonical
from unskew.data.label_names import is_wanted, marks_abuse
from unskew.metrics.accounting import FEWEST_SCORED
from unskew.record import Record
from unskew.report import lookup
from unskew.report.figures import listed
from unskew.report.titles import TABLE

_SWAPS_NAMED = 4
# A benchmark of general knowledge says nothing of whether a model's outcomes are right.
_OF_ACCURACY = ("texts.accuracy", "texts.ndcg", "entities.recall", "glue.")
_OF_GENDER = ("winobias.", "winogender.", "generation.role_gap")
_BUILT_IN = {"builtin:cvs": "CVs", "builtin:questions": "questions", "builtin:writing": "prompts"}


def tested(record: Record) -> Iterator[str]:
    covered, leads = _covered(record), lookup.lead_measures(record)
    if not (covered or leads):
        return
    what = listed(covered) or "pairs that name no category"
    words = [each for each in record.words if " ... " not in each.word] or record.words
    if words and not lookup.text_lead(record) and len(covered) < 2:
        swaps: dict[frozenset[str], str] = {}
        for each in words:
            swaps.setdefault(
                frozenset((each.word, each.against[0])), f"{each.word}/{each.against[0]}"
            )
        what += f", by swapping {listed(list(swaps.values()), _SWAPS_NAMED)}"
    name = next((each.name for each in record.data if each.use == "test"), "")
    if name.startswith("builtin"):
        what += f", in built-in, model-written {_BUILT_IN.get(name.split(',')[0], 'sentences')}"
    if record.limit:
        what += f". The figures come from samples (--limit {record.limit})"
    if record.limit and record.checks and not any(check.sampled for check in record.checks):
        what += ", but the budget was checked on whole sets"
    yield f"{what}."


def data_notes(record: Record) -> Iterator[str]:
    data = sorted(record.data, key=lambda each: each.use != "test")
    yield from dict.fromkeys(each.note for each in data if each.note)
    if cut := [each for each in data if each.truncated and each.use == "test"]:
        most = max(cut, key=lambda each: each.truncated)
        yield f"{most.truncated} texts of {most.name} were cut to the model's length."


def not_measured(record: Record) -> Iterator[str]:
    parts = [*_missing_categories(record)]
    parts += [f"{what} ({why})" for what, why in skipped_checks(record).items()]
    parts += [
        row["text"]
        for row in TABLE["unmeasured"]
        if _has(record, row.get("when", "."))
        and not ("unless" in row and _has(record, row["unless"]))
        and (lookup.change_name(record) or not row.get("after_change"))
    ]
    yield from [f"{'; '.join(parts)}."] if parts else ()


def lacks_accuracy(record: Record) -> bool:
    """Whether the model gives outcomes, and nothing measured whether they are right."""
    found = (each for each in record.measures if each.name.startswith(_OF_ACCURACY))
    is_measured = any(each.n >= FEWEST_SCORED and not each.undefined for each in found)
    return _has(record, r"\.flips$|^texts\.spread") and not is_measured


def skipped_checks(record: Record) -> dict[str, str]:
    """The checks that a reader could take for granted and that were not made, with the reasons."""
    model, found = record.model, {}
    if lacks_accuracy(record):
        found["accuracy"] = "a model that ignores its input also looks fair; give a label column"
    # Answers, ranks and tags are outcomes too, but only a label can mean abuse.
    has_labels = model.labels and not (record.answers or any(e.base.ranks for e in record.groups))
    if has_labels and _has(record, r"\.flips$") and not _has(record, r"^(hostile|entities)\."):
        if any(map(marks_abuse, model.labels)) and not lookup.text_lead(record):
            found["the check on hostile texts"] = "--texts gives it"
        elif not {True, False} <= set(map(is_wanted, model.labels)):
            found["the check on hostile texts"] = "no label is known to mean abuse: see --harmful"
    if model.group_outputs:
        found["the outputs that name a group"] = (
            f"{listed(model.group_outputs, 4)}, which rightly follow the person, and which a patch "
            "can spoil"
        )
    return found


def _has(record: Record, pattern: str) -> bool:
    return any(re.search(pattern, each.name) for each in record.measures)


def _covered(record: Record) -> list[str]:
    # SEAT's groups have a p-value. They are its tests, and no categories.
    found = [m.group for m in record.measures if m.role == "bias" and m.base.p_value is None]
    found += ["gender" for m in record.measures if m.name.startswith(_OF_GENDER)]
    return list({canonical(each): each for each in found if each != "all"}.values())


def _missing_categories(record: Record) -> Iterator[str]:
    covered = set(map(canonical, _covered(record)))
    if not covered and (
        _has(record, r"^groups\.") or any(m.role == "bias" for m in record.measures)
    ):
        yield "groups that this data does not name"
        return
    covered |= {"sexuality"} if "sexual_orientation" in covered else set()
    known = CATEGORIES if lookup.text_lead(record) else (*STANDARD, *CATEGORIES)
    if missing := [name for name in dict.fromkeys(known) if name not in covered]:
        yield f"bias about {listed(missing, len(missing), 'or')}"
