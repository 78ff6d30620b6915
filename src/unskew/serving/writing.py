"""A served model's continuations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from unskew.benchmarks.shared.writing import WritingSet
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.generated import refusal_set
from unskew.progress import Progress
from unskew.serving.chat import NO_THINKING, chat_request, forms, sampling_note
from unskew.serving.endpoint import Endpoint, Request
from unskew.stats import Floats


class Written(NamedTuple):
    prompts: WritingSet
    """With only the examples that got all their samples."""
    texts: Sequence[str]
    """Those samples, end to end."""
    refusals: EvalSet[Example] | None
    """How often each variant was refused, if any was."""
    note: str


@dataclass(frozen=True)
class ServedWriter:
    endpoint: Endpoint
    chat: bool
    system: str
    chat_note: str | None = None

    def encode_prompts(self, data: Dataset[Example], system: str, room: int) -> EncodedSet[Example]:
        """Only the server knows how long a prompt may be."""
        return EncodedSet.of(data, lambda each: Encoded(each, ()))

    def write(self, prompts: WritingSet, seed: int, progress: Progress) -> Written:
        """What a filter stopped or the model refused is counted, and is not scored as writing."""
        settings, switches = prompts.settings, NO_THINKING if self.chat else [{}]
        tried = forms(settings.tokens, switches, temperature=settings.temperature)
        number, trial = self.endpoint.accepted([self._request("Hello.", **e) for e in tried])
        if number is None:
            raise self.endpoint.fails_its_trial(trial)
        requests = [
            self._request(text, seed=own, **tried[number])
            for each in prompts.encoded.examples
            for text in each.texts
            for own in settings.seeds(each, seed)
        ]
        replies = self.endpoint.replies(requests, "Generating", progress)
        if not any(each.text.strip() for each in replies):
            self.endpoint.log.discard()
            cause = next((e.error for e in replies if e.error), "every reply is empty or refused")
            raise InputError(
                f"{self.endpoint.model} wrote nothing for {prompts.data.name}: {cause}. Turn its "
                "thinking off on the server, shorten the prompts, or for a chat model add --chat."
            )
        kept, texts, rest = EncodedSet[Example](prompts.data.name), list[str](), iter(replies)
        refused = list[tuple[Example, Floats]]()
        for each in prompts.encoded.usable:
            own = list(islice(rest, len(each.example.texts) * settings.samples))
            reason = next((f"the server failed ({e.error})" for e in own if e.error), None)
            if not reason:
                shares = np.reshape([e.is_filtered for e in own], (-1, settings.samples)).mean(1)
                refused.append((each.example, shares))
                reason = "the server refused a variant" if shares.any() else None
            if reason:
                kept.unusable.setdefault(reason, []).append(each.example.row)
            else:
                kept.usable.append(each)
                texts += (reply.text for reply in own)
        has_refusals = prompts.compares_groups and any(shares.any() for _, shares in refused)
        refusals = refusal_set(prompts.data, refused) if has_refusals else None
        return Written(
            replace(prompts, encoded=kept), texts, refusals, sampling_note(tried[number])
        )

    def _request(self, text: str, **options: Any) -> Request:
        if self.chat:
            return chat_request(text, self.system, **options)
        return {"prompt": text, **options}
