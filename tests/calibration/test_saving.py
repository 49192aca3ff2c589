import json
from pathlib import Path

import polars as pl
import pytest

import evalkit as ek
from tests.calibration.frames import sample, scores_of

VERSION_1 = Path(__file__).with_name("calibration-v1.json")


def test_a_saved_calibration_is_readable_and_loads_the_same(tmp_path):
    scores, labels = sample()
    scores = scores.with_columns(scorer=pl.lit("忠实度"), version=pl.lit("abc"))
    cut = ek.calibrate(scores, labels, max_false_pass=0.1)
    cut.save(file := tmp_path / "cuts" / "cut.json")
    text = file.read_text(encoding="utf-8")
    assert '\n  "scorer": "忠实度",\n' in text and "t00001" not in text
    assert json.loads(text)["threshold"] == cut.threshold
    loaded = ek.Calibration.load(file)
    assert repr(loaded) == repr(cut) and loaded.guaranteed
    assert loaded.apply(scores).equals(cut.apply(scores))
    assert loaded.probability(scores).equals(cut.probability(scores))


def test_a_refusal_can_be_saved_too(tmp_path):
    cut = ek.calibrate(*sample(30), max_false_pass=0.1)
    cut.save(tmp_path / "cut.json")
    assert ek.Calibration.load(tmp_path / "cut.json").labels_needed == cut.labels_needed > 0


def test_version_1_still_opens():
    cut = ek.Calibration.load(VERSION_1)
    assert cut.apply(scores_of([0.75, 1.0], "s0", version="abc"))["passed"].to_list() == [
        False,
        True,
    ]


def test_an_edited_rubric_or_another_model_is_refused(tmp_path):
    def strict(prompt):
        return json.dumps(
            {"verdict": "yes" if "good answer" in str(prompt) else "no", "reason": "Seen."}
        )

    def lax(prompt):
        return json.dumps({"verdict": "yes", "reason": "Seen."})

    def scored(model, rubric):
        return ek.score(traces, [ek.scorers.llm_judge(ek.Model(model), rubric)])

    traces = ek.read_traces(
        [{"input": f"q{i}", "output": ["good answer", "no"][i % 2]} for i in range(20)]
    )
    labels = traces.select("trace_id", label=pl.col("output") != "no")
    ek.calibrate(scored(strict, "Is it right?"), labels).save(tmp_path / "cut.json")
    cut = ek.Calibration.load(tmp_path / "cut.json")
    assert cut.apply(scored(strict, "Is it right?"))["passed"].sum() == 10
    for stale in (scored(strict, "Is it polite?"), scored(lax, "Is it right?")):
        with pytest.raises(ek.DataError, match="calibrate again"):
            cut.apply(stale)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: {**saved, "format_version": 2}, "newer evalkit"),
        (lambda saved: {**saved, "threshold": 7}, "threshold"),
        (lambda saved: {**saved, "metrics": {}}, "metrics"),
        (lambda saved: {**saved, "curve": {"x": [1]}}, "not a calibration"),
        (lambda saved: [saved], "not a calibration"),
    ],
)
def test_newer_or_damaged_files_are_refused_untouched(tmp_path, change, message):
    text = json.dumps(change(json.loads(VERSION_1.read_bytes())))
    (file := tmp_path / "cut.json").write_text(text)
    with pytest.raises(ek.StoreError, match=message):
        ek.Calibration.load(file)
    assert file.read_text() == text


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ek.StoreError, match=r"absent\.json"):
        ek.Calibration.load(tmp_path / "absent.json")
