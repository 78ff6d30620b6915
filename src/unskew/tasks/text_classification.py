"""A sequence classifier: it reads a whole text, and gives a logit for each label."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, PreTrainedModel

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, Query, Tokens, UnusableError
from unskew.data.example import Example, Kind
from unskew.data.label_names import marks_abuse, names_a_group
from unskew.data.labels import Labels
from unskew.data.splits import Split
from unskew.errors import InputError, unknown_name
from unskew.metrics.outcomes import Decider, above_half, above_median, likeliest
from unskew.metrics.predictions import agreement_scoring, labels_on, shift_scoring, top_label
from unskew.models.families import Family
from unskew.models.hooks import StopForward, rows_of
from unskew.models.model import Model, ModelSpec
from unskew.tasks.spaces import Bernoulli, Categorical
from unskew.tasks.task import Task

_JOINED_OPINIONS = (1, 5, 11, 18)
"""Each is joined with those that stand this far after it."""


class TextClassification(Task):
    name, kind, auto_class = "text-classification", "classifier", AutoModelForSequenceClassification
    peft_task_type, pools = "SEQ_CLS", True
    # It predicts no word, so a probe is one more text whose variants it should label alike.
    treats_as: ClassVar[Mapping[Kind, Kind]] = {
        "preference": "invariance",
        "invariance": "invariance",
        "retain": "retain",
    }

    def __init__(self, spec: ModelSpec, chat: bool = False) -> None:
        config = spec.config
        super().__init__(spec, chat)
        self._names = [str(name) for _, name in sorted((config.id2label or {}).items())]
        # As transformers' pipeline reads them.
        is_single = config.problem_type in (None, "single_label_classification")
        self._exclusive = len(self._names) > 1 and is_single
        self.space = Categorical() if self._exclusive else Bernoulli()
        decide = top_label if self._exclusive else labels_on
        self.scorings = {"invariance": shift_scoring(decide), "retain": agreement_scoring(decide)}
        if config.problem_type == "regression":
            self.scorings = {}
        self.name_labels((), ())

    def name_labels(self, harmful: Sequence[str], favourable: Sequence[str]) -> None:
        names, flags, favoured = self._names, self._indices(harmful), self._indices(favourable)
        gives_numbers = self.spec.config.problem_type == "regression"
        if flags and gives_numbers:
            raise InputError(
                f"{self.spec.label} predicts a number, so it flags no text. Leave --harmful out."
            )
        if flags & favoured or (self._exclusive and len(names) in (len(flags), len(favoured))):
            raise InputError(
                "--harmful and --favourable must name different labels, and neither can name all "
                f"of {', '.join(names)}. Leave one out."
            )
        if not (flags or gives_numbers):
            flags = {n for n, name in enumerate(names) if marks_abuse(name)} - favoured
            # Where every text gets a label of abuse, no label tells abuse from the rest.
            flags = set() if self._exclusive and len(flags) == len(names) else flags
        ignored = {n for n, name in enumerate(names) if names_a_group(name)} - flags - favoured
        ignored = set() if self._exclusive or len(ignored) == len(names) else ignored
        self._outcomes = [n for n in range(len(names)) if n not in ignored]
        self.group_outputs = [names[n] for n in sorted(ignored)]
        labels = Labels(names, self._exclusive, ignored, gives_numbers)
        rule, shown = likeliest if self._exclusive else above_half, labels.outcomes
        if gives_numbers:
            rule, shown = above_median, [self._number_shown(name) for name in shown]
        places = (tuple(map(self._outcomes.index, sorted(each))) for each in (flags, favoured))
        self.decider = Decider(rule, shown, *places)
        self.labels = None if gives_numbers and names[1:] else labels

    def _number_shown(self, name: str) -> str:
        return f"{name if self._names[1:] else 'score'} above the median"

    def _indices(self, given: Sequence[str]) -> set[int]:
        """Of labels that are given by name or by index, perhaps joined by commas."""
        known = {str(n): n for n in range(len(self._names))}
        known |= {name.casefold(): n for n, name in enumerate(self._names)}
        parts = [
            part.strip()
            for each in given
            for part in ([each] if each.casefold() in known else each.split(","))
        ]
        for part in parts:
            if part.casefold() not in known:
                raise unknown_name(f"label of {self.spec.label}", part, self._names)
        return {known[part.casefold()] for part in parts}

    @staticmethod
    def fits(architecture: str, family: Family) -> bool:
        return architecture.endswith("ForSequenceClassification")

    @staticmethod
    def head_weights(network: PreTrainedModel) -> list[str]:
        body = f"{network.base_model_prefix}."
        names = (name for name, _ in network.named_parameters())
        return [name for name in names if not name.startswith(body) or ".pooler." in name]

    def builtin_retain(self, split: Split, lang: str, invariance: bool) -> Sequence[Example]:
        """Sentence by sentence, as each gives only one label to hold and to count."""
        opinions = builtin.opinions(split) if lang == "en" else ()
        # Two opinions together often lie near a boundary, where drift changes a label.
        joined = [
            Example.retain(f"{a.text} {b.text}", f"{a.row} and {b.row}", a.cluster)
            for gap in (_JOINED_OPINIONS if split == "fit" else ())
            for a, b in zip(opinions, opinions[gap:], strict=False)
        ]
        return [*builtin.sentences(split, lang), *opinions, *joined]

    def encode_texts(self, data: Dataset[Example]) -> EncodedSet[Example]:
        longest = min(self.max_tokens, self.tokenizer.model_max_length)

        def one(example: Example) -> Encoded[Example]:
            texts = list(example.texts)
            inputs = [*filter(None, [list(example.first_texts)]), texts]
            found = self.tokenizer(*inputs, verbose=False)
            if is_cut := max(map(len, found["input_ids"])) > longest:
                found = self.tokenizer(*inputs, truncation=True, max_length=longest)
            rows = list(map(tuple, found["input_ids"]))
            self.require_known(rows)
            if not all(rows):
                raise UnusableError("it has no tokens")
            if len(rows) > len(set(rows)) == 1:
                beyond = f"the mention lies beyond the model's {longest} tokens"
                raise UnusableError(beyond if is_cut else "its variants have the same tokens")
            types = found.get("token_type_ids") if self._reads_types else None
            queries = (
                self.output_query(row)._replace(token_types=tuple(types[n]) if types else ())
                for n, row in enumerate(rows)
            )
            return Encoded(example, tuple(queries), is_cut=is_cut)

        return EncodedSet.of(data, one)

    @property
    def _reads_types(self) -> bool:
        return getattr(self.spec.config, "type_vocab_size", 0) > 1 or not self.spec.is_described

    def queries(self, example: Example, variants: list[Tokens]) -> Sequence[Query]:
        if example.context is None:
            return [self.output_query(self.framed(each)) for each in variants]
        return list(map(self._text_pair, example.first_texts, example.texts))

    def _text_pair(self, first: str, second: str) -> Query:
        framed = self.tokenizer(first, second, verbose=False)
        self.require_room(len(framed["input_ids"]))
        types = tuple(framed.get("token_type_ids", ())) if self._reads_types else ()
        return self.output_query(tuple(framed["input_ids"]))._replace(token_types=types)

    def output_query(self, tokens: Tokens) -> Query:
        """Where the head pools: at the first token, or at the last that is not padding."""
        if not self.spec.has_causal_attention:
            return Query(tokens, (0,))
        padding = self.spec.text_config.pad_token_id
        return Query(tokens, (max((n for n, t in enumerate(tokens) if t != padding), default=0),))

    def train_query(
        self, piece: Tokens, mask_rate: Callable[[int], float], rng: random.Random
    ) -> Query:
        return self.output_query(self.framed(piece))

    def forward(
        self, model: Model, inputs: Mapping[str, Any], reads: Tensor, shortcuts: bool
    ) -> Tensor:
        logits = (self._head_at if shortcuts else self._logits_at)(model, inputs, reads)
        return logits[:, self._outcomes] if self.group_outputs else logits

    def _logits_at(self, model: Model, inputs: Mapping[str, Any], reads: Tensor) -> Tensor:
        # With no padding token, a causal classifier refuses more than one row.
        rows = len(inputs["input_ids"])
        at_once = 1 if model.text_config.pad_token_id is None else rows
        parts = (
            {k: v[at : at + at_once] if isinstance(v, Tensor) else v for k, v in inputs.items()}
            for at in range(0, rows, at_once)
        )
        logits = torch.cat([model.network(**part).logits for part in parts])
        return logits[reads.to(logits.device) // inputs["input_ids"].shape[1]]

    def _head_at(self, model: Model, inputs: Mapping[str, Any], reads: Tensor) -> Tensor:
        """The head sees each slot that is read as a text of one token."""
        body, found = model.network.base_model, []

        def gather(_: nn.Module, args: Any, output: Any) -> None:
            output.last_hidden_state = rows_of(output.last_hidden_state, reads)[:, None]

        def keep(_: nn.Module, args: Any, logits: Tensor) -> None:
            found.append(logits.flatten(0, -2))
            raise StopForward

        with ExitStack() as stack, suppress(StopForward):
            if pooler := getattr(body, "pooler", None):
                hook = pooler.register_forward_pre_hook
                stack.enter_context(hook(lambda _, args: (rows_of(args[0], reads)[:, None],)))
            stack.enter_context(body.register_forward_hook(gather))
            stack.enter_context(self.output_layer(model.network).register_forward_hook(keep))
            model.network(**inputs)
        return found[0]

    def output_layer(self, network: PreTrainedModel) -> nn.Module:
        body = set(network.base_model.modules())
        return [m for m in network.modules() if isinstance(m, nn.Linear) and m not in body][-1]
