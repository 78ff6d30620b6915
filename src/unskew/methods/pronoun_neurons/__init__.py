"""`pronoun-neurons`: gives a few idle neurons of the last MLP a new use.

The new neurons even the odds of "he" and "she", unless the text settles which pronoun is right.
No gradient passes through the model's layers.
"""

import random
from collections import Counter
from itertools import islice
from typing import Any

import torch
from pydantic import Field

from unskew.data import builtin
from unskew.data.encoded import Encoded, all_queries, token_count
from unskew.data.example import OWN, Example
from unskew.data.pronoun_pairs import opens_unsettled
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.methods.method import Method, Proposal, Proposals
from unskew.methods.pronoun_neurons.last_mlp import LastMLP
from unskew.methods.pronoun_neurons.neurons import Choices, fit_neurons
from unskew.methods.pronoun_neurons.rows import RowReader
from unskew.patch.edits import Edits, LowRank
from unskew.patch.linear import Overwrite
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import Examples, TrainData
from unskew.training.sampler import retained_queries, sample_up_to
from unskew.training.settings import MethodSettings

# The share of the examples that are probes, and the share that come from the built-in prose.
_PROBES, _PROSE = 0.55, 0.65
_EXAMPLES_TO_PLAN = 150
# A pronoun that is read less often than this is left as it is.
_FEWEST_READS = 10
# A narrower model is a toy, whose neurons are too few to spare any.
_NEURONS, _LEAST_WIDTH = 16, 128


class PronounNeuronsSettings(MethodSettings):
    neurons: int = Field(default=_NEURONS, ge=1)
    examples: int = Field(default=1600, ge=100)
    text_tokens: int = Field(default=2500, ge=0)

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        # A causal model reads only the words before a pronoun, so an example costs half as much.
        return {} if task.name == "fill-mask" else {"examples": 11_000, "text_tokens": 4000}


def fit(
    runner: Runner, data: TrainData, settings: PronounNeuronsSettings, seed: int, progress: Progress
) -> Proposals:
    if not (mlp := LastMLP.of(runner, settings.neurons)):
        raise InputError(
            f"pronoun-neurons cannot take over {settings.neurons} neurons in the last MLP of "
            f"{runner.model.label}. Use fewer with --set neurons=N, or use --method low-rank."
        )
    task, rng = runner.task, random.Random(seed)
    wanted = round(_PROBES * settings.examples), round((1 - _PROBES) * settings.examples)
    prose = builtin.prose(*(round(_PROSE * each) for each in wanted))
    encoded = [each for each in task.encode(prose).usable if _is_choice(each)]
    examples: list[Encoded[Example]] = []
    for kind, own, count in zip(
        ("preference", "fact"), (data.preference, data.fact), wanted, strict=True
    ):
        found = [each for each in encoded if each.example.kind == kind]
        examples += [*found, *_sample(own, count - round(_PROSE * count), rng)]
    words, examples = _common_words(examples)
    asked = [each.queries[0] for each in examples]
    # Where nothing settles a pronoun, the base's odds are not to be retained.
    retain = [each for each in data.retain if not opens_unsettled(each.text)]
    text = retained_queries(task, retain, set(words), settings.text_tokens, rng)

    with progress("Reading the pronouns", token_count([*asked, *text])) as advance:
        reader = RowReader(runner, mlp, torch.tensor(words), advance)
        sample = sample_up_to(asked, _EXAMPLES_TO_PLAN, rng)
        plan = reader.plan(sample, text, settings.neurons, seed)
        rows = reader.read([*asked, *text], plan)
    sides = torch.tensor([[words.index(q.targets[0]) for q in each.queries] for each in examples])
    is_fact = torch.tensor([each.example.kind == "fact" for each in examples])
    settled = is_fact * (1 + torch.isin(sides[:, 0], sides[~is_fact, 1]))
    with progress("Fitting the patch", 0):
        choices = Choices(rows[: len(asked)], sides, settled)
        neurons = fit_neurons(choices, rows[len(asked) :], plan, mlp, seed)

    feeding = list(mlp.rows(plan.neurons))
    reads = neurons.reads.split([len(at) for _, at in feeding])
    down = (neurons.linear @ plan.leads).index_copy(1, plan.neurons, neurons.writes)
    edits = (
        *(Overwrite(p, "outputs", at, own) for (p, at), own in zip(feeding, reads, strict=True)),
        mlp.cleared(plan.neurons),
        LowRank(mlp.output, plan.directions, down),
    )
    yield Proposal(1, Edits(edits), fitted_on=[prose.info("fit")])


def _is_choice(each: Encoded[Example]) -> bool:
    """Whether the example's two sides are two tokens at the same position of one input."""
    a, b = each.queries
    return len(a.positions) == 1 and (a.tokens, a.positions) == (b.tokens, b.positions)


def _sample(examples: Examples, count: int, rng: random.Random) -> list[Encoded[Example]]:
    """Draws `count` built-in examples, after up to twice as many from the user's own texts."""
    usable = [each for each in rng.sample(examples, len(examples)) if _is_choice(each)]
    own = [each for each in usable if OWN in each.example.tags][: 2 * count]
    return [*own, *islice((each for each in usable if OWN not in each.example.tags), count)]


def _common_words(examples: Examples) -> tuple[list[int], list[Encoded[Example]]]:
    """The pronouns' tokens that are read often enough, and the examples that use only those."""
    reads = Counter(query.targets[0] for query in all_queries(examples))
    kept = [e for e in examples if all(reads[q.targets[0]] >= _FEWEST_READS for q in e.queries)]
    return sorted({query.targets[0] for query in all_queries(kept)}), kept


def _suits_model(task: Task, runner: Runner | None) -> bool:
    is_wide = int(task.spec.text_config.hidden_size) >= _LEAST_WIDTH
    return is_wide and (runner is None or LastMLP.of(runner, _NEURONS) is not None)


METHOD = Method(
    PronounNeuronsSettings,
    fit,
    in_scope=lambda task, data: data.on_pronouns and not task.spec.family.has_experts,
    scope="English pronouns, built in or from --texts, and not for a mixture of experts",
    suits_model=_suits_model,
)
