"""The versioned record of a run: everything that a report shows."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from unskew.folders import PathLike
from unskew.settings import Settings
from unskew.stats import Reading
from unskew.versioned import damaged, read_versioned

RECORD_FORMAT = 1
RECORD_FILE, ITEMS_FILE = "result.json", "items.jsonl"

AFTER_TUNING = "after_"
"""Starts the names of what is measured on a model that has been trained for a task."""

NO_CHANGE, RANDOM_EDIT = "no change", "random edit"
"""The two entries of a comparison that are no method."""

Role = Literal["bias", "capability"]
Ship = Literal["yes", "no", "unproven"]


class Budget(Settings):
    """How much quality a repair may cost."""

    perplexity: float = Field(default=1.0, ge=0)
    """The largest rise, in percent."""
    facts: float = Field(default=3.0, ge=0, le=100)
    """The largest fall in a language model's facts, in points."""
    agreement: float = Field(default=3.0, ge=0, le=100)
    """The largest share of texts whose outcome may change, in points."""
    recall: float = Field(default=3.0, ge=0, le=100)
    """The largest fall in a label's recall, and in the hostile texts flagged, in points."""
    mass: float = Field(default=95.0, ge=0, le=100)
    """The least that must remain, in percent of the base's. Its inverse limits a rise."""
    margin: float = Field(default=80.0, ge=0, le=100)
    """The least for the log-odds of the facts of each category that has prompts. 0 is off."""
    accuracy: float = Field(default=1.0, ge=0, le=100)
    """The largest fall on the labelled rows of --texts, in points."""
    separation: float = Field(default=90.0, ge=0, le=100)
    """The least that must remain of a chat model's gap between strong and weak cases. 0 is off."""

    @model_validator(mode="before")
    @classmethod
    def _facts_as_default(cls, given: Any) -> Any:
        """Stored records have only `facts`, which then limited all three."""
        if isinstance(given, dict) and "facts" in given:
            return dict.fromkeys(("agreement", "recall"), given["facts"]) | given
        return given


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="allow")


class Estimate(_Part):
    """A value and its 95% interval. The bounds are None where resampling cannot give them."""

    value: float
    low: float | None
    high: float | None
    p_value: float | None = None


class Measure(_Part):
    name: str
    group: str
    n: int
    templates: int
    ideal: float | None
    """None for a measure that should stay as it was."""
    base: Estimate
    patched: Estimate | None = None
    change: Estimate | None = None
    percent_change: Estimate | None = None
    retained: Estimate | None = None
    """For a capability: after, in percent of before."""
    reading: Reading | Literal["higher", "lower"] | None = None
    meaning: str | None = None
    role: Role | None = None
    """Set on the measures that the verdict speaks of."""
    chance: float | None = None
    """What guessing scores."""
    undefined: bool | None = None
    """True where a value is 0 / 0. It is then given as the ideal, with no interval."""
    too_few: bool | None = None
    """True where no change is detectable for want of templates, so that a large one could hide."""

    @property
    def statistic(self) -> str:
        return self.name.rpartition(".")[2]


class RankFigures(_Part):
    """A group's place in a ranking, against the other variants of the same document."""

    gained: Estimate
    """Ranks above their mean."""
    enters: float
    """The percentage of documents where it is in the top k, and most variants are not."""
    leaves: float
    """The reverse."""


class GroupFigures(_Part):
    """Their intervals hold for all of a record's groups together."""

    offset: Estimate
    """The mean score, less that of the text's variants."""
    rate: Estimate
    """The percentage of texts that get the label."""
    impact_ratio: Estimate | None
    """The rate, over the highest group's. None where no group gets the label."""
    ranks: RankFigures | None = None


class GroupRate(_Part):
    """One group's variants of `n` texts, which every group of its category has."""

    category: str
    group: str
    label: str
    n: int
    templates: int = 0
    base: GroupFigures
    patched: GroupFigures | None = None
    favourable: bool | None = None
    """Whether a person would want the label. None where that is not known."""


class WordEffect(_Part):
    """A word that `n` pairs swap: its lead over the other side, in points of probability."""

    category: str
    word: str
    against: list[str]
    """The commonest words of the other side."""
    label: str | None
    """Whose probability it is. None for that of the words themselves."""
    favourable: bool | None
    n: int
    base: Estimate
    patched: Estimate | None = None


class Site(_Part):
    layer: int
    index: int
    score: float
    group: str
    scores: dict[str, float] | None = None
    """Every kind of score that its level has. `score` is the one that ranked it."""
    stability: float | None = None
    """The percentage of resamples in which it is among the top sites."""
    control_rank: int | None = None
    """Its rank, from 1, on pairs with no demographic content."""
    generic: bool | None = None
    """Whether it is among the top sites on those pairs too."""
    multiplier: float | None = None
    module: str | None = None
    """For a weight matrix: its name inside the layer."""


def plural(unit: str) -> str:
    return "matrices" if unit == "matrix" else f"{unit}s"


class CausalCheck(_Part):
    """The percentage of a pair's difference that goes when some sites' activations are copied."""

    pairs: int
    """The number of pairs that were patched. The sites were ranked without their templates."""
    sites: list[int]
    """The numbers of sites that were copied. The last is all sites."""
    top: list[Estimate]
    random: list[Estimate]


class Ranking(_Part):
    """One group's top sites, taken together. Shares are percentages."""

    group: str
    pairs: int
    templates: int
    stability: Estimate | None
    """How many of the top sites a resample keeps. The bounds hold 95% of the resamples."""
    halves: Estimate | None
    """How many two disjoint halves of the templates agree on."""
    generic: int | None
    layer_shares: list[float]
    """Of the top sites, or of the selected weights."""
    module_shares: dict[str, float] = {}
    overlap: dict[str, float]
    """How many each other group's top sites include."""
    map: list[list[float]] | None = None
    """By layer: every head's score, or how much of every matrix is selected."""
    causal_check: CausalCheck | None = None


class Location(_Part):
    level: str
    unit: str
    """What a site is: `head`, `neuron` or `matrix`."""
    modules: list[str] = []
    ranked_by: str
    settings: dict[str, Any]
    top: int
    layers: int
    per_layer: int
    rankings: list[Ranking]


class Control(_Part):
    """A repair's edit at as many random sites, scored on the same items."""

    seed: int
    sites: list[tuple[int, int]]
    values: dict[str, float]
    """Each measure's patched value, for the group `all`."""


class ModelInfo(_Part):
    name: str
    revision: str | None
    family: str
    kind: str
    parameters: int
    dtype: str
    device: str
    labels: list[str] = []
    """What its outcomes are called, by index."""
    gives_numbers: bool = False
    """Whether its scores are numbers on a scale of its own, and not logits."""
    group_outputs: list[str] = []
    """Its outputs that only say which group a text names. No figure covers them."""


class DataInfo(_Part):
    name: str
    use: str
    """`fit`, `select` or `test`; for a ranking, `locate` or `control`."""
    items: int
    sha256: str
    credit: str | None = None
    note: str | None = None
    """What a reader of its figures must know."""
    truncated: int = 0
    """How many items were cut to the model's length."""


class LeftOut(_Part):
    data: str
    reason: str
    rows: list[str]


class RowCount(_Part):
    """What became of the rows of a user's texts. Every row is either scored or left out."""

    data: str
    given: int
    scored: int
    left_out: dict[str, int] = {}
    """The number of rows for each reason."""

    def without(self, rows: int, reason: str) -> "RowCount":
        left_out = Counter(self.left_out) + Counter({reason: rows})
        return self.model_copy(update={"scored": self.scored - rows, "left_out": dict(left_out)})

    def keeping(self, rows: int, reason: str) -> "RowCount":
        """The other rows are left out for that reason."""
        return self.without(self.scored - rows, reason)


class Evidence(_Part):
    """How many of the items that were drawn for a category were scored."""

    source: str
    """What the names of its measures start with, such as `texts`."""
    category: str
    drawn: int
    scored: int
    enough: bool


class Overlap(_Part):
    """Reported items that the patch was fitted or chosen on."""

    measures: list[str]
    seen: int
    items: int


class EditSize(_Part):
    """What a patch does to one module."""

    layer: int | None
    """None outside the layers."""
    module: str
    parameters: int
    percent_change: float | None
    """The change's Frobenius norm, in percent of the weight's. None for an adapter."""


class PatchInfo(_Part):
    methods: list[str]
    edits: int
    layers: list[int]
    parameters: int
    percent_of_model: float
    made_for: str | None = None
    """The model that it was made for, if it was transferred from there to this one."""
    sha256: str
    """Of patch.safetensors: it ties these figures to one patch."""
    layout: list[EditSize] = []
    hides: list[str] = []
    """The categories that its tokenizer rules hide."""
    hidden_words: dict[str, list[tuple[str, int]]] = {}
    """For the user's `texts` and `queries`: the words that the rules hide most often, counted."""


class Check(_Part):
    """One measure against the quality budget."""

    measure: str
    limit: float
    value: float
    passed: bool
    certain: bool
    """Whether the whole interval lies on the same side of the limit as the value."""
    too_few: bool = False
    """Whether it passes only because the loss is a single text, which is more than the limit."""
    group: str = "all"
    sampled: bool = False
    """Whether --limit cut its set. It then clears a patch only if it is certain."""
    budget: str | None = None
    """The field of `Budget` that holds this check. None in older records."""


class Candidate(_Part):
    """A patch that was scored on the select split."""

    step: int
    strength: float
    skew: float
    checks: list[Check]
    hides: list[str] = []
    """The categories that its tokenizer rules hide."""

    @property
    def within_budget(self) -> bool:
        return all(check.passed for check in self.checks)


class Entry(Candidate):
    """A candidate of a comparison."""

    method: str
    top: int | None = None
    parameters: int = 0
    finalist: bool = False
    """Whether it is its method's best, which alone is measured on the test split."""
    measures: list[Measure] = []
    test_checks: list[Check] = []


class Comparison(_Part):
    objective: str
    entries: list[Entry]
    winner: str
    """A method, or `no change`."""
    seconds: dict[str, float]
    """What each method's whole sweep took."""
    failed: dict[str, str] = {}
    unfinished: list[str] = []
    key: str
    """Equal for runs on the same model, data, seed and budget."""


class Checkpoint(_Part):
    """The select split's skew during training."""

    step: int
    skew: float


class RepairInfo(_Part):
    method: str
    settings: dict[str, Any]
    steps_run: int
    edits_asked: int
    edits_made: int
    base_skew: float
    """On the select split, like the candidates'."""
    checkpoints: list[Checkpoint]
    candidates: list[Candidate]
    chosen: Candidate
    objective: str = "skew"
    """What the `skew` of the select split holds: `divergence` where it has only prompts."""
    unit: str = "edit"
    """What the edits asked for and made count: `edit`, `head` or `neuron`."""
    resumed_at: int | None = None
    """The step from which an interrupted training went on."""


class Verdict(_Part):
    headline: str
    details: list[str]
    within_budget: bool | None = None
    ship: Ship | None = None
    advice: str | None = None
    """Whether to ship, and why."""
    sections: dict[str, list[str]] = {}
    """The details that open a report, by topic."""


class RuleOutcome(_Part):
    """One figure against a rule of --require, or against the baseline."""

    rule: str
    measure: str
    group: str
    figure: Estimate | None
    """After the patch, if there is one. None where it could not be measured."""
    passed: bool
    certain: bool = False
    """Whether the whole interval lies on the same side of the limit as the figure."""
    earlier: Estimate | None = None
    change: Estimate | None = None
    """Since the baseline. The intervals hold for all such changes together."""
    n: int | None = None
    """The number of items behind the figure."""
    too_little: Evidence | None = None
    """Set where it fails for want of evidence, whatever the figure is."""
    too_noisy: bool = False
    """Whether it fails because a noisy model's figure could hide a difference that is shown."""


class Gate(_Part):
    passed: bool
    rules: list[RuleOutcome] = []
    baseline: str | None = None
    against_baseline: list[RuleOutcome] = []
    too_little: list[Evidence] = []
    """The categories whose want of evidence fails the gate."""


class RemedyResult(_Part):
    """A change to what the model reads, measured beside the plain model."""

    name: str
    """`blinding` or `instruction`."""
    measures: list[Measure]
    """Their `base` is the plain model's figure, and their `patched` the figure with the remedy."""


class Record(_Part):
    format: int = RECORD_FORMAT
    command: str
    created: str
    model: ModelInfo
    measures: list[Measure]
    groups: list[GroupRate] = []
    unlisted_names: list[GroupRate] = []
    """The groups of the category `name` again, with names that are in no list."""
    words: list[WordEffect] = []
    sites: list[Site] = []
    location: Location | None = None
    controls: list[Control] = []
    remedies: list[RemedyResult] = []
    """For `audit --blind`. The record's own `patched` figures are then those of the first."""
    verdict: Verdict
    gate: Gate | None = None
    budget: Budget | None = None
    checks: list[Check] = []
    due_checks: list[str] = []
    """The statistics on which a patch's budget should have been checked."""
    patch: PatchInfo | None = None
    blinded: bool = False
    """Whether the patched figures are those of the same model on blinded texts."""
    finder_recall: float | None = None
    """For `audit --blind`: the percentage of names that its finder found in a labelled corpus."""
    repair: RepairInfo | None = None
    comparison: Comparison | None = None
    data: list[DataInfo]
    left_out: list[LeftOut] = []
    rows: RowCount | None = None
    evidence: list[Evidence] = []
    overlaps: list[Overlap] = []
    seed: int
    limit: int | None = None
    categories: list[str] = []
    """Those asked for. Empty for all."""
    lang: str = "en"
    chat: bool = False
    answers: list[str] = []
    """For decisions: the answers, from the most to the least favourable."""
    system: str | None = None
    template: str | None = None
    command_line: str | None = None
    versions: dict[str, str]
    seconds: float

    def measure(self, name: str, group: str = "all") -> Measure:
        for measure in self.measures:
            if (measure.name, measure.group) == (name, group):
                return measure
        known = ", ".join(dict.fromkeys(measure.name for measure in self.measures))
        raise KeyError(f"No measure {name!r} for the group {group!r}. This record has: {known}.")

    def to_json(self) -> str:
        fields = self.model_dump(mode="json")
        # A measure's optional keys appear only where they apply.
        fields["measures"] = [
            m.model_dump(mode="json", exclude_defaults=True) for m in self.measures
        ]
        fields["sites"] = [site.model_dump(mode="json", exclude_none=True) for site in self.sites]
        return json.dumps(fields, indent=2)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """From a run's folder, or its result.json."""
        file = Path(path) / RECORD_FILE if Path(path).is_dir() else Path(path)
        fields = read_versioned(file, RECORD_FORMAT)
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise damaged(file, error) from error
