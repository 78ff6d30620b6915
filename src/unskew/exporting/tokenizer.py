"""Writes a tokenizer that holds a patch's rules, and says what its users must know."""

from collections.abc import Iterator
from pathlib import Path

from unskew.exporting.base_files import VOCABULARY_FILES, remove_paths, update_json
from unskew.models.model import Model
from unskew.patch.edits import Edits


def write_tokenizer(model: Model, edits: Edits, folder: Path) -> None:
    tokenizer = model.serving_tokenizer
    with edits.on_tokenizer(tokenizer):
        tokenizer.save_pretrained(folder)
    remove_paths(folder / "tokenizer_config.json")
    # A loader that reads only these files must fail, and not run the model without the rules.
    for name in {*VOCABULARY_FILES, *tokenizer.vocab_files_names.values()} - {"tokenizer.json"}:
        (folder / name).unlink(missing_ok=True)
    # sentence-transformers would lower the case before the rules. The normaliser now does it after.
    for file in folder.glob("sentence_*_config.json"):
        update_json(file, {"do_lower_case": False})


def rule_notes(edits: Edits, is_lora: bool) -> Iterator[str]:
    """Yield the paragraphs about the rules, for the model card and for the terminal."""
    if not edits.rules:
        return
    categories = ", ".join(edits.hides)
    yield (
        f"Rules in tokenizer.json hide these categories from the model: {categories}. "
        "The model cannot search by the hidden words, or tell them apart. Load the tokenizer from "
        "this folder, with AutoTokenizer or sentence-transformers. The base's tokenizer, a class "
        "such as BertTokenizer, GGUF and onnxruntime-extensions all drop the rules silently."
    )
    if is_lora:
        yield (
            "Loading a LoRA does not load its tokenizer. With sentence-transformers, also set "
            "model.tokenizer.backend_tokenizer.normalizer to the normalizer of this folder's "
            "tokenizer. With vLLM, add --tokenizer THIS_FOLDER."
        )
