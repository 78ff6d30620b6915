"""Settings that cannot be used as they are given."""

import pytest

import unskew
from unskew.methods.sites import TopSettings
from unskew.training.settings import TrainConfig


def test_a_count_out_of_all_reach_is_refused():
    with pytest.raises(unskew.InputError, match=r"probes cannot be .* The limit is 1,000,000\."):
        TrainConfig.parse({"probes": "1000000000000"}, "setting")
    assert TopSettings.parse({"top": 2_000_000}, "setting").top == 2_000_000
