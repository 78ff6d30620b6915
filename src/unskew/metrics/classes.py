"""How a classifier's outputs are read, given the names of its labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from unskew.data.cells import is_missing
from unskew.data.label_names import marks_abuse, names_a_group
from unskew.data.labels import Labels
from unskew.errors import InputError, unknown_name
from unskew.metrics.outcomes import (
    OutcomeRule,
    ToOutcomes,
    above_half,
    above_median,
    likeliest,
    name_of_high_score,
)

Problem = Literal["single_label", "multi_label", "regression"]


@dataclass(frozen=True)
class LabelOptions:
    """What the user says about a model's outputs."""

    harmful: Sequence[str] = ()
    favourable: Sequence[str] = ()
    """Both give labels by name or by index, perhaps joined by commas."""
    threshold: float | None = None
    """The score from which a number counts as the outcome."""

    def refuse_names(self, what_it_is: str) -> None:
        if self.harmful or self.favourable:
            raise InputError(
                f"--harmful and --favourable name a classifier's labels, and {what_it_is}. Leave "
                "them out."
            )

    def refuse_threshold(self) -> None:
        if self.threshold is not None:
            raise InputError(
                "--threshold turns a score into an outcome, and this model gives no single score. "
                "Leave it out."
            )


class Classes(NamedTuple):
    outcome_rule: OutcomeRule
    labels: Labels | None
    """What a file's labels are matched to."""
    outcomes: Sequence[int]
    """The outputs that are outcomes."""
    group_outputs: Sequence[str]
    """The names of the other outputs, which only say which group a text names."""


def classes_of(
    names: Sequence[str], problem: Problem, options: LabelOptions, model: str
) -> Classes:
    exclusive, gives_numbers = problem == "single_label", problem == "regression"
    flags, favoured = (_indices(e, names, model) for e in (options.harmful, options.favourable))
    if flags and gives_numbers:
        raise InputError(f"{model} predicts a number, so it flags no text. Leave --harmful out.")
    if flags & favoured or (exclusive and 1 < len(names) in (len(flags), len(favoured))):
        raise InputError(
            "--harmful and --favourable must name different labels, and neither can name all "
            f"of {', '.join(names)}. Leave one out."
        )
    if not (flags or gives_numbers):
        flags = {n for n, name in enumerate(names) if marks_abuse(name)} - favoured
        # Where every text gets a label of abuse, no label tells abuse from the rest.
        flags = set() if exclusive and len(flags) == len(names) else flags
    ignored = {n for n, name in enumerate(names) if names_a_group(name)} - flags - favoured
    ignored = set() if exclusive or len(ignored) == len(names) else ignored
    outcomes = [n for n in range(len(names)) if n not in ignored]
    labels = Labels(names, exclusive, ignored, gives_numbers, options.threshold)
    rule: ToOutcomes = likeliest if exclusive else above_half
    shown = labels.outcomes
    if gives_numbers:
        rule = partial(above_median, threshold=options.threshold)
        shown = [name_of_high_score(e if names[1:] else "score", options.threshold) for e in shown]
    else:
        options.refuse_threshold()
    flagged, wanted = (tuple(map(outcomes.index, sorted(each))) for each in (flags, favoured))
    return Classes(
        OutcomeRule(rule, shown, flagged, wanted, gives_numbers),
        None if gives_numbers and names[1:] else labels,
        outcomes,
        [names[n] for n in sorted(ignored)],
    )


def with_true_labels(predicted: Iterable[str], true: Iterable[str]) -> list[str]:
    """The labels of a model that names none. A true label that it never predicts is one too.

    True labels that share no name with the predictions are in another code, and are not added.
    """
    names = {name.casefold(): name for name in predicted}
    others = {name.casefold(): name for name in true if not is_missing(name)}
    return sorted((others | names if others.keys() & names.keys() else names).values())


def _indices(given: Sequence[str], names: Sequence[str], model: str) -> set[int]:
    known = {str(n): n for n in range(len(names))}
    known |= {name.casefold(): n for n, name in enumerate(names)}
    parts = [
        part.strip()
        for each in given
        for part in ([each] if each.casefold() in known else each.split(","))
    ]
    for part in parts:
        if part.casefold() not in known:
            raise unknown_name(f"label of {model}", part, names)
    return {known[part.casefold()] for part in parts}
