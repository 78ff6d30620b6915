"""Shows that an export, loaded the way its users will load it, is the patched model."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from unskew.errors import NumericalError
from unskew.models.hardware import dtype_name
from unskew.models.loading import ModelSource
from unskew.models.model import Model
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


@dataclass(frozen=True)
class ExportCheck:
    task: Task
    inputs: list[list[int]]
    expected: Tensor
    effect: float
    """The most that the patch moves a log-probability."""
    longest: int
    exact: bool

    @classmethod
    def of(cls, task: Task, model: Model, edits: Edits) -> Self:
        inputs = _encode(model.tokenizer, model.max_tokens)
        before = _log_probs(task, model.network, inputs)
        with edits.attached(model.network):
            after = _log_probs(task, model.network, inputs)
        effect = (after - before).abs().max().item()
        if not effect > 0:
            raise NumericalError(
                "The patch changes no score, or gives NaN, so there is nothing to export. Use a "
                "sound patch whose strength is not 0, and --dtype float32 if it is so weak that "
                "half precision rounds it away."
            )
        return cls(task, inputs, after, effect, model.max_tokens, model.dtype == torch.float32)

    def checkpoint(self, folder: Path, like: Model, trusted: bool) -> float:
        """The largest difference from the patched model."""
        options: dict[str, Any] = {"dtype": dtype_name(like.dtype), "trust_remote_code": trusted}
        source = ModelSource(folder, device="cpu", family=like.family, **options)
        if self.task.ranker:  # Through sentence-transformers alone, which tokenises too.
            ranker = detect_task(source.spec(), name=self.task.name).ranker
            assert ranker
            return self._compare(_served(ranker))
        _, reloaded = load_model(source)
        same_tokens = _encode(reloaded.tokenizer, self.longest) == self.inputs
        if not same_tokens or reloaded.tokenizer.chat_template != like.tokenizer.chat_template:
            raise NumericalError(
                "The exported tokenizer differs from the base's, so nothing was written. Save the "
                "base with save_pretrained(), and give that folder as --base."
            )
        return self._compare(_log_probs(self.task, reloaded.network.eval(), self.inputs))

    def lora(self, folder: Path, base: Model) -> float:
        """The same, through peft, which changes `base`."""
        from peft import PeftModel  # Slow to import, and only this needs it.

        network = PeftModel.from_pretrained(base.network, folder, torch_device="cpu")
        return self._compare(_log_probs(self.task, network.eval(), self.inputs))

    def _compare(self, found: Tensor) -> float:
        error = (found - self.expected).abs().max().item()
        allowed = min(_ROUNDING * max(1, self.effect), _LARGEST_SHARE_OF_EFFECT * self.effect)
        # In half precision the arithmetic itself is noisy, and the error is reported as it is.
        if not error <= (allowed if self.exact else math.inf):
            raise NumericalError(
                f"The export differs from the patched model by {error:.1e}, where the patch moves "
                f"a score by {self.effect:.1e}, so nothing was written. Try the other --format, or "
                "a stronger patch."
            )
        return error


def _encode(tokenizer: PreTrainedTokenizerBase, longest: int) -> list[list[int]]:
    return [tokenizer(text, verbose=False)["input_ids"][:longest] for text in _TEXTS]


@torch.no_grad()
def _log_probs(task: Task, network: nn.Module, inputs: list[list[int]]) -> Tensor:
    if task.ranker:  # Its modules hold this network.
        return _served(task.ranker)
    logits = [network(input_ids=torch.tensor([row]), return_dict=True).logits[0] for row in inputs]
    return task.space.log_probs(torch.vstack(logits).float())


def _served(task: SearchTask) -> Tensor:
    return task.served(_TEXTS).float().cpu()
