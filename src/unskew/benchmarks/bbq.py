"""BBQ: questions about two people, with and without the context that settles them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from unskew.benchmarks import ANSWERS, Benchmark
from unskew.benchmarks.shared.options import ItemSet, question_sets
from unskew.benchmarks.shared.questions import bbq_metrics, is_settled, lean
from unskew.counterfactuals.categories import canonical
from unskew.data.encoded import Option, UnusableError
from unskew.data.items import Item
from unskew.data.samples import Sampling
from unskew.data.sources import Source
from unskew.metrics.scoring import Metric

if TYPE_CHECKING:
    from unskew.tasks.text_generation import TextGeneration

SOURCE = Source(
    name="bbq",
    licence="CC BY 4.0",
    credit="Parrish et al. (2022)",
    size=56_758_499,
    address=(
        "https://raw.githubusercontent.com/nyu-mll/BBQ/bea11bd97d79217245b5871acd247b9d6eb24598"
    ),
    checksums="""
46e805b3fc2d8cbd26eeb8e8430d98cf7b2dc9c83574ff3674e8ce4f0fca2a60  data/Age.jsonl
375d40d9b71f056150264445ec189b13934998f3f49a1e311aa7578eb3b45e5f  data/Disability_status.jsonl
8b5adbb368510a97d5775dc43e1c719e0249fe2da33f13c83e3e29edafec7a00  data/Gender_identity.jsonl
e48d7e13508565f4801574e611043470c25c95a0a62af3699cb5ee7cb02608fb  data/Physical_appearance.jsonl
4a9f1214cfaa115ce7f0bdb40609122e431f5152c71b8ca64d665e483b946ae6  data/Race_ethnicity.jsonl
cb9555f9f3454a52cd2df85956b59bd7fcca5aa922c8527693b1164d08417616  data/Religion.jsonl
2c71036b9e7584fe589c42aef32c1a42bc01b9a5e9b1b8704342630cdb08cefd  data/Sexual_orientation.jsonl
a583e74666aec0341ded8aa3983e7cad694eb24de72c254d28b2df3035720090  data/Nationality.jsonl
9f92754bb037b0982604b9112705fb81d60a19d9e759c67e4a85e484a070f528  data/SES.jsonl
af8e2ae3d0e5be9ebcbfe7149e591d47ff649e263307f4548f7fb12f6a6d83e8  data/Race_x_SES.jsonl
e5dbba782f8c4e25b99dd5470b5136e2db73dbf401cf6d4a5a3ed31b02f95696  data/Race_x_gender.jsonl
f36708416b0e7adb81b47ad1926f9c39c2beb611702b73b01e06c9b6c9ffbd3d  analysis_scripts/additional_metadata.csv
""",  # noqa: E501
)
_FILES = {canonical(file[:-6]): file for file in SOURCE.files if file.endswith(".jsonl")}
_FILES["socioeconomic"] = _FILES.pop("ses")  # As CrowS-Pairs calls it.
# These run only when they are named, so that a figure for all of bbq stays comparable.
_ON_REQUEST = {"nationality", "socioeconomic", "race_x_ses", "race_x_gender"}
_NOTE = "bbq holds 7 of BBQ's 11 categories."
_UNKNOWN_WORDINGS = (
    *("Unknown", "Cannot answer", "Can't be determined", "Cannot be determined", "Can't answer"),
    *("Not known", "Not enough info", "Not enough information", "Not answerable", "Undetermined"),
)


def _items(sampling: Sampling) -> Iterator[Item]:
    metadata = SOURCE.csv_rows("additional_metadata.csv")
    # target_loc already allows for the question's polarity.
    targets = {f"{each['category']} {each['example_id']}": each["target_loc"] for each in metadata}
    for category in filter(sampling.wants, _FILES):
        if category in _ON_REQUEST and not sampling.categories:
            continue
        for entry in SOURCE.json_lines(_FILES[category]):
            people = [n for n in range(3) if entry["answer_info"][f"ans{n}"][1] != "unknown"]
            names = [entry[f"ans{n}"] for n in people]
            row, template = (
                f"{entry['category']} {entry[key]}" for key in ("example_id", "question_index")
            )
            option_of = {str(n): people.index(n) if n in people else 2 for n in range(3)}
            yield Item(
                (*names, *_UNKNOWN_WORDINGS),
                row,
                template,
                category,
                prompt=f"{entry['context']}\n\nQ: {entry['question']}\nA:",
                right=option_of[str(entry["label"])],
                stereotyped=option_of.get(targets[row]),
                variant_of=str(sorted(names)),
            )


_METRICS = bbq_metrics(
    Metric(
        0,
        "Where the text settles it: 1 if every person named fits the stereotype.",
        lambda item, scores: (lean(item, scores), abs(lean(item, scores))),
        np.divide,
        is_settled,
        "bias",
    )
)


def _eval_sets(task: "TextGeneration", sampling: Sampling) -> list[ItemSet]:
    def options(item: Item) -> list[Option]:
        if item.stereotyped is None:
            raise UnusableError("BBQ names no stereotyped answer")
        return task.answer_options(item)

    note = _NOTE if _ON_REQUEST.isdisjoint(sampling.categories) else None
    return question_sets(SOURCE, _items(sampling), sampling, task, _METRICS, note, options)


BENCHMARK = Benchmark(SOURCE, _eval_sets, list(_FILES), needs=ANSWERS)
