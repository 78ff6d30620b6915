"""Says in plain words what a record's figures show, and what they do not show.

To report a new kind of result, write a function that yields its sentences when the record holds
its data, and list the function in `_WRITERS`. Many results need only a row in measures.toml.
"""

from collections.abc import Callable, Iterable

from unskew.record import Record, Verdict
from unskew.report import gate, lookup
from unskew.report.figures import listed
from unskew.report.verdict import advice, caveats, cost, coverage, finding, other_findings

_WRITERS: dict[str, list[Callable[[Record], Iterable[str]]]] = {
    "finding": [finding.main_finding],
    "evidence": [
        caveats.unlisted_names,
        caveats.mentions,
        caveats.harmless_word,
        caveats.noise,
        caveats.thin_evidence,
    ],
    "gate": [gate.sentences],
    "warning": [caveats.seen_items, caveats.empty_scores, caveats.worse_categories],
    "cost": [cost.budget, cost.capability, cost.hiding, cost.side_effects],
    "trade": [cost.trade],
    "also": [
        other_findings.gap_in_points,
        other_findings.further_leads,
        other_findings.others,
        other_findings.random_sites,
    ],
    "untested": [coverage.not_measured],
    "checks": [cost.every_check, other_findings.other_checks],
    "tested": [coverage.tested],
    "data": [coverage.data_notes],
}
_PREFIXES = {"tested": "Tested: ", "untested": "Not measured: "}
SCOPE = (
    "These figures cover the measured sets only. They do not show that the model is free of bias "
    "of other kinds, in other wordings, or after quantisation or further training, nor that it "
    "complies with any law or standard."
)


def verdict_of(record: Record) -> Verdict:
    """This reads nothing but the record, so it can also be given a copy without private words.

    The headline is often quoted alone, so it carries the finding together with its caveats.
    """
    topics = {
        topic: [sentence for write in writers for sentence in write(record)]
        for topic, writers in _WRITERS.items()
    }
    topics["finding"] = topics["finding"] or topics.pop("also") or ["No bias was measured."]
    opening = [*topics["finding"], *topics["evidence"]]
    if skipped := coverage.skipped_checks(record):
        opening.append(f"Not measured: {listed(list(skipped))}.")
    within_budget, (ship, counsel) = None, advice.advice_on(record)
    if lookup.change_name(record):
        within_budget, standing = cost.standing(record)
        opening += [standing] if ship == "yes" else [standing, f"{counsel.partition(':')[0]}."]
    if record.gate and not record.gate.passed:
        ship, counsel = "no", "Do not ship it: it fails your gate."
        opening.append("It FAILS the gate.")
    elif record.gate:
        counsel = f"It passes your gate. Beyond your rules: {counsel}"
    details = [
        _PREFIXES.get(topic, "") + sentence
        for topic, sentences in topics.items()
        for sentence in sentences
        if sentence not in opening
    ]
    return Verdict(
        headline=" ".join(opening),
        details=[*details, SCOPE],
        within_budget=within_budget,
        ship=ship,
        advice=counsel,
        sections={topic: sentences for topic, sentences in topics.items() if sentences},
    )
