import os

import dask.dataframe as dd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from tests.judges.server import Server
from tests.scoring.examples import call, frame

TRACES = frame(
    *(
        {
            "trial": n if n > 20 else None,
            "output": f"答案 {n}",
            "expected": [f"答案 {n // 2 * 2}", "x"] if n > 10 else None,
            "tool_calls": [call("find", {"n": n}, failed=n % 3 == 0), "pay"][: n % 3],
            "expected_tools": ["find", "pay"],
            "error": "crashed" if n == 30 else None,
            "topic": "ab"[n % 2],
        }
        for n in range(40)
    )
)
PARTS = [s.exact_match(), s.tool_call_accuracy(), s.recovery()]
RULES = [*PARTS, s.composite(PARTS), checks.includes("1").sample(0.5).where(pl.col("topic") == "a")]


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as local,
        Client(local) as client,
    ):
        yield client


def partitioned(count=4):
    return dd.from_pandas(TRACES.to_pandas(use_pyarrow_extension_array=True), npartitions=count)


def assert_same_as_one_process(scores, scorers):
    assert isinstance(scores, dd.DataFrame)
    assert_frame_equal(pl.from_pandas(scores.compute()), ek.score(TRACES, scorers, keep="topic"))


def test_results_equal_one_process(cluster, tmp_path):
    TRACES.write_parquet(tmp_path / "traces.parquet")
    stringified = dd.from_pandas(TRACES.to_pandas(), npartitions=3)
    for traces in (partitioned(), stringified, dd.read_parquet(tmp_path / "traces.parquet")):
        assert_same_as_one_process(ek.score(traces, RULES, keep="topic"), RULES)


def test_scores_are_written_as_parquet(cluster, tmp_path):
    ek.score(partitioned(), RULES).to_parquet(tmp_path, write_index=False)
    assert_frame_equal(pl.read_parquet(tmp_path / "*.parquet"), ek.score(TRACES, RULES))


def test_a_reference_that_no_partition_has_is_refused(cluster):
    with pytest.raises(ek.DataError, match="steps"):
        ek.score(partitioned(), s.efficiency(max_steps=3))


def test_limits_and_budget_are_divided(cluster):
    with Server() as server:
        server.delay = 0.05
        model = ek.Model("m", base_url=server.url, concurrency=4, price=(1000, 1000), cache=False)
        scores = ek.score(partitioned(), s.llm_judge(model, "Right?"), budget_usd=4).compute()
    assert server.peak <= 4
    assert 0 < scores["judge_cost_usd"].sum() <= 4
    assert 0 < len(server.requests) < 39
    assert (scores["status"] == "ok").sum() == len(server.requests) + 1  # and the crashed run


def test_results_are_equal_when_a_worker_is_killed(cluster, tmp_path):
    killed, parent = tmp_path / "killed", os.getpid()

    @ek.scorer
    def fatal(trace_id):
        if trace_id == "t25" and os.getpid() != parent and not killed.exists():
            killed.touch()
            os._exit(1)
        return len(trace_id) / 3

    assert_same_as_one_process(
        ek.score(partitioned(8), [*RULES, fatal], keep="topic"), [*RULES, fatal]
    )
    assert killed.exists()
