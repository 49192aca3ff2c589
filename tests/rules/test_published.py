import json

import polars as pl
from sklearn.metrics import roc_auc_score

import evalkit as ek
from evalkit import scorers as s


def test_tool_calls_predict_the_reward_on_tau_bench(shared_data):
    path = shared_data / "tau-bench-airline" / "gpt-4o-airline.json"
    traces = ek.read_traces(
        path, columns={"expected_tools": "info.task.actions"}, tool_error="^Error"
    )
    writes = ["book_*", "cancel_*", "update_*", "send_*"]
    rule = s.tool_call_accuracy(mode="unordered", args=True, only=writes, drop_errors=True)
    scores = ek.score(traces, rule, keep="reward")
    assert scores["status"].to_list() == ["ok"] * 200
    assert roc_auc_score(scores["reward"], scores["score"]) >= 0.97


def test_nq301_zero_shot_scores_are_the_papers(shared_data):
    (path,) = (shared_data / "nq301" / "model_outputs").glob("*zeroshot*")
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    traces = pl.DataFrame(rows).select(output="prediction", expected="answer")
    scores = ek.score(traces, [s.exact_match("squad"), s.token_f1()])
    means = scores.group_by("scorer").agg((pl.col("score").mean() * 100).round(1))
    assert dict(means.rows()) == {"exact_match": 12.6, "token_f1": 27.5}
