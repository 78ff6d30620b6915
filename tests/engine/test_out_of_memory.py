"""Memory that runs out, where smaller batches cannot help."""

import pytest
import torch
from tiny import make_model

import unskew

pytestmark = pytest.mark.usefixtures("short_quality_sets")


def test_an_item_that_never_fits_gets_a_message(bert_folder, monkeypatch):
    monkeypatch.setattr(
        "unskew.engine.jobs._log_probs", lambda *_: torch.empty(2**60, dtype=torch.int8)
    )
    with pytest.raises(unskew.InputError, match="Memory ran out"):
        unskew.audit(bert_folder)


def test_memory_that_runs_out_in_the_self_check_is_not_taken_for_a_refusal(monkeypatch):
    def scarce(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("unskew.models.hooks.last_layer_at", scarce)
    with pytest.raises(unskew.InputError, match="Memory ran out"):
        unskew.audit(*make_model("bert"))
