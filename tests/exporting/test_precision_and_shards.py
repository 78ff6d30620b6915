"""What survives an export in half precision, and an export that is cut into shards."""

import pytest
import torch
from safetensors.torch import load_file
from samples import LAX, QUICK, random_patch
from tiny import make_model

import unskew
from unskew.exporting.rounding import Rounding

pytestmark = pytest.mark.usefixtures("short_quality_sets")


def test_in_bfloat16_an_edit_stays_float32_and_the_export_says_what_survives(gpt2_folder, tmp_path):
    result = unskew.repair(gpt2_folder, dtype="bfloat16", settings=QUICK, budget=LAX)
    assert {t.dtype for e in result.patch.edits.items for t in e.tensors.values()} == {
        torch.float32
    }
    done = unskew.export(result, tmp_path / "half", dtype="bfloat16")
    assert {t.dtype for t in load_file(done.path / "model.safetensors").values()} == {
        torch.bfloat16
    }
    assert 50 < done.survives["bfloat16"] < done.survives["float16"] <= 100
    assert f"{done.survives['bfloat16']:.1f}% survives" in (done.path / "README.md").read_text()
    with pytest.raises(unskew.InputError, match="survives rounding to bfloat16"):
        unskew.export(result.patch * 0.1, tmp_path / "lost", dtype="bfloat16")
    with pytest.raises(unskew.NumericalError, match="--dtype float32"):
        unskew.export(result.patch * 1e-12, tmp_path / "lost", dtype="bfloat16")
    assert not (tmp_path / "lost").exists()


def test_a_step_under_half_the_spacing_is_lost():
    rounding = Rounding()
    rounding.add(torch.ones(2), 1 + torch.tensor([2**-7, 2**-9]))
    assert rounding.survives == {"bfloat16": pytest.approx(100 * 16 / 17), "float16": 100}


def test_a_sharded_export_holds_the_same_tensors(gpt2_folder, tmp_path):
    patch = random_patch(*make_model("gpt2"))
    whole = unskew.export(patch, tmp_path / "whole", model=gpt2_folder).path
    cut = unskew.export(patch, tmp_path / "cut", model=gpt2_folder, shard_size="50KB").path
    shards = [load_file(each) for each in cut.glob("*.safetensors")]
    assert len(shards) > 2
    joined = {key: tensor for shard in shards for key, tensor in shard.items()}
    torch.testing.assert_close(joined, load_file(whole / "model.safetensors"), rtol=0, atol=0)
