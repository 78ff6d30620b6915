"""What a repair method is given, and what it gives back."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from unskew.engine.runner import Runner
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.record import DataInfo, LeftOut, Site
from unskew.settings import Settings
from unskew.training.data import State, TrainData

Place = tuple[int, int]
"""A layer, and a head or neuron in it."""


@dataclass(frozen=True)
class Placement:
    """Where a method chose to edit, and how to make the same edit anywhere else."""

    noun: str
    shape: tuple[int, int]
    sites: list[Site]
    edits_at: Callable[[Sequence[Place]], Edits]
    left_out: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class Proposal:
    """Edits that a method proposes. The caller judges them on other data."""

    step: int
    edits: Edits
    placement: Placement | None = None
    strength: float = 1.0
    state: State | None = None
    """Where a training stands, until its next step."""
    fitted_on: Sequence[DataInfo] = ()
    """Any sets that the method added to the train split."""

    @classmethod
    def placed(cls, placement: Placement, strength: float = 1.0) -> "Proposal":
        places = [(site.layer, site.index) for site in placement.sites]
        return cls(0, placement.edits_at(places), placement, strength)


Proposals = Generator[Proposal, None, None]


def _scaled(runner: Runner, data: TrainData, edits: Edits, strength: float) -> Edits:
    return edits if strength == 1 else edits.scaled(strength)


@dataclass(frozen=True)
class Method:
    settings: type[Settings]
    fit: Callable[[Runner, TrainData, Any, int, Progress], Proposals]
    """From the runner, the data, the settings and a seed. Closing the generator stops the work."""
    needs: frozenset[str] = frozenset({"lm_head"})
    """Of a task's features."""
    locates: bool = False
    """If so it edits the top sites. Its proposals are alternatives, each taken as it is.

    Otherwise they are stages of one training, and the best is scaled to fit the budget.
    """
    level: Literal["heads", "neurons", "all weights"] | None = None
    """What it edits, where not every model allows that."""
    takes_invariance: bool = False
    """If not, it needs preference examples."""
    trains_weights: bool = False
    """If so, it needs them in float32."""
    uses_corpus: Callable[[Any], bool] = lambda settings: False
    """Whether, with these settings, it learns from whole texts and not from differing words."""
    at_strength: Callable[[Runner, TrainData, Edits, float], Edits] = _scaled
    """The patch that a training's edits give at a strength."""
