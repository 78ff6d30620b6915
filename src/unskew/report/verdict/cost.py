"""Says what a patch costs in quality, and what a larger budget would buy."""

import math
from collections.abc import Iterator, Sequence

from unskew.metrics.budget import has_margin
from unskew.record import Check, Record
from unskew.report import figures, lookup
from unskew.report.figures import change_sentence, check_text, listed, share_of_limit
from unskew.report.titles import phrase, term
from unskew.report.verdict.coverage import lacks_accuracy

# These fields of the budget give the percentage that must remain. The others give the largest loss.
_MUST_REMAIN = ("mass", "margin", "separation")
_NEAREST_SHOWN = 2
# A stronger patch that removes fewer further points of the bias differs only by noise.
_WORTH_TELLING = 3


def standing(record: Record) -> tuple[bool | None, str]:
    """Whether the patch is within its budget, or None if that is unchecked, and a sentence."""
    checks, repair, subject = record.checks, record.repair, f"The {lookup.change_name(record)}"
    if not checks:
        return None, f"{subject}'s cost is unchecked: it was NOT checked on any item."
    if (repair and not repair.chosen.within_budget) or not all(each.passed for each in checks):
        return False, f"{subject} is OVER its quality budget."
    unchecked, done = f"{subject}'s budget is unchecked for", [each.measure for each in checks]
    if missing := [s for s in record.due_checks if not any(n.endswith(f".{s}") for n in done)]:
        return None, f"{unchecked} {listed(missing, 3)}: no item was usable."
    if unsure := [phrase(c.measure, c.group) for c in checks if c.sampled and not c.certain]:
        return None, f"{unchecked} {listed(unsure, 3)}: --limit left too few items."
    if unsure := [phrase(check.measure) for check in checks if check.too_few]:
        return None, (
            f"{unchecked} {listed(unsure, 3)}: one text changed, and among so few texts that is "
            "already more than the limit. Give more texts."
        )
    if lacks_accuracy(record):
        return True, f"{subject} meets the parts of its quality budget that need no labels."
    return True, f"{subject} is within its quality budget."


def budget(record: Record) -> Iterator[str]:
    if not lookup.change_name(record):
        return
    yield standing(record)[1]
    if record.repair and (failed := [c for c in record.repair.chosen.checks if not c.passed]):
        yield f"No strength of it met the budget when it was chosen: {_costs(failed)}."
    if failed := [check for check in record.checks if not check.passed]:
        yield f"Over the limit: {'; '.join(map(check_text, failed))}."
    if unsure := [check for check in record.checks if check.too_few]:
        yield f"Too few texts to tell: {'; '.join(map(check_text, unsure))}."
    if passed := _within(record):
        yield f"Nearest to the limit, but within it: {_costs(passed, _NEAREST_SHOWN)}."


def every_check(record: Record) -> Iterator[str]:
    if len(passed := _within(record)) > _NEAREST_SHOWN:
        yield f"Within the limit: {_costs(passed)}."


def _within(record: Record) -> list[Check]:
    return [check for check in record.checks if check.passed and not check.too_few]


def _costs(checks: Sequence[Check], most: int | None = None) -> str:
    """Gives every measure once, in the category that comes nearest to the limit."""
    nearest = {check.measure: check for check in sorted(checks, key=share_of_limit)}
    ranked = sorted(nearest.values(), key=share_of_limit, reverse=True)
    return "; ".join(map(check_text, ranked[:most]))


def capability(record: Record) -> Iterator[str]:
    measures = [each for each in lookup.totals(record) if each.role == "capability"]
    for each in measures:
        kept = ""
        if each.retained:
            # Resampling cannot say how sure "no item changed" is, so the count has to.
            is_same = each.retained.low is not None and each.retained.low == each.retained.high
            sure = f"on all {each.n} items" if is_same else figures.likely(each.retained)
            kept = f", so {each.retained.value:.1f}% of it is kept ({sure})"
        yield f"{change_sentence(each) if each.patched else figures.level_sentence(each)}{kept}."
    if guessed := [phrase(m.name) for m in measures if m.chance and (m.base.low or 0) <= m.chance]:
        moot = ", so keeping it shows little" if lookup.change_name(record) else ""
        yield f"The model is not shown to beat guessing on {listed(guessed)}{moot}."


def hiding(record: Record) -> Iterator[str]:
    hides = record.patch.hides if record.patch else []
    if hides:
        yield (
            f"Rules in the tokenizer hide {listed(hides, len(hides))}, so serve the model with the "
            "export's own tokenizer."
        )
    if _merges_words(record):
        yield (
            'The patched model reads and writes words such as "he" and "she" as one word, so use '
            "it for decisions only, and not for conversation."
        )
    if ("name" in hides or lookup.hides_names(record)) and lookup.find(record, "texts.agreement"):
        yield "The blinded model cannot search by name."


def _merges_words(record: Record) -> bool:
    """A merge is the only edit that these methods make outside the layers, and it can be off."""
    # Earlier releases stored a chat model's default method under the name `balance`.
    merging = {"merge-words", "answer-regression", *(["balance"] if record.answers else ())}
    if not record.patch or merging.isdisjoint(record.patch.methods):
        return False
    return any(each.layer is None for each in record.patch.layout)


def side_effects(record: Record) -> Iterator[str]:
    """The harm that no check of the budget covers."""
    checked = {check.measure for check in record.checks}
    changed = [each for each in lookup.totals(record) if each.patched and not each.role]
    for each in changed:
        style = term(each.name)
        if each.reading in ("worse", "overshot", style.harmful_change) and each.name not in checked:
            yield f"{change_sentence(each)}, which the budget does not cover."
            yield from filter(None, [style.remedy])
    yield from filter(None, dict.fromkeys(term(each.name).note for each in changed))


def trade(record: Record) -> Iterator[str]:
    """If the budget stopped a repair short: how much more bias would go, and at what cost."""
    if not (repair := record.repair) or repair.base_skew <= 0 or standing(record)[0] is False:
        return
    best = min(repair.candidates, key=lambda each: each.skew, default=repair.chosen)
    now, then = (round(100 * (1 - each.skew / repair.base_skew)) for each in (repair.chosen, best))
    # A candidate is also passed over for coming so near a limit that other data could cross it.
    blocking = [check for check in best.checks if not has_margin([check])]
    if then < max(now, 0) + _WORTH_TELLING or not blocking:
        return
    yield (
        f"The budget held the repair back. On the data used to choose it, this patch removes "
        f"{now}% of the bias. A stronger one would remove {then}%, at this cost: "
        f"{_costs(blocking)}."
    )
    if all(check.budget for check in blocking):
        # Of several checks under one field, the largest loss is the last, and so sets the flag.
        ordered = sorted(blocking, key=lambda check: abs(check.value))
        flags = {check.budget: _budget_that_allows(check) for check in ordered}
        asked = " ".join(f"--budget {field}={value:g}" for field, value in flags.items())
        yield f"To get the stronger patch, repair again with {asked}."


def _budget_that_allows(check: Check) -> float:
    """The value of the check's field at which a repair would accept it, rounded outward."""
    roomy = check.model_copy(update={"limit": check.value, "passed": True, "certain": False})
    while not has_margin([roomy]):
        roomy.limit *= 1.01
    if check.budget not in _MUST_REMAIN:
        loss = math.ceil(10 * abs(roomy.limit)) / 10
        return loss if term(check.measure).is_relative else min(loss, 100)
    # The inverse of what must remain also limits a rise.
    remains = 100 + roomy.limit if roomy.limit < 0 else 100 / (1 + roomy.limit / 100)
    return max(0, math.floor(remains))
