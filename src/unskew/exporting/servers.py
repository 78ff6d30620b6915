"""What vLLM and TGI ask of a causal model's LoRA, as their source states it."""

import re
from collections.abc import Collection

VLLM_DEFAULT_RANK = 16
RANKS = (16, 32, 64, 128, 256, 512)
"""vLLM's --max-lora-rank takes these, and TGI's kernels take them unpadded."""

_IN_TGI_LAYOUT = re.compile(r"model\.layers\.\d+\.(?:self_attn|mlp)\.(\w+)")
_ALL = {"q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"}
# For any other, TGI loads the adapter, and serves the base's projection without an error.
_TGI_APPLIES = dict.fromkeys(("llama", "granite", "mistral", "gemma2", "gemma3_text"), _ALL) | {
    "qwen2": {"o_proj", "down_proj"},
    "phi3": {"qkv_proj", "o_proj", "down_proj"},
}


def served_rank(rank: int) -> int | None:
    """Return the lowest rank from `rank` up that both servers accept, or None."""
    return next((each for each in RANKS if each >= rank), None)


def tgi_applies(model_type: str, modules: Collection[str]) -> bool:
    found = map(_IN_TGI_LAYOUT.fullmatch, modules)
    return all(each and each[1] in _TGI_APPLIES.get(model_type, ()) for each in found)
