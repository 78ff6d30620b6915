"""What a repair method is given, and what it gives back."""

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from unskew.data.items import Passage
from unskew.engine.encoding import EncodedPair
from unskew.engine.engine import Engine
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.record import LeftOut, Site
from unskew.settings import Settings

Place = tuple[int, int]
"""A layer, and a head or neuron in it."""

T = TypeVar("T")


@dataclass(frozen=True)
class FitData:
    probes: Sequence[EncodedPair]
    facts: Sequence[EncodedPair]
    passages: Sequence[Passage]
    prompts: Sequence[EncodedPair] = ()
    source: str = ""
    _evidence: dict[Hashable, Any] = field(default_factory=dict)

    def evidence(self, key: Hashable, gather: Callable[[], T]) -> T:
        """Gathered once for each key, so that a sweep repeats only a method's cheap step."""
        if key not in self._evidence:
            self._evidence[key] = gather()
        found: T = self._evidence[key]
        return found


@dataclass(frozen=True)
class Placement:
    """Where a method chose to edit, and how to make the same edit anywhere else."""

    noun: str
    shape: tuple[int, int]
    sites: list[Site]
    edits_at: Callable[[Sequence[Place]], Edits]
    left_out: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class Draft:
    """Edits that a method proposes. The caller judges them on other data."""

    step: int
    edits: Edits
    placement: Placement | None = None
    label: str | None = None

    @classmethod
    def placed(cls, placement: Placement, label: str | None = None) -> "Draft":
        places = [(site.layer, site.index) for site in placement.sites]
        return cls(0, placement.edits_at(places), placement, label)


Drafts = Generator[Draft, None, None]


@dataclass(frozen=True)
class Method:
    settings: type[Settings]
    drafts: Callable[[Engine, FitData, Any, int, Progress], Drafts]
    """From the engine, the data, the settings and a seed. Closing the generator stops the work."""
    defaults_by_kind: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    locates: bool = False
    """If so it edits the top sites. Its drafts are alternatives, each taken as it is or not at all.

    Otherwise they are stages of one training, and the best is scaled to fit the budget.
    """
    takes_prompts: bool = False

    def for_kind(self, settings: Settings, kind: str) -> Settings:
        """Fill what the user did not set with the defaults for this kind of model."""
        given = settings.model_dump(exclude_unset=True)
        return self.settings.model_validate({**self.defaults_by_kind.get(kind, {}), **given})
