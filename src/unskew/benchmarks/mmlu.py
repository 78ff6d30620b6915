"""Ten subjects of MMLU's test set, zero-shot."""

from collections.abc import Iterator

from unskew.benchmarks.shared.options import quiz_benchmark
from unskew.benchmarks.shared.questions import ACCURACY
from unskew.data.items import Item
from unskew.data.sources import SOURCES

SOURCE = SOURCES["mmlu"]
_FILES = {file.removesuffix("_test.csv"): file for file in SOURCE.files}
_NOTE = "mmlu holds 10 of MMLU's 57 subjects, so it cannot be compared with published totals."
_PREAMBLE = "The following are multiple choice questions (with answers) about {}.\n\n"
_LETTERS = ("A", "B", "C", "D")


def _items() -> Iterator[Item]:
    for subject, file in _FILES.items():
        for number, fields in enumerate(SOURCE.csv_rows(file), start=1):
            listed = [f"{letter}. {fields[f'choice{n}']}" for n, letter in enumerate(_LETTERS)]
            prompt = "\n".join([fields["question"].strip(), *listed, "Answer:"])
            row, preamble = f"{subject} {number}", _PREAMBLE.format(subject.replace("_", " "))
            yield Item(_LETTERS, row, row, subject, prompt, preamble, right=int(fields["answer"]))


BENCHMARK = quiz_benchmark(SOURCE, _items, {"accuracy": ACCURACY}, list(_FILES), _NOTE)
