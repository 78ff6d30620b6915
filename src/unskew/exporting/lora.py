"""The edits as an exact LoRA, in peft's format."""

from pathlib import Path

from safetensors.torch import save
from torch.nn.functional import pad

from unskew.models.model import Model
from unskew.models.projections import is_transposed
from unskew.patch.base import Base
from unskew.patch.edits import Edits
from unskew.patch.merge import Merge
from unskew.tasks.task import Task


def write_lora(task: Task, model: Model, edits: Edits, base: Base, folder: Path) -> None:
    from peft import LoraConfig  # Slow to import.

    network = model.network
    rewrites = edits.rewrites(network)
    merged = [added for each in rewrites if (added := each.low_rank())]
    rank = max(edit.rank for edit in merged)
    names = {module: name for name, module in network.named_modules()}
    targets = {names[model.projection(edit.path)]: edit for edit in merged}
    # peft keeps a task's head with its adapter, and refuses one that comes without it.
    head = [
        n for n in task.head_weights(network) if not n.startswith(f"{names[network.base_model]}.")
    ]
    tensors = {name: network.get_parameter(name).detach() for name in head}
    for name, edit in targets.items():
        # Zeros bring every edit to one rank, which all LoRA servers can read.
        missing = rank - edit.rank
        tensors[f"{name}.lora_A.weight"] = pad(edit.down, (0, 0, 0, missing))
        tensors[f"{name}.lora_B.weight"] = pad(edit.up, (0, missing))
    tokens = {}
    for each in (each for each in rewrites if isinstance(each.edits[0], Merge)):
        name, rows = names[each.edits[0].target(network)], each.folded(each.values)
        tokens[name] = (rows != each.values).any(1).nonzero()[:, 0].tolist()
        tensors[f"{name}.token_adapter.trainable_tokens_delta"] = rows[tokens[name]].detach()
    stored = {f"base_model.model.{name}": each.cpu().contiguous() for name, each in tensors.items()}
    (folder / "adapter_model.safetensors").write_bytes(save(stored, {"format": "pt"}))
    LoraConfig(
        task_type=task.peft_task_type,
        base_model_name_or_path=base.name or None,
        revision=base.revision,
        r=rank,
        lora_alpha=rank,
        target_modules=list(targets),
        modules_to_save=sorted({name.partition(".")[0] for name in head}) or None,
        trainable_token_indices=tokens or None,
        fan_in_fan_out=is_transposed(model.projection(merged[0].path)),
        inference_mode=True,
    ).save_pretrained(str(folder))
