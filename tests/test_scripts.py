"""The scripts in benchmarks/ take too long to run here, but their imports must hold."""

import ast
import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
OPTIONAL = {"concept_erasure", "datasets", "lm_eval", "onnxruntime"}


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda script: script.name)
def test_a_script_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setenv("UNSKEW_DATA", "not read on import")
    try:
        runpy.run_path(str(script))
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        # Without the baseline's library, the imports from unskew can still be checked.
        for node in ast.parse(script.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("unskew"):
                exec(ast.unparse(node), {})
