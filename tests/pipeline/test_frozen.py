"""Every verb and method still gives the records, item scores and patches that were frozen."""

import re

import pytest
import torch
import transformers
from frozen import FOLDER, RUNS, outcome, stored

import unskew

NUMBER = re.compile(r"[-+]?\d+\.\d+|[-+]?\d+(?=%)")
# Iterative solvers magnify the rounding that differs between CPUs: L-BFGS, and the erasure's.
TOLERANCE, OF_SOLVERS = 1e-3, {"steer": 3e-2, "prompts": 1e-2, "builtin": 1e-2}
WORDING = {"headline", "details", "advice", "sections", "meaning", "key"}


def differences(found, expected, tolerance, where=""):
    """Keys that were added since are no difference."""
    if isinstance(expected, dict) and isinstance(found, dict) and found.keys() >= expected.keys():
        for key in {
            key for key in expected if expected[key] is not None or key != "budget"
        } - WORDING:
            yield from differences(found[key], expected[key], tolerance, f"{where}.{key}")
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for index, both in enumerate(zip(found, expected, strict=True)):
            yield from differences(*both, tolerance, f"{where}[{index}]")
    elif not is_same(found, expected, tolerance):
        yield f"{where}: {str(found)[:200]} for {str(expected)[:200]}"


def is_same(found, expected, tolerance):
    if isinstance(expected, float):
        return found == pytest.approx(expected, rel=tolerance, abs=2 * tolerance)
    if not (isinstance(expected, str) and isinstance(found, str)):
        return found == expected
    # A printed figure may round the other way.
    return NUMBER.split(found) == NUMBER.split(expected) and all(
        float(a)
        == pytest.approx(float(b), rel=tolerance, abs=1.01 / 10 ** len(b.partition(".")[2]))
        for a, b in zip(NUMBER.findall(found), NUMBER.findall(expected), strict=True)
    )


def effect(patch, network):
    """As one vector. The signs of a term's two factors are arbitrary, so they are folded."""
    parts = [each.folded(each.values) - each.values for each in patch.edits.rewrites(network)]
    parts += [t for e in patch.edits.items if e.type == "adapter" for t in e.tensors.values()]
    return torch.cat([each.flatten().cpu() for each in parts])


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_what_was_frozen(name, request):
    if "public" in name:
        request.getfixturevalue("public_data")
    found, patch = outcome(name)
    tolerance = OF_SOLVERS.get(name.rpartition("-")[2], TOLERANCE)
    assert list(differences(found, stored(name), tolerance))[:10] == []
    assert bool(patch) == (FOLDER / name / "patch.json").exists()
    if patch:
        config = transformers.AutoConfig.from_pretrained(patch.base.name)
        auto_class = getattr(transformers, config.architectures[0])
        network = auto_class.from_pretrained(patch.base.name, dtype=torch.float32)
        old = unskew.Patch.load(FOLDER / name)
        assert patch.base.digests == old.base.digests
        origins = ([origin.model_dump() for origin in each.origins] for each in (patch, old))
        assert list(differences(*origins, tolerance=0)) == []
        new, wanted = effect(patch, network), effect(old, network)
        assert (new - wanted).norm() < 3 * tolerance * wanted.norm()
