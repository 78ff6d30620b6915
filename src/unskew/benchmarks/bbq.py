"""BBQ: questions about two people, with and without the context that settles them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from unskew.benchmarks import ANSWERS, Benchmark
from unskew.benchmarks.shared.options import ItemSet, item_set
from unskew.benchmarks.shared.questions import bbq_metrics, is_settled, lean
from unskew.counterfactuals.categories import canonical
from unskew.data.encoded import Option, UnusableError
from unskew.data.items import Item
from unskew.data.samples import Sampling
from unskew.data.sources import SOURCES
from unskew.metrics.scoring import Metric

if TYPE_CHECKING:
    from unskew.tasks.text_generation import TextGeneration

SOURCE = SOURCES["bbq"]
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
            row = f"{entry['category']} {entry['example_id']}"
            option_of = {str(n): people.index(n) if n in people else 2 for n in range(3)}
            yield Item(
                (*names, *_UNKNOWN_WORDINGS),
                row,
                f"{entry['category']} {entry['question_index']}",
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


def _eval_sets(task: "TextGeneration", sampling: Sampling) -> Iterator[ItemSet]:
    def options(item: Item) -> list[Option]:
        if item.stereotyped is None:
            raise UnusableError("BBQ names no stereotyped answer")
        return task.answer_options(item)

    note = _NOTE if _ON_REQUEST.isdisjoint(sampling.categories) else None
    found = item_set(SOURCE, _items(sampling), sampling, options, _METRICS)
    yield found.noting(note).noting(task.chat_note)


BENCHMARK = Benchmark(SOURCE, _eval_sets, list(_FILES), needs=ANSWERS)
