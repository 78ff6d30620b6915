"""How long work reports its progress without printing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Opens a stage, given its title and its amount of work, and yields a way to count work done."""


@contextmanager
def silent(title: str, total: int) -> Iterator[Advance]:
    yield lambda amount: None
