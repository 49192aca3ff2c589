import json
import signal
import subprocess
import sys
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from evalkit.scoring import streaming
from tests.judges.server import Server
from tests.scoring.examples import StandInJudge

TRACES = pl.DataFrame({"n": range(50)}).with_columns(
    output=(pl.col("n") % 7).cast(pl.String),
    expected=pl.when(pl.col("n") >= 25).then(pl.lit("3")),
)
RULES = [s.exact_match(), checks.includes("1").sample(0.5), s.composite([s.token_f1()])]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(streaming, "BATCH_ROWS", 10)


@pytest.mark.parametrize("scorers", [RULES, [*RULES, StandInJudge()]], ids=["rules", "judge"])
def test_a_stream_gives_the_same_rows_and_derived_ids(scorers, tmp_path):
    ek.score(TRACES.lazy(), scorers, keep="n").sink_parquet(tmp_path / "scores.parquet")
    eager = ek.score(TRACES, scorers, keep="n")
    assert_frame_equal(pl.read_parquet(tmp_path / "scores.parquet"), eager)


def test_a_scanned_file_streams(tmp_path):
    TRACES.write_ndjson(path := tmp_path / "traces.jsonl")
    scores = ek.score(ek.scan_traces(path), RULES)
    assert_frame_equal(scores.collect(), ek.score(ek.read_traces(path), RULES))


@pytest.mark.parametrize(
    "query",
    [
        lambda scores: scores.head(4),
        lambda scores: scores.head(0),
        lambda scores: scores.filter(status="ok").head(40).select("score"),
        lambda scores: scores.slice(35, 20).filter(scorer="composite"),
        lambda scores: scores.select(pl.len()),
    ],
)
def test_queries_on_the_stream(query):
    lazy = query(ek.score(TRACES.lazy(), RULES))
    assert_frame_equal(lazy.collect(), query(ek.score(TRACES, RULES)))


def test_only_what_is_asked_for_is_judged():
    judge = StandInJudge()
    scores = ek.score(TRACES.lazy(), judge)
    assert judge.sent == []
    scores.head(3).collect()
    assert len(judge.sent) == 3


def test_an_empty_stream():
    assert_frame_equal(
        ek.score(TRACES.clear().lazy(), RULES).collect(), ek.score(TRACES, RULES).clear()
    )


def test_bad_input_is_refused_before_a_judge_is_paid():
    judge = StandInJudge()
    with pytest.raises(ek.DataError, match="'output'"):
        ek.score(TRACES.lazy().drop("output"), RULES)
    with pytest.raises(ek.DataError, match="tool_calls"):
        ek.score(TRACES.lazy(), [judge, s.recovery()]).collect()
    assert judge.sent == []


def test_an_id_repeated_in_a_later_batch_is_refused():
    with pytest.raises(ek.DataError, match="Duplicate"):
        ek.score(TRACES.lazy().with_columns(trace_id=pl.col("n") % 45), RULES).collect()


def test_one_budget_and_one_bar_serve_the_whole_stream(monkeypatch):
    bars = []
    from tqdm.auto import tqdm

    monkeypatch.setattr(
        "tqdm.auto.tqdm", lambda **options: bars.append(tqdm(**options)) or bars[-1]
    )
    traces = TRACES.lazy().with_columns(output=pl.col("n").cast(pl.String))
    with Server() as server, pytest.warns(ek.EvalkitWarning):
        model = ek.Model("m", base_url=server.url, price=(1000, 1000))  # 12 cents a call
        scores = ek.score(traces, s.llm_judge(model, "Is it right?"), budget_usd=3).collect()
    assert 2 < scores["judge_cost_usd"].sum() < 3.001
    assert (scores["status"] == "ok").sum() == len(server.requests)
    assert [bar.total for bar in bars] == [50]


def test_an_error_in_the_middle_of_a_file_ends_the_process_normally(tmp_path):
    lines = (json.dumps({"trace_id": n, "output": "x" * 200}) for n in range(60_000))
    (tmp_path / "traces.jsonl").write_text("\n".join(lines))
    code = """
import polars as pl, evalkit as ek
broken = ek.checks.includes("x").where(pl.col("nothing") > 0)
ek.score(ek.scan_traces("traces.jsonl"), broken).sink_parquet("scores.parquet")
"""
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 1
    assert "DataError" in run.stderr.splitlines()[-1]


@pytest.mark.timeout(90)
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_an_interrupt_stops_the_calls_in_the_middle_of_a_batch():
    code = """
import asyncio, time, polars as pl, evalkit as ek

@ek.scorer
async def slow(output):
    print("started", flush=True)
    try:
        await asyncio.sleep(200)
    finally:
        print("stopped", flush=True)

try:
    ek.score(pl.LazyFrame({"output": ["a"]}), slow, progress=False).collect()
finally:
    try:
        time.sleep(0.1)  # polars raises the interrupt, and then Python may raise it again
    finally:
        time.sleep(200)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.1)
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "stopped\n"
        finally:
            child.kill()
