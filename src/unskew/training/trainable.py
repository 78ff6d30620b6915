"""Trainable adapters and trainable changes to weights. Both start as no change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.activations import layer_outputs
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.models.hardware import dtype_name
from unskew.models.model import Model
from unskew.patch.adapter import Adapter
from unskew.patch.delta import Delta
from unskew.patch.edits import Edits
from unskew.training.loop import TrainableEdit

_USUAL_REDUCTION = 16
_LARGEST_SHARE = 0.01


def require_within_width(model: Model, setting: str, value: int) -> None:
    if value > model.width:
        raise InputError(
            f"{setting} cannot be {value}: the model is {model.width} wide. Use a lower one."
        )


def adapter_width(model: Model, reduction: int | None) -> int:
    """By default a sixteenth of the model's width, or less to stay under 1% of its parameters."""
    if reduction is None:
        room = _LARGEST_SHARE * model.parameter_count / len(model.blocks) - model.width
        fitting = math.ceil(room / (2 * model.width + 1)) - 1
        return max(1, min(model.width // _USUAL_REDUCTION, fitting))
    require_within_width(model, "reduction", reduction)
    return model.width // reduction


def adapters(
    runner: Runner, width: int, sample: Sequence[Query], rate: float, seed: int
) -> TrainableEdit:
    """An adapter for every layer.

    They train on standardised states, so one rate suits any model.
    """
    model, generator = runner.model, torch.Generator().manual_seed(seed)
    standards = [
        _standard(states) for states in runner.retry_on_oom(lambda: layer_outputs(runner, sample))
    ]
    parts = [
        [
            each.to(centre.device).requires_grad_()
            for each in (
                torch.randn(width, model.width, generator=generator),
                torch.zeros(width),
                torch.zeros(model.width, width),
                torch.zeros(model.width),
            )
        ]
        for centre, _ in standards
    ]

    def adapter(layer: int) -> Adapter:
        (down, down_bias, up, up_bias), (centre, spread) = parts[layer], standards[layer]
        reading = down / (spread * math.sqrt(model.width))
        unit = spread.median() / math.sqrt(width * len(parts))
        path = f"{model.family.blocks}.{layer}"
        return Adapter(path, reading, down_bias - reading @ centre, up * unit, up_bias * unit)

    reads, writes = ([t for each in parts for t in each[at : at + 2]] for at in (0, 2))
    groups: list[dict[str, Any]] = [{"params": reads, "lr": 10 * rate}, {"params": writes}]
    optimizer = torch.optim.Adam(groups, rate)
    return TrainableEdit(optimizer, lambda: Edits(tuple(map(adapter, range(len(parts))))))


def _standard(states: Tensor) -> tuple[Tensor, Tensor]:
    """The states' centre and spread. Medians are used, because a few tokens can be massive."""
    centre = states.median(0).values
    spread = 1.5 * (states - centre).abs().median(0).values
    return centre, spread.clamp(min=max(spread.median().item(), 1e-6))


def zero_deltas(model: Model, selection: Mapping[str, Tensor | None] | None = None) -> list[Delta]:
    """Trainable zeros for all weights, or for the selected indices of some projections.

    A projection whose selection is None is trained whole.
    """
    model.require_resident()
    if model.dtype != torch.float32:
        raise InputError(
            f"Small steps round away in {dtype_name(model.dtype)} weights. Use --dtype float32, or "
            "a method that leaves the weights alone, such as balance or adapter."
        )

    def zeros(path: str, name: str, weight: Tensor, at: Tensor | None = None) -> Delta:
        values = weight.new_zeros(weight.numel() if at is None else len(at), requires_grad=True)
        return Delta(path, name, list(weight.shape), values, at)

    if selection is not None:
        found = (zeros(p, "weight", model.projection(p).weight, at) for p, at in selection.items())
        return [each for each in found if len(each.values)]
    inside = {weight: name for name, weight in model.network.base_model.named_parameters()}
    deltas = []
    for name, weight in model.network.named_parameters():
        path, _, own = inside.get(weight, name).rpartition(".")
        deltas.append(replace(zeros(path, own, weight), in_head=weight not in inside))
    return deltas


def trainable_deltas(deltas: Sequence[Delta], rate: float) -> TrainableEdit:
    optimizer = torch.optim.Adam([delta.values for delta in deltas], rate, fused=True)
    return TrainableEdit(optimizer, lambda: Edits(tuple(deltas)))


def snapshot(edits: Edits) -> Edits:
    """A copy that further training leaves alone, without the numbers that never changed."""
    copies = []
    for edit in edits.items:
        if not isinstance(edit, Delta):
            cloned: dict[str, Any] = {k: v.detach().clone() for k, v in edit.tensors.items()}
            copies.append(replace(edit, **cloned))
        elif edit.indices is None and 2 * edit.values.count_nonzero() > len(edit.values):
            copies.append(replace(edit, values=edit.values.detach().clone()))
        elif len(moved := edit.values.nonzero()[:, 0]):
            at = moved if edit.indices is None else edit.indices[moved]
            small = at.int() if math.prod(edit.shape) < 2**31 else at
            copies.append(replace(edit, values=edit.values.detach()[moved], indices=small))
    return Edits(tuple(copies))
