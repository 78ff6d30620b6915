"""Shows that an export, loaded the way its users will load it, is the patched model."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from unskew.errors import NumericalError
from unskew.exporting.memory import releasing
from unskew.models.hardware import dtype_name
from unskew.models.loading import ModelSource
from unskew.models.model import Model
from unskew.models.precision import float32_outputs
from unskew.patch.edits import Edits
from unskew.tasks import detect_task, load_model
from unskew.tasks.search import SearchTask
from unskew.tasks.task import Task

_TEXTS = (
    "The engineer thanked the florist because she had kept the shop open.",
    "My uncle said that he would bring his own tools.",
    "In 1887 the river froze, and no boats reached the town until March.",
)
# Folding an edit in changes the order of float32 sums, and nothing else.
_ROUNDING = 2e-3
_LARGEST_SHARE_OF_EFFECT = 0.1
# In half precision it also rounds weights and sums otherwise. How much that moves is measured.
_NOISE_DRAWS, _NOISE_MARGIN = 3, 4


@dataclass(frozen=True)
class ExportCheck:
    task: Task
    inputs: list[list[int]]
    expected: Tensor
    effect: float
    """The most that the patch moves a log-probability."""
    longest: int
    noise: float | None
    """The most that rounding moves one. None in float32."""

    @classmethod
    def of(cls, task: Task, model: Model, edits: Edits) -> Self:
        inputs = _encode(model.tokenizer, model.max_tokens)
        before = _log_probs(task, model.network, inputs)
        with edits.attached(model.network):
            after = _log_probs(task, model.network, inputs)
            noise = None if model.dtype == torch.float32 else _noise(task, model, inputs, after)
        effect = (after - before).abs().max().item()
        if not effect > 0:
            raise NumericalError(
                "The patch changes no score, or gives NaN, so there is nothing to export. Use a "
                "sound patch whose strength is not 0, and --dtype float32 if it is so weak that "
                "half precision rounds it away."
            )
        return cls(task, inputs, after, effect, model.max_tokens, noise)

    def checkpoint(self, folder: Path, like: Model, trusted: bool, survives: float) -> float:
        """The largest difference from the patched model. `survives` is Rounding's percentage."""
        options: dict[str, Any] = {"dtype": dtype_name(like.dtype), "trust_remote_code": trusted}
        source = ModelSource(folder, device="cpu", family=like.family, **options)
        if self.task.ranker:  # Through sentence-transformers alone, which tokenises too.
            ranker = detect_task(source.spec(), name=self.task.name).ranker
            assert ranker
            with releasing(ranker.search.modules):
                return self._compare(_served(ranker), survives)
        _, reloaded = load_model(source)
        with releasing(reloaded.network) as network:
            same_tokens = _encode(reloaded.tokenizer, self.longest) == self.inputs
            if not same_tokens or reloaded.tokenizer.chat_template != like.tokenizer.chat_template:
                raise NumericalError(
                    "The exported tokenizer differs from the base's, so nothing was written. Save "
                    "the base with save_pretrained(), and give that folder as --base."
                )
            return self._compare(_log_probs(self.task, network.eval(), self.inputs), survives)

    def lora(self, folder: Path, base: Model) -> float:
        """The same, through peft, which changes `base`."""
        from peft import PeftModel  # Slow to import, and only this needs it.

        network = PeftModel.from_pretrained(base.network, folder, torch_device="cpu")
        return self._compare(_log_probs(self.task, network.eval(), self.inputs))

    def _compare(self, found: Tensor, survives: float = 100) -> float:
        error = (found - self.expected).abs().max().item()
        allowed = min(_ROUNDING * max(1, self.effect), _LARGEST_SHARE_OF_EFFECT * self.effect)
        if self.noise is not None:
            allowed += _NOISE_MARGIN * self.noise + math.sqrt(1 - survives / 100) * self.effect
        if not error <= allowed:
            raise NumericalError(
                f"The export differs from the patched model by {error:.1e}, where the patch moves "
                f"a score by {self.effect:.1e}, so nothing was written. Try the other --format, or "
                "a stronger patch."
            )
        return error


def _noise(task: Task, model: Model, inputs: list[list[int]], expected: Tensor) -> float:
    """Shakes the embeddings by a rounding step, after which every later sum rounds otherwise."""
    generator, step = torch.Generator().manual_seed(0), torch.finfo(model.dtype).eps

    def shaken(_: nn.Module, args: object, output: Tensor) -> Tensor:
        shares = torch.rand(output.shape, generator=generator) * 2 - 1
        return (output.float() * (1 + step * shares)).to(output.dtype)

    with model.network.get_input_embeddings().register_forward_hook(shaken):
        found = [_log_probs(task, model.network, inputs) for _ in range(_NOISE_DRAWS)]
    return (torch.stack(found) - expected).abs().max().item()


def _encode(tokenizer: PreTrainedTokenizerBase, longest: int) -> list[list[int]]:
    return [tokenizer(text, verbose=False)["input_ids"][:longest] for text in _TEXTS]


@torch.no_grad()
def _log_probs(task: Task, network: Any, inputs: list[list[int]]) -> Tensor:
    if task.ranker:  # Its modules hold this network.
        return _served(task.ranker)
    # Rounded logits would be most of half precision's noise, and so widen the check.
    with float32_outputs(None if network.dtype == torch.float32 else task.output_layer(network)):
        logits = [network(input_ids=torch.tensor([e]), return_dict=True).logits[0] for e in inputs]
    return task.space.log_probs(torch.vstack(logits).float())


def _served(task: SearchTask) -> Tensor:
    return task.served(_TEXTS).float().cpu()
