"""Reads from a configuration what kind of model it is, and refuses unsupported kinds."""

import re
from typing import Any

from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING, PreTrainedConfig
from transformers.utils.quantization_config import Mxfp4Config

from unskew.errors import InputError
from unskew.models.families import Kind

_SUPPORTED = "Use a masked or causal language model, or a sequence classifier."
_OTHER_HEAD = re.compile(
    r"For(\w*(?:Classification|QuestionAnswering|MultipleChoice|NextSentence|Regression|Reward"
    r"|Retrieval|Detection|Segmentation|CTC)\w*)"
)


class TokenClassifierError(InputError):
    """A token classifier can be audited through its pipeline, and cannot be loaded as a task."""


def kind_of(name: str, architecture: str, config: PreTrainedConfig) -> Kind:
    """Tell whether a language model that has no family description is masked or causal."""
    own_code = getattr(config, "auto_map", None) or {}
    is_masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING or "AutoModelForMaskedLM" in own_code
    is_causal = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in own_code
    if architecture.endswith(("ForMaskedLM", "ForCausalLM")):
        return "masked" if architecture.endswith("ForMaskedLM") else "causal"
    if not (is_masked or is_causal):
        raise InputError(
            f"{name} is a {architecture or config.model_type}, which transformers loads neither as "
            f"a masked nor as a causal language model. {_SUPPORTED}"
        )
    return "masked" if is_masked and not (is_causal and is_decoder(config)) else "causal"


def is_decoder(config: PreTrainedConfig) -> bool:
    """Whether an architecture that can be an encoder is set up as a decoder. XLM says causal."""
    return any(getattr(config, flag, False) for flag in ("is_decoder", "causal"))


def as_loaded(architecture: str, config: PreTrainedConfig) -> PreTrainedConfig:
    """Return the text configuration, if AutoModelForCausalLM loads only the language model."""
    text = config.get_text_config()
    is_wrapper = text is not config and architecture.endswith("ForConditionalGeneration")
    loaded = MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None) if is_wrapper else None
    is_text_alone = getattr(loaded, "config_class", None) is type(text) is not type(config)
    if not is_text_alone:
        return config
    text.dtype = text.dtype or config.dtype
    return text


def dequantising(config: PreTrainedConfig) -> dict[str, Any]:
    """Return loading options for gpt-oss. Only its experts are quantised, and none are edited."""
    stored = getattr(config, "quantization_config", None)
    is_mxfp4 = isinstance(stored, dict) and stored.get("quant_method") == "mxfp4"
    if is_mxfp4 and config.model_type == "gpt_oss":
        return {"quantization_config": Mxfp4Config(dequantize=True)}
    return {}


def refuse_other_tasks(name: str, architecture: str, config: PreTrainedConfig) -> None:
    """Refuse a head that unskew does not support, since no family description would help.

    If such a model has tied embeddings, it would load as a language model and silently lose its
    head.
    """
    if architecture.endswith("ForSequenceClassification"):
        return
    if head := _OTHER_HEAD.search(architecture):
        task = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", head[1]).lower()
        raise (TokenClassifierError if head[1] == "TokenClassification" else InputError)(
            f"{name} is a {architecture}, and a head for {task} is not supported. {_SUPPORTED}"
        )
    # A model that fills masks, as BART does, is left to its family description.
    fills_masks = type(config) in MODEL_FOR_MASKED_LM_MAPPING
    if getattr(config, "is_encoder_decoder", False) and not fills_masks:
        raise InputError(
            f"{name} is an encoder-decoder model ({config.model_type}), which is not supported, "
            f"with or without a family description. {_SUPPORTED}"
        )


def refuse_quantised(name: str, config: object) -> None:
    if getattr(config, "quantization_config", None):
        raise InputError(
            f"{name} is quantised, and a small edit does not survive in quantised weights. Use its "
            "full-precision checkpoint, and quantise the exported model afterwards."
        )
