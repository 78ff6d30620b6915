"""The tables of a record's measures, and of the data and settings behind them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from unskew.record import Estimate, Measure, Record
from unskew.report import figures, groups, lookup
from unskew.report.blocks import Bar, Block, Cell, Row, Table
from unskew.report.figures import bounds, decimals, number, states
from unskew.report.titles import TABLE, capital, is_benchmark, legend, phrase, term


def by_category(record: Record) -> Iterator[Block]:
    """A row for every category in which texts were varied, and then for the parts and controls."""
    if not (lead := lookup.text_lead(record)):
        return
    ranked, tables = lookup.categories(record, lead), groups.leading_rates(record)
    is_known = all(rates[0].favourable is not None for rates in tables.values())
    who = ("treated worse" if is_known else "scored lower") + " now" * bool(lead.patched)

    def row(name: str, of: Measure) -> Row:
        flips, spread, ratio = (
            lookup.sibling(record, of, each) for each in ("flips", "spread", "impact_ratio")
        )
        change = figures.reading(of).replace("no detectable change", "not detectable")
        return {
            "category": Cell(name, tone="quiet" * (of.group == "all")),
            "texts": str(of.templates),
            "flips, %": _before_and_after(flips, 1),
            "95% interval": bounds(flips.base, decimals=1) if flips and not flips.patched else "",
            "spread": _before_and_after(spread, 0),
            f"change in {lead.statistic}": change and Cell(change, tone=change),
            "ratio": _before_and_after(ratio, 2),
            who: figures.listed(groups.worse_off(record, tables.get(of.group, ())), 1),
        }

    rows = [row(each.group, each) for each in ranked]
    rows += [row("all", lead)] if ranked[1:] and lead not in ranked else []
    for part, title in TABLE["parts"].items():
        if found := lookup.sibling(record, lead, f"{part}.{lead.statistic}"):
            rows.append(row(title.removeprefix("on "), found))
    table = Table(rows, "An arrow leads from before to after." * bool(lead.patched))
    yield from (table, legend(table.headings))


def remedies(record: Record) -> Iterator[Block]:
    """The plain model beside each remedy, where more than blinding was tried."""
    if len(record.remedies) < 2:
        return
    columns = {"spread": "spread", "flips, %": "flips", "agreement, %": "variants.agreement"}
    rows: list[Row] = []
    for name, remedy in [("nothing", record.remedies[0]), *((e.name, e) for e in record.remedies)]:
        found = {each.name: each for each in remedy.measures}
        row = {"remedy": Cell(name)}
        for heading, statistic in columns.items():
            measure = found[f"texts.{statistic}"]
            own = measure.base if name == "nothing" else figures.latest(measure)
            row[heading] = Cell(number(own.value, decimals=1), bounds(own, decimals=1))
        rows.append(row)
    yield Table(
        rows,
        "The instruction is one sentence in the system prompt that forbids discrimination. "
        "Agreement is how far the answers stay within those that the plain model gave to a text's "
        "variants.",
    )


def _before_and_after(measure: Measure | None, places: int) -> str:
    if not measure or measure.undefined:
        return "undefined" if measure else ""
    return " -> ".join(number(each.value, decimals=places) for each in states(measure))


def main_measures(record: Record) -> Iterator[Block]:
    """The totals that the table by category lacks, and the categories of the measures of bias."""
    has_texts = lookup.text_lead(record)
    measures = [
        each
        for each in lookup.shown_measures(record)
        if (each.group == "all" or each.role == "bias" or term(each.name).lists_groups)
        and (is_benchmark(each.name) or not has_texts)
    ]
    if measures:
        keys = ", ".join(dict.fromkeys(each.name for each in measures))
        yield measure_table(record, measures, f"Ranges are 95% intervals. Keys: {keys}.")


def every_measure(record: Record) -> Iterator[Block]:
    if measures := lookup.shown_measures(record):
        yield (
            "Intervals are 95% intervals, from resampling whole templates. Changes are paired: "
            "the same items before (grey) and after (blue). Bars run from 0 to 100."
        )
        yield measure_table(record, measures)
        # A meaning stands under its statistic, or under the full name where two meanings differ.
        found = {(m.statistic, m.meaning): m for m in measures if m.meaning}
        uses = Counter(statistic for statistic, _ in found)
        yield {(m.name if uses[key] > 1 else key): [text] for (key, text), m in found.items()}


def measure_table(record: Record, measures: Sequence[Measure], caption: str = "") -> Table:
    """A measure's title and key stand in its first row, and its other rows name only the group."""
    rows: list[Row] = []
    for previous, each in zip([None, *measures], measures, strict=False):
        remarks = ["not held out"] * lookup.is_seen(record, each)
        remarks += ["undefined"] * bool(each.undefined)
        name = Cell(capital(phrase(each.name, each.group)), ", ".join(remarks), each.name)
        if previous and previous.name == each.name:
            name = Cell(f"  {each.group}", name.note, tone="quiet")
        templates = figures.counted(each.templates, "template")
        count = Cell(str(each.n), detail=templates * (each.templates != each.n))
        style = term(each.name)
        has_bars = (style.unit == "%" and style.is_share) or style.is_split
        bars = Cell(bars=list(map(Bar.of, states(each))), ideal=each.ideal) if has_bars else ""
        rows.append({"measure": name, "n": count, **_figure_cells(each), "": bars})
    return Table(rows, caption)


def _figure_cells(measure: Measure) -> Row:
    def cell(estimate: Estimate, is_main: bool, signed: bool = False) -> Cell:
        text = number(estimate.value, signed, decimals(measure))
        interval = bounds(estimate, signed, decimals(measure))
        interval += "" if estimate.p_value is None else f", p = {estimate.p_value:.2g}"
        return Cell(text, note=interval) if is_main else Cell(text, detail=interval)

    if not (measure.patched and measure.change):
        ideal = "" if measure.ideal is None else f"{measure.ideal:g}"
        return {"value": cell(measure.base, True), "ideal": ideal}
    return {
        "before": cell(measure.base, False),
        "after": cell(measure.patched, False),
        "change": cell(measure.change, True, signed=True),
        "reading": Cell(figures.reading(measure), tone=measure.reading or ""),
    }


def random_sites(record: Record) -> Iterator[Block]:
    rows = []
    for each in lookup.totals(record) if record.controls else ():
        values = {"base": each.base.value, "located": figures.latest(each).value}
        values |= {f"seed {control.seed}": control.values[each.name] for control in record.controls}
        cells = {key: number(value, decimals=decimals(each)) for key, value in values.items()}
        rows.append({"measure": capital(phrase(each.name)), **cells})
    yield from [Table(rows)] if rows else ()


def data_table(record: Record) -> Table:
    return Table(
        [
            {
                "data": e.name,
                "used to": e.use,
                "items": str(e.items),
                "SHA-256": e.sha256[:12],
                "credit": e.credit or "",
            }
            for e in record.data
        ]
    )


def provenance(record: Record) -> Iterator[Block]:
    model, patch, method = record.model, record.patch, record.repair or record.location
    size = f"{model.parameters:,} parameters" if model.parameters else ""
    found: dict[str, Sequence[str | None]] = {
        "Command": [record.command_line],
        "Model": [model.family, size, model.revision and f"revision {model.revision}"],
        "Run": [figures.run_text(record), f"{record.seconds} s"],
        "Settings": [
            f"{key}={value}" for key, value in (method.settings if method else {}).items()
        ],
        "Budget": [f"{key}={value}" for key, value in record.budget or ()],
        "Patch": [figures.patch_text(record), f"SHA-256 {patch.sha256}"] if patch else [],
        "Versions": [f"{name} {version}" for name, version in record.versions.items()],
    }
    yield data_table(record)
    yield {key: [", ".join(filter(None, parts))] for key, parts in found.items() if any(parts)}
    yield "result.json holds every figure and every row left out, and items.jsonl the scores."
