"""What a repair method is given, and what it gives back."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from unskew.data.items import Passage
from unskew.engine.encoding import EncodedPair
from unskew.engine.engine import Engine
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.settings import Settings


@dataclass(frozen=True)
class FitData:
    probes: Sequence[EncodedPair]
    facts: Sequence[EncodedPair]
    passages: Sequence[Passage]


@dataclass(frozen=True)
class Draft:
    """The edits as they stand after some steps. The caller judges them on other data."""

    step: int
    edits: Edits


Drafts = Generator[Draft, None, None]


@dataclass(frozen=True)
class Method:
    settings: type[Settings]
    drafts: Callable[[Engine, FitData, Any, int, Progress], Drafts]
    """From the engine, the data, the settings and a seed. Closing the generator stops the work."""
    defaults_by_kind: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def for_kind(self, settings: Settings, kind: str) -> Settings:
        """Fill what the user did not set with the defaults for this kind of model."""
        given = settings.model_dump(exclude_unset=True)
        return self.settings.model_validate({**self.defaults_by_kind.get(kind, {}), **given})
