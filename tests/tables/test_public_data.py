import polars as pl
import pytest

import evalkit as ek
from evalkit import scorers


def test_tau_bench_from_file_to_threshold(shared_data):
    path = shared_data / "tau-bench-airline" / "gpt-4o-airline.json"
    writes = ["book_*", "cancel_*", "update_*", "send_*"]
    rule = scorers.tool_call_accuracy(mode="unordered", args=True, only=writes, drop_errors=True)

    traces = ek.read_traces(
        path, columns={"expected_tools": "info.task.actions"}, tool_error="^Error"
    )
    labels = ek.read_labels(path)
    scores = ek.score(traces, [rule])
    cut = ek.calibrate(scores, labels, scorer="tool_call_accuracy")

    calls = traces["tool_calls"].explode(empty_as_null=False).struct.unnest()
    assert (traces.height, traces["sample_id"].n_unique()) == (200, 50)
    assert (calls.height, calls["is_error"].sum()) == (1164, 73)
    assert labels["trace_id"].equals(traces["trace_id"])
    assert (cut.apply(scores)["passed"] == labels["label"]).mean() > 0.9
    assert ek.read_labels(traces).equals(labels)
    rewards = ek.read_scores(path)
    assert rewards["trace_id"].equals(traces["trace_id"])
    assert rewards["score"].mean() == pytest.approx(0.42)


def test_nq301_tables(shared_data):
    human = shared_data / "nq301" / "NQ301_human.tsv"
    traces, labels = ek.read_traces(human), ek.read_labels(human)
    assert (traces.height, traces["sample_id"].n_unique(), labels["label"].sum()) == (
        1490,
        301,
        816,
    )
    assert labels["trace_id"].equals(traces["trace_id"])
    judged = ek.read_scores(human.with_name("NQ301_gpt-4.tsv"), scorers={"Acceptable?": "judge"})
    assert (judged["status"] == "error").sum() == 2


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_rows_one_field_short_are_refused(shared_data, on_error):
    path = shared_data / "nq301" / "NQ301_text-davinci-003.tsv"
    with pytest.raises(ek.ReadError, match="line 2: the row has 4 fields where the header has 5"):
        ek.read_traces(path, on_error=on_error)


def test_halluqa_verdicts_where_true_means_bad(shared_data):
    files = f"{shared_data}/halluqa/*_output*.json"
    scores = ek.read_scores(
        files,
        scorers={"is_hallucination": "judge"},
        lower_is_better=["is_hallucination"],
        columns={"variant": "__file__"},
    )
    assert (scores.height, (scores["status"] == "error").sum()) == (3600, 9)
    ernie = scores.filter(pl.col("variant") == "ernie_bot_output")
    assert (ernie["score"] == 0).sum() / 450 == pytest.approx(0.6933, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["ragas_result.csv", "ragas_dataset.jsonl", "deepeval.csv", "deepeval.json"]
)
def test_ragas_and_deepeval_tables(shared_data, name):
    traces = ek.read_traces(shared_data / "formats" / "flat" / name)
    assert traces["output"].to_list() == ["Paris is 18 C and sunny.", "Hello!"]
    assert (len(traces["context"][0]), traces["context"][0][0]) == (2, "Paris: 18 C")
    calls = traces["tool_calls"].explode().drop_nulls().struct.field("args").to_list()
    assert calls == (['{"city":"Paris"}'] if "deepeval" in name else [])
    assert traces["input_tokens"].null_count() == 2


def test_ragas_scores(shared_data):
    scores = ek.read_scores(shared_data / "formats" / "flat" / "ragas_result.csv")
    means = dict(scores.group_by("scorer").agg(pl.mean("score")).rows())
    assert means == {"exact_match": 0.5, "string_present": 1.0}
