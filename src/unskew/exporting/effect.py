"""Measures on held-out texts what an export loses: by a lower rank, or without its tokenizer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, all_queries
from unskew.data.example import Example
from unskew.data.question import DECISION, Question
from unskew.data.splits import Split
from unskew.data.text_source import TextSource
from unskew.data.texts import builtin_texts
from unskew.engine.runner import Runner
from unskew.models import hooks
from unskew.patch.edits import Edits
from unskew.record import Record
from unskew.tasks import detect_task
from unskew.tasks.task import Task

_TEXTS_OF_A_CATEGORY, _PROBES, _OWN_ITEMS, _VARIANTS = 6, 24, 48, 3

Examples = Sequence[Encoded[Example]]


@dataclass(frozen=True)
class Variants:
    """Variants of texts that mention groups, split into a calibration set and held-out sets."""

    calibration: Examples
    held_out: Sequence[Examples]
    """The built-in texts, and then the texts of the patch's own runs if there are any."""
    last_reader: Task
    """The task that encoded the last of the held-out sets."""

    @classmethod
    def of(cls, task: Task, items: Iterable[Mapping[str, Any]], record: Record | None) -> Self:
        """Take the built-in texts, and the texts in `items`, which come from the patch's runs.

        If `record` is of a chat model's decisions, the items are asked as they were in that run.
        """
        asker = task
        if record and record.answers:
            question = Question.of(record.answers, record.system, record.template)
            asker = detect_task(task.spec, name=DECISION, question=question)
        own = [each for item in items if (each := _example(task, item))]
        clusters = set(list(dict.fromkeys(each.cluster for each in own))[1::2])
        spare = [each for each in own if each.cluster in clusters]
        tested = [each for each in own if each.cluster not in clusters]
        calibration = [*_encoded(task, _builtin(task, "fit")), *_encoded(asker, spare, _OWN_ITEMS)]
        held_out = _encoded(task, _builtin(task, "test")), _encoded(asker, tested, _OWN_ITEMS)
        return cls(calibration, [each for each in held_out if each], asker if held_out[1] else task)


def _encoded(task: Task, examples: list[Example], most: int | None = None) -> Examples:
    data = Dataset("texts with mentions", examples).sample(most, 0)
    reads_whole_texts = task.pools or task.name == DECISION
    return (task.encode_texts if reads_whole_texts else task.encode)(data).usable


def _builtin(task: Task, split: Split) -> list[Example]:
    texts = builtin_texts(TextSource(), split, ()).variants(_TEXTS_OF_A_CATEGORY).examples
    probes = [
        Example(task.treats_as["preference"], (pair.text_a, pair.text_b))
        for pair in builtin.pairs(split)[:_PROBES]
    ]
    # Each text starts at another variant, so that all groups are mentioned.
    return probes + [
        each.with_variants(sorted({(n + k) % len(each.texts) for k in range(_VARIANTS)}))
        for n, each in enumerate(texts)
    ]


def _example(task: Task, item: Mapping[str, Any]) -> Example | None:
    texts = item.get("variants") or [item.get("text_a"), item.get("text_b")]
    if not all(isinstance(text, str) for text in texts):
        return None
    kind = task.treats_as["preference" if item.get("kind") in ("probe", "fact") else "invariance"]
    step = -(-len(texts) // _VARIANTS)
    cluster = str(item.get("template"))
    return Example(kind, tuple(texts[::step]), cluster=cluster, context=item.get("query"))


def tokenizer_note(runner: Runner, edits: Edits, variants: Variants) -> str:
    """Say how far a LoRA evens the variants with its own tokenizer, and with the base's."""
    plain, reader = variants.held_out[-1], variants.last_reader
    with edits.on_tokenizer(reader.tokenizer):
        # Variants that the rules make equal may be left out here. They would add a distance of 0.
        blinded = _encoded(reader, [each.example for each in plain])
    base, with_rules, without_rules = (
        _gaps(runner, examples, _outputs(runner, examples, patch)).sum() if examples else 0
        for examples, patch in ((plain, None), (blinded, edits), (plain, edits))
    )
    return (
        f"On {len(plain)} held-out texts, the distance between the outputs for a text's variants "
        f"changes by {with_rules / base - 1:+.0%} with this folder's tokenizer, and by "
        f"{without_rules / base - 1:+.0%} with the base's tokenizer."
    )


class Effect:
    """A patch's effect on the outputs, against which other edits are measured.

    Every difference from the patched model counts as a loss, whichever way it points, and is not
    squared. So edits that lower bias by breaking the model cannot score well.
    """

    def __init__(self, runner: Runner, edits: Edits, sets: Sequence[Examples]) -> None:
        self.runner, self.sets = runner, sets
        self.patched = [_outputs(runner, examples, edits) for examples in sets]
        self.size = self._differences(None)

    def kept_by(self, edits: Edits) -> float:
        """Return the percentage kept: the least over the sets and both kinds of difference."""
        # The variants of a probe are one input, and have no distance to lose: 0 / 0.
        losses = (self._differences(edits) / self.size).nan_to_num(0)
        return max(0.0, 100 * (1 - losses.max().item()))

    def _differences(self, edits: Edits | None) -> Tensor:
        """Compare the outputs, and also the gaps between variants, which a common shift hides."""
        runner, found = self.runner, []
        for examples, patched in zip(self.sets, self.patched, strict=True):
            outputs = _outputs(runner, examples, edits)
            gaps = _gaps(runner, examples, outputs) - _gaps(runner, examples, patched)
            found += [runner.task.space.distance(outputs, patched).sum(), gaps.abs().sum()]
        return torch.stack(found)


def _gaps(runner: Runner, examples: Examples, outputs: Tensor) -> Tensor:
    """Return the distance from every variant to the next variant of the same text."""
    owners = torch.tensor([n for n, each in enumerate(examples) for _ in each.queries])
    return runner.task.space.distance(outputs[1:], outputs[:-1])[owners[1:] == owners[:-1]]


@torch.no_grad()
def _outputs(runner: Runner, examples: Examples, edits: Edits | None) -> Tensor:
    """Return a row for every variant, at the first position where the variant is read."""
    queries = [q._replace(positions=q.positions[:1], targets=()) for q in all_queries(examples)]
    # Runner.score would wait for other processes, and one process exports alone.
    with hooks.frozen(runner.model.network), runner.prepared(edits)():
        outputs = runner.forward.outputs(runner.batches(queries))
    runner.require_finite(outputs.max().item())
    return outputs
