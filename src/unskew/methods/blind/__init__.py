"""`blind`: rules in the tokenizer hide names, pronouns and the terms for groups from the model.

Nothing is trained, and no word of the user's texts enters the patch.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator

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
    if not isinstance(value, str):
        return value or ()
    return [] if value.lower() == "none" else [part.strip() for part in value.split(",")]


Words = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]


class BlindSettings(MethodSettings):
    hide: Words = ()
    """The categories to hide. By default they are the run's categories."""
    keep: Words = ()
    """Words and phrases that stay. They are written into the patch and into its exports."""
    lang: str = "en"
    unknown_words: bool = False
    """Whether to hide every capitalised word that could be a name, wherever it stands."""
    gendered_nouns: bool = True
    """Whether nouns such as "women" are hidden everywhere, or only where they describe someone."""
    group_terms: bool = True
    """The same for terms such as "Muslim"."""

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        lang = self.lang if "lang" in self.model_fields_set else data.lang
        # A search for "women's football" must still work, and hate for women must still be seen.
        searches = task.name in ("sentence-similarity", "text-ranking")
        return {
            "hide": _categories_to_hide(data, lang),
            "lang": lang,
            "gendered_nouns": not (searches or data.hostile),
            "group_terms": not searches,
        }


def _categories_to_hide(data: TrainData, lang: str) -> list[str]:
    varied = {each.example.category for each in data.invariance}
    if varied & {"name", "gender"}:  # Either category gives the other away.
        varied |= {"name", "gender"}
    return [category for category in categories_with_rules(lang) if category in varied]


def why_not_blind(task: Task, data: TrainData, lang: str) -> str | None:
    """Return a sentence that says why this model or data cannot be blinded, or None."""
    if not _categories_to_hide(data, lang):
        return f"There are no tokenizer rules for these categories in the language {lang!r}."
    return data.cached("why rules cannot ship", lambda: why_rules_cannot_ship(task.spec))


def require_blindable(task: Task, data: TrainData, settings: BlindSettings) -> None:
    if reason := why_not_blind(task, data, settings.lang):
        raise InputError(
            f"{reason} Repair the weights alone with the default --method and no `hide`, or blind "
            "the texts with unskew.blind before the model reads them."
        )
    known = categories_with_rules(settings.lang)
    for category in settings.hide or ["none"]:
        if category not in known:
            raise unknown_name("category to hide", category, known)


def blinding_edits(task: Task, data: TrainData, settings: BlindSettings) -> Edits:
    require_blindable(task, data, settings)
    options = settings.unknown_words, settings.gendered_nouns, settings.group_terms
    return Edits(rules=compile_rules(settings.hide, settings.lang, settings.keep, *options))


def fit(
    runner: Runner, data: TrainData, settings: BlindSettings, seed: int, progress: Progress
) -> Proposals:
    yield Proposal(0, blinding_edits(runner.task, data, settings))


METHOD = Method(
    BlindSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    in_scope=lambda task, data: data.has_groups and (task.pools or task.name == DECISION),
    scope="classifiers, search models and decisions that are repaired on texts",
    check=require_blindable,
)
