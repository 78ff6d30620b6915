"""The edits as an exact LoRA, in peft's format."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save
from torch.nn.functional import pad

from unskew.exporting import servers
from unskew.exporting.rounding import Rounding
from unskew.folders import hub_id
from unskew.models.model import Model
from unskew.models.projections import find_projection, is_transposed, matrix
from unskew.patch.base import Base
from unskew.patch.edits import Edits, LowRank
from unskew.patch.merge import Merge
from unskew.tasks.task import Task

_MULTIMODAL = "ForConditionalGeneration"


@dataclass(frozen=True)
class Lora:
    rank: int
    survives: dict[str, float]
    """The percentage of the edit that survives each half precision, to which servers cast it."""
    vllm_rank: int | None
    """The --max-lora-rank that vLLM needs, or None if vLLM cannot load this LoRA."""
    for_tgi: bool


def low_rank_terms(model: Model, edits: Edits) -> list[LowRank]:
    """Return one low-rank term for every edited projection."""
    return [added for each in edits.rewrites(model.network) if (added := each.low_rank())]


def write_lora(
    task: Task, model: Model, edits: Edits, base: Base, folder: Path, most_rank: int | None = None
) -> Lora:
    """Write the LoRA. Padding with zeros never raises its rank above `most_rank`."""
    from peft import LoraConfig  # Slow to import.

    network, generates = model.network, task.peft_task_type == "CAUSAL_LM"
    terms, rounding = low_rank_terms(model, edits), Rounding()
    # peft needs a target, even if only embeddings change.
    terms = terms or _zeros(model, model.matrices[:1])
    for term in terms:
        rounding.add_factors(term.up, term.down)
    terms += _zeros_for_other_layers(model, terms) if generates else []
    names = {module: name for name, module in network.named_modules()}
    targets = {names[model.projection(edit.path)]: edit for edit in terms}
    rank = max(edit.rank for edit in terms)
    for_tgi = generates and servers.tgi_applies(model.config.model_type, targets)
    # TGI pads any other rank, and then divides lora_alpha by the padded one.
    padded = servers.served_rank(rank) or rank
    if for_tgi and padded <= max(most_rank or padded, rank):
        rank = padded
    # peft keeps a task's head with its adapter, and refuses one that comes without it.
    body = f"{names[network.base_model]}."
    head = [name for name in task.head_weights(network) if not name.startswith(body)]
    tensors = {name: network.get_parameter(name).detach() for name in head}
    for name, edit in targets.items():
        # Zeros bring every edit to one rank, which all LoRA servers can read.
        missing = rank - edit.rank
        tensors[f"{name}.lora_A.weight"] = pad(edit.down, (0, 0, 0, missing))
        tensors[f"{name}.lora_B.weight"] = pad(edit.up, (0, missing))
    tokens = {}
    for each in (each for each in edits.rewrites(network) if isinstance(each.edits[0], Merge)):
        name, rows = names[each.target], each.folded(each.values)
        tokens[name] = (rows != each.values).any(1).nonzero()[:, 0].tolist()
        tensors[f"{name}.token_adapter.trainable_tokens_delta"] = rows[tokens[name]].detach()
    # peft loads the text side of some multimodal bases alone, and vLLM loads the whole. Each skips
    # the other's keys without a word, so the tensors are stored under both.
    if model.architecture.endswith(_MULTIMODAL) and model.architecture != type(network).__name__:
        whole = (key.replace("model.", "model.language_model.", 1) for key in list(tensors))
        tensors |= {key: each.clone() for key, each in zip(whole, tensors.values(), strict=True)}
    stored = {f"base_model.model.{name}": each.cpu().contiguous() for name, each in tensors.items()}
    (folder / "adapter_model.safetensors").write_bytes(save(stored, {"format": "pt"}))
    LoraConfig(
        task_type=task.peft_task_type,
        base_model_name_or_path=hub_id(base.name),
        revision=base.revision if hub_id(base.name) else None,
        r=rank,
        lora_alpha=rank,
        target_modules=list(targets),
        modules_to_save=sorted({name.partition(".")[0] for name in head}) or None,
        trainable_token_indices=tokens or None,
        fan_in_fan_out=is_transposed(model.projection(terms[0].path)),
        inference_mode=True,
    ).save_pretrained(str(folder))
    # Neither server reads a head or trainable tokens.
    is_served = generates and not (head or tokens)
    vllm_rank = servers.served_rank(rank) if is_served else None
    return Lora(rank, rounding.survives, vllm_rank, for_tgi and rank == vllm_rank)


def _zeros_for_other_layers(model: Model, terms: list[LowRank]) -> list[LowRank]:
    """TGI drops a projection in all layers if one layer lacks it."""
    edited, prefix = {term.path for term in terms}, f"{model.family.blocks}."
    insides = {p.removeprefix(prefix).partition(".")[2] for p in edited if p.startswith(prefix)}
    paths = {model.path_in(n, inside) for n in range(len(model.blocks)) for inside in insides}
    return _zeros(model, sorted(paths - edited))


def _zeros(model: Model, paths: list[str]) -> list[LowRank]:
    zeros = []
    for path in paths:
        if projection := find_projection(model.network.base_model, path):  # Layers may differ.
            outputs, inputs = matrix(projection).shape
            zeros.append(LowRank(path, torch.zeros(outputs, 1), torch.zeros(1, inputs)))
    return zeros
