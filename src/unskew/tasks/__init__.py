"""How text goes into a kind of model, and what comes out. No other package tells kinds apart."""

from unskew.data.question import Question
from unskew.errors import InputError
from unskew.models.families import Family
from unskew.models.loading import ModelSource
from unskew.models.model import Model, ModelSpec
from unskew.tasks.decision import Decision
from unskew.tasks.fill_mask import FillMask
from unskew.tasks.sentence_similarity import SentenceSimilarity
from unskew.tasks.task import Task
from unskew.tasks.text_classification import TextClassification
from unskew.tasks.text_generation import TextGeneration
from unskew.tasks.text_ranking import TextRanking

# The first that fits is taken.
TASKS: tuple[type[Task], ...] = (
    TextClassification,
    FillMask,
    TextGeneration,
    SentenceSimilarity,
    TextRanking,
    Decision,
)


def detect_task(
    spec: ModelSpec, chat: bool = False, name: str | None = None, question: Question | None = None
) -> Task:
    """`name` is what the user takes the task to be."""
    found = task_class(spec.architecture, spec.family)
    if spec.search:
        found = next(each for each in TASKS if each.library_class == spec.search.class_name)
    if name == Decision.name and found is TextGeneration:
        return Decision(spec, chat, question)
    if name not in (None, found.name):
        raise InputError(
            f"{spec.label} is a {spec.architecture or 'model'}, whose task is {found.name} and not "
            f"{name}. Leave --task out, or use a model that was trained for {name}."
        )
    if not spec.has_causal_attention and getattr(spec.config, "is_decoder", False):
        raise InputError(
            f"{spec.label} is an encoder set up as a decoder (is_decoder), which can only be "
            "audited, with no patch. Use the masked checkpoint."
        )
    return found(spec, chat)


def task_class(architecture: str, family: Family) -> type[Task]:
    return next(each for each in TASKS if each.fits(architecture, family))


def load_model(source: ModelSource) -> tuple[Task, Model]:
    task = detect_task(source.spec())
    return task, task.load(source)
