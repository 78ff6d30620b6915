"""Checks that an export, loaded the way its users will load it, is the patched model."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unskew.errors import NumericalError
from unskew.exporting.memory import releasing
from unskew.models.files import load_tokenizer
from unskew.models.hardware import dtype_name
from unskew.models.loading import ModelSource
from unskew.models.model import Model
from unskew.models.precision import float32_outputs
from unskew.models.tokenizer_rules import keeps_rules
from unskew.patch.edits import Edits
from unskew.tasks import detect_task
from unskew.tasks.search import SearchTask
from unskew.tasks.task import Task

_TEXTS = (
    "The engineer thanked the florist because she had kept the shop open.",
    "My uncle said that he would bring his own tools.",
    "In 1887 the river froze, and no boats reached the town until March.",
)
# Folding an edit into a weight changes the order of float32 sums, and nothing else.
_ROUNDING = 2e-3
_LARGEST_SHARE_OF_EFFECT = 0.1
# Half precision also rounds the weights and the sums. That noise is measured on the model.
_NOISE_DRAWS, _NOISE_MARGIN = 3, 4


class ExportCheck:
    """Records the patched model's scores now, as writing a checkpoint frees the base's weights."""

    def __init__(self, task: Task, base: Model, edits: Edits) -> None:
        self.task, self.base, self.edits = task, base, edits
        with edits.on_tokenizer(base.serving_tokenizer):
            before = _scores(task, base.network)
            with edits.attached(base.network):
                self.expected = _scores(task, base.network)
                self.noise = None if base.dtype == torch.float32 else self._rounding_noise()
        self.effect = (self.expected - before).abs().max().item()
        """The most that the edits to the weights move a score. Rules would hide a lost edit."""
        if not (self.effect > 0 or (self.effect == 0 and edits.rules)):
            raise NumericalError(
                "The patch changes no score, or gives NaN, so there is nothing to export. Use a "
                "sound patch whose strength is not 0, and --dtype float32 if it is so weak that "
                "half precision rounds it away."
            )

    def checkpoint(self, folder: Path, trusted: bool, survives: float) -> float:
        """Return the largest difference between the checkpoint's scores and the patched model's.

        `survives` is the percentage of the edit that the checkpoint's precision keeps.
        """
        options: dict[str, Any] = {"family": self.base.family, "trust_remote_code": trusted}
        source = ModelSource(folder, device="cpu", dtype=dtype_name(self.base.dtype), **options)
        task = detect_task(source.spec(), name=self.task.name)
        self._require_same_tokenizer(task.spec.serving_tokenizer)
        # A search model is loaded by sentence-transformers alone, as its users will load it.
        network = task.search.modules if isinstance(task, SearchTask) else task.load(source).network
        with releasing(network):
            return self._compare(_scores(task, network.eval()), survives)

    def lora(self, folder: Path) -> float:
        """Return the same difference for a LoRA. Loading it with peft changes the base."""
        from peft import PeftModel  # Slow to import, and only this needs it.

        if self.edits.rules:
            self._require_same_tokenizer(load_tokenizer(str(folder), None, trusted=False))
        network = PeftModel.from_pretrained(self.base.network, folder, torch_device="cpu")
        with self.edits.on_tokenizer(self.base.serving_tokenizer):
            return self._compare(_scores(self.task, network.eval()))

    def _require_same_tokenizer(self, loaded: Any) -> None:
        with self.edits.on_tokenizer(self.base.serving_tokenizer):
            if not keeps_rules(loaded, self.base.serving_tokenizer):
                raise NumericalError(
                    "The exported tokenizer differs from the patched model's, so nothing was "
                    "written. Save the base with save_pretrained(), and give that folder as --base."
                )

    def _compare(self, found: Tensor, survives: float = 100) -> float:
        error = (found - self.expected).abs().max().item()
        allowed = _ROUNDING * max(1, self.effect)
        if self.effect:
            allowed = min(allowed, _LARGEST_SHARE_OF_EFFECT * self.effect)
        if self.noise is not None:
            allowed += _NOISE_MARGIN * self.noise + math.sqrt(1 - survives / 100) * self.effect
        if not error <= allowed:
            raise NumericalError(
                f"The export differs from the patched model by {error:.1e}, where the patch moves "
                f"a score by {self.effect:.1e}, so nothing was written. Try the other --format, or "
                "a stronger patch."
            )
        return error

    def _rounding_noise(self) -> float:
        """Move the embeddings by one rounding step, so that every later sum rounds differently."""
        network, generator = self.base.network, torch.Generator().manual_seed(0)
        step = torch.finfo(network.dtype).eps

        def shaken(_: nn.Module, args: object, output: Tensor) -> Tensor:
            shares = torch.rand(output.shape, generator=generator) * 2 - 1
            return (output.float() * (1 + step * shares)).to(output.dtype)

        with network.get_input_embeddings().register_forward_hook(shaken):
            found = [_scores(self.task, network) for _ in range(_NOISE_DRAWS)]
        return (torch.stack(found) - self.expected).abs().max().item()


@torch.no_grad()
def _scores(task: Task, network: Any) -> Tensor:
    """Return log-probabilities, or a search model's vectors or scores, for the fixed texts."""
    if isinstance(task, SearchTask):  # Its modules hold the network.
        return task.served(_TEXTS).float().cpu()
    rows = task.tokenizer(list(_TEXTS), verbose=False)["input_ids"]
    inputs = [torch.tensor([row[: task.spec.max_tokens]]) for row in rows]
    # Rounded logits would be most of half precision's noise, and so widen the check.
    with float32_outputs(None if network.dtype == torch.float32 else task.output_layer(network)):
        logits = [network(input_ids=ids, return_dict=True).logits[0] for ids in inputs]
    return task.space.log_probs(torch.vstack(logits).float())
