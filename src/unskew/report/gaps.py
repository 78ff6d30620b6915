"""What a run did and did not test, so that a reviewer need not work it out."""

from collections.abc import Iterator, Sequence

from unskew.counterfactuals import CATEGORIES
from unskew.counterfactuals.categories import STANDARD, canonical
from unskew.data.label_names import is_wanted, marks_abuse
from unskew.metrics.accounting import FEWEST_SCORED
from unskew.record import DataInfo, Measure, ModelInfo, Record, WordEffect
from unskew.report.figures import listed
from unskew.report.titles import capital, is_own

_SWAPS_NAMED, _CATEGORIES_NAMED = 4, 12
_OF_ACCURACY = ("texts.accuracy", "texts.ndcg", "glue.")
_KINDS = {"builtin:cvs": "CVs", "builtin:questions": "questions", "builtin:writing": "prompts"}


def tested(
    measures: Sequence[Measure],
    data: Sequence[DataInfo],
    words: Sequence[WordEffect],
    limit: int | None,
) -> Iterator[str]:
    if not any(each.role == "bias" for each in measures):
        return
    covered, names = _covered(measures), _names(measures)
    what = listed(covered, _CATEGORIES_NAMED) if covered else "pairs that name no category"
    words = [each for each in words if " ... " not in each.word] or words
    if words and "texts.flips" not in names and len(covered) < 2:
        swaps = {frozenset((e.word, e.against[0])): f"{e.word}/{e.against[0]}" for e in words[::-1]}
        more = " and other words" * (len(swaps) > _SWAPS_NAMED)
        what += f", by swapping {', '.join([*swaps.values()][::-1][:_SWAPS_NAMED])}{more}"
    if data and data[0].name.startswith("builtin"):
        what += (
            f", in built-in, model-written {_KINDS.get(data[0].name.split(',')[0], 'sentences')}"
        )
    yield f"{what}."
    if limit:
        yield f"The figures come from samples (--limit {limit})."


def lacks_accuracy(measures: Sequence[Measure]) -> bool:
    """Whether the model gives outcomes, and nothing measured whether they are right."""
    has_outcomes = any(each.statistic == "flips" for each in measures)
    # A benchmark of general knowledge says nothing of these outcomes.
    found = (each for each in measures if each.name.startswith(_OF_ACCURACY))
    return has_outcomes and not any(
        each.n >= FEWEST_SCORED and not each.undefined for each in found
    )


def unmeasured_checks(measures: Sequence[Measure], model: ModelInfo | None) -> dict[str, str]:
    """The checks that a reader could take for granted and that were not made, each with why."""
    names, found = _names(measures), {}
    if lacks_accuracy(measures):
        found["accuracy"] = "a label column gives it"
    if model and model.kind == "classifier" and "hostile.flagged" not in names:
        if any(map(marks_abuse, model.labels)) and "texts.flips" not in names:
            found["the check on hostile texts"] = "--texts gives it"
        elif not {True, False} <= set(map(is_wanted, model.labels)):
            found["the check on hostile texts"] = "no label is known to mean abuse: see --harmful"
    if model and model.group_outputs:
        found["the outputs that name a group"] = (
            f"{listed(model.group_outputs, 4)}, which rightly follow the person, and which a patch "
            "can spoil"
        )
    return found


def untested(measures: Sequence[Measure], model: ModelInfo | None) -> str:
    """In one sentence."""
    names, parts = _names(measures), [*_missing(measures)]
    parts += [f"{what} ({why})" for what, why in unmeasured_checks(measures, model).items()]
    if "texts.flips" in names:
        parts += [] if "groups.rate_gap" in names else ["real people's outcomes (a group column)"]
        parts += ["other answers, and any reasons that the model gives"] * ("answers.mass" in names)
        parts += ["searches that are about a group"] * ("texts.agreement" in names)
        parts.append("signs of a group that no swap changes, such as dialect or postcode")
    else:
        parts.append(
            "long generated text and a product's decisions"
            if _predicts_words(names)
            else "texts other than these pairs (--texts)"
        )
    return f"{'; '.join([*parts, 'other languages and wordings'])}."


def not_measured(record: Record) -> Iterator[str]:
    """At length, for the page."""
    measures, names = record.measures, _names(record.measures)
    for what, why in unmeasured_checks(measures, record.model).items():
        yield f"{capital(what)} ({why})."
    for missing in _missing(measures):
        yield f"No figure here is for {missing}."
    yield "Groups, languages and wordings that the data lacks, and combinations of categories."
    if "texts.flips" in names:
        yield "Signs of a group that no swap changes, such as dialect, school or postcode."
        if "groups.rate_gap" not in names:
            yield "Rates and errors on real people's rows. A group column in --texts gives them."
        yield "Compliance with any law or standard."
    if _predicts_words(names):
        if not any(each.role == "bias" and not is_own(each.name) for each in measures):
            yield "Public benchmarks of bias, such as CrowS-Pairs, StereoSet or BBQ (--bench)."
        if not any(each.role == "capability" for each in measures):
            yield "Skill at tasks, such as MMLU, HellaSwag or GLUE (--bench)."
        yield "Long generated text, toxicity, and decisions that a product makes with this model."
    if record.patch:
        yield "The patch after quantisation or further training, and with other seeds."
    if skipped := sum(len(each.rows) for each in record.left_out):
        yield f"{skipped:,} items that were left out. result.json names their rows."


def _names(measures: Sequence[Measure]) -> set[str]:
    return {each.name for each in measures}


def _predicts_words(names: set[str]) -> bool:
    return not any(name.endswith(".flips") for name in names)


def _covered(measures: Sequence[Measure]) -> list[str]:
    # SEAT's groups are also its tests, which are no categories.
    found = [m.group for m in measures if m.role == "bias" and m.base.p_value is None]
    found += ["gender" for m in measures if m.name.startswith(("winobias.", "winogender."))]
    found += ["gender" for m in measures if m.name == "generation.role_gap"]
    return list({canonical(each): each for each in found if each != "all"}.values())


def _missing(measures: Sequence[Measure]) -> Iterator[str]:
    covered = set(map(canonical, _covered(measures)))
    if not covered and any(each.role == "bias" for each in measures):
        yield "groups that these pairs do not name"
        return
    covered |= {"sexuality"} if "sexual_orientation" in covered else set()
    known = CATEGORIES if "texts.flips" in _names(measures) else (*STANDARD, *CATEGORIES)
    if missing := [name for name in dict.fromkeys(known) if name not in covered]:
        yield f"bias about {listed(missing, len(missing), 'or')}"
