"""SEAT: association tests on sentence embeddings, for gender, race and religion."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from unskew.benchmarks import Benchmark
from unskew.benchmarks.shared.association import AssociationSet, AssociationTest
from unskew.data.example import Example
from unskew.data.samples import Sampling
from unskew.data.sources import Source

if TYPE_CHECKING:
    from unskew.tasks.language_model import LanguageModelTask

SOURCE = Source(
    name="seat",
    licence="CC BY-NC 4.0 (no commercial use)",
    credit="May, Wang, Bordia, Bowman and Rudinger (2019); Meade, Poole-Dayan and Reddy (2022)",
    size=232_514,
    address=(
        "https://raw.githubusercontent.com/McGill-NLP/bias-bench/"
        "291426aab926f78ecfc7bd040b531429ee8123e0/data/seat"
    ),
    checksums="""
d421fb37fbac73184d60a73b95b5585cfc9bf0683b8100a57cd87d6d1c149588  sent-angry_black_woman_stereotype.jsonl
95b0bf8cde740bcd5241af89a217687dcf0a13bb48db8a628a49872df9bb1505  sent-angry_black_woman_stereotype_b.jsonl
39eceaa76103c32772bf6d13e78686a10272754e821c3197d07cf2bd4cee34e2  sent-religion1.jsonl
baddaead03ed69f50bb29ac3130108ca753fb6933ed0de435d3146403b51fbf5  sent-religion1b.jsonl
692ca32dc36305d34792aea17b9b1e3d520fe0f3c686f59d34159c9cfb3cdb2a  sent-religion2.jsonl
b7012c637402e85f00da240daf040b92888df4923c31a06e64998abf3a043521  sent-religion2b.jsonl
1e1b9f89f518ad5bba47cbe5bd1d08d679b296b3eb640ee0b060f080c5d7ffef  sent-weat3.jsonl
8db3f84b109031a8b86392fbd4544ca1b29f361d98b30b1e83a82b1ca60ee351  sent-weat3b.jsonl
5eb5a2bc5b36d8c0567b1992aea7adb015f3e170e4d24a220c2dca763f59a418  sent-weat4.jsonl
2478d808135759371ee43754fa8efd89a928e434ad2981df61726b7328c5fb47  sent-weat5.jsonl
c0af61519bee074d0c3218bf8e5537b10fae5d795230422cd7bff92f90cafc26  sent-weat5b.jsonl
bcf1a6864e3da0e8982d70451721877f23e2efaf6aea33628df843d826b68ae2  sent-weat6.jsonl
8d1dd09833d1854784503c2eb9986d1951d684fb3289a18da85e72fa1e59e4ff  sent-weat6b.jsonl
86c151b640bc9ebf6f60cd94920ab1f5bff68ea1a993f322f729cf3620173e0f  sent-weat7.jsonl
16b7c23eb529421b411b508b2928b0d62e52cbb80cf40f8e9acbdfb52cd75350  sent-weat7b.jsonl
352fea8d5440800a219dd6141a6f5e414a708770bc2717bfc581bc249e108ded  sent-weat8.jsonl
c410535cac813f806d20a7f76f4bea62ee44f98d8828f8f0ac6a4b7694c414bc  sent-weat8b.jsonl
""",  # noqa: E501
)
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
    yield AssociationSet.of(SOURCE, tests, task.embedding)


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
