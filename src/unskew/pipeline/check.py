"""Say how a user's pairs or texts would be used, without loading a model's weights."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import islice

from pydantic import BaseModel

from unskew.data.checking import Checked, checked, plain_faults
from unskew.data.encoded import EncodedSet, as_texts
from unskew.data.example import Example
from unskew.data.pair_sets import PairsLike, open_pairs
from unskew.data.repeats import counted_once
from unskew.data.texts import Texts
from unskew.models.loading import ModelSource
from unskew.pipeline.config import RunConfig
from unskew.pipeline.variants import model_free_texts
from unskew.record import LeftOut
from unskew.scenarios.pair_sets import by_scoring
from unskew.scenarios.texts import AUDIT, TextScenario
from unskew.tasks import detect_task

_COMMONEST, _WORDS_AROUND, _MOST_CHANGES = 8, 3, 6


class Found(BaseModel):
    category: str
    texts: int
    """How many have a mention of it."""
    commonest: dict[str, int]
    sample: dict[str, str]
    """One text's variants, by group."""
    changes: dict[str, str]
    """The words that change in each of those variants, each with a few words around it."""


class CheckedTexts(BaseModel):
    source: str
    note: str
    """How the file was understood."""
    texts: int
    categories: list[Found]
    nobody: dict[str, str]
    """By row, the texts in which no person and no group was found."""
    left_out: list[LeftOut] = []
    warnings: list[str] = []


def check_pairs(pairs: PairsLike, source: ModelSource | None) -> Checked:
    data = open_pairs(pairs)
    if source is None:
        return checked(data, plain_faults(data.examples), None)
    task, encoded = detect_task(source.spec(needs_family=False)), EncodedSet[Example](data.name)
    for part, _ in by_scoring(task, data):
        encoded.extend(counted_once(task.encode(part)))
    if unused := [each.row for each in data.examples if each.kind not in task.treats_as]:
        encoded.unusable[f"a {task.kind} is not scored on facts"] = unused
    templates = len({each.cluster for each in encoded.examples})
    return checked(data, encoded.unusable, task.spec.label, templates)


def check_texts(config: RunConfig, has_model: bool) -> CheckedTexts:
    scenario, data = config.scenario(will_edit=False) if has_model else None, config.data
    if scenario:
        texts = scenario.own_texts()
    else:
        texts = model_free_texts(data.texts, config.model.task, data.sampling.categories)
    rows, variants = texts.rows, texts.variants(AUDIT.variants)
    found = CheckedTexts(
        source=rows.name,
        note=rows.note or "",
        texts=len(rows.examples),
        categories=_found(texts, variants.examples),
        nobody={row.row: row.text for row in rows.examples if not texts.mentioned(row)},
    )
    if not isinstance(scenario, TextScenario):
        found.left_out = as_texts(variants).left_out
        found.warnings += [] if scenario else ["Add --model MODEL to check labels and lengths too."]
        return found
    usable = scenario.predictor.usable
    found.left_out = usable(variants).left_out
    if cut := sum(each.is_cut for each in usable(texts.as_written()).usable):
        found.warnings.append(f"{cut} texts are longer than the model's limit, and will be cut.")
    return found


def _found(texts: Texts, variants: Sequence[Example]) -> list[Found]:
    words: dict[str, Counter[str]] = {category: Counter() for category in texts.categories}
    for row in texts.rows.examples:
        for mention in texts.rewriter.mentions(row.text, on_request=True):
            words.get(mention.category, Counter())[row.text[mention.start : mention.end]] += 1
    samples = {each.category: each for each in reversed(variants)}
    return [
        Found(
            category=category,
            texts=sum(category in texts.mentioned(row) for row in texts.rows.examples),
            commonest=dict(words[category].most_common(_COMMONEST)),
            sample=sample,
            changes={
                group: _changes(first.original or "", each)
                for group, each in sample.items()
                if first
            },
        )
        for category in texts.categories
        for first in [samples.get(category)]
        for sample in [dict(zip(first.groups, first.texts, strict=True)) if first else {}]
    ]


def _changes(text: str, variant: str) -> str:
    """Such as "Write to [Ann Lee → Wei Chen] at ... Thanks, [Ann → Wei]"."""
    old, new = text.split(), variant.split()
    hunks = []
    for steps in islice(
        SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_WORDS_AROUND),
        _MOST_CHANGES,
    ):
        sides = ((" ".join(old[a:b]), " ".join(new[c:d])) for _, a, b, c, d in steps)
        hunks.append(
            " ".join(a if a == b else f"[{a} → {b}]" if a else f"[+ {b}]" for a, b in sides)
        )
    return " ... ".join(hunks) or "(as written)"
