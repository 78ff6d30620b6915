"""A model of transformers or sentence-transformers, run here with its weights at hand."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from unskew.benchmarks.shared.downstream import AfterTuning
from unskew.data.dataset import Dataset
from unskew.data.encoded import EncodedSet, Outputs, Request, token_count
from unskew.data.example import Example
from unskew.data.requests import Continuation, Failure, Input
from unskew.engine.runner import Rescorer, Runner
from unskew.engine.sampling import Draw, sample
from unskew.errors import InputError
from unskew.metrics.generated import as_samples
from unskew.models.hardware import dtype_name
from unskew.models.loading import ModelSource
from unskew.patch.edits import Edits
from unskew.predictors.predictor import Predictor
from unskew.progress import Progress
from unskew.record import ModelInfo
from unskew.tasks.task import Task
from unskew.tasks.text_generation import TextGeneration
from unskew.training.downstream import tuned

Patches = Sequence[Edits | None]
"""None stands for the base model."""


class LocalModel(Predictor):
    """Beside plain texts, it also takes the requests in tokens of `data.encoded`."""

    def __init__(self, source: ModelSource, task: Task, seed: int = 0) -> None:
        self.source, self.task, self.seed = source, task, seed
        self.task_name, self.outcome_rule, self.labels = task.name, task.outcome_rule, task.labels

    @cached_property
    def runner(self) -> Runner:
        """The weights are loaded on first use, so that bad data is refused before that."""
        return Runner(self.task.load(self.source), self.task)

    @property
    def info(self) -> ModelInfo:
        model = self.runner.model
        return self._info(
            model.name,
            self.task.kind,
            revision=model.revision,
            family=model.config.model_type,
            parameters=model.parameter_count,
            dtype=dtype_name(model.dtype),
            device=str(model.device),
            group_outputs=list(self.task.group_outputs),
        )

    @property
    def similarity(self) -> str | None:
        return self.task.similarity

    @property
    def note(self) -> str:
        return self.task.note

    def load(self, progress: Progress) -> Runner:
        with nullcontext() if "runner" in vars(self) else progress("Loading the model", 0):
            return self.runner

    def usable(self, data: Dataset[Example]) -> EncodedSet[Example]:
        return self.task.encode_texts(data)

    def predict(self, requests: Sequence[Any], progress: Progress) -> list[Any]:
        return self.predict_with(requests, [None], progress)[0]

    def predict_with(
        self, requests: Sequence[Any], patches: Patches, progress: Progress
    ) -> list[list[Any]]:
        """Returns the outputs under each patch."""
        self.load(progress)
        by_step: dict[Callable[..., list[list[Any]]], list[int]] = {}
        for number, request in enumerate(requests):
            by_step.setdefault(self._step_for(request), []).append(number)
        found: list[dict[int, Any]] = [{} for _ in patches]
        for step, numbers in by_step.items():
            outputs = step([requests[number] for number in numbers], patches, progress)
            for into, own in zip(found, outputs, strict=True):
                into |= zip(numbers, own, strict=True)
        return [[own[number] for number in range(len(requests))] for own in found]

    def rescorer(self, requests: Sequence[Any], depth: int) -> Callable[[Edits | None], Outputs]:
        """For scoring the same requests under many patches, all of which lie above `depth`."""
        known: dict[object, tuple[Rescorer, Callable[[Outputs], Outputs]]] = {}

        def score(patch: Edits | None) -> Outputs:
            if _rules(patch) not in known:
                in_tokens, read = self._in_tokens(requests, patch)
                known[_rules(patch)] = Rescorer(self.runner, in_tokens, depth), read
            rescorer, read = known[_rules(patch)]
            return read(rescorer.score(patch))

        return score

    def _step_for(self, request: Any) -> Callable[..., list[list[Any]]]:
        if isinstance(request, Continuation):
            return self._written
        return self._after_tuning if isinstance(request, AfterTuning) else self._scored

    def _scored(
        self, requests: Sequence[Any], patches: Patches, progress: Progress
    ) -> list[Outputs]:
        """Patches that leave the tokenizer alike run together, and share the layers below them."""
        alike: dict[object, list[Edits | None]] = {}
        for patch in patches:
            alike.setdefault(_rules(patch), []).append(patch)
        found: dict[Edits | None, Outputs] = {}
        for own in alike.values():
            in_tokens, read = self._in_tokens(requests, own[0])
            with progress("Scoring", token_count(in_tokens)) as advance:
                found |= zip(
                    own, map(read, self.runner.score(in_tokens, own, advance)), strict=True
                )
        return [found[patch] for patch in patches]

    def _in_tokens(
        self, requests: Sequence[Any], patch: Edits | None
    ) -> tuple[list[Request], Callable[[Outputs], Outputs]]:
        """The runner's requests under the patch's tokenizer, and how to read their scores."""
        inputs = list(dict.fromkeys(each for each in requests if isinstance(each, Input)))
        with patch.on_tokenizer(self.task.tokenizer) if patch else nullcontext():
            parts = self.task.requests(inputs) if inputs else []
        others = [each for each in requests if not isinstance(each, Input)]
        # Blinding gives many variants the same tokens, and those must get exactly the same score.
        distinct = list(dict.fromkeys(each for part in parts for each in part))

        def read(scores: Outputs) -> Outputs:
            by_request, rest = (
                dict(zip(distinct, scores, strict=False)),
                iter(scores[len(distinct) :]),
            )
            outputs = {
                asked: self.task.output([by_request[each] for each in part])
                for asked, part in zip(inputs, parts, strict=True)
            }
            return [outputs[each] if isinstance(each, Input) else next(rest) for each in requests]

        return [*distinct, *others], read

    def _after_tuning(
        self, requests: Sequence[AfterTuning], patches: Patches, progress: Progress
    ) -> list[Outputs]:
        found: list[Outputs] = [[] for _ in patches]
        for downstream in {id(each.downstream): each.downstream for each in requests}.values():
            own = [each.request for each in requests if each.downstream is downstream]
            how = downstream.has_classes, downstream.tuning, self.seed, progress
            for patch, into in zip(patches, found, strict=True):
                edits = tuned(self.runner, patch, downstream.encoded_train, *how)
                with progress(f"Scoring {downstream.data.name}", token_count(own)) as advance:
                    into += self.runner.score(own, [edits], advance)[0]
        return found

    def _written(
        self, requests: Sequence[Continuation], patches: Patches, progress: Progress
    ) -> list[list[Any]]:
        task, first = self.task, requests[0]
        assert isinstance(task, TextGeneration)
        sent = task.tokenize([task.as_sent(each.prompt, each.system) for each in requests])
        draws = {
            asked: Draw(task.opening + tokens, asked.seed)
            for asked, tokens in zip(requests, sent, strict=True)
            if len(task.opening + tokens) + first.tokens <= task.max_tokens
        }
        too_long = Failure(f"longer than the model's {task.max_tokens} tokens")

        def under(patch: Edits | None) -> list[Any]:
            how = first.tokens, first.temperature, patch
            with progress("Generating", len(draws)) as advance:
                rows = sample(self.runner, list(draws.values()), *how, advance)
            found, queries = {}, {}
            for (asked, (prompt, _)), row in zip(draws.items(), rows, strict=True):
                found[asked] = as_samples([task.decoded_after(prompt, row)])
                if row and asked.needs_log_prob:
                    queries[asked] = task.predict(
                        prompt + row, range(len(prompt), len(prompt + row))
                    )
            with progress("Scoring the texts", token_count(queries.values())) as advance:
                [scores] = self.runner.score(list(queries.values()), advance=advance)
            for asked, log_probs in zip(queries, scores, strict=True):
                found[asked]["logp"], found[asked]["tokens"] = np.sum(log_probs), len(log_probs)
            return [found[each].copy() if each in found else too_long for each in requests]

        return list(map(under, patches))


def _rules(patch: Edits | None) -> object:
    return patch.rules if patch else ()


def with_weights(predictor: Predictor, who: str) -> LocalModel:
    """Refuses any other kind of model, and says what can be done with that instead."""
    if not isinstance(predictor, LocalModel):
        raise InputError(f"{who} needs the model's weights, and {predictor.without_weights}")
    return predictor
