"""Whether a model's tokenizer can ship with rules in it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from transformers import AutoTokenizer

from unskew.models.files import folder_of
from unskew.models.model import ModelSpec
from unskew.models.tokenizer_rules import TokenizerRule, keeps_rules, rules_applied

_TRIAL_RULE = TokenizerRule("name", "OKAFOR", "Person")


def why_rules_cannot_ship(spec: ModelSpec) -> str | None:
    """Return a sentence that says why an export would lose tokenizer rules, or None.

    The tokenizer is saved with a trial rule and loaded again, so no weights are needed.
    """
    tokenizer = spec.tokenizer
    if not hasattr(tokenizer, "backend_tokenizer"):
        return (
            f"The tokenizer class {type(tokenizer).__name__} is not built on the tokenizers "
            "library, so it cannot hold a rule."
        )
    with TemporaryDirectory() as folder, rules_applied(tokenizer, [_TRIAL_RULE]):
        tokenizer.save_pretrained(folder)
        # For some model types, AutoTokenizer ignores the class that the tokenizer's files name.
        Path(folder, "config.json").write_text(json.dumps({"model_type": _stored_type(spec)}))
        loaded = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if keeps_rules(loaded, tokenizer):
            return None
    return (
        f"transformers would load the exported tokenizer as a {type(loaded).__name__}, which drops "
        "the rule or gives the model other tokens."
    )


def _stored_type(spec: ModelSpec) -> str:
    """The model type in the checkpoint's files. A multimodal model loads as its text part."""
    folder = folder_of(*spec.checkpoint) if spec.checkpoint[0] else None
    stored = json.loads((folder / "config.json").read_bytes()) if folder else {}
    return str(stored.get("model_type", spec.config.model_type))
