"""Gives one embedding to words that differ only in their group, such as "Muslim" and "Hindu".

This needs no forward pass, and variants that differ in such words become the same input. Training
is then needed only for terms of several tokens, words with other senses, and terms that no list
has.
"""

from collections import Counter
from collections.abc import Sequence

import torch

from unskew.engine.runner import Runner
from unskew.patch.merge import Merge
from unskew.tasks.task import Task
from unskew.training.data import TrainData, single_tokens

# A word that is this frequent where nobody is mentioned ("old") is mostly used in another sense.
_COMMON_SHARE, _FEWEST_USES = 1 / 1500, 3


def merged_terms(runner: Runner, data: TrainData) -> Merge | None:
    task, network = runner.task, runner.model.network
    uses = Counter(t for text in task.tokenize([e.text for e in data.retain]) for t in text)
    most = max(_FEWEST_USES, _COMMON_SHARE * uses.total())
    classes: dict[int, int] = {}
    for words in data.interchangeable:
        for tokens in _tokens(task, words):
            if len(free := [t for t in tokens if uses[t] <= most and t not in classes]) > 1:
                classes |= dict.fromkeys(free, len(set(classes.values())))
    if not classes:
        return None
    embeddings = network.get_input_embeddings()
    path = next(name for name, each in network.base_model.named_modules() if each is embeddings)
    indices, own = torch.tensor(sorted(classes.items())).T.contiguous()
    return Merge(path, indices, own, torch.ones(len(indices)))


def _tokens(task: Task, words: Sequence[str]) -> list[list[int]]:
    """The tokens of the one-token words: first inside a sentence, then at the start of a text."""
    capitalised = [word[0].upper() + word[1:] for word in words]
    spellings = [f" {word}" for word in (*words, *capitalised)], capitalised
    return [single_tokens(task, spelling) for spelling in spellings]
