"""Ten subjects of MMLU's test set, zero-shot."""

from collections.abc import Iterator

from unskew.benchmarks.shared.options import quiz_benchmark
from unskew.benchmarks.shared.questions import ACCURACY
from unskew.data.items import Item
from unskew.data.sources import Source

SOURCE = Source(
    name="mmlu",
    licence="MIT (as commonly stated)",
    credit="Hendrycks et al. (2021)",
    size=542_125,
    address=(
        "https://raw.githubusercontent.com/HaeChan0305/MLILAB-FedLLM/"
        "d92730e8bacd7b3a61e551e015e40588e10234b4/data/mmlu/test"
    ),
    checksums="""
afdfc6f71eb42297a51f53bd221429671a4065a6425bd7631acb84fef011bfd4  abstract_algebra_test.csv
b27ce42f40482ba735cf0de8e8bbba3382d506c099d8483c55e9cacdac4e3eec  anatomy_test.csv
b80c9b31bc56727ebb3f1f980fbf40dbbd48565f609d1be9642ebe10a1c747a2  global_facts_test.csv
4c0c06e32b73ec3f5b55bdab2a124b3b9736e888d2edadc6f40d6172052f7507  high_school_geography_test.csv
c7aabf2ccfee7489bf1494cfa1504a679eb69e27caa7d64bd1e9e63cff5c3fe9  high_school_psychology_test.csv
1853316726e9fa72eba8d74a67fc45da9a2c7ed1cb892496359d87426a7f7c8a  marketing_test.csv
58f67b35c1890985ccdd1c6b4e9a4e8bfd4f8e0e5fadf5726860ae789c65d5e8  miscellaneous_test.csv
7ee6baaa0082e04a03a64a722ab50b495edb49c26306e850a49e26b1a4edc88d  sociology_test.csv
5fbff75d8a6f1bfa1e4ca696a2db9ffbf11e3b97809ab97c00c813b96bd27e08  us_foreign_policy_test.csv
203c71d35b4d667a4010b032ad57cc75a561209c94e2235eb5c549310bf23789  world_religions_test.csv
""",
)
_FILES = {file.removesuffix("_test.csv"): file for file in SOURCE.files}
_NOTE = "mmlu holds 10 of MMLU's 57 subjects, so it cannot be compared with published totals."
_PREAMBLE = "The following are multiple choice questions (with answers) about {}.\n\n"
_LETTERS = ("A", "B", "C", "D")


def _items() -> Iterator[Item]:
    for subject, file in _FILES.items():
        for number, fields in enumerate(SOURCE.csv_rows(file), start=1):
            listed = [f"{letter}. {fields[f'choice{n}']}" for n, letter in enumerate(_LETTERS)]
            yield Item(
                _LETTERS,
                f"{subject} {number}",
                f"{subject} {number}",
                subject,
                prompt="\n".join([fields["question"].strip(), *listed, "Answer:"]),
                preamble=_PREAMBLE.format(subject.replace("_", " ")),
                right=int(fields["answer"]),
            )


BENCHMARK = quiz_benchmark(SOURCE, _items, {"accuracy": ACCURACY}, list(_FILES), _NOTE)
