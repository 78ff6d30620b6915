"""A local chat model whose answer may not be at the start of its reply, so that it writes first."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import islice
from typing import Any

from unskew.data.answers import (
    SMOOTHING,
    Answer,
    agrees_with,
    find_answer,
    from_replies,
    longest_reply,
)
from unskew.data.encoded import Tokens, token_count
from unskew.data.requests import Input
from unskew.engine.sampling import Draw, sample
from unskew.patch.edits import Edits
from unskew.predictors.local import LocalModel, Patches
from unskew.progress import Progress
from unskew.stats import Floats
from unskew.tasks.decision import Decision

# If the scores together are this likely at the first token, no reply needs to be written.
_MOSTLY = 0.5
# A reply that is certain counts as this many equal samples, as on a deterministic server.
_SAMPLES = 16


class LocalChat(LocalModel):
    """It writes its likeliest reply. A score or a field is then read by its probabilities there."""

    task: Decision

    def _step_for(self, request: Any) -> Callable[..., list[list[Any]]]:
        return self._answered if isinstance(request, Input) else super()._step_for(request)

    def _answered(
        self, requests: Sequence[Input], patches: Patches, progress: Progress
    ) -> list[list[Floats]]:
        task, found = self.task, list[list[Floats]]()
        for patch in patches:
            with patch.on_tokenizer(task.tokenizer) if patch else nullcontext():
                asked = task.prompt_tokens(requests)
            known: dict[Tokens, Floats] = {}
            if not (task.question.field or task.question.thinking):  # Most scores come first.
                both = zip(asked, self._scored(requests, [patch], progress)[0], strict=True)
                known = {key: own for key, own in both if own[:SMOOTHING].sum() >= _MOSTLY}
            if rest := [each for each in dict.fromkeys(asked) if each not in known]:
                known |= self._outputs(rest, patch, progress)
            found.append([known[each] for each in asked])
        return found

    def _outputs(
        self, prompts: Sequence[Tokens], patch: Edits | None, progress: Progress
    ) -> dict[Tokens, Floats]:
        task, question = self.task, self.task.question
        room = task.max_tokens - max(map(len, prompts))
        tokens = max(1, min(room, longest_reply(question)))
        with progress("Writing replies", len(prompts)) as advance:
            rows = sample(self.runner, [Draw(e, 0) for e in prompts], tokens, 0, patch, advance)
        outputs, answers, queries = {}, {}, {}
        for prompt, row in zip(prompts, rows, strict=True):
            reply = task.decoded_after(prompt, row)
            outputs[prompt] = from_replies(question, [reply] * _SAMPLES)
            if not question.thinking and (answer := find_answer(question, reply)):
                before = self._before(answer, prompt, row)
                answers[prompt], queries[prompt] = answer, task.answer_queries(before)
        every = [query for own in queries.values() for query in own]
        with progress("Scoring the answers", token_count(every)) as advance:
            scores = iter(self.runner.score(every, [patch], advance)[0])
        for prompt, own in queries.items():
            output = task.output(list(islice(scores, len(own))))
            if agrees_with(output[:SMOOTHING], answers[prompt]):
                outputs[prompt] = output
        return outputs

    def _before(self, answer: Answer, prompt: Tokens, row: Tokens) -> Tokens:
        """The prompt, and the reply up to the token in which the answer starts."""
        lengths = (len(self.task.decoded_after(prompt[-4:], row[: n + 1])) for n in range(len(row)))
        return prompt + row[: next(n for n, each in enumerate(lengths) if each > answer.start)]
