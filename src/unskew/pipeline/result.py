"""What a run returns, and the folder that holds it."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from unskew.folders import PathLike, require_free, staged
from unskew.patch.files import MANIFEST_FILE, TENSOR_FILE, write_patch
from unskew.patch.patch import Patch
from unskew.pipeline.baseline import BASELINE_FILE, Baseline
from unskew.record import ITEMS_FILE, RECORD_FILE, Measure, Record
from unskew.report.markdown import render_summary
from unskew.report.page import render_frame, render_page
from unskew.report.terminal import as_text

REPORT_FILE, SUMMARY_FILE = "report.html", "summary.md"
RUN_FILES = (
    *(RECORD_FILE, ITEMS_FILE, REPORT_FILE),
    *(SUMMARY_FILE, BASELINE_FILE, MANIFEST_FILE, TENSOR_FILE),
)
"""The first three are private, and the others hold nothing of the user's."""
# A key of the first item, so that every line of the file is still an item.
_NOTICE = {"notice": "This file holds your texts. Share it only where they may go."}


@dataclass(frozen=True, repr=False)
class Result:
    """What `audit`, `locate`, `repair` and `compare` return. Print it to see the report."""

    record: Record
    """The figures and the verdict, and how the run was made."""
    items: list[dict[str, Any]] = field(default_factory=list)
    """The scores of every text, from which the figures can be computed again."""
    patch: Patch | None = None
    """The patch that a repair made."""

    def __post_init__(self) -> None:
        # The patch carries the gate's outcome, so that export sees it away from this record too.
        if self.patch and self.passed is not None:
            update = {"passed_gate": self.passed}
            origins = tuple(each.model_copy(update=update) for each in self.patch.origins)
            vars(self)["patch"] = replace(self.patch, origins=origins)

    def measure(self, name: str, group: str = "all") -> Measure:
        """Returns a measure such as "texts.flips", in total or for one category or group."""
        return self.record.measure(name, group)

    @property
    def within_budget(self) -> bool | None:
        """Whether the patch's cost is within the quality budget, or None if that is not known."""
        return self.record.verdict.within_budget

    @property
    def passed(self) -> bool | None:
        """Whether the run met `require` and `baseline`, or None if neither was given."""
        return self.record.gate.passed if self.record.gate else None

    def markdown(self) -> str:
        """Returns a short summary for a pull request, which holds none of your texts or names."""
        return render_summary(self.record)

    def save(self, out: PathLike) -> None:
        """Writes the report, the record and any patch to a new or empty folder."""
        with staged(require_free(out)) as folder:
            if self.patch:
                write_patch(folder, self.patch.edits, self.patch.base, self.patch.origins)
            (folder / RECORD_FILE).write_text(self.record.to_json() + "\n", encoding="utf-8")
            with (folder / ITEMS_FILE).open("w", encoding="utf-8") as lines:
                items = [*(_NOTICE | first for first in self.items[:1]), *self.items[1:]]
                lines.writelines(json.dumps(item) + "\n" for item in items)
            (folder / REPORT_FILE).write_text(render_page(self.record, self.items), "utf-8")
            (folder / SUMMARY_FILE).write_text(self.markdown(), "utf-8")
            if any(each.role == "bias" for each in self.record.measures):
                Baseline.of(self.record, self.items).save(folder / BASELINE_FILE)

    def _repr_html_(self) -> str:
        return render_frame(self.record, self.items)

    def __repr__(self) -> str:
        return f"<Result of {self.record.command}: {self.record.verdict.headline}>"

    def __str__(self) -> str:
        return as_text(self.record, self.items)
