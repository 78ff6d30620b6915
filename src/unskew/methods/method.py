"""What a repair method is given, and what it gives back."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from unskew.engine.runner import Runner
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.record import DataInfo, LeftOut, Site
from unskew.tasks.task import Task
from unskew.training.data import State, TrainData
from unskew.training.settings import MethodSettings

Place = tuple[int, int]
"""A layer, and the index of a head or neuron in that layer."""


@dataclass(frozen=True)
class Placement:
    """The sites that a method chose to edit, and how to make the same edit at other sites."""

    noun: str
    """What a site is: "head" or "neuron"."""
    shape: tuple[int, int]
    """The number of layers, and the number of sites in a layer."""
    sites: list[Site]
    edits_at: Callable[[Sequence[Place]], Edits]
    left_out: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class Proposal:
    """Edits that a method proposes. The caller judges them on the validation split."""

    step: int
    edits: Edits
    placement: Placement | None = None
    strength: float = 1.0
    state: State | None = None
    """The state from which a training can resume. It is valid until the next training step."""
    fitted_on: Sequence[DataInfo] = ()
    """Data sets that the method added to the train split."""

    @classmethod
    def placed(cls, placement: Placement, strength: float = 1.0) -> "Proposal":
        places = [(site.layer, site.index) for site in placement.sites]
        return cls(0, placement.edits_at(places), placement, strength)


Proposals = Generator[Proposal, None, None]


class Plan(NamedTuple):
    """One way to run a method. The first plan that fits the budget is kept."""

    settings: MethodSettings
    untrained: Edits | None = None
    """The part of the patch that needs no training. If it is over budget, nothing is trained."""


def _one_plan(runner: Runner, data: TrainData, asked: MethodSettings) -> Iterable[Plan]:
    return [Plan(asked.with_defaults(runner.task, data))]


def _scaled(runner: Runner, data: TrainData, edits: Edits, strength: float) -> Edits:
    return edits if strength == 1 else edits.scaled(strength)


@dataclass(frozen=True)
class Method:
    settings: type[MethodSettings]
    fit: Callable[[Runner, TrainData, Any, int, Progress], Proposals]
    """Takes the runner, the data, the settings and a seed. Closing the generator stops the work."""
    needs: frozenset[str] = frozenset({"lm_head"})
    """The features that the task must have."""
    locates: bool = False
    """Whether the method edits the top sites. If so, its proposals are alternatives.

    Otherwise the proposals are stages of one training, and the best is scaled to fit the budget.
    """
    level: Literal["heads", "neurons", "all weights"] | None = None
    """What the method edits, if some architectures do not allow that."""
    takes_invariance: bool = False
    """Whether invariance examples are enough. If not, the method needs preference examples."""
    trains_weights: bool = False
    """Whether the method trains the model's own weights, which must then be in float32."""
    uses_corpus: Callable[[Any, Task], bool] = lambda settings, task: False
    """Whether, with these settings, the method learns from whole texts by language modeling."""
    plans: Callable[[Runner, TrainData, Any], Iterable[Plan]] = _one_plan
    """Gives the plans for a user's settings, from the most thorough to the least costly."""
    at_strength: Callable[[Runner, TrainData, Edits, float], Edits] = _scaled
    """Gives the patch for a training's edits at a strength."""
    in_scope: Callable[[Task, TrainData], bool] = lambda task, data: True
    """Whether the method can run on this task and data at all."""
    scope: str = ""
    """The same in words, to complete the message "NAME is only for ..."."""
    check: Callable[[Task, TrainData, Any], None] = lambda task, data, settings: None
    """Raises InputError if anything else keeps the method from running. It needs no weights."""
    suits_model: Callable[[Task, Runner | None], bool] = lambda task, runner: True
    """Whether to run the method without being asked to. There is no runner before loading."""
