from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit.frames.schemas import LABELS
from evalkit.readers.label_log import append_label, append_skip, append_undo, read_log
from tests.tables.samples import saved


def labelled(*cells):
    return [{"trace_id": n, "label": cell} for n, cell in enumerate(cells)]


def test_usual_spellings(tmp_path):
    good, bad = "Yes|PASS|1|true|通过| y |1.0|✅", "No|FAIL|0|False|不通过|n.|0.0|未通过"
    cells = f"{good}||n/a|{bad}".split("|")
    text = "Trace ID,Label\n" + "".join(f"00{n},{cell}\n" for n, cell in enumerate(cells))
    labels = ek.read_labels(saved(tmp_path, "a.csv", text))
    assert labels.schema == LABELS
    assert labels["label"].to_list() == [True] * 8 + [False] * 8
    assert labels["trace_id"][0] == "000"


def test_ratings_stay_numbers():
    assert ek.read_labels(labelled(1, "4", 2.5))["label"].to_list() == [1.0, 4.0, 2.5]


@pytest.mark.parametrize(
    ("cells", "rule"),
    [
        ((5, 4, 3), ">=4"),
        ((1, 2, 3), "< 3"),
        ((5, 4, 3), [4, 5]),
        ((5, 5, 3), 5),
        ((5, "4", 3), lambda rating: rating > 3),
        ((5, 4, 3), pl.col("label") > 3),
        ((False, "no", True), False),
        (("Great", "fine", "awful"), ["great", "Fine"]),
        (("A", "A+", "C"), lambda grade: grade.startswith("A")),
    ],
)
def test_pass_when(cells, rule):
    labels = ek.read_labels(labelled(*cells, None), pass_when=rule)
    assert labels["label"].to_list() == [True, True, False]


def test_a_sample_id_stands_in_for_the_trace():
    labels = ek.read_labels([{"id": 7, "model": "v2", "verdict": "pass"}], drawn="picked")
    assert labels.select("trace_id", "sample_id", "variant", "drawn").row(0) == (
        None,
        "7",
        "v2",
        "picked",
    )
    assert_frame_equal(ek.read_labels(labels, drawn="random"), labels)


def test_several_raters_long_or_wide():
    trace = {"input": "q", "output": "a"}
    wide = ek.read_labels([trace | {"ann": "yes", "bo": "no"}], columns={"label": ["ann", "bo"]})
    long = [trace | {"annotator": "ann", "label": 1}, trace | {"annotator": "bo", "label": 0}]
    assert_frame_equal(ek.read_labels(long), wide)
    assert wide["trace_id"].to_list() == ek.read_traces([trace])["trace_id"].to_list() * 2


def test_the_widget_is_taken_by_its_frame():
    widget = SimpleNamespace(frame=pd.DataFrame(labelled(True)))
    assert ek.read_labels(widget)["label"].to_list() == [True]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (labelled("yes", "maybe"), {}, "row 2: 'maybe' in column 'label'.*pass_when="),
        (labelled("yes", 4), {}, "mixes"),
        (labelled(1, 3, 5), {"pass_when": 3}, "ambiguous.*'>=4'"),
        (labelled("great"), {"pass_when": "graet"}, "No label matches"),
        (labelled(1), {"drawn": "all"}, "`drawn` must be one of"),
        ([{"id": 1, "toxic": True}], {"columns": {"label": "toxic"}}, "pass_when=False"),
        ([{"id": 1, "score": 1, "mine": 0}], {}, "no column .* as a label"),
        ([{"id": 1, "pass": 1, "correct": 0}], {}, "could each be `label`"),
        ([{"label": 1}], {}, "which trace"),
        ([*labelled(1), {"label": 0}], {}, "row 2: the label has no trace_id"),
        ([{"id": 1, "label": 1, "probability": 0}], {}, "above 0"),
        ([{"id": 1, "label": n, "rater": "ann"} for n in (0, 1)], {}, "two different labels"),
    ],
)
def test_refusals_name_the_cause(source, options, cause):
    with pytest.raises(ek.EvalkitError, match=cause):
        ek.read_labels(source, **options)


def test_the_log_replays_changes_of_mind(tmp_path):
    path = tmp_path / "labels.jsonl"
    assert read_log(path).schema == LABELS
    append_label(path, "a", True, note="好", drawn="random", probability=0.5)
    append_label(path, "a", False)
    append_label(path, "a", False, rater="bo")
    append_label(path, "b", True)
    append_skip(path, "c")
    before = path.read_bytes()
    append_undo(path, "a")
    append_undo(path, "b")
    assert path.read_bytes().startswith(before)
    assert ek.read_labels(path).rows() == [
        ("a", True, None, "好", "random", 0.5),
        ("a", False, "bo", None, None, None),
    ]
    assert read_log(path, skips=True).row(-1)[:2] == ("c", None)


def test_a_line_cut_short_costs_only_itself(tmp_path):
    path = tmp_path / "labels.jsonl"
    append_label(path, "a", 4)
    append_label(path, "b", 5)
    path.write_bytes(path.read_bytes()[:-20])
    append_label(path, "c", 2)
    with pytest.warns(ek.EvalkitWarning, match="line 2"):
        assert read_log(path).select("trace_id", "label").rows() == [("a", 4.0), ("c", 2.0)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"evalkit_labels":2}\n', "version 2"), ("trace_id,label\n", "not a line of a label log")],
)
def test_other_files_are_refused_untouched(tmp_path, text, cause):
    path = saved(tmp_path, "labels.jsonl", text)
    for use in (read_log, lambda path: append_label(path, "a", True)):
        with pytest.raises(ek.StoreError, match=cause):
            use(path)
    assert path.read_text() == text


def test_a_version_1_log_opens():
    labels = ek.read_labels(Path(__file__).parent / "fixtures" / "labels-v1.jsonl")
    assert labels.rows() == [("t1", True, "r1", "正确", "random", 0.25)]
