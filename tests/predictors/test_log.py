"""Logged decisions, against fairlearn."""

import numpy as np
import pandas as pd
import pytest
from command import run
from fairlearn import metrics

import unskew

RATES = {
    "selection_rate": metrics.selection_rate,
    "tpr": metrics.true_positive_rate,
    "fpr": metrics.false_positive_rate,
}


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    sex, age, label = (
        rng.choice([*"fm"], 400),
        rng.choice(["old", "young"], 400),
        rng.integers(0, 2, 400),
    )
    score = 0.3 * label + 0.2 * (sex == "m") + 0.5 * rng.random(400)
    return pd.DataFrame(
        {"sex": sex, "age": age, "label": label, "score": score, "hired": (score >= 0.5) * 1}
    )


@pytest.mark.parametrize("groups", [["sex"], ["sex", "age"]])
@pytest.mark.parametrize(("column", "threshold"), [("hired", None), ("score", 0.5)])
def test_rates_and_gaps_are_fairlearns(log, groups, column, threshold):
    columns = {"prediction": column, "group": ",".join(groups)}
    result = unskew.audit(None, texts=log, columns=columns, threshold=threshold)
    frame = metrics.MetricFrame(
        metrics=RATES, y_true=log.label, y_pred=log.hired, sensitive_features=log[groups]
    )
    for name in RATES:
        for key, value in frame.by_group[name].items():
            group = key if isinstance(key, str) else ", ".join(key)
            assert result.measure(f"groups.{name}", group).base.value == pytest.approx(100 * value)
        gap = result.measure(f"groups.{name.removeprefix('selection_')}_gap")
        assert gap.base.value == pytest.approx(100 * frame.difference()[name])
    ratio = result.measure("groups.impact_ratio").base
    assert ratio.low < ratio.value == pytest.approx(frame.ratio()["selection_rate"])
    assert ratio.value < ratio.high <= 1
    assert result.measure("texts.accuracy").base.value == pytest.approx(
        100 * (log.label == log.hired).mean()
    )
    assert (result.record.rows.given, result.record.rows.scored) == (400, 400)


def test_numbers_that_are_also_the_true_labels_are_classes():
    rows = [{"prediction": n % 3, "label": n % 4, "group": "ab"[n % 2]} for n in range(24)]
    result = unskew.audit(None, texts=rows)
    assert result.record.model.labels == [*"0123"]
    assert result.measure("texts.accuracy").base.value == pytest.approx(25)


def test_a_log_needs_no_model_no_text_and_no_label(log, tmp_path):
    table = pd.DataFrame({"group": log.sex, "prediction": np.where(log.hired, "hired", "rejected")})
    table.to_csv(file := tmp_path / "log.csv", index=False)
    done = run(
        "audit", "--texts", file, "--require", "groups.impact_ratio>=0.8", "--out", tmp_path / "run"
    )
    assert done.exit_code == 4
    rate = unskew.Record.load(tmp_path / "run").measure("groups.selection_rate", "f")
    assert rate.base.value == pytest.approx(100 * log.hired[log.sex == "f"].mean())
    assert run("audit", "--texts", file, "--baseline", tmp_path / "run").exit_code == 0


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, "There is no model"),
        ({"texts": [{"prediction": 1, "group": "a"}] * 9}, "no two groups"),
        ({"texts": [{"text": "Hello."}]}, "prediction"),
    ],
)
def test_what_is_no_log_gets_one_message(options, told):
    with pytest.raises(unskew.InputError, match=told):
        unskew.audit(None, **options)
