"""The last layer's MLP, and how its output affects the logits.

No token affects another token after this MLP, so an edit there acts on every position separately.
The model therefore runs only once, and the edit is fitted on stored rows.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from transformers.activations import ACT2FN

from unskew.engine.forward import LayerCache
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.methods.sites import neuron_rows
from unskew.models import hooks, precision
from unskew.models.model import Model
from unskew.models.projections import matrix, numbers
from unskew.models.weights import stored
from unskew.patch.linear import Overwrite

_ACTIVATION_KEYS = ("hidden_activation", "hidden_act", "activation_function", "activation")
_LARGEST_SHARE = 1 / 8


@dataclass(frozen=True)
class LastMLP:
    model: Model
    inputs: Sequence[str]
    output: str
    activation: Callable[[Tensor], Tensor]

    @classmethod
    def of(cls, runner: Runner, neurons: int) -> Self | None:
        """None if the MLP cannot spare that many neurons, or no linear layer gives the logits."""
        model, last = runner.model, len(runner.model.blocks) - 1
        named = (getattr(model.text_config, key, None) for key in _ACTIVATION_KEYS)
        name = next((each for each in named if isinstance(each, str) and each in ACT2FN), None)
        if model.family.has_experts or not name or runner.forward.output_layer is None:
            return None
        inputs = [model.path_in(last, each) for each in model.family.mlp_in]
        mlp = cls(model, inputs, model.path(last, "mlp_out"), ACT2FN[name])
        return mlp if neurons <= _LARGEST_SHARE * mlp.size else None

    @property
    def size(self) -> int:
        return matrix(self.model.projection(self.output)).shape[1]

    def weights(self, path: str) -> Tensor:
        return numbers(self.model.projection(path)).detach().to("cpu", torch.float32)

    def rows(self, neurons: Tensor) -> Iterator[tuple[str, Tensor]]:
        """The rows that feed these neurons: the gate's, and in a gated MLP also the up rows."""
        return neuron_rows(self.model, len(self.model.blocks) - 1, neurons)

    def biases(self, neurons: Tensor) -> Tensor:
        """The biases of the rows that feed these neurons, concatenated."""
        found = []
        for path, rows in self.rows(neurons):
            projection = self.model.projection(path)
            bias = None if projection.bias is None else stored(projection, projection.bias)
            found.append(torch.zeros(len(rows)) if bias is None else bias.cpu()[rows].float())
        return torch.cat(found).detach()

    def idlest(self, inputs: Tensor, count: int, seed: int) -> Tensor:
        """The neurons that write least on amplified copies and noisy copies of these inputs.

        On the inputs as they are, a neuron that waits for a rare token would seem idle.
        """
        mean = inputs.mean(0)
        noise = torch.randn(inputs.shape, generator=torch.Generator().manual_seed(seed))
        loudness = torch.zeros(self.size)
        for varied in (2 * inputs - mean, inputs + noise * inputs.std(0, correction=0)):
            parts = map(self.activations, varied.split(512))
            squares = torch.stack([each.square().sum(0) for each in parts]).sum(0)
            loudness += squares / (squares.median() + 1e-30)
        written = loudness * self.weights(self.output).square().sum(0)
        return written.topk(count, largest=False).indices.sort().values

    def activations(self, inputs: Tensor) -> Tensor:
        """The activations of all neurons on these inputs of the MLP."""
        weights = torch.cat([self.weights(path) for path in self.inputs])
        return self.activate(inputs @ weights.T + self.biases(torch.arange(self.size)), self.size)

    def activate(self, sums: Tensor, count: int) -> Tensor:
        """The activations of `count` neurons, from the outputs of the rows that feed them."""
        gate, *up = sums.split(count, 1)
        return self.activation(gate) * up[0] if up else self.activation(gate)

    def cleared(self, neurons: Tensor) -> Overwrite:
        zeros = torch.zeros(len(neurons), len(matrix(self.model.projection(self.output))))
        return Overwrite(self.output, "inputs", neurons, zeros)


@dataclass(frozen=True)
class Trace:
    """What happens from the last MLP onwards in one batch, with a row for every position read."""

    inputs: Tensor
    neurons: Tensor
    logits: Tensor
    pull_back: Callable[[Tensor], Tensor]
    """Turns a gradient on the input of the output layer into a gradient on the MLP's output."""
    slopes: Tensor
    """The derivative of the logits by the output layer's values, which some models scale or cap."""


def trace(runner: Runner, mlp: LastMLP, batch: Batch, cache: LayerCache | None = None) -> Trace:
    model, head, seen = runner.model, runner.forward.output_layer, dict[str, Tensor]()
    reads = runner.tensor(batch.reads)
    assert head is not None

    def keep(name: str) -> Callable[[nn.Module, tuple[Tensor, ...]], None]:
        return lambda _, args: seen.update({name: args[0]})

    def start(name: str) -> Callable[[nn.Module, object, Tensor], Tensor]:
        return lambda _, __, out: seen.setdefault(name, out.detach().requires_grad_()).clone()

    def at_reads(states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        return rows if len(rows) == len(reads) else hooks.rows_of(rows, reads)

    with hooks.with_gradients(model), ExitStack() as stack:
        first, last = model.projection(mlp.inputs[0]), model.projection(mlp.output)
        stack.enter_context(first.register_forward_pre_hook(keep("inputs")))
        stack.enter_context(last.register_forward_pre_hook(keep("neurons")))
        stack.enter_context(last.register_forward_hook(start("output")))
        stack.enter_context(head.register_forward_hook(lambda m, args, _: keep("state")(m, args)))
        stack.enter_context(head.register_forward_hook(start("raw")))
        logits = runner.forward.logits(batch, cache)
        [slopes] = torch.autograd.grad(logits, seen["raw"], torch.ones_like(logits))

    def pull_back(gradient: Tensor) -> Tensor:
        with torch.enable_grad():
            state = at_reads(seen["state"]).float()
            value = (state * gradient.to(state)).sum()
        [found] = precision.gradients(value, [seen["output"]], model.dtype, retain_graph=True)
        return at_reads(found).to("cpu", torch.float32)

    inputs, neurons = (at_reads(seen[k].detach()).cpu().float() for k in ("inputs", "neurons"))
    return Trace(inputs, neurons, logits.detach(), pull_back, at_reads(slopes).to(logits))
