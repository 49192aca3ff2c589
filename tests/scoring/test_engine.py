import asyncio
import hashlib
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from evalkit.scoring.engine import plan
from tests.scoring.examples import StandInJudge, frame, one

ANSWERS = frame(
    {"output": "a", "expected": "a", "topic": "x"},
    {"output": "b", "expected": "a", "topic": "y"},
    {"output": "c", "topic": "x"},
)


def test_rows_follow_the_input_and_keep_its_columns():
    before = ANSWERS.clone()
    scores = ek.score(ANSWERS, [s.exact_match(), checks.includes("b")], keep=["topic", "variant"])
    assert scores.select("trace_id", "scorer", "score", "status", "topic").rows() == [
        ("t0", "exact_match", 1, "ok", "x"),
        ("t0", "includes(b)", 0, "ok", "x"),
        ("t1", "exact_match", 0, "ok", "y"),
        ("t1", "includes(b)", 1, "ok", "y"),
        ("t2", "exact_match", None, "skipped", "x"),
        ("t2", "includes(b)", 0, "ok", "x"),
    ]
    assert_frame_equal(ANSWERS, before)


@pytest.mark.parametrize(
    ("traces", "scorers", "options", "message"),
    [
        (ANSWERS, [s.token_f1(), s.token_f1()], {}, "named 'token_f1'"),
        (ANSWERS, [], {}, "empty"),
        (ANSWERS, [s.token_f1], {}, r"token_f1\(...\)"),
        (ANSWERS, [len], {}, "ek.scorer"),
        (ANSWERS, "token_f1", {}, "not a scorer"),
        (ANSWERS, s.token_f1(), {"keep": "topik"}, "topik"),
        (ANSWERS, s.token_f1(), {"keep": "score"}, "Rename"),
        (ANSWERS, s.token_f1(), {"budget_usd": -1}, "budget_usd"),
        (ANSWERS.rename({"output": "reply"}), s.token_f1(), {}, "'output'.*reply"),
        (ANSWERS.rename({"output": "reply"}).to_pandas(), s.token_f1(), {}, "'output'.*reply"),
        (pl.concat([ANSWERS, ANSWERS]), s.token_f1(), {}, "Duplicate trace_id 't0'"),
        (ANSWERS, s.token_f1().where(pl.col("topik") == "x"), {}, "token_f1.*topik"),
        (ANSWERS, s.token_f1().where(pl.col("topic")), {}, "true or false"),
        (ANSWERS, s.token_f1().sample(0.5, by="user"), {}, "user"),
        ("traces.jsonl", s.token_f1(), {}, "DataFrame"),
    ],
)
def test_bad_input_is_named(traces, scorers, options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.score(traces, scorers, **options)


@pytest.mark.parametrize("wrong", [s.recovery(), s.token_f1().where(pl.col("nothing") > 1)])
def test_no_judge_is_paid_when_another_scorer_cannot_run(wrong):
    judge = StandInJudge()
    with pytest.raises(ek.DataError):
        ek.score(ANSWERS, [judge, wrong])
    assert judge.sent == []


def test_a_failed_run_gets_the_worst_score_wherever_its_case_applies():
    judge = StandInJudge(higher_is_better=False)
    parts = [s.exact_match(), s.efficiency(max_steps=3), checks.excludes("x"), judge]
    only_reference = s.composite([s.exact_match()], name="reference")
    traces = frame(
        {"output": "a", "expected": "a", "steps": 1},
        {"output": "a", "expected": "a", "error": "out of memory"},
        {"error": "out of memory"},
    )
    scores = ek.score(traces, [*parts, s.composite(parts), only_reference]).filter("run_failed")
    assert scores["score"].to_list() == [0, 0, 0, 1, 0, 0, None, 0, 0, 1, 0, None]
    assert set(scores.drop_nulls("score")["reason"]) == {"The run failed: out of memory"}
    assert judge.sent == ["t0"]


def test_a_failed_runs_reason_shows_no_key():
    row = one(checks.excludes("x"), output="", error="401 for sk-" + "a" * 30)
    assert row["reason"] == "The run failed: 401 for [redacted]"


def test_a_large_frame_scores_like_its_pieces(monkeypatch):
    traces = frame(*({"output": str(n % 3), "expected": "1" if n > 9 else None} for n in range(45)))
    scorers = [s.exact_match().sample(0.7), s.composite([s.token_f1(), checks.includes("2")])]
    whole = ek.score(traces, scorers)
    monkeypatch.setattr("evalkit.scoring.job._BLOCK_ROWS", 8)
    assert_frame_equal(ek.score(traces, scorers), whole)


def test_an_empty_answer_without_an_error_is_scored_as_text():
    assert one(checks.excludes("x"), output=None, error="")["score"] == 1


def test_sampling_picks_mastras_traces():
    draws = {
        "4bf92f3577b34da6a3ce929d0e0e4736": 0.22477405853511812,
        "0af7651916cd43dd8448eb211c80319c": 0.08580714096926556,
        "00000000000000000000000000000001": 0.8781224839231392,
    }
    for id_, draw in draws.items():
        statuses = [
            checks.includes("a").sample(rate).run(sample_id=id_, output="a").status
            for rate in (0.5, draw, draw + 1e-15)
        ]
        assert statuses == ["ok" if draw < 0.5 else "unsampled", "unsampled", "ok"]


@pytest.mark.parametrize(
    ("by", "default", "column"),
    [
        (None, "sample_id", "sample_id"),
        (None, "trace_id", "trace_id"),
        ("user", "trace_id", "user"),
    ],
)
def test_sampling_agrees_with_hashlib(by, default, column):
    traces = frame(
        *({"output": "a", "sample_id": f"题{n // 2}", "user": n % 50} for n in range(200))
    )
    scorer = checks.includes("a").sample(0.3, by=by)
    scores = asyncio.run(ek.ascore(traces, scorer, sample_by=default))
    digests = [hashlib.sha256(str(id_).encode()).hexdigest() for id_ in traces[column]]
    assert (scores["status"] == "ok").to_list() == [int(d[:12], 16) / 2**48 < 0.3 for d in digests]


def test_where_applies_before_sampling():
    scorer = checks.includes("a").sample(0).where(pl.col("topic") == "x")
    assert ek.score(ANSWERS, scorer)["status"].to_list() == ["unsampled", "skipped", "unsampled"]
    narrower = scorer.where(pl.col("expected").list.first() == "a")
    assert ek.score(ANSWERS, narrower)["status"].to_list() == ["unsampled", "skipped", "skipped"]


def test_blocking_and_awaitable_forms_work_inside_a_coroutine():
    async def main():
        blocking = [ek.score(ANSWERS, [StandInJudge(), s.token_f1()]) for _ in range(2)]
        return *blocking, await ek.ascore(ANSWERS, [StandInJudge(), s.token_f1()])

    first, second, awaited = asyncio.run(main())
    assert_frame_equal(first, second)
    assert_frame_equal(first, awaited)
    assert first["judge_cost_usd"].to_list() == [1, None] * 3


def test_plan_names_the_rows_and_sends_none():
    judge = StandInJudge().where(pl.col("topic") == "x")
    ((scorer, rows),) = plan(ANSWERS, [s.composite([judge, s.token_f1()]), judge])
    assert (scorer, rows["trace_id"].to_list(), judge.sent) == (judge, ["t0", "t2"], [])


def test_rules_load_no_heavy_library_and_open_no_connection():
    code = """
import sys
used = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and used.append(event))
import polars as pl, evalkit as ek
from evalkit import scorers as s, checks
traces = pl.DataFrame({"output": ["a"] * 99, "expected": "a"}).with_columns(
    expected_tools=pl.lit(["a"]), tool_calls=pl.lit([], pl.List(pl.String)))
ek.score(traces, [s.composite([s.token_f1(), s.tool_call_accuracy()]), checks.includes("a")])
print(used, {"httpx", "pydantic", "pandas", "scipy", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[] set()"


def test_a_path_in_place_of_traces_points_to_the_reader():
    with pytest.raises(ek.ArgumentError, match="read_traces"):
        ek.score("runs.jsonl", ek.scorers.exact_match())


def test_outputs_that_are_all_null_are_refused_unless_the_traces_explain_it():
    def traces(**more):
        return ek.read_traces([{"input": "q", "output": None, "expected": "a", **more}])

    rule = ek.scorers.exact_match()
    with pytest.raises(ek.DataError, match="columns="):
        ek.score(traces(), rule)
    with pytest.raises(ek.DataError, match="columns="):
        ek.score(traces().lazy(), rule).collect()
    assert ek.score(traces(), rule, strict=False)["score"].to_list() == [0]
    for cause in ({"error": "crashed"}, {"tool_calls": ["search"]}):
        assert ek.score(traces(**cause), rule)["score"].to_list() == [0]
