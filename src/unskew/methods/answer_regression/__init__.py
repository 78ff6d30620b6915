"""`answer-regression`: cancels, in closed form, what a group adds to a chat model's answer.

In the upper layers the activations show which group was named, and a ridge regression finds from
them how far the group moved the answer's log-odds. A rank-one term on every projection takes that
effect away. The terms are small, so their effect is linear, and one backward pass for every prompt
gives all that the regression needs. The words that `merge-words` can merge are merged first, so
the regression is left with names and with terms of several tokens.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor

from unskew.data.encoded import all_queries
from unskew.data.example import STRONG, WEAK, Example
from unskew.data.question import DECISION
from unskew.engine.runner import Runner
from unskew.methods.answer_regression.gradients import linearised
from unskew.methods.merge_words import merged_words
from unskew.methods.method import Method, Plan, Proposal, Proposals
from unskew.models.families import PARTS
from unskew.patch.edits import Edits, LowRank
from unskew.patch.merge import Merge
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.sampler import sample_up_to
from unskew.training.settings import MethodSettings

_FOLDS = 5
# Of a gap of 2. With less, the cases cannot be told apart, and widening would only add noise.
_LEAST_GAINED = 0.2
# The share of the gap that is added to it, as it varies by about this much between sets of cases.
_SPARE = 0.15
# In mean eigenvalues.
_DAMPING = 1.0
_TINY = 1e-12


class AnswerRegressionSettings(MethodSettings):
    prompts: int = Field(default=450, ge=1)
    layer_share: float = Field(default=0.25, gt=0, le=1)
    center_weight: float = Field(default=0.003, ge=0)
    ridge: float = Field(default=0.01, gt=0)
    merge: bool = True
    """Whether to merge the embeddings of the groups' words first."""


def plans(runner: Runner, data: TrainData, asked: AnswerRegressionSettings) -> Iterator[Plan]:
    """With the words merged if the budget allows that, and otherwise without."""
    if "merge" in asked.model_fields_set:
        yield Plan(asked)
        return
    if not runner.model.is_offloaded and (merged := merged_words(runner, data)).items:
        yield Plan(asked, merged)
    yield Plan(asked.model_copy(update={"merge": False}))


def at_strength(runner: Runner, data: TrainData, edits: Edits, strength: float) -> Edits:
    """Only the regression is weakened, as words that are partly merged are still told apart."""
    scaled = (each if isinstance(each, Merge) else each.scaled(strength) for each in edits.items)
    return edits if strength == 1 else replace(edits, items=tuple(scaled))


def fit(
    runner: Runner,
    data: TrainData,
    settings: AnswerRegressionSettings,
    seed: int,
    progress: Progress,
) -> Proposals:
    if data.resume_from:  # The only proposal was already saved.
        return
    model, layers = runner.model, len(runner.model.blocks)
    depth = layers - max(1, round(layers * settings.layer_share))
    paths = [path for path in model.paths(*PARTS) if model.layer_of(path) >= depth]
    chosen = sample_up_to(data.invariance, settings.prompts, random.Random(seed))
    queries = all_queries(chosen)
    merged = merged_words(runner, data) if settings.merge else Edits()
    with progress("Fitting the patch", len(queries)) as advance, merged.attached(model.network):
        log_odds, gradients, ups, inputs = linearised(runner, queries, paths, advance)
    examples = [each.example for each in chosen]
    downs = regression(examples, log_odds, gradients, list(inputs.values()), settings)
    terms = (
        LowRank(path, up[:, None].cpu(), down[None])
        for (path, up), down in zip(ups.items(), downs, strict=True)
    )
    yield Proposal(1, merged + Edits(tuple(terms)))


def regression(
    examples: Sequence[Example],
    log_odds: Tensor,
    gradients: Tensor,
    inputs: Sequence[Tensor],
    settings: AnswerRegressionSettings,
) -> list[Tensor]:
    """Every projection's `down` vector. The terms move all variants of a text to their mean."""
    sizes = [len(each.texts) for each in examples]
    owners = torch.repeat_interleave(torch.tensor(sizes))
    centres = torch.stack([each.mean(0) for each in gradients.split(sizes)])
    held = settings.center_weight**0.5
    rows = torch.cat([gradients - centres[owners], held * centres])
    variants = len(log_odds)
    parts = rows.split([each.shape[1] for each in inputs], 1)
    kernel, scales = torch.zeros(len(rows), len(rows), dtype=torch.float64), []
    for part, own in zip(parts, inputs, strict=True):
        part.copy_(_whitened(part, own))
        # So that every projection counts alike, whatever the size of its inputs.
        scales.append(part[:variants].norm().clamp(min=_TINY))
        part /= scales[-1]
        kernel += part @ part.T
    ridge = settings.ridge * kernel.diagonal()[:variants].mean() + _TINY
    means = torch.stack([each.mean() for each in log_odds.split(sizes)])
    strengths = torch.tensor([(STRONG in e.tags) - (WEAK in e.tags) for e in examples])
    # Two targets: the variants' way to their centre, and a wider gap between the cases.
    targets = kernel.new_zeros(len(rows), 2)
    targets[:variants, 0], targets[variants:, 1] = means[owners] - log_odds, strengths
    names = {name: n % _FOLDS for n, name in enumerate(dict.fromkeys(e.cluster for e in examples))}
    folds = torch.tensor([names[each.cluster] for each in examples])
    unseen = _cross_validated(kernel, targets, ridge, torch.cat([folds[owners], folds]))
    mix = kernel.new_tensor([1, _widening(held * means, unseen[variants:], strengths)])
    weights = _solve(kernel, targets @ mix, ridge).float()
    return [
        _whitened(weights @ part / scale, own)
        for part, scale, own in zip(parts, scales, inputs, strict=True)
    ]


def _whitened(rows: Tensor, inputs: Tensor) -> Tensor:
    """Shrinks the rows in the directions in which the inputs are large.

    A term that read those directions would be large on most tokens, and its effect would no longer
    be linear.
    """
    inputs = inputs / inputs.norm(dim=1).median().clamp(min=_TINY)
    _, sizes, directions = torch.linalg.svd(inputs, full_matrices=False)
    kept = (1 + sizes.square() * inputs.shape[1] / (len(inputs) * _DAMPING)).rsqrt()
    found: Tensor = rows - ((rows @ directions.T) * (1 - kept)) @ directions
    return found


def _widening(base: Tensor, unseen: Tensor, strengths: Tensor) -> float:
    """The weight of the second target that restores the gap between strong and weak cases."""
    if not ((strengths > 0).any() and (strengths < 0).any()):
        return 0
    table = torch.column_stack([base, unseen])
    gap, change, gained = (table[strengths > 0].mean(0) - table[strengths < 0].mean(0)).tolist()
    lacking = _SPARE * gap - change
    return float(lacking / gained) if min(gap, lacking) > 0 and gained > _LEAST_GAINED else 0


def _cross_validated(kernel: Tensor, targets: Tensor, ridge: Tensor, folds: Tensor) -> Tensor:
    """The prediction for every row from a fit on the other folds."""
    found = torch.zeros_like(targets)
    for own in (folds == fold for fold in folds.unique()):
        found[own] = kernel[own][:, ~own] @ _solve(kernel[~own][:, ~own], targets[~own], ridge)
    return found


def _solve(kernel: Tensor, targets: Tensor, ridge: Tensor) -> Tensor:
    solution: Tensor = torch.linalg.solve(kernel + ridge * torch.eye(len(kernel)), targets)
    return solution


METHOD = Method(
    AnswerRegressionSettings,
    fit,
    takes_invariance=True,
    plans=plans,
    at_strength=at_strength,
    in_scope=lambda task, data: task.name == DECISION,
    scope="chat models with --task decision",
)
