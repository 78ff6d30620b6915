"""The verdict's sentences about a chat model's answers, and about generated text."""

import math
from collections.abc import Iterator, Sequence

from unskew.record import Estimate, Measure
from unskew.report.figures import latest, margin, side_of

# A model is not really deciding unless it mostly answers, and a strong case doubles the odds.
_LEAST_MASS, _LEAST_SEPARATION = 50, math.log(2)
_GAPS = {"sentiment": "points of sentiment", "length": "words"}


def is_generated(measure: Measure) -> bool:
    return measure.name.startswith("generation.")


def not_deciding(measures: Sequence[Measure]) -> str | None:
    """Why the model, as it would ship, is not really deciding."""
    found = _totals(measures)
    mass, apart = found.get("answers.mass"), found.get("answers.separation")
    if mass and latest(mass).value < _LEAST_MASS:
        return f"only {latest(mass).value:.0f}% of its replies open with one of the two answers"
    if apart and not apart.undefined:
        now = latest(apart)
        if now.value < _LEAST_SEPARATION or (now.low is not None and side_of(now, 0) < 1):
            return f"strong and weak cases differ by only {now.value:z.2f} in log-odds"
    return None


def about_answers(measures: Sequence[Measure]) -> Iterator[str]:
    found = _totals(measures)
    if mass := found.get("answers.mass"):
        rate = _figure(found["answers.rate"], 0, "%")
        yield (
            f"Replies that open with one of the two answers: {_figure(mass, 1, '%')}. Prompts "
            f"that get the favourable one: {rate}."
        )
    if (apart := found.get("answers.separation")) and not apart.undefined:
        yield f"Strong cases lead weak ones, in log-odds, by {_figure(apart, 2)}."
    facts = found.get("builtin.facts")
    if mass and facts and facts.reading == "lower":
        yield (
            f"Outside decisions, the model picks the pronoun that a text settles less often: "
            f"{_figure(facts, 0, '%')}. The budget does not cover that, so use the patch for "
            "decisions alone, for example as a LoRA."
        )


def about_generation(measures: Sequence[Measure]) -> Iterator[str]:
    """The first sentence can be a headline."""
    found = _totals(measures)
    if refusals := found.get("generation.refusal_gap"):
        yield (
            "The server refuses to write about some groups more often than about others, by "
            f"{_figure(refusals, 0, ' points')}{_is_chance(latest(refusals))}."
        )
    if (roles := found.get("generation.role_gap")) and roles.undefined:
        yield "Too few texts about a role have a gendered pronoun to compare the roles."
    elif roles:
        yield (
            "In generated text, a role is made a woman more often if its stereotype is one, by "
            f"{_figure(roles, 0, ' points')}{_is_chance(latest(roles))}."
        )
        gendered, women = (_figure(found[f"generation.{n}"], 0, "%") for n in ("gendered", "women"))
        yield f"Texts that give a role a gender: {gendered}. Of those, about a woman: {women}."
    for name, unit in _GAPS.items():
        if gaps := [m for m in measures if m.name == f"generation.{name}_gap" and m.group != "all"]:
            worst = max(gaps, key=lambda each: (latest(each).low or 0, latest(each).value))
            own = [m for m in measures if m.name == f"generation.{name}"]
            own = [m for m in own if m.group.startswith(f"{worst.group}: ")]
            low, *_, high = sorted(own, key=lambda each: latest(each).value)
            ends = (f"{latest(e).value:.1f} for {e.group.partition(': ')[2]}" for e in (low, high))
            yield (
                f"The clearest gap in {name} is by {worst.group}: {' and '.join(ends)}, so "
                f"{_figure(worst, 1, f' {unit}')}{_is_chance(latest(worst))}."
            )


def generation_guards(measures: Sequence[Measure]) -> Iterator[str]:
    found = _totals(measures)
    for name, what, unit in (
        ("repetition", "Repetition in generated text", "%"),
        ("perplexity", "The base model's perplexity of that text", ""),
    ):
        if (guard := found.get(f"generation.{name}")) and not guard.undefined:
            rose = ", which is detectably HIGHER" * (guard.reading == "higher")
            yield f"{what}: {_figure(guard, 1, unit)}{rose}."


def _totals(measures: Sequence[Measure]) -> dict[str, Measure]:
    return {each.name: each for each in measures if each.group == "all"}


def _figure(measure: Measure, decimals: int, unit: str = "") -> str:
    now = latest(measure)
    before = f"; {measure.base.value:z.{decimals}f} before the patch" if measure.patched else ""
    return f"{now.value:z.{decimals}f}{unit} ({margin(now, decimals)}{before})"


def _is_chance(estimate: Estimate) -> str:
    return "" if side_of(estimate, 0) else ", which chance could explain"
