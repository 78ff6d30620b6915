"""The published methods still give the figures and the patches that were frozen."""

import json

import pytest
import torch
from frozen import FOLDER, MODEL, RUNS, figures
from transformers import AutoModelForCausalLM

import unskew


def effect(patch):
    """As one vector. The signs of a term's two factors are arbitrary, so they are folded."""
    network = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    changes = [each.folded(each.values) - each.values for each in patch.edits.rewrites(network)]
    return torch.cat([each.flatten().cpu() for each in changes])


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_what_was_frozen(name):
    result, frozen = RUNS[name](), json.loads((FOLDER / name / "figures.json").read_text())
    # The L-BFGS of steer magnifies the rounding that differs between processors.
    tolerance = 3e-2 if name == "steer" else 1e-3
    found = figures(json.loads(result.record.to_json()))
    assert found == pytest.approx(frozen, rel=tolerance, abs=2 * tolerance)
    assert bool(result.patch) == (FOLDER / name / "patch.json").exists()
    if result.patch:
        old = unskew.Patch.load(FOLDER / name)
        assert result.patch.base.digests == old.base.digests
        assert (effect(result.patch) - effect(old)).norm() < 3 * tolerance * effect(old).norm()
