"""Reads a PEFT adapter from a folder or the hub, finds its base, and merges the two."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from transformers import PreTrainedConfig

from unskew.errors import InputError, first_line
from unskew.io.faults import refusing
from unskew.models.files import ADAPTER, fetch, holds, holds_weights, load_config, locate_model
from unskew.models.merging import merged, require_mergeable

_WEIGHTS = "adapter_model.safetensors"
_HEADS = {
    "SEQ_CLS": "ForSequenceClassification",
    "TOKEN_CLS": "ForTokenClassification",
    "QUESTION_ANS": "ForQuestionAnswering",
}
_LABELS = re.compile(r"(classifier|score|(classifier|classification_head)\.out_proj)\.weight")
_TOKENS = re.compile(r".*\.(embed_tokens|word_embeddings|tok_embeddings|embed_in|wte)\.weight")


@dataclass(frozen=True)
class SavedAdapter:
    name: str
    revision: str | None
    folder: Path
    config: Any
    """The adapter's PeftConfig."""
    shapes: dict[str, list[int]]
    """The shapes of its tensors. A tensor that replaces a weight has that weight's name."""

    @classmethod
    def find(cls, name: str, revision: str | None) -> Self | None:
        if not holds(name, revision, ADAPTER):
            return None
        if holds_weights(name, revision):
            # transformers would apply it, and nothing in the files tells whether it is merged.
            move = "Move" if Path(name).is_dir() else "Download it to a folder, and move"
            raise InputError(
                f"{name} holds a PEFT adapter ({ADAPTER}) beside a model's weights, so the adapter "
                f"could be applied twice. {move} the adapter_* files to a folder of their own. "
                "Give this folder if its weights are merged already, and that one if not."
            )
        if not holds(name, revision, _WEIGHTS):
            raise InputError(
                f"The adapter {name} has no {_WEIGHTS}, and unskew opens no pickled weights. Load "
                "it with peft, and give the loaded model or save it with save_pretrained()."
            )
        from peft import PeftConfig  # Slow to import.

        errors = OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError
        with refusing(f"The adapter {name} cannot be read", "Download or save it again.", *errors):
            folder = fetch(name, revision, ADAPTER).parent
            config = PeftConfig.from_pretrained(str(folder))
            require_mergeable(config, name)
            with safe_open(fetch(name, revision, _WEIGHTS), "pt") as stored:
                keys = stored.keys()
                shapes = {_in_base(key): stored.get_slice(key).get_shape() for key in keys}

        return cls(name, revision, folder, config, shapes)

    def base(self, trusted: bool) -> tuple[str, PreTrainedConfig]:
        """Return the base's name, and its configuration with the adapter's head and vocabulary."""
        remedy = f"Set base_model_name_or_path in its {ADAPTER} to the base's folder or hub id."
        if not (given := self.config.base_model_name_or_path):
            raise InputError(f"The adapter {self.name} names no base model. {remedy}")
        try:
            name = locate_model(given)
            if holds(name, self.config.revision, ADAPTER):
                raise InputError(f"{name} holds an adapter too.")
            config = load_config(name, self.config.revision, trusted)
        except InputError as error:
            raise InputError(
                f"The base of the adapter {self.name} cannot be used. {error} If it has moved: "
                f"{remedy}"
            ) from error
        if head := _HEADS.get(self.config.task_type):
            config.architectures = [type(config).__name__.removesuffix("Config") + head]
        elif tuned := (self.config.auto_mapping or {}).get("base_model_class"):
            config.architectures = [tuned]
        if holds(self.name, self.revision, "config.json"):  # peft itself stores no labels.
            own = load_config(self.name, self.revision, trusted)
            for field in ("id2label", "label2id", "problem_type", "pad_token_id"):
                setattr(config, field, getattr(own, field, None))
        for key, shape in self.shapes.items():
            if _LABELS.fullmatch(key) and config.num_labels != shape[0]:
                config.num_labels = shape[0]
            elif _TOKENS.fullmatch(key):
                config.get_text_config().vocab_size = shape[0]
        return name, config

    def merged_into(self, network: Any) -> Any:
        from peft import PeftModel

        try:
            with warnings.catch_warnings():
                # peft goes on without them, and would give the base's scores.
                warnings.filterwarnings("error", "(?s).*missing adapter keys")
                tuned = PeftModel.from_pretrained(network, self.folder, torch_device="cpu")
        except (Warning, ValueError, KeyError, RuntimeError) as error:
            raise InputError(
                f"The adapter {self.name} does not fit {network.name_or_path} as a "
                f"{type(network).__name__} ({first_line(error)[:200]}). Correct its base in "
                f"{ADAPTER}, or load it with peft and give the loaded model."
            ) from error
        return merged(tuned).eval()


def _in_base(key: str) -> str:
    return key.removeprefix("base_model.model.").replace(".base_layer.", ".")
