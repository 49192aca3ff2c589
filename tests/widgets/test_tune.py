import re

import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

import evalkit as ek
from tests.widgets.examples import act, evaluation

TRACES, SCORES, LABELS = evaluation()
FAITHFUL = SCORES.filter(scorer="faithfulness")


def matrix(html):
    return [int(count) for count in re.findall(r'data-action="cell".*?<b>(\d+)</b>', html, re.S)]


def test_it_starts_at_calibrates_cut_and_yields_a_calibration_picked_by_eye(tmp_path):
    options = {"scorer": "faithfulness", "max_false_pass": 0.1}
    view = ek.tune(SCORES, LABELS, **options)
    assert view.threshold == ek.calibrate(SCORES, LABELS, **options).threshold
    act(view, "threshold", "0.4")
    view.calibration.save(tmp_path / "cut.json")
    cut = ek.Calibration.load(tmp_path / "cut.json")
    assert (cut.threshold, cut.method, cut.guaranteed) == (0.4, "by_eye", False)
    assert f"{cut.metrics['false_pass_high']:.1%}" in view.page["html"]


@pytest.mark.parametrize("higher", [True, False])
def test_the_matrix_and_the_flips_obey_direction(higher):
    def turned(score):
        return score if higher else 1 - score

    scores = FAITHFUL.with_columns(score=turned(pl.col("score")), higher_is_better=higher)
    view = ek.tune(scores, LABELS.head(200), TRACES, threshold=0.5)
    view.threshold = turned(0.75)
    rows = FAITHFUL.join(LABELS.head(200), on="trace_id").filter(pl.col("status") != "skipped")
    passed = (rows["score"] >= 0.75).fill_null(False)
    expected = confusion_matrix(rows["label"], passed, labels=[True, False]).ravel().tolist()
    assert matrix(view.page["html"]) == expected
    between = FAITHFUL.filter(pl.col("score").is_between(0.5, 0.75))
    assert set(view.flipped["trace_id"]) == set(between["trace_id"])
    assert f"{between.height} traces flip to fail" in view.page["html"]
    assert f"<b>{expected[1]}</b> good traces that fail" in act(view, "cell", "good_failed")


def test_with_too_few_labels_it_says_so_and_still_opens():
    view = ek.tune(SCORES, LABELS.head(30), scorer="faithfulness", max_false_pass=0.05)
    assert view.threshold == 0.5 and "too few labels" in view.page["html"]


def test_a_threshold_off_the_scale_is_explained_and_changes_nothing():
    view = ek.tune(FAITHFUL, LABELS, threshold=0.3)
    assert "from 0 to 1" in act(view, "threshold", "7", fails=True)
    assert view.calibration.threshold == 0.3
    with pytest.raises(ek.ArgumentError, match="needs labels"):
        ek.tune(SCORES)
