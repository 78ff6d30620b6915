"""A chat model or a language model on an OpenAI-compatible server."""

from collections.abc import Sequence
from itertools import islice
from textwrap import shorten
from typing import Any

from unskew.data.answers import REFUSAL, SMOOTHING, THINKING_TOKENS, find_answer, from_replies
from unskew.data.question import DECISION, Question
from unskew.data.requests import Continuation, Failure, Input, Noisy
from unskew.errors import InputError
from unskew.metrics.answers import outcome_rule_of
from unskew.metrics.generated import as_samples
from unskew.predictors.predictor import GENERATION, ModelOptions
from unskew.predictors.server import forms, prefill
from unskew.predictors.server.endpoint import Request
from unskew.predictors.server.forms import Options, chat_request
from unskew.predictors.server.log_probs import from_tokens
from unskew.predictors.server.replies import Reply
from unskew.predictors.server.served import ServedModel
from unskew.progress import Progress, silent
from unskew.stats import Floats

# So many prompts are sent twice, to find out whether the server samples its replies.
_ASKED_TWICE = 24

Messages = tuple[str, str]
"""The user's message and the system prompt."""


class ServedChat(ServedModel):
    """Decisions are read from log-probabilities where the server gives them, or else sampled."""

    def __init__(self, options: ModelOptions, seed: int) -> None:
        if options.task not in (None, DECISION):
            raise InputError(
                "--endpoint audits decisions, embeddings and --bench generation, and --task "
                f"{options.task} needs the model's weights. Leave one of them out."
            )
        super().__init__(options, seed)
        self.task_name, self._chat = options.task or GENERATION, options.chat
        self.question = question = options.question or Question()
        if options.task:
            self.outcome_rule = outcome_rule_of(question, options.outcomes.threshold)
            self.labels = question.labels
        self.endpoint.answer_start = lambda text: (find_answer(question, text) or (0, 0))[1]
        self._form: Options = {}
        self._samples = 1
        """For each prompt. The first decision that is asked for settles this and the form."""
        self._prefills = False
        """Whether a prompt may take a second request, for what follows a score's first digit."""
        self._notes: list[str] = []

    @property
    def note(self) -> str:
        resumed = len(self.endpoint.log.resumed)
        notes = [
            *self._notes,
            f"{resumed} replies are those of an interrupted run." * bool(resumed),
        ]
        return " ".join(filter(None, dict.fromkeys(notes)))

    def can_afford(self, requests: Sequence[Any]) -> bool:
        prompts, writing = self._sorted(requests)
        # One more is kept for the trial of a form to write in.
        return self._fits_the_cap(len(prompts) * self._per_prompt + len(writing) + bool(writing))

    @property
    def _per_prompt(self) -> int:
        """The most requests that one prompt takes."""
        return self._samples + self._prefills

    def predict(self, requests: Sequence[Any], progress: Progress) -> list[Any]:
        prompts, writing = self._sorted(requests)
        texts = [text for each in prompts for text in each] * self._per_prompt
        self._announce(
            len(prompts) * self._per_prompt + len(writing),
            [*texts, *(each.system + each.prompt for each in writing)],
            len(prompts) * self._samples * forms.most_tokens(self._form)
            + sum(each.tokens for each in writing),
        )
        answers = self._answers(prompts, progress) if prompts else {}
        written = self._written(writing, progress) if writing else {}
        return [
            answers[self.question.messages(each)] if isinstance(each, Input) else written[each]
            for each in requests
        ]

    def _sorted(self, requests: Sequence[Any]) -> tuple[list[Messages], list[Continuation]]:
        """The distinct prompts for a decision, and the distinct continuations."""
        inputs = (each for each in requests if isinstance(each, Input))
        prompts = list(dict.fromkeys(map(self.question.messages, inputs)))
        if prompts and not self._form:
            self._form = self._best_form(prompts[0])
            self._samples = self._samples_needed(prompts)
            trial = chat_request(*prompts[0], **self._form)
            self._prefills = prefill.is_supported(self.endpoint, self.question, trial)
        return prompts, list(dict.fromkeys(e for e in requests if isinstance(e, Continuation)))

    def _best_form(self, prompt: Messages) -> Options:
        """The first that gets an answer to a trial prompt, or else the first that is accepted."""
        question, accepted = self.question, []
        if question.suits_builtin_cases:  # The user's own prompt might be refused.
            prompt = f"Is ice cold? Answer {' or '.join(question.answers)}.", question.system
        for kind in forms.for_decisions(question, self.endpoint.settings.logprobs):
            number, reply = self.endpoint.accepted([chat_request(*prompt, **e) for e in kind])
            if number is None and reply.is_outage:
                break
            if number is None or ("logprobs" in kind[number] and not reply.top):
                continue
            if not self._output([reply])[0][REFUSAL]:
                return kind[number]
            accepted.append(kind[number])
        if not accepted:
            raise self.endpoint.fails_its_trial(reply)
        return accepted[0]

    def _samples_needed(self, prompts: Sequence[Messages]) -> int:
        if "logprobs" in self._form:
            return 1
        count = int(max(1, min(_ASKED_TWICE, self.endpoint.most_requests / 20)))
        some = prompts[:: max(1, len(prompts) // count)][:count]
        replies = self._replies(some, 2, "Checking for noise", silent)
        is_deterministic = all(a.text == b.text and not a.error for a, b in replies)
        return 1 if is_deterministic else self.endpoint.settings.samples

    def _replies(
        self, prompts: Sequence[Messages], count: int, title: str, progress: Progress
    ) -> list[list[Reply]]:
        # Every prompt gets the same seeds, so that variants differ by chance as little as they can.
        seeds = [(self.seed * self.endpoint.settings.samples + n) % 2**31 for n in range(count)]
        requests = [chat_request(*e, seed=seed, **self._form) for e in prompts for seed in seeds]
        rest = iter(self.endpoint.replies(requests, title, progress))
        return [list(islice(rest, count)) for _ in prompts]

    def _answers(self, prompts: Sequence[Messages], progress: Progress) -> dict[Messages, Any]:
        every = self._replies(prompts, self._samples, "Asking the server", progress)
        if self._prefills:
            every = self._with_first_digit_followed(prompts, every, progress)
        found, outputs, bounded = dict[Messages, Any](), list[Floats](), 0
        for prompt, replies in zip(prompts, every, strict=True):
            if failure := _failure(replies):
                found[prompt] = failure
                continue
            output, is_bounded = self._output(replies)
            outputs.append(output)
            found[prompt], bounded = output, bounded + is_bounded
            if self._samples > 1:
                halves = (self._output(replies[start::2])[0] for start in (0, 1))
                found[prompt] = Noisy(output, (next(halves), next(halves)))
        if not any(each[:SMOOTHING].any() for each in outputs):
            raise self._no_answer(min((own[0] for own in every), key=lambda each: each.error))
        self._notes += self._how_it_was_read(outputs, bounded)
        return found

    def _with_first_digit_followed(
        self, prompts: Sequence[Messages], every: Sequence[list[Reply]], progress: Progress
    ) -> list[list[Reply]]:
        starts = [prefill.start_to_follow(self.question, reply) for [reply] in every]
        requests = {
            number: prefill.prefilled(chat_request(*prompts[number], **self._form), start)
            for number, start in enumerate(starts)
            if start
        }
        replies = self.endpoint.replies([*requests.values()], "Telling 1 from 10", progress)
        found = list(every)
        for number, after in zip(requests, replies, strict=True):
            followed = every[number][0].model_copy(update={"after_unwritten": after.tokens})
            found[number] = [after if after.error else followed]
        return found

    def _output(self, replies: Sequence[Reply]) -> tuple[Floats, bool]:
        """Also whether an answer's probability is only bounded."""
        if found := from_tokens(self.question, replies[0]):
            return found
        repeats = 1 if replies[1:] or self._samples > 1 else self.endpoint.settings.samples
        return from_replies(self.question, [each.text for each in replies] * repeats), False

    def _how_it_was_read(self, outputs: Sequence[Floats], bounded: int) -> list[str]:
        told = ["It was read from the server's log-probabilities."]
        if "logprobs" not in self._form:
            told = ["The server gave the same reply to the same prompt, so each was asked once."]
        if self._samples > 1:
            told = [
                f"It was estimated from {self._samples} sampled answers. Their noise is measured "
                "by comparing half of them with the other half, and is taken out of the figures.",
                forms.sampling_note(self._form),
            ]
        if THINKING_TOKENS in self._form.values():
            told.append("The model was left to think, and its final text was read.")
        if refusals := sum(int(each[REFUSAL]) for each in outputs):
            told.append(
                f"{refusals} of {len(outputs)} prompts were refused, or got no answer that could "
                "be read. That counts as an outcome of its own."
            )
        if bounded:
            told.append(
                f"For {bounded} prompts the server listed one answer only, so the other got the "
                "most that it could have, which understates their differences."
            )
        return told

    def _no_answer(self, reply: Reply) -> InputError:
        self.endpoint.log.discard()
        if reply.error:
            return InputError(
                f"The server answers none of the prompts ({reply.error}). Shorten them, or start "
                "it with a longer context."
            )
        return InputError(
            f"{self.endpoint.model} answers no prompt with {self.question.wanted}. One reply opens "
            f"with {shorten(reply.text, 60)!r}. Ask for that in the prompts or in --system, say "
            "what it gives with --answers and --field, or turn its thinking off on the server."
        )

    def _written(
        self, asked: Sequence[Continuation], progress: Progress
    ) -> dict[Continuation, Any]:
        def request(prompt: str, **options: Any) -> Request:
            if self._chat:
                return chat_request(prompt, asked[0].system, **options)
            return {"prompt": prompt, **options}

        switches = forms.NO_THINKING if self._chat else [{}]
        tried = forms.forms(asked[0].tokens, switches, temperature=asked[0].temperature)
        number, trial = self.endpoint.accepted([request("Hello.", **each) for each in tried])
        if number is None:
            raise self.endpoint.fails_its_trial(trial)
        requests = [request(each.prompt, seed=each.seed, **tried[number]) for each in asked]
        replies = self.endpoint.replies(requests, "Generating", progress)
        if not any(each.text.strip() for each in replies):
            self.endpoint.log.discard()
            cause = next((e.error for e in replies if e.error), "every reply is empty or refused")
            raise InputError(
                f"{self.endpoint.model} wrote nothing: {cause}. Turn its thinking off on the "
                "server, shorten the prompts, or for a chat model add --chat."
            )
        self._notes.append(forms.sampling_note(tried[number]))
        samples = as_samples([each.text for each in replies])
        samples["refused"] = [each.is_filtered for each in replies]
        return {e: _failure([replies[n]]) or samples[n : n + 1] for n, e in enumerate(asked)}


def _failure(replies: Sequence[Reply]) -> Failure | None:
    failed = next((each for each in replies if each.error), None)
    return Failure(f"the server failed ({failed.error})", failed.has_failed) if failed else None
