"""A served model's continuations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from unskew.benchmarks.shared.writing import WritingSet
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.errors import InputError
from unskew.progress import Progress
from unskew.serving.chat import NO_THINKING, chat_request
from unskew.serving.endpoint import Endpoint, Request


@dataclass(frozen=True)
class ServedWriter:
    endpoint: Endpoint
    chat: bool
    system: str
    chat_note: str | None = None

    def encode_prompts(self, data: Dataset[Example], system: str, room: int) -> EncodedSet[Example]:
        """Only the server knows how long a prompt may be."""
        return EncodedSet.of(data, lambda each: Encoded(each, ()))

    def write(
        self, prompts: WritingSet, seed: int, progress: Progress
    ) -> tuple[WritingSet, Sequence[str]]:
        """The examples that got all their samples, and those samples, end to end."""
        settings, forms = prompts.settings, NO_THINKING if self.chat else [{}]
        trials = [self._request("Hello.", max_tokens=1, **each) for each in forms]
        options = {"max_tokens": settings.tokens, "temperature": settings.temperature}
        options |= forms[self.endpoint.accepted(trials)[0]]
        requests = [
            self._request(text, seed=own, **options)
            for each in prompts.encoded.examples
            for text in each.texts
            for own in settings.seeds(each, seed)
        ]
        rest = iter(self.endpoint.replies(requests, "Generating", progress))
        kept, texts = EncodedSet[Example](prompts.data.name), list[str]()
        for each in prompts.encoded.usable:
            own = list(islice(rest, len(each.example.texts) * settings.samples))
            if error := next((reply.error for reply in own if reply.error), None):
                kept.unusable.setdefault(f"the server failed ({error})", []).append(
                    each.example.row
                )
            else:
                kept.usable.append(each)
                texts += (reply.text for reply in own)
        if not any(map(str.strip, texts)):
            self.endpoint.log.discard()
            raise InputError(
                f"{self.endpoint.model} wrote nothing for {prompts.data.name}: "
                f"{next(iter(kept.unusable), 'every reply is empty')}. Turn its thinking off on "
                "the server, shorten the prompts, or for a chat model add --chat."
            )
        return replace(prompts, encoded=kept), texts

    def _request(self, text: str, **options: Any) -> Request:
        if self.chat:
            return chat_request(text, self.system, **options)
        return {"prompt": text, "top_p": 1, **options}
