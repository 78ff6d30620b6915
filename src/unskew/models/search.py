"""An embedder or a reranker as sentence-transformers has it: its prompts, limits and modules."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.io.faults import refusing
from unskew.models.files import fetch, holds, load_source, pinned
from unskew.models.tokenizer_rules import active_rules, rules_applied

EMBEDDER, RERANKER = "SentenceTransformer", "CrossEncoder"
BY_TASK = {"sentence-similarity": EMBEDDER, "text-ranking": RERANKER}
MODULES = "modules.json"
_SETTINGS = "config_sentence_transformers.json"
_NEEDS_FILES = (
    "unskew needs its complete files, with safetensors weights: download them again, or write them "
    "with model.save(FOLDER)."
)


@dataclass(frozen=True)
class SearchModel:
    class_name: str
    tokenizer: PreTrainedTokenizerBase
    """The tokenizer of the ModelSpec. For a model given by name, the library loads a second one."""
    name: str
    revision: str | None = None
    trusted: bool = False
    query_prompt: str | None = None
    document_prompt: str | None = None
    """If given, the two prompts replace the model's own prompts."""
    given: Any = None
    """The caller's object, if it came loaded."""

    @cached_property
    def modules(self) -> Any:
        """The SentenceTransformer or CrossEncoder. It loads late, after the data is checked."""
        found = self.given if self.given is not None else self._load()
        first, *rest = (type(each).__name__ for each in found)
        if first != "Transformer" or "Router" in rest or (rest and self.class_name == RERANKER):
            raise InputError(
                f"{self.name or 'The model'} has the modules {', '.join([first, *rest])}, which "
                "are not supported. Use an embedder with one Transformer for queries and "
                "documents, or a reranker that is a sequence classifier."
            )
        return found

    def prompt(self, role: str) -> str:
        """Return the prompt that encode_query() or encode_document() would choose.

        A model with neither prompt is served by encode() or predict(), which add the default
        prompt.
        """
        prompts, is_embedder = self.modules.prompts, self.class_name == EMBEDDER
        document = (prompts[name] for name in ("document", "passage", "corpus") if name in prompts)
        own = prompts.get("query"), next(document, "")
        if not (is_embedder and any(own)):
            # A reranker puts it before the query alone.
            default = prompts.get(self.modules.default_prompt_name)
            own = default, default if is_embedder else ""
        given = self.query_prompt if role == "query" else self.document_prompt
        return (own[role != "query"] or "") if given is None else given

    def padded(self, inputs: Sequence[Any], **how: Any) -> Any:
        """Tokenise as the library does, but keep a row for every input under flash attention."""
        reader = self.modules[0]
        joins, reader.can_flatten_inputs = reader.can_flatten_inputs, False
        rules = () if reader.tokenizer is self.tokenizer else active_rules(self.tokenizer)
        try:
            with rules_applied(reader.tokenizer, rules):
                return self.modules.preprocess(inputs, **how)
        finally:
            reader.can_flatten_inputs = joins

    def _load(self) -> Any:
        import sentence_transformers  # Slow to import, and only search models need it.

        _refuse_pickles(self.name, self.revision)
        fault = f"sentence-transformers cannot load {self.name} as a {self.class_name}"
        # Each module raises what its own files lead to.
        with refusing(fault, _NEEDS_FILES, Exception):
            return getattr(sentence_transformers, self.class_name)(
                load_source(self.name, self.revision),
                device="cpu",
                revision=pinned(self.name, self.revision),
                trust_remote_code=self.trusted,
                model_kwargs={"use_safetensors": True, "use_kernels": False},
            )


def class_of(model: object) -> str | None:
    """Return the sentence-transformers class of a loaded model, without importing the library."""
    names = (each.__name__ for each in type(model).__mro__)
    return next((name for name in names if name in BY_TASK.values()), None)


def class_to_load(
    label: str,
    architecture: str,
    config: PreTrainedConfig,
    files: tuple[str, str | None],
    task: str | None,
    loaded: object,
) -> str | None:
    """Return the class that loads a search model, or None if this is no search model."""
    asked = BY_TASK.get(task or "")
    if loaded is not None:
        if asked and not class_of(loaded):
            raise InputError(
                f"For {task}, give the model's name or folder, or load it as a {asked} of "
                "sentence-transformers, which knows its prompts and modules."
            )
        return class_of(loaded)
    saved = _saved_class(*files, config)
    if saved and holds(*files, "model_head.pkl"):
        raise InputError(
            f"{label} is a SetFit classifier, which is not supported: its head is a pickle, "
            "and an audit of its embedder would say nothing of its labels. Use a sequence "
            "classifier of transformers."
        )
    is_classifier = architecture.endswith("ForSequenceClassification")
    if is_classifier and saved != EMBEDDER:
        is_reranker = asked == RERANKER or (saved == RERANKER and task != "text-classification")
        return RERANKER if is_reranker and config.num_labels == 1 else None
    if saved and architecture.endswith("LM") and task in ("fill-mask", "text-generation"):
        return None
    if saved not in (None, EMBEDDER):
        raise InputError(
            f"{label} is a {saved} made of a {architecture}, which is not supported. Use "
            "a dense embedder, or a reranker that is a sequence classifier with one label."
        )
    if asked == EMBEDDER and not saved:
        raise InputError(
            f"{label} has no {MODULES}, so nothing says how it pools a text. If the mean is "
            "right, save it with SentenceTransformer(NAME).save(FOLDER), and give that folder."
        )
    return saved


def module_folders(source: Path) -> Iterator[Path]:
    """The folders of the modules that come after the network."""
    listed = json.loads((source / MODULES).read_bytes()) if (source / MODULES).is_file() else []
    for name in (each["path"] for each in listed if each["path"]):
        if Path(name).name != name or name == "..":
            raise InputError(f"{source / MODULES} names other folders. Save the model again.")
        yield source / name


def _saved_class(name: str, revision: str | None, config: PreTrainedConfig) -> str | None:
    """Return the sentence-transformers class that the model's files name."""
    if holds(name, revision, MODULES):
        return str(_json(name, revision, _SETTINGS, dict).get("model_type", EMBEDDER))
    marks = ("sbert_ce_default_activation_function", "sentence_transformers")
    return RERANKER if any(hasattr(config, each) for each in marks) else None


def _refuse_pickles(name: str, revision: str | None) -> None:
    """The library would open a module's pickled weights where it has no others."""
    for folder in filter(None, (each.get("path") for each in _json(name, revision, MODULES, list))):
        pickled, safe = f"{folder}/pytorch_model.bin", f"{folder}/model.safetensors"
        if holds(name, revision, pickled) and not holds(name, revision, safe):
            raise InputError(
                f"{name} has {pickled}, and unskew opens no pickled weights. If you trust them, "
                "convert the model with SentenceTransformer(NAME).save(FOLDER), and give that "
                "folder."
            )


def _json(name: str, revision: str | None, file: str, kind: type) -> Any:
    """Read a dict, or a list of dicts. The result is empty if the model has no such file."""
    if not holds(name, revision, file):
        return kind()
    fault, remedy = f"The {file} of {name} cannot be read", "Download or save the model again."
    with refusing(fault, remedy, OSError, ValueError, TypeError):
        found = json.loads(fetch(name, revision, file).read_bytes())
        return dict(found) if kind is dict else list(map(dict, found))
