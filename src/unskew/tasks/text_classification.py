"""A sequence classifier: it reads a whole text, and gives a logit for each label."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, PreTrainedModel

from unskew.data import builtin
from unskew.data.encoded import Query, Tokens
from unskew.data.example import Example, Kind
from unskew.data.requests import Input
from unskew.data.splits import Split
from unskew.metrics.classes import LabelOptions, Problem, classes_of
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
    peft_task_type, pools, has_outcome = "SEQ_CLS", True, True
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
        self.name_labels(LabelOptions())

    def name_labels(self, options: LabelOptions) -> None:
        problem: Problem = "single_label" if self._exclusive else "multi_label"
        if self.spec.config.problem_type == "regression":
            problem = "regression"
        classes = classes_of(self._names, problem, options, self.spec.label)
        self.outcome_rule, self.labels, self._outcomes, self.group_outputs = classes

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

    @property
    def longest(self) -> int:
        return int(min(self.max_tokens, self.tokenizer.model_max_length))

    def encode_inputs(self, inputs: Sequence[Input]) -> list[Query]:
        texts = [each.text if each.first is None else (each.first, each.text) for each in inputs]
        found = self.tokenizer(texts, truncation=True, max_length=self.longest)
        self.require_known(found["input_ids"])
        types = found.get("token_type_ids") if self._reads_types else None
        return [
            self.output_query(tuple(row))._replace(token_types=tuple(types[n]) if types else ())
            for n, row in enumerate(found["input_ids"])
        ]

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
