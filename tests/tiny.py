"""Tiny random models of every family, and tokenizers for them, built on the spot."""

from functools import cache

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedTokenizerFast

from unskew.data.builtin import pairs as builtin_pairs
from unskew.engine.runner import Runner
from unskew.models.families import known_families
from unskew.models.loading import ModelSource
from unskew.tasks import load_model
from unskew.tasks.fill_mask import FillMask
from unskew.tasks.text_generation import TextGeneration

ALL_FAMILIES = list(known_families())
# The families with plain attention and no experts, on which every test of families can run.
FAMILIES = ALL_FAMILIES[: ALL_FAMILIES.index("mpnet") + 1]
OTHER_FAMILIES = ALL_FAMILIES[len(FAMILIES) :]
MIXTURES = [name for name, row in known_families().items() if row.has_experts]
HYBRIDS = ["qwen3_5_text", "qwen3_5_moe_text"]
# For whole repairs: masked and causal, transposed, gated and fused weights, and local attention.
UNLIKE_FAMILIES = ["bert", "modernbert", "gpt2", "llama"]
# These repeat a test only among the slow tests. `make test` holds their scores to the reference.
SLOW_FAMILIES = [name for name in ALL_FAMILIES if name not in (*UNLIKE_FAMILIES, "gemma2", "phi3")]
AUTO_CLASSES = {task.kind: task.auto_class for task in (FillMask, TextGeneration)}
CHAT_TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}"
_DECISION_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}"
    "{% if enable_thinking is not defined or enable_thinking %}Let me think.{% endif %}[reply]"
)

_SPECIAL = {
    "bos_token": "<s>",
    "pad_token": "<pad>",
    "eos_token": "</s>",
    "mask_token": "<mask>",
}
_SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "max_position_embeddings": 160,
    "initializer_range": 0.15,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
}
_MLP = {"intermediate_size": 48}
_GROUPED = _MLP | {"num_key_value_heads": 2}
_LOCAL = _GROUPED | {"head_dim": 16, "sliding_window": 20}
_EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
_SMALL_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 24}
_HYBRID = _GROUPED | {
    "head_dim": 16,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 6,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
# Each multimodal model's language model, and its other settings.
WRAPPERS = {
    "gemma3": (
        "gemma3_text",
        {"mm_tokens_per_image": 4}
        | {"vision_config": _VISION | {"num_attention_heads": 2, "image_size": 32}},
    ),
    "gemma4": ("gemma4_text", {}),
    "qwen3_5": (
        "qwen3_5_text",
        {"vision_config": _VISION | {"depth": 1, "num_heads": 2, "out_hidden_size": 32}},
    ),
}
# Windows are shorter than the longer test sentences, and heads are not hidden / heads wide.
_QUIRKS = {
    "distilbert": {"hidden_dim": 48},
    "modernbert": _MLP | {"local_attention": 40, "cls_token_id": 0, "sep_token_id": 2},
    "gpt2": {"n_inner": 48},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 24, "init_std": 0.15},
    "llama": _GROUPED | {"tie_word_embeddings": True},
    "mistral": _GROUPED | {"sliding_window": 20},
    "qwen2": _GROUPED,
    "qwen3": _GROUPED | {"head_dim": 16},
    "gemma2": _LOCAL,
    "gemma3_text": _LOCAL,
    "phi3": _GROUPED,
    "electra": _MLP | {"embedding_size": 24},
    "deberta-v2": _MLP
    | {"relative_attention": True, "position_biased_input": False, "pos_att_type": "p2c|c2p"}
    | {"pooler_hidden_size": 32},
    "gemma": _GROUPED | {"head_dim": 16},
    "gemma4_text": _LOCAL
    | {"global_head_dim": 32, "hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": 1200},
    "olmo2": _GROUPED,
    "granite": _GROUPED | {"logits_scaling": 2.0, "residual_multiplier": 0.5},
    "smollm3": _GROUPED | {"no_rope_layer_interval": 2},
    "mixtral": _GROUPED | _EXPERTS,
    "gpt_oss": _LOCAL | _EXPERTS,
    "qwen3_moe": _GROUPED | _SMALL_EXPERTS | {"mlp_only_layers": [1]},
    "llama4_text": _GROUPED
    | _EXPERTS
    | {"head_dim": 16, "intermediate_size_mlp": 40, "moe_layers": [0, 2]}
    | {"attention_chunk_size": 20, "no_rope_layer_interval": 2},
    "qwen3_5_text": _HYBRID,
    "qwen3_5_moe_text": _HYBRID | _SMALL_EXPERTS | {"shared_expert_intermediate_size": 24},
}
_WITH_START_TOKEN = ("opt", "llama", "mistral", "gemma2", "gemma3_text")


def slow_for(slow, names):
    """The names as parameters of a test, of which those in `slow` run only with the slow tests."""
    return [pytest.param(name, marks=[pytest.mark.slow] * (name in slow)) for name in names]


def family_cases(names=FAMILIES):
    return slow_for(SLOW_FAMILIES, names)


def every_family(but=()):
    names = [name for name in ALL_FAMILIES if name not in but]
    return pytest.mark.parametrize("family", family_cases(names))


@cache
def _trained():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1200,
        special_tokens=list(_SPECIAL.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = [text for pair in builtin_pairs("fit")[::8] for text in (pair.text_a, pair.text_b)]
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer.to_str()


def make_tokenizer(frame):
    """Byte-level, so a word's id depends on its leading space."""
    tokenizer = Tokenizer.from_str(_trained())
    tokenizer.post_processor = processors.TemplateProcessing(
        single=frame, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, chat_template=CHAT_TEMPLATE, **_SPECIAL
    )


def make_config(family, **fields):
    if family in WRAPPERS:
        text, others = WRAPPERS[family]
        inner = make_config(text, **fields).to_dict()
        return AutoConfig.for_model(family, text_config=inner, **others)
    return AutoConfig.for_model(family, **_SIZES | _QUIRKS.get(family, _MLP) | fields)


def make_model(family, seed=0, kind="causal", **config):
    """A network and its tokenizer. `kind` is for a family that unskew lacks."""
    kind = known_families()[family].kind if family in ALL_FAMILIES else kind
    causal_frame = "<s> $A" if family in _WITH_START_TOKEN else "$A"
    tokenizer = make_tokenizer("<s> $A </s>" if kind == "masked" else causal_frame)
    config = make_config(family, **{"vocab_size": len(tokenizer)} | config)
    torch.manual_seed(seed)
    network = AUTO_CLASSES[kind].from_config(config)
    return network.eval(), tokenizer


def save_model(folder, family, seed=0, **config):
    network, tokenizer = make_model(family, seed, **config)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def chat_model(family="llama", **config):
    network, tokenizer = make_model(family, **{"max_position_embeddings": 400} | config)
    tokenizer.chat_template = _DECISION_TEMPLATE
    return network, tokenizer


def make_classifier(family, **config):
    """With the body of `make_model(family)`."""
    base, tokenizer = make_model(family, **config)
    network = AutoModelForSequenceClassification.from_config(base.config).eval()
    network.base_model.load_state_dict(base.base_model.state_dict(), strict=False)
    return network, tokenizer


def save_classifier(folder, family, **config):
    for part in make_classifier(family, **config):
        part.save_pretrained(folder)
    return folder


def open_model(*source, **options):
    return load_model(ModelSource(*source, **options))[1]


def open_runner(*source, limits=None, **options):
    task, model = load_model(ModelSource(*source, **options))
    return Runner(model, task, limits)
