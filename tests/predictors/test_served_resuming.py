"""An interrupted audit of a server goes on from its replies."""

import sys
from collections import Counter
from contextlib import contextmanager

import pytest
from chat_server import serving
from served import FEW, KEY, ONE, asked, audited, biased, fair, variants_of

import unskew
from unskew.predictors.server import replies


@contextmanager
def interrupting(title, total):
    done = []

    def advance(amount):
        done.append(amount)
        if len(done) == 40:
            raise KeyboardInterrupt

    yield advance


@pytest.mark.parametrize("has_out", [True, False])
def test_finished_answers_survive_an_interruption(has_out, tmp_path):
    how = FEW | {"out": tmp_path / "run" if has_out else None}
    with serving(biased) as (url, seen):
        with pytest.raises(KeyboardInterrupt) as interrupt:
            unskew.audit("mine", endpoint=url, progress=interrupting, **how)
        first = len(seen)
        assert "same command" in interrupt.value.__notes__[0]
        [kept] = tmp_path.rglob("replies-*.jsonl")
        assert KEY not in kept.read_text()
        assert sys.platform == "win32" or kept.stat().st_mode & 0o777 == 0o600
        kept.write_text(kept.read_text() + '\n{"key": "cut sh')
        result = unskew.audit("mine", endpoint=url, **how)
    # The other half is asked again, to see that the model is the same.
    assert sum(Counter(map(asked, seen))[asked(each)] == 1 for each in seen[1:first]) >= 20
    assert variants_of(result) == variants_of(audited(biased)[0])
    assert "40 replies are those" in result.record.data[0].note
    assert not list(tmp_path.rglob("replies-*"))


@pytest.mark.parametrize("change", ["answers", "model", "system_fingerprint", "gate", "age"])
def test_replies_that_could_be_another_models_are_not_used(change, monkeypatch):
    now, how = [fair], ONE | {"limit": 10}
    with serving(lambda body: now[0](body)) as (url, _):
        with pytest.raises(KeyboardInterrupt):
            unskew.audit("mine", endpoint=url, progress=interrupting, **how)
        now[0] = biased if change == "answers" else lambda body: fair(body) | {change: "new"}
        how |= {"require": "texts.flips<=2"} if change == "gate" else {}
        monkeypatch.setattr(replies, "_LONGEST_KEPT", 0 if change == "age" else 60)
        assert "interrupted" not in unskew.audit("mine", endpoint=url, **how).record.data[0].note
