"""The edits as an exact LoRA, in peft's format."""

import json
from pathlib import Path

from safetensors.torch import save
from torch.nn.functional import pad

from unskew.models.model import Model
from unskew.models.projections import is_transposed
from unskew.patch.base import Base
from unskew.patch.edits import Edits
from unskew.tasks.task import Task


def write_lora(task: Task, model: Model, edits: Edits, base: Base, folder: Path) -> None:
    merged = [added for each in edits.rewrites(model.network) if (added := each.low_rank())]
    rank = max(edit.rank for edit in merged)
    names = {module: name for name, module in model.network.named_modules()}
    targets = {names[model.projection(edit.path)]: edit for edit in merged}
    tensors = {}
    for name, edit in targets.items():
        # Zeros bring every edit to one rank, which all LoRA servers can read.
        missing = rank - edit.rank
        down, up = pad(edit.down, (0, 0, 0, missing)), pad(edit.up, (0, missing))
        tensors[f"base_model.model.{name}.lora_A.weight"] = down.cpu().contiguous()
        tensors[f"base_model.model.{name}.lora_B.weight"] = up.cpu().contiguous()
    config = {
        "peft_type": "LORA",
        "task_type": task.peft_task_type,
        "base_model_name_or_path": base.name or None,
        "revision": base.revision,
        "r": rank,
        "lora_alpha": rank,
        "lora_dropout": 0.0,
        "bias": "none",
        "target_modules": list(targets),
        "fan_in_fan_out": is_transposed(model.projection(merged[0].path)),
        "inference_mode": True,
    }
    (folder / "adapter_model.safetensors").write_bytes(save(tensors, {"format": "pt"}))
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n", "utf-8")
