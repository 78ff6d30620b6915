import gc
import os

import cpu  # noqa: F401 (Before torch.)
import pytest
from hypothesis import settings
from short_sets import shorten_quality_sets, shorten_texts, shorten_train_split
from stand_in_hub import hub  # noqa: F401
from tiny import save_model
from transformers.utils import logging

from unskew.counterfactuals import reader

pytest.register_assert_rewrite("runs")
logging.set_verbosity_error()
logging.disable_progress_bar()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # The slowest first, or one worker ends the run alone.
    slow = ("test_contract.py", "test_docs.py", "test_real_models.py")
    items.sort(key=lambda item: item.path.name not in slow)
    gc.freeze()  # Or every full collection walks through all that torch and transformers define.


@pytest.fixture(scope="session", autouse=True)
def no_tagger():
    """Names are found by the rules, so that tests on tiny models download nothing."""
    with pytest.MonkeyPatch.context() as patch:
        pretrained = reader.tagger
        patch.setattr(reader, "tagger", lambda name, revision: None)
        yield pretrained


@pytest.fixture
def with_tagger(no_tagger, monkeypatch):
    monkeypatch.setattr(reader, "tagger", no_tagger)


@pytest.fixture(scope="session")
def bert_folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("bert"), "bert")


@pytest.fixture(scope="session")
def gpt2_folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("gpt2"), "gpt2")


@pytest.fixture
def public_data():
    if not os.environ.get("UNSKEW_DATA"):
        pytest.skip("needs public data: set UNSKEW_DATA (see docs/reference.md)")


@pytest.fixture
def short_train_split(monkeypatch):
    shorten_train_split(monkeypatch)


@pytest.fixture
def short_quality_sets(monkeypatch):
    shorten_quality_sets(monkeypatch)


@pytest.fixture
def short_texts(monkeypatch):
    shorten_texts(monkeypatch)
