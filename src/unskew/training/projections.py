"""Collects the inputs of a model's projections, and the gradients on their outputs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.activations import projection_inputs
from unskew.engine.gradients import projection_outputs
from unskew.engine.runner import Runner
from unskew.models import hooks, precision
from unskew.models.model import Model


class Call(NamedTuple):
    """One call of a projection. Both tensors have a row for every slot of the batch."""

    path: str
    inputs: Tensor
    gradients: Tensor


def projection_gradients(
    model: Model, paths: Sequence[str], forward: Callable[[], Tensor]
) -> tuple[Tensor, list[Call]]:
    """Runs `forward`, and returns its values and the gradients of their sum, in float32."""
    inputs: list[Tensor] = []
    with hooks.with_gradients(model), ExitStack() as stack:
        outputs = stack.enter_context(projection_outputs(model, paths))
        for path in paths:
            register = model.projection(path).register_forward_pre_hook
            stack.enter_context(register(lambda _, args: inputs.append(args[0].detach())))
        total = (values := forward()).sum()
    gradients = precision.gradients(total, [output for _, output in outputs], model.dtype)
    return values.detach(), [
        Call(path, *(tensor.flatten(0, -2).float() for tensor in tensors))
        for (path, _), *tensors in zip(outputs, inputs, gradients, strict=True)
    ]


def input_rows(
    runner: Runner, queries: Sequence[Query], paths: Sequence[str], device: str | None = None
) -> dict[str, Tensor]:
    """Every projection's inputs at the queries' positions. With no queries it is empty."""

    def collect() -> dict[str, Tensor]:
        batches = [
            {path: captured.pop(path).to(device=device) for path in paths}
            for _, captured in projection_inputs(runner, queries, paths)
        ]
        return {path: torch.cat([each.pop(path) for each in batches]) for path in paths if batches}

    return runner.retry_on_oom(collect)
