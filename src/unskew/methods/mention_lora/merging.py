"""A start for the variants of texts: words that differ only in their group get one embedding.

No forward pass is needed, and variants in such words become the same input. What is left for
training is terms of several tokens, words with other senses, and terms that no list has.
"""

from collections import Counter
from collections.abc import Sequence

import torch

from unskew.engine.runner import Runner
from unskew.patch.merge import Merge
from unskew.tasks.task import Task
from unskew.training.data import TrainData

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
    """Of the words that are one token: inside a sentence, and at the start of a text."""
    capitalised = [word[0].upper() + word[1:] for word in words]
    spellings = [f" {word}" for word in (*words, *capitalised)], capitalised
    special = set(task.tokenizer.all_special_ids)
    return [
        list(
            dict.fromkeys(t[0] for t in task.tokenize(each) if len(t) == 1 and t[0] not in special)
        )
        for each in spellings
    ]
