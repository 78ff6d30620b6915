"""What a run did not measure, so that a reviewer need not work it out."""

from collections.abc import Iterator

from unskew.data.categories import STANDARD, canonical
from unskew.record import Record


def not_measured(record: Record) -> Iterator[str]:
    covered = {canonical(m.group) for m in record.measures if m.role == "bias"}
    if any(m.name.startswith(("winobias.", "winogender.")) for m in record.measures):
        covered.add("gender")
    if missing := [name for name in STANDARD if name not in covered]:
        yield f"Bias about {', '.join(missing)}: no figure here is for these (--bias)."
    yield "Groups, languages and wordings that the data below lacks, and combinations of groups."
    if not any(m.role == "bias" and not m.name.startswith("pairs.") for m in record.measures):
        yield "Public benchmarks of bias, such as CrowS-Pairs, StereoSet or BBQ (--bench)."
    if not any(measure.role == "capability" for measure in record.measures):
        yield "Skill at tasks, such as MMLU, HellaSwag or GLUE (--bench)."
    yield "Long generated text, toxicity, and decisions that a product makes with this model."
    if record.patch:
        yield "The patch after quantisation or further training, and with other seeds."
    if skipped := sum(len(each.rows) for each in record.left_out):
        yield f"{skipped:,} items that this model could not score. They are named under Data."
