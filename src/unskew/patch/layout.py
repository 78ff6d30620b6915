"""Where a patch sits in a model, and how large it is there."""

import torch

from unskew.models.model import Model
from unskew.patch.adapter import Adapter
from unskew.patch.edits import Edits
from unskew.record import EditSize


@torch.no_grad()
def layout(edits: Edits, model: Model) -> list[EditSize]:
    sizes = []

    def add(layer: int | None, module: str, parameters: int, change: float | None) -> None:
        size = EditSize(layer=layer, module=module, parameters=parameters, percent_change=change)
        sizes.append(size)

    for edit in edits.items:
        if isinstance(edit, Adapter):
            add(model.layer_of(edit.path), "adapter", edit.parameters, None)
    for rewrite in edits.rewrites(model.network):
        path, weight = rewrite.edits[0].path, rewrite.values.float()
        if weight.ndim < 2:
            continue  # Biases and norms would bury the matrices.
        layer, count = model.layer_of(path), sum(edit.parameters for edit in rewrite.edits)
        module = path.removeprefix(model.path_in(layer, ""))
        change = (rewrite.folded(weight) - weight).norm() / weight.norm().clamp(min=1e-12)
        add(None if module == path else layer, module, count, 100 * change.item())
    return sizes
