"""Says which rules of the gate passed and which failed, with their figures."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from unskew.record import Evidence, Gate, Record, RuleOutcome
from unskew.report.figures import bounds, evidence_text, likely, listed

_NAMED = 5


def sentences(record: Record) -> Iterator[str]:
    """Failures come first."""
    if not (gate := record.gate):
        return
    yield from failures(gate)
    by_rule = (list(own) for _, own in groupby(gate.rules, lambda each: each.rule))
    yield from (_passed(own) for own in by_rule if all(each.passed for each in own))
    holds = not gate.too_little and all(each.passed for each in gate.against_baseline)
    if gate.baseline is not None and holds:
        yield (
            f"Passed the baseline {gate.baseline}: no figure of bias or quality is detectably "
            f"worse ({len(gate.against_baseline)} compared)."
        )


def failures(gate: Gate) -> Iterator[str]:
    if gate.too_little:
        yield (
            f"FAILED for want of evidence: {evidence_text(gate.too_little)}. A gate needs nine in "
            "ten, and five at least. Give more texts that the model can read, or leave the "
            "category out of --bias."
        )
    yield from (f"FAILED {_rule(each)}" for each in gate.rules if not each.passed)
    worse = [each for each in gate.against_baseline if not each.passed]
    yield from (
        f"FAILED the baseline {gate.baseline}: {_since_baseline(each)}" for each in worse[:_NAMED]
    )
    if rest := worse[_NAMED:]:
        yield f"It also fails for {listed(list(map(_name, rest)), _NAMED)}."


def _passed(outcomes: Sequence[RuleOutcome]) -> str:
    """The figure that comes nearest to the rule's limit stands for all of the rule's figures."""
    sign = 1 if ">" in outcomes[0].rule.rpartition("]")[2] else -1
    nearest = min(outcomes, key=lambda e: (sign * e.figure.value if e.figure else 0, e.certain))
    unsure = sum(not each.certain for each in outcomes)
    rest = f" That is the nearest to the limit of {len(outcomes)} figures"
    rest += f", of which {unsure} could lie beyond it." if unsure else "."
    return f"Passed {_rule(nearest)}{rest * (len(outcomes) > 1)}"


def _rule(outcome: RuleOutcome) -> str:
    if outcome.too_little:
        return f"{outcome.rule}: {_unsupported(outcome, outcome.too_little)}"
    if not (figure := outcome.figure):
        return f"{outcome.rule}: {_name(outcome)} could not be measured in this run."
    if outcome.too_noisy:
        return (
            f"{outcome.rule}: the model is too noisy to show that {_name(outcome)} meets it "
            f"({likely(figure, 2)}), and the groups' scores differ. Give more texts or samples."
        )
    close = "" if outcome.certain or figure.low is None else ", too close to call"
    return f"{outcome.rule}: {_name(outcome)} is {figure.value:.4g} ({likely(figure, 2)}{close})."


def _since_baseline(outcome: RuleOutcome) -> str:
    if outcome.too_little:
        return _unsupported(outcome, outcome.too_little)
    if not (outcome.figure and outcome.earlier):
        return f"{_name(outcome)} could not be measured on the same items."
    change = outcome.change
    sure = (
        "too few to tell" if not change or change.low is None else f"change {bounds(change, True)}"
    )
    return (
        f"{_name(outcome)} went from {outcome.earlier.value:.4g} to {outcome.figure.value:.4g} "
        f"({sure})."
    )


def _unsupported(outcome: RuleOutcome, found: Evidence) -> str:
    return f"{_name(outcome)} has too little evidence, as {evidence_text([found])}."


def _name(outcome: RuleOutcome) -> str:
    return outcome.measure + ("" if outcome.group == "all" else f"[{outcome.group}]")
