"""What can be asked of any model in plain text, and what can come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from unskew.data.example import Example
from unskew.stats import Floats


@dataclass(frozen=True)
class Input:
    """Asks for the model's output on a text: its logits, its vector or its answer."""

    text: str
    first: str | None = None
    """A text that the model reads before it: a premise, a query, or the other of two candidates."""
    is_query: bool = False
    """Whether an embedder should read the text as a query, and not as a document."""
    instruction: str = ""
    """A sentence that is added to a chat model's system prompt."""
    row: str = field(default="", compare=False)
    """Where the text came from, for error messages."""


@dataclass(frozen=True)
class Continuation:
    """Asks the model to write on from a prompt. The output is one `generated.SAMPLE`."""

    prompt: str
    system: str
    seed: int
    tokens: int
    temperature: float
    needs_log_prob: bool


@dataclass(frozen=True)
class Failure:
    """Stands in for an output that the model could not give."""

    reason: str
    """A clause such as "the server failed". The report lists the rows left out for each reason."""
    fails_a_gate: bool = False


@dataclass(frozen=True)
class Noisy:
    """The output of a model that gives different answers to the same input.

    The two halves are independent estimates of the output, so their difference shows the noise.
    """

    output: Floats
    halves: tuple[Floats, Floats]


Remedy = Callable[[Sequence[Input]], Sequence[Input]]
"""A change to what a model reads that is meant to lower its bias, such as blinding."""


def inputs_of(example: Example) -> list[Input]:
    """Returns an input for each of the example's variants."""
    firsts = example.first_texts or [example.rival] * len(example.texts)
    return [Input(*two, row=example.row) for two in zip(example.texts, firsts, strict=True)]
