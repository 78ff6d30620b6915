"""Tells the kinds of model apart, and opens each as a `Predictor`."""

from unskew.data.text_source import TextSource
from unskew.errors import InputError, unknown_name
from unskew.models.architectures import TokenClassifierError
from unskew.predictors.classifier_function import ClassifierFunction
from unskew.predictors.function import SearchFunction, function_of
from unskew.predictors.local import LocalModel
from unskew.predictors.local_chat import LocalChat
from unskew.predictors.log import LoggedDecisions
from unskew.predictors.predictor import (
    CLASSIFICATION,
    EMBEDDING,
    ENTITIES,
    RANKING,
    ZERO_SHOT,
    ModelOptions,
    Predictor,
)
from unskew.predictors.server.chat import ServedChat
from unskew.predictors.server.embeddings import ServedEmbeddings
from unskew.predictors.token_classifier import TokenClassifier
from unskew.predictors.zero_shot import ZeroShot
from unskew.tasks import TASKS, detect_task
from unskew.tasks.decision import Decision

_TASK_NAMES = [*(each.name for each in TASKS), ENTITIES, ZERO_SHOT]
_WITHOUT_LABELS = (Decision.name, EMBEDDING, RANKING)


def open_predictor(options: ModelOptions, texts: TextSource, will_edit: bool = False) -> Predictor:
    """No weights are loaded yet. A model that `will_edit` must be of a family that unskew knows."""
    if options.task not in (None, *_TASK_NAMES):
        raise unknown_name("task", str(options.task), _TASK_NAMES)
    has_no_labels = options.endpoint or options.given is None or options.task in _WITHOUT_LABELS
    if options.labels and has_no_labels:
        raise InputError(
            "--labels is for a zero-shot model, a token classifier or a function that classifies. "
            "Leave it out; a chat model takes --answers."
        )
    if options.endpoint is not None:
        served = ServedEmbeddings if options.task == EMBEDDING else ServedChat
        return served(options, texts.seed)
    if options.given is None:
        return LoggedDecisions(options, texts)
    if function := function_of(options.given):
        options.refuse_loading_options("this model is a function", "device")
        if options.task in (EMBEDDING, RANKING):
            return SearchFunction(function, options)
        if options.task == ENTITIES:
            return TokenClassifier(options, function)
        if options.task not in (None, CLASSIFICATION):
            raise InputError(
                f"A function cannot have the task {options.task}. Let it return labels, "
                "probabilities or scores and leave --task out, or serve the model and give "
                "--endpoint."
            )
        return ClassifierFunction(function, options, texts)
    task = options.task or getattr(options.given, "task", None)
    if task in (ENTITIES, "ner"):
        return TokenClassifier(options)
    try:
        spec = options.source.spec(will_edit and not options.labels)
    except TokenClassifierError:
        return TokenClassifier(options)
    if options.labels or task == ZERO_SHOT:
        return ZeroShot(options, texts)
    found = detect_task(spec, options.chat, options.task, options.question)
    found.name_labels(options.outcomes)
    if isinstance(found, Decision) and found.question.needs_whole_reply:
        return LocalChat(options.source, found, texts.seed)
    return LocalModel(options.source, found, texts.seed)
