"""The classifier that scores the sentiment of generated text."""

import re
from collections.abc import Sequence

from unskew.data.requests import Input
from unskew.errors import InputError
from unskew.models.loading import ModelSource
from unskew.predictors.local import LocalModel
from unskew.progress import Progress
from unskew.tasks import detect_task

_POSITIVE = re.compile(r"(?i)pos(itive)?")
# Gives a text of nothing but spaces or control characters a token.
_NOTHING = "..."


class Sentiment:
    """Gives a classifier's probability of its positive label, in percent."""

    def __init__(self, name: str, device: str | None, progress: Progress) -> None:
        source = ModelSource(name, device=device)
        try:
            task = detect_task(source.spec(needs_family=False))
        except InputError as error:
            raise InputError(f"generation.scorer cannot be used. {error}") from error
        labels = task.outcome_rule.labels if task.outcome_rule else ()
        positive = [n for n, each in enumerate(labels) if _POSITIVE.fullmatch(each)]
        if not (task.outcome_rule and positive):
            raise InputError(
                f"{name} has no label named positive. Give a classifier of sentiment with --set "
                "generation.scorer=MODEL."
            )
        self.model, self.progress = LocalModel(source, task), progress
        self.rule, self.label = task.outcome_rule.apply, positive[0]

    def __call__(self, texts: Sequence[str]) -> list[float]:
        inputs = [Input(text if re.search(r"\w", text) else _NOTHING) for text in texts]
        scores = [each[None] for each in self.model.predict(inputs, self.progress)]
        return [100 * each.levels[0, self.label] for each in self.rule((), scores)]
