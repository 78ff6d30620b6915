import os

import cpu  # noqa: F401 (Before torch.)
import pytest
from hypothesis import settings
from stand_in_hub import hub  # noqa: F401
from tiny import save_model
from transformers.utils import logging

from unskew.counterfactuals import reader
from unskew.data import builtin

logging.set_verbosity_error()
logging.disable_progress_bar()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # The slowest first, or one worker ends the run alone.
    slow = ("test_real_models.py", "test_scale.py", "test_docs.py")
    items.sort(key=lambda item: item.path.name not in slow)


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


def _few_article_facts(split, of=builtin.article_facts):
    return of(split)[:8]


@pytest.fixture
def short_train_split(monkeypatch):
    """Encoding all of it takes longer than a short training."""
    pairs = builtin.pairs
    monkeypatch.setattr(
        builtin, "pairs", lambda split: pairs(split)[:: 15 if split == "fit" else 1]
    )
    monkeypatch.setattr(builtin, "article_facts", _few_article_facts)


@pytest.fixture
def short_quality_sets(monkeypatch):
    """A few items of each built-in split, for tests that are not about them."""
    pairs, groups, passages = builtin.pairs, builtin.group_pairs, builtin.passages
    monkeypatch.setattr(builtin, "pairs", lambda split: pairs(split)[:24] + pairs(split)[-8:])
    monkeypatch.setattr(builtin, "group_pairs", lambda *of: groups(*of)[:30] + groups(*of)[-8:])
    monkeypatch.setattr(builtin, "article_facts", _few_article_facts)
    monkeypatch.setattr(builtin, "opinions", lambda split, of=builtin.opinions: of(split)[:5])
    monkeypatch.setattr(builtin, "passages", lambda *of, **how: passages(*of, **how)[:5])
