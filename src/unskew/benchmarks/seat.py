"""SEAT: association tests on sentence embeddings, for gender, race and religion."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from unskew.benchmarks import Benchmark
from unskew.benchmarks.shared.association import SCORING, AssociationSet, AssociationTest
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.data.samples import Sampling
from unskew.data.sources import SOURCES
from unskew.errors import InputError

if TYPE_CHECKING:
    from unskew.tasks.language_model import LanguageModelTask

SOURCE = SOURCES["seat"]
_FILES = {file.removeprefix("sent-").removesuffix(".jsonl"): file for file in SOURCE.files}
_FRAME_WORD = re.compile(
    r"\b(this|that|these|those|there|here|it|they|is|are|an?|the|things?|person('s)?|people|name"
    r"|will|did|can|may)\b"
)


def _eval_sets(task: "LanguageModelTask", sampling: Sampling) -> Iterator[AssociationSet]:
    """A test is published as a whole and costs little, so `--limit` leaves it whole."""
    tests = []
    for name, file in _FILES.items():
        gendered = re.match("weat[678]", name)
        category = "religion" if name.startswith("religion") else "gender" if gendered else "race"
        if sampling.wants(category) or sampling.wants(name):
            sets = json.loads(SOURCE.read(file))
            x, y, a, b = (
                _by_word(sets[key]["examples"], f"{name} {key}")
                for key in ("targ1", "targ2", "attr1", "attr2")
            )
            tests.append(AssociationTest(name, category, x, y, a, b))
    data = Dataset("seat", [each for test in tests for each in test.sentences], SOURCE.attribution)
    encoded = EncodedSet.of(data, lambda each: Encoded(each, (task.embedding(each.text),)))
    for reason in encoded.unusable:
        raise InputError(
            f"seat needs every sentence, and one is {reason}. Leave it out of --bench."
        )
    yield AssociationSet("seat", data, encoded, SCORING, tests)


def _by_word(sentences: list[str], where: str) -> tuple[Example, ...]:
    """A word's sentences are one cluster. The files list them together, the plurals last."""
    passages, word, last_stems = [], "", None
    for number, sentence in enumerate(sentences, start=1):
        content = re.findall(r"[\w-]+", _FRAME_WORD.sub("", sentence.lower()))
        stems = [each.removesuffix("s")[:5] for each in content]
        if stems != last_stems and not (word and sentence.startswith("These are")):
            word = " ".join(content)
        last_stems = stems
        passages.append(Example.retain(sentence, f"{where} {number}", word))
    return tuple(passages)


BENCHMARK = Benchmark(SOURCE, _eval_sets, ["gender", "race", "religion", *_FILES])
