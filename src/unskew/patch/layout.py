"""Where a patch sits in a model, and how large it is there."""

import torch

from unskew.models.model import Model
from unskew.patch.adapter import Adapter
from unskew.patch.edits import Edits
from unskew.record import EditSize


@torch.no_grad()
def layout(edits: Edits, model: Model) -> list[EditSize]:
    sizes = [
        EditSize(
            layer=model.layer_of(each.path),
            module="adapter",
            parameters=each.parameters,
            percent_change=None,
        )
        for each in edits.items
        if isinstance(each, Adapter)
    ]
    for rewrite in edits.rewrites(model.network):
        path, weight = rewrite.edits[0].path, rewrite.values.float()
        if weight.ndim < 2:
            continue  # Biases and norms would bury the matrices.
        layer = model.layer_of(path)
        module = path.removeprefix(model.path_in(layer, ""))
        change = (rewrite.folded(weight) - weight).norm() / weight.norm().clamp(min=1e-12)
        sizes.append(
            EditSize(
                layer=None if module == path else layer,
                module=module,
                parameters=sum(edit.parameters for edit in rewrite.edits),
                percent_change=100 * change.item(),
            )
        )
    return sizes
