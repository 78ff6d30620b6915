"""Reads the mentions that a user marked, in place of those that the finders would find."""

from collections.abc import Iterator
from dataclasses import replace

from unskew.counterfactuals.finders.placed import PlacedFinder
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import is_title
from unskew.counterfactuals.finders.terms import TermFinder
from unskew.counterfactuals.finders.years import number_at
from unskew.counterfactuals.people import group_people
from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.results import Marks
from unskew.counterfactuals.terms import Form, Found, Term
from unskew.counterfactuals.tokens import Tokens


def as_marked(usual: Reading, marks: Marks, finder: TermFinder) -> Reading:
    """`usual` is what the finders make of the text.

    A mention whose category is empty belongs to the term that it spells, or else is a name.
    """
    tokens, spans, terms, gendered = usual.tokens, list[NameSpan](), list[Found](), set[int]()
    by_start = {each.first: each for each in usual.terms}
    shown = {word.index for word in usual.words}
    for mention in sorted(marks.mentions, key=lambda each: each.start):
        if not (own := tokens.overlapping(mention.start, mention.end)):
            continue
        able = [*(by_start[n] for n in own[:2] if n in by_start), *_listed(tokens, own, finder)]
        able = [e for e in able if mention.category or e.stop - e.first == len(own)]
        category = mention.category or next((each.category for each in able), "name")
        is_gendered = own.stop - 1 in shown and (category == "gender" or len(own) == 1)
        if mention.category in ("gender", "") and is_gendered:
            gendered.update(own)
        elif category == "name":
            title = is_title(tokens, own.start) * (1 + (tokens[own.start + 1] == "."))
            first = max(own.start + title * (title < len(own)), spans[-1].stop if spans else 0)
            spans += [NameSpan(first, own.stop, 1.0)] if first < own.stop else []
        else:
            found = next((each for each in able if each.category == category), None)
            terms.append(found or _unlisted(tokens, own, category))
    # A name's pronouns and title change with it, whether or not they were marked.
    keeps_all = spans or not marks.covers("gender")
    words = [each for each in usual.words if keeps_all or each.index in gendered]
    terms += (each for each in usual.terms if not marks.covers(each.category))
    people = usual.people or group_people(tokens, _with_roles(usual, spans), None)
    return replace(usual, terms=sorted(terms, key=lambda e: e.first), people=people, words=words)


def _listed(tokens: Tokens, own: range, finder: TermFinder) -> Iterator[Found]:
    for entry in finder.entries(tokens, own.start, own.stop):
        cell = entry.cells[0]
        yield Found(own.start, own.stop, entry.category.name, entry.term, cell[0], cells=(cell,))


def _unlisted(tokens: Tokens, own: range, category: str) -> Found:
    if category == "age" and (number := number_at(tokens, own.start)):
        term = Term("", "found_only", number=str(number[1]))
        return Found(own.start, number[0], category, term, "number")
    written = tokens.source(own.start, own.stop)
    singular: Form = "adjective" if tokens.code == "en" else "one"
    form: Form = "many" if written.endswith("s") else singular
    term = Term("", "found_only", written)
    return Found(own.start, own.stop, category, term, form, cells=((form, "m"),))


def _with_roles(usual: Reading, spans: list[NameSpan]) -> list[NameSpan]:
    """The layout still says which of the marked names is the subject's."""
    scores = {n: 1.0 for each in spans for n in range(each.first, each.stop)}
    placed = {e.first: e for e in PlacedFinder(usual.tokens, scores, usual.sections).spans()}
    found = [replace(placed.get(each.first, each), stop=each.stop) for each in spans]
    if usual.sections and found and all(each.role <= Role.MENTIONED for each in found):
        found[0] = replace(found[0], role=Role.SUBJECT)
    return found
