"""A random edit of the same size as a real one, to serve as a control."""

from dataclasses import replace

import torch
from torch import nn

from unskew.models.projections import Projection, matrix
from unskew.patch.adapter import Adapter
from unskew.patch.edit import Edit
from unskew.patch.edits import Edits, LowRank

_RANK = 4


@torch.no_grad()
def randomised(edits: Edits, network: nn.Module, seed: int) -> Edits:
    """Return edits to the same projections, with the same norms, in random directions."""
    generator, drawn = torch.Generator().manual_seed(seed), list[Edit]()
    for rewrite in edits.rewrites(network):
        first, weight = rewrite.edits[0], rewrite.values.float()
        target = rewrite.target
        if isinstance(target, Projection) and weight.ndim == 2 and not first.in_head:
            outputs, inputs = matrix(target).shape
            up = torch.randn(outputs, _RANK, generator=generator)
            down = torch.randn(_RANK, inputs, generator=generator)
            size = (rewrite.folded(weight) - weight).norm().item()
            drawn.append(LowRank(first.path, up * size / (up @ down).norm(), down))
    for edit in edits.items:
        if isinstance(edit, Adapter):
            order = torch.randperm(len(edit.up), generator=generator)
            drawn.append(replace(edit, up=edit.up[order], up_bias=edit.up_bias[order]))
    return Edits(tuple(drawn))
