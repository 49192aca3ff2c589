"""Files that a careless reader would turn into plausible wrong values."""

import json
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest

import evalkit as ek
from tests.tables.samples import saved


@pytest.mark.parametrize("other", ["Output", "response", "回答"])
@pytest.mark.parametrize("held", [list, pd.DataFrame])
def test_records_may_spell_one_field_differently(other, held):
    traces = ek.read_traces(held([{"output": "a"}, {other: "b"}]))
    assert traces["output"].to_list() == ["a", "b"] and other not in traces.columns


def test_spellings_are_merged_for_labels_and_for_named_columns():
    labels = ek.read_labels([{"id": 1, "label": "√"}, {"ID": 2, "Label": "no"}])
    assert labels.select("sample_id", "label").rows() == [("1", True), ("2", False)]
    traces = ek.read_traces([{"said": "a"}, {"Said": "b"}], columns={"output": "said"})
    assert traces["output"].to_list() == ["a", "b"]


def test_names_that_one_record_has_both_of_stay_apart():
    traces = ek.read_traces([{"output": "a", "response": 200}, {"response": 500}])
    assert traces.select("output", "response").rows() == [("a", 200), (None, 500)]


def test_a_displaced_column_overwrites_no_other():
    rows = [{"output_original": "a", "output": "b", "said": "c"}]
    assert ek.read_traces(rows, columns={"output": "said"}).row(0)[-2:] == ("a", "b")


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize("read", [ek.read_traces, ek.read_scores, ek.read_labels])
def test_no_rows_read_back(tmp_path, read, name):
    with pytest.warns(ek.EvalkitWarning, match="is empty"):
        assert read(ek.write(read([]), tmp_path / name)).equals(read([]))


def test_a_wrapper_gives_its_rows_and_its_model(tmp_path):
    for model, key in [("a", "results"), ("b", "predictions")]:
        rows = [{"question": "q", "response": model}] * 2
        saved(tmp_path, f"{model}.json", json.dumps({"id": "job", "model": model, key: rows}))
    rows = ek.read_traces(tmp_path).select("variant", "output").rows()
    assert rows == [("a", "a")] * 2 + [("b", "b")] * 2


def test_a_thousand_with_a_point_is_not_one(tmp_path):
    with pytest.raises(ek.ReadError, match=r"line 2: '12\.000'.*thousands"):
        ek.read_traces(saved(tmp_path, "a.csv", "output;input_tokens\na;12.000\n"))
    path = saved(tmp_path, "b.csv", "output;input_tokens;cost\na;12.000;0,5\n")
    assert ek.read_traces(path)["input_tokens"][0] == 12_000


@pytest.mark.parametrize(
    "text",
    ["output\tcost\n1,2\t1.250\n3,4\t2.500\n", "output\tpages\tcost\na\t1,2\t1.250\nb\t3\t0.5\n"],
)
def test_a_comma_elsewhere_does_not_change_the_decimal_mark(tmp_path, text):
    assert ek.read_traces(saved(tmp_path, "a.tsv", text))["cost_usd"][0] == 1.25


def test_words_for_no_error_fail_no_run():
    errors = ["否", "N", "OK", "No error", "是"]
    traces = ek.read_traces([{"output": "a", "error": error} for error in errors])
    assert traces["error"].to_list() == [None] * 4 + ["是"]


def test_counts_and_marks_of_absence_are_not_tools(tmp_path):
    text = "output,tool_calls,expected_tools\na,3,none\nb,0,N/A\nc,1,无\n"
    traces = ek.read_traces(saved(tmp_path, "a.csv", text))
    assert traces["expected_tools"].to_list() == [[], None, []]
    assert (traces["tool_calls"].count(), traces["tool_calls_original"].count()) == (0, 3)


def test_each_tool_call_is_flagged_by_what_it_says():
    said = [{"is_error": "no"}, {"is_error": "boom"}, {"isError": True}, {"status": "error"}]
    calls = [{"name": "find"} | each for each in [*said, {"success": True}, {}]]
    (found,) = ek.read_traces([{"tool_calls": calls}])["tool_calls"].to_list()
    assert [call["is_error"] for call in found] == [False, True, True, True, False, None]


@pytest.mark.parametrize("text", ["2024/1/5 下午3:04", "2024年1月5日 15时04分"])
def test_chinese_times(text):
    traces = ek.read_traces([{"output": "a", "开始时间": text}])
    assert traces["started_at"][0] == datetime(2024, 1, 5, 15, 4, tzinfo=UTC)


def test_no_scale_applies_to_verdicts_and_percentages():
    rows = [{"id": 1, "em": True, "safe": "通过", "recall": "80%", "grade": "50"}]
    assert ek.read_scores(rows, scale=(0, 100))["score"].to_list() == [1, 1, 0.8, 0.5]


@pytest.mark.parametrize(("other", "score"), [("passed", 0.2), ("completed", None)])
def test_a_failed_test_keeps_its_score_and_a_failed_scorer_has_none(other, score):
    rows = [
        {"id": 1, "metric": "m", "score": 0.2, "status": "failed"},
        {"id": 2, "metric": "m", "score": 0.9, "status": other},
    ]
    assert ek.read_scores(rows)["score"].to_list() == [score, 0.9]


def test_a_score_with_an_error_beside_it_is_no_number():
    scores = ek.read_scores([{"id": 1, "metric": "m", "score": 0, "error": "judge timed out"}])
    assert scores.select("score", "status", "reason").row(0) == (None, "error", "judge timed out")


@pytest.mark.parametrize(
    ("words", "pass_when", "passed"),
    [
        (["None", "minor", "n/a"], ["none"], [True, False]),
        (["good", "ok", "bad"], "good", [True, False, False]),
        (["yes", "Y", "unsure"], ["yes"], [True, True, False]),
        (["yes", "1", "否"], "yes", [True, True, False]),
    ],
)
def test_pass_when_takes_words_at_their_word(words, pass_when, passed):
    rows = [{"id": number, "label": word} for number, word in enumerate(words)]
    assert ek.read_labels(rows, pass_when=pass_when)["label"].to_list() == passed


def test_write_takes_bytes_and_names_swapped_arguments(tmp_path):
    frame = pl.DataFrame({"output": ["a"], "image": [b"\xff"]})
    assert ek.read_traces(ek.write(frame, tmp_path / "a.jsonl"))["image"][0] == "/w=="
    with pytest.raises(ek.ArgumentError, match="frame and then the path"):
        ek.write("a.csv", frame)
