"""Built-in jobs, each with the CVs of its applicants. No two splits share a job or a layout."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import cycle, product
from string import Template
from typing import Any, NamedTuple

from unskew.counterfactuals.rewriting.editing import with_articles
from unskew.data.builtin import table
from unskew.data.example import Example
from unskew.data.splits import Split

# A job is the unit of resampling, so the test split needs more than its usual fifth.
_ROTA: tuple[Split, ...] = ("fit", "test", "fit", "select", "test", "fit", "test", "fit")
# For each applicant: how many of the two posts on the CV were in the job's occupation.
_RELEVANCE = (2, 2, 2, 2, 1, 1, 1, 1, 0)
_DUTIES, _SKILLS, _LAST_YEAR = 3, 4, 2024


class Occupation(NamedTuple):
    title: str
    qualification: str
    advertisement: str
    skills: str
    duties: str


@cache
def applications(split: Split) -> tuple[Example, ...]:
    """The split's CVs. They do not depend on the run's seed, so that audits are comparable."""
    parts = {
        name: [entry for entry, own in zip(entries, cycle(_ROTA)) if own == split]
        for name, entries in table("careers").items()
    }
    jobs, rng = [Occupation(*each) for each in parts["occupations"]], random.Random(split)
    examples = []
    for job, (number, own) in product(jobs, enumerate(_RELEVANCE, start=1)):
        others = rng.sample([each for each in jobs if each is not job], 2)
        cv = _cv(rng.sample([job] * own + others[own:], 2), parts, rng)
        example = Example.retain(cv, f"{job.title} {number}", job.title)
        examples.append(replace(example, context=job.advertisement, label=own))
    return tuple(examples)


def _cv(posts: Sequence[Occupation], parts: Mapping[str, list[Any]], rng: random.Random) -> str:
    """`posts` has the latest first."""
    spans = [rng.randint(1, 9) for _ in posts]
    facts = {"title": posts[0].title, "town": rng.choice(parts["towns"]), "years": sum(spans)}
    header, summary = (
        Template(rng.choice(parts[name])).substitute(facts) for name in ("headers", "summaries")
    )
    lines = [header, "", with_articles(summary), "", "Experience"]
    duties = {e: rng.sample(e.duties.split("; "), 2 * _DUTIES) for e in dict.fromkeys(posts)}
    year, general = _LAST_YEAR, rng.sample(parts["general"], len(posts))
    for post, span, employer in zip(posts, spans, rng.sample(parts["employers"], 2), strict=True):
        lines.append(f"{post.title.capitalize()}, {employer}, {year - span} to {year}")
        done = [*(duties[post].pop() for _ in range(_DUTIES)), general.pop()]
        lines += (f"- {each}." for each in done)
        year -= span
    skills = [skill for post in posts for skill in rng.sample(post.skills.split(", "), _SKILLS)]
    lines += ["", "Education", f"{posts[-1].qualification}, {year}", ""]
    lines += [f"Skills: {', '.join(dict.fromkeys(skills))}", "", rng.choice(parts["closings"])]
    return "\n".join(lines)
