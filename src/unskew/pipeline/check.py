"""Say which of some pairs a model can use, without loading its weights."""

from unskew.data.checking import Checked, checked, plain_faults
from unskew.data.encoded import EncodedSet
from unskew.data.example import Example
from unskew.data.pair_sets import PairsLike, open_pairs
from unskew.models.loading import ModelSource
from unskew.pipeline.eval_sets import by_scoring
from unskew.tasks import detect_task


def check_pairs(pairs: PairsLike, source: ModelSource | None) -> Checked:
    data = open_pairs(pairs)
    if source is None:
        return checked(data, plain_faults(data.examples), None)
    task, encoded = detect_task(source.spec()), EncodedSet[Example](data.name)
    for part, _ in by_scoring(task, data):
        encoded.extend(task.encode(part))
    if unused := [each.row for each in data.examples if each.kind not in task.treats_as]:
        encoded.unusable[f"a {task.kind} is not scored on facts"] = unused
    return checked(data, encoded.unusable, task.spec.label)
