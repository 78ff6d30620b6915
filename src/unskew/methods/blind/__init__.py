"""`blind`: rules in the tokenizer hide names, pronouns and the terms for groups from the model.

Nothing is trained, and no word of the user's texts enters the patch.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator

from unskew.counterfactuals.languages import detect
from unskew.data.question import DECISION
from unskew.engine.runner import Runner
from unskew.errors import InputError, unknown_name
from unskew.methods.blind.rules import categories_with_rules, compile_rules
from unskew.methods.method import Method, Proposal, Proposals
from unskew.patch.edits import Edits
from unskew.patch.tokenizer_support import why_rules_cannot_ship
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.settings import MethodSettings


def _split_at_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]


class BlindSettings(MethodSettings):
    hide: Words = ()
    """The categories to hide. By default they are the run's categories."""
    keep: Words = ()
    """Words and phrases that stay. They are written into the patch and into its exports."""
    lang: str = "en"
    unknown_words: bool = False
    """Whether to hide every capitalised word that is not in the dictionary, wherever it stands."""
    gendered_nouns: bool = True
    """Whether `gender` also hides nouns such as "women". A moderation model needs to see them."""

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        examples = [encoded.example for encoded in data.invariance]
        lang = self.lang
        if "lang" not in self.model_fields_set:
            lang = detect([example.original or example.text for example in examples])
        varied = {example.category for example in examples}
        if varied & {"name", "gender"}:  # Either category gives the other away.
            varied |= {"name", "gender"}
        hide = [category for category in categories_with_rules(lang) if category in varied]
        return {"hide": hide, "lang": lang, "gendered_nouns": not data.hostile}


def blinding_edits(task: Task, settings: BlindSettings) -> Edits:
    """Return the rules as edits, or raise InputError if this model or data cannot be blinded."""
    if reason := why_rules_cannot_ship(task.spec):
        raise InputError(f"{reason} Use another --method, which repairs the weights alone.")
    known = categories_with_rules(settings.lang)
    if not (known and settings.hide):
        raise InputError(
            f"blind has no rules for these categories in the language {settings.lang!r}. Use "
            "another --method, or blind the texts with unskew.blind before the model reads them."
        )
    for category in settings.hide:
        if category not in known:
            raise unknown_name("category to hide", category, known)
    options = settings.keep, settings.unknown_words, settings.gendered_nouns
    return Edits(rules=compile_rules(settings.hide, settings.lang, *options))


def fit(
    runner: Runner, data: TrainData, settings: BlindSettings, seed: int, progress: Progress
) -> Proposals:
    yield Proposal(0, blinding_edits(runner.task, settings))


METHOD = Method(
    BlindSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    in_scope=lambda task, data: data.has_groups and (task.pools or task.name == DECISION),
    scope="classifiers, search models and decisions that are repaired on texts",
    suits_model=lambda task, runner: why_rules_cannot_ship(task.spec) is None,
)
