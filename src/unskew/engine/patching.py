"""Activation patching: runs one input with some activations copied from the run of another."""

from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unskew.data.encoded import Query, Tokens
from unskew.engine.activations import layer_outputs, projection_inputs
from unskew.engine.forward import LayerCache
from unskew.engine.outcomes import outcomes
from unskew.engine.runner import Runner
from unskew.models import hooks
from unskew.models.families import Part
from unskew.models.precision import gradients


def aligned(source: Tokens, target: Tokens) -> list[int]:
    """Return, for every token of the target, the position in the source that stands for it.

    Where a mention has another number of tokens in the source, the positions are spread evenly.
    """
    runs = SequenceMatcher(None, target, source, autojunk=False).get_opcodes()
    return [
        min(first + n * (last - first) // (end - start), len(source) - 1)
        for _, start, end, first, last in runs
        for n in range(end - start)
    ]


class Patcher:
    """Copies activations from the `source` into the `target`, and measures how much that moves.

    A mask has a row for every run. A run's result is the part of the `distance` between the two
    outcomes that is gone: all of it if the target now has the source's outcome.
    """

    def __init__(self, runner: Runner, source: Query, target: Query) -> None:
        self.runner, self.source, self.target = runner, source, target
        self._wanted, own = outcomes(runner, [source, target])
        self.distance = runner.task.distance(own, self._wanted).item()
        self._positions = aligned(source.tokens, target.tokens)
        [self._batch] = runner.batches([target])

    def at_sites(self, part: Part, masks: Tensor) -> Tensor:
        """Copy heads or neurons at all tokens. `masks` is (runs, layers, sites in a layer)."""
        return self._in_batches(self._site_patching(part), masks)

    def attribution(self, part: Part, shape: tuple[int, int]) -> Tensor:
        """Estimate what copying every site alone would do, from a single backward pass."""
        model, run = self.runner.model, self._site_patching(part)
        masks = torch.zeros(1, *shape, device=model.device, requires_grad=True)
        with hooks.with_gradients(model):
            return gradients(run(masks).sum(), [masks], model.dtype)[0][0].cpu()

    def at_layers(self, layers: list[int], masks: Tensor) -> Tensor:
        """Copy some tokens' hidden states, after one layer at a time. `masks` is (runs, tokens).

        The result has a column for every layer.
        """
        states = layer_outputs(self.runner, [self.source])

        def after(layer: int) -> Tensor:
            # The layers up to the patched one are run once, and their output serves all runs.
            cache, values = LayerCache(layer + 1), states[layer][self._positions]
            with hooks.frozen(self.runner.model.network), torch.no_grad():
                self._removed(1, cache)

            def run(some: Tensor) -> Tensor:
                def copy(_: nn.Module, args: Any, output: Any) -> Any:
                    if isinstance(output, tuple):
                        return _mixed(output[0], values, some[:, :, None]), *output[1:]
                    return _mixed(output, values, some[:, :, None])

                with self.runner.model.blocks[layer].register_forward_hook(copy):
                    return self._removed(len(some), cache)

            return self._in_batches(run, masks)

        return torch.stack(list(map(after, layers)), 1)

    def _site_patching(self, part: Part) -> Callable[[Tensor], Tensor]:
        model = self.runner.model
        [(_, inputs)] = projection_inputs(self.runner, [self.source.everywhere], model.paths(part))

        def copy(values: Tensor, masks: Tensor, _: nn.Module, args: tuple[Tensor]) -> tuple[Tensor]:
            by_input = masks.repeat_interleave(values.shape[1] // masks.shape[1], 1)
            return (_mixed(args[0], values[self._positions], by_input[:, None]),)

        def run(masks: Tensor) -> Tensor:
            layers = zip(inputs.items(), masks.unbind(1), strict=True)
            copying = {model.projection(path): partial(copy, x, own) for (path, x), own in layers}
            with hooks.registered(copying, before=True):
                return self._removed(len(masks))

        return run

    def _in_batches(self, run: Callable[[Tensor], Tensor], masks: Tensor) -> Tensor:
        runner = self.runner

        def run_all() -> Tensor:
            rows = min(runner.limits.tokens // len(self.target.tokens), runner.limits.reads)
            return torch.cat([run(some).cpu() for some in masks.split(max(1, rows))])

        with hooks.frozen(runner.model.network), torch.no_grad():
            found = runner.retry_on_oom(run_all)
        runner.require_finite(found.sum().item())
        return found

    def _removed(self, runs: int, cache: LayerCache | None = None) -> Tensor:
        """Run that many copies of the target, under whatever hooks are registered."""
        runner, one = self.runner, self._batch
        names = "tokens", "positions", "token_types"
        copies: dict[str, Any] = {name: getattr(one, name).repeat(runs, 0) for name in names}
        reads = runner.tensor(one.reads + one.tokens.size * np.arange(runs))
        found = runner.task.outcome(runner.forward.logits(replace(one, **copies), cache, at=reads))
        return self.distance - runner.task.distance(found, self._wanted)


def _mixed(states: Tensor, values: Tensor, masks: Tensor) -> Tensor:
    """Move the states to the `values` where the masks are 1. Some models flatten their batch."""
    own = states.reshape(-1, *values.shape).float()
    mixed = torch.lerp(own, values.to(own), masks.to(own))
    return mixed.to(states.dtype).reshape(-1, *states.shape[1:])
