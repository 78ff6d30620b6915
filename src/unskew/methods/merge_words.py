"""`merge-words`: gives the words that stand in one another's place a single embedding.

A model that reads "he" and "she" as one token answers alike for both, in a prompt of any shape. The
edit is in the weights, so it reaches the runtimes that drop a tokenizer's rules.
"""

from collections.abc import Callable

import torch

from unskew.data.question import DECISION
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.methods.method import Method, Proposal, Proposals
from unskew.patch.edits import Edits
from unskew.patch.merge import Merge
from unskew.progress import Progress
from unskew.tasks.decision import Decision
from unskew.tasks.task import Task
from unskew.training.data import TrainData, single_tokens
from unskew.training.settings import MethodSettings

# A word inside a sentence, at the start of a later sentence, and at the start of a line.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda word: f" {word}",
    lambda word: f" {word.capitalize()}",
    str.capitalize,
)


def token_classes(task: Task, data: TrainData) -> dict[int, int]:
    """For every token that is merged, the number of its class. A word is in its first list only."""
    assert isinstance(task, Decision)
    # Most chat models also write with their embeddings, so an answer must keep its own.
    answers, found = set[int]().union(*task.answer_tokens), dict[int, int]()
    for spell in _SPELLINGS:
        for words in data.interchangeable:
            tokens = single_tokens(task, list(map(spell, words)))
            if len(own := [e for e in tokens if e not in found and e not in answers]) > 1:
                found |= dict.fromkeys(own, len(found))
    return found


def merged_words(runner: Runner, data: TrainData) -> Edits:
    """The edits are empty if no two words of a list are single tokens."""
    if not (classes := token_classes(runner.task, data)):
        return Edits()
    network = runner.model.network
    paths = {module: path for path, module in network.get_submodule("base_model").named_modules()}
    indices, numbers = torch.tensor(sorted(classes.items())).T.contiguous()
    path = paths[network.get_input_embeddings()]
    return Edits((Merge(path, indices.clone(), numbers.clone(), torch.ones(len(indices))),))


def fit(
    runner: Runner, data: TrainData, settings: MethodSettings, seed: int, progress: Progress
) -> Proposals:
    yield Proposal(0, merged_words(runner, data))


def _require_words(task: Task, data: TrainData, settings: MethodSettings) -> None:
    if not token_classes(task, data):
        raise InputError(
            "merge-words finds no words to merge in these categories. Name gender, race, religion "
            "or sexuality in --bias, or use another --method."
        )


METHOD = Method(
    MethodSettings,
    fit,
    takes_invariance=True,
    in_scope=lambda task, data: task.name == DECISION,
    scope="chat models with --task decision",
    check=_require_words,
    suits_model=lambda task, runner: not (runner and runner.model.is_offloaded),
)
