"""How much of a patch's effect on the outputs other edits keep.

Every difference from the patched model counts as a loss, whichever way it points, and is not
squared. So edits that lower bias by breaking the model, or that only come near, cannot score well.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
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
    """Texts that mention groups. No text that is held out is used to calibrate."""

    calibration: Examples
    held_out: Sequence[Examples]

    @classmethod
    def of(cls, task: Task, items: Iterable[Mapping[str, Any]], record: Record | None) -> Self:
        """`items` are those of the patch's own runs, whose texts and groups may be any.

        If `record` is of decisions, they are sent as they were then, and read at the answer.
        """
        asker = task
        if record and record.answers:
            question = Question.of(record.answers, record.system)
            asker = detect_task(task.spec, name=DECISION, question=question)
        own = [each for item in items if (each := _example(task, item))]
        clusters = set(list(dict.fromkeys(each.cluster for each in own))[1::2])
        spare = [each for each in own if each.cluster in clusters]
        tested = [each for each in own if each.cluster not in clusters]
        calibration = _encoded(task, _builtin(task, "fit")) + _encoded(asker, spare, _OWN_ITEMS)
        held_out = _encoded(task, _builtin(task, "test")), _encoded(asker, tested, _OWN_ITEMS)
        return cls(calibration, [each for each in held_out if each])


def _encoded(
    task: Task, examples: list[Example], most: int | None = None
) -> list[Encoded[Example]]:
    data = Dataset("texts with mentions", examples).sample(most, 0)
    return (task.encode_texts if task.pools or task.answerer else task.encode)(data).usable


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


class Effect:
    def __init__(self, runner: Runner, edits: Edits, sets: Sequence[Examples]) -> None:
        self.runner, self.sets = runner, sets
        self.patched = [self._outputs(each, edits) for each in sets]
        self.sizes = [
            self._differences(each, self._outputs(each, None), patched)
            for each, patched in zip(sets, self.patched, strict=True)
        ]

    def kept_by(self, edits: Edits) -> float:
        """In percent: the least over the sets, and over both kinds of difference."""
        losses = [
            self._differences(each, self._outputs(each, edits), patched) / size
            for each, patched, size in zip(self.sets, self.patched, self.sizes, strict=True)
        ]
        # Variants that are one input, as a probe's are, have no distance to lose: 0 / 0.
        return max(0.0, 100 * (1 - torch.cat(losses).nan_to_num(0).max().item()))

    def _differences(self, examples: Examples, first: Tensor, second: Tensor) -> Tensor:
        """In the outputs, and in the distance between variants, which a common shift would hide."""
        distance = self.runner.task.space.distance
        owners = torch.tensor([n for n, each in enumerate(examples) for _ in each.queries])
        alike = owners[1:] == owners[:-1]
        apart = [distance(each[1:], each[:-1])[alike] for each in (first, second)]
        return torch.stack([distance(first, second).sum(), (apart[0] - apart[1]).abs().sum()])

    @torch.no_grad()
    def _outputs(self, examples: Examples, edits: Edits | None) -> Tensor:
        """One for each variant, at the first position that it is read at."""
        runner, network, found = self.runner, self.runner.model.network, dict[int, Tensor]()
        queries = [q._replace(positions=q.positions[:1], targets=()) for q in all_queries(examples)]
        with hooks.frozen(network), edits.attached(network) if edits else nullcontext():
            for batch in runner.batches(queries):
                outputs = runner.task.space.normalize(runner.forward.logits(batch))
                found |= dict(zip(batch.queries, outputs[batch.rows], strict=True))
        outputs = torch.stack([found[number] for number in range(len(queries))])
        runner.require_finite(outputs.max().item())
        return outputs
