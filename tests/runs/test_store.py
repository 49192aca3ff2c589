import datetime
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import checks, scorers

KEY = "sk-fake-canary-0123456789abcdef"


@pytest.fixture
def store(tmp_path):
    return ek.Store(tmp_path / "runs.db")


def traces(count=4, prefix="t", **columns):
    rows = [
        {
            "trace_id": f"{prefix}{n}",
            "input": f"问题 {n}",
            "output": "yes" if n % 2 else "no",
            "expected": "yes",
            "variant": f"v{n % 2}",
            "started_at": f"2026-03-0{n % 9 + 1}T12:00:00Z",
            "tool_calls": [{"name": "find", "args": {"n": n}, "result": 'it\'s "x"'}] * n,
            "error": "boom" if n == 3 else None,
            **columns,
        }
        for n in range(count)
    ]
    return ek.read_traces(rows)


def test_frames_come_back_as_they_went_in(store):
    added = traces(tier="gold", weight=1.5, tags=["a"], flag=True)
    judge = scorers.llm_judge(
        ek.Model(lambda m: '{"reason": "fine", "verdict": "yes"}'), "Is it kind?"
    )
    scores = ek.score(added, [scorers.exact_match(), judge], keep="tier", progress=False)
    store.add_traces(added.to_pandas(), run="march")
    store.add_scores(scores)
    reopened = ek.Store(store.path)
    assert_frame_equal(reopened.traces().drop("run"), added)
    assert_frame_equal(reopened.scores().drop("run"), scores)
    assert "Is it kind?" in reopened.scores()["judge_prompt"][1]
    assert reopened.runs().select("run", "n_traces").rows() == [("march", 4)]
    assert [file.name for file in store.path.parent.iterdir()] == ["runs.db"]


@given(st.lists(st.text(), min_size=1, max_size=3), st.text())
def test_any_text_survives(tmp_path_factory, context, output):
    store = ek.Store(tmp_path_factory.mktemp("store") / "runs.db")
    added = traces(1).with_columns(
        pl.Series("context", [context]), output=pl.lit(output), note=pl.lit(output)
    )
    store.add_traces(added)
    assert_frame_equal(store.traces().drop("run"), added)


def test_many_rows_come_back_in_order_with_a_column_that_starts_late(store):
    given = pl.select(trace_id=pl.int_range(4500).cast(pl.String), output=pl.lit("a"))
    store.add_traces(given.head(4400))
    store.add_traces(given.tail(100).with_columns(topic=7, context=pl.lit(["b"])))
    found = store.traces()
    assert found["trace_id"].equals(given["trace_id"])
    assert found.select("topic", "context").rows() == [(None, None)] * 4400 + [(7, ["b"])] * 100


def test_a_column_whose_type_differs_between_runs_becomes_text(store):
    store.add_traces(traces(1, "a", level=1, size=1))
    store.add_traces(traces(1, "b", level=["x"], size=2.5))
    assert store.traces().select("level", "size").rows() == [("1", 1.0), ('["x"]', 2.5)]


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"run": "b"}, ["b0", "b1"]),
        ({"run": ["a", "b"], "variant": "v1"}, ["a1", "a3", "b1"]),
        ({"run": "' OR 1=1 --"}, []),
        ({"since": "2026-03-03 12:00"}, ["a2", "a3"]),
        ({"since": "2026-03-03T20:01+08:00"}, ["a3"]),
        ({"until": datetime.date(2026, 3, 2)}, ["a0", "b0"]),
        ({"until": datetime.datetime(2026, 3, 1, 12)}, []),
        ({"since": datetime.timedelta(days=36500), "run": "b"}, ["b0", "b1"]),
    ],
)
def test_frames_are_read_by_run_variant_and_time(store, filters, wanted):
    store.add_traces(traces(4, "a"), run="a")
    store.add_traces(traces(2, "b"), run="b")
    store.score(scorers.exact_match())
    store.add_labels(store.traces().select("trace_id", label=True))
    for read in (store.traces, store.scores, store.labels):
        assert read(**filters)["trace_id"].to_list() == wanted


def test_a_time_that_cannot_be_read_is_named(store):
    with pytest.raises(ek.ArgumentError, match="`since`"):
        store.traces(since="last week")


def test_reading_creates_nothing(store):
    assert [len(read()) for read in (store.runs, store.traces, store.scores, store.labels)] == [
        0
    ] * 4
    assert not store.path.exists()


def test_an_id_is_never_given_to_a_second_trace(store):
    store.add_traces(traces(2))
    store.add_traces(traces(3))
    with pytest.raises(ek.DataError, match="'t0'"):
        store.add_traces(traces(5, output="other"))
    assert store.traces()["output"].to_list() == ["no", "yes", "no"]


def test_scores_need_their_traces(store):
    with pytest.raises(ek.DataError, match="add_traces"):
        store.add_scores(ek.score(traces(), [scorers.exact_match()]))


def test_labels_are_kept_by_trace_and_rater(store):
    store.add_labels([{"trace_id": "t0", "label": "pass"}, {"trace_id": "t1", "label": "pass"}])
    store.add_labels([{"trace_id": "t0", "label": "fail", "rater": "li", "note": "错了"}])
    store.add_labels([{"trace_id": "t1", "label": "fail"}], drawn="picked")
    store.remove_labels("t0")
    assert store.labels().select("trace_id", "label", "rater", "note", "drawn").rows() == [
        ("t0", False, "li", "错了", None),
        ("t1", False, None, None, "picked"),
    ]


def test_ratings_stay_ratings(store):
    store.add_labels([{"trace_id": "t0", "label": 1}, {"trace_id": "t1", "label": 4}])
    assert store.labels()["label"].to_list() == [1, 4]


def test_scoring_again_computes_only_what_is_missing_failed_or_outdated(store, tmp_path):
    store.add_traces(traces(3))
    log = str(tmp_path / "calls")

    def flaky(trace_id):
        with open(log, "a") as file:  # noqa: PTH123
            file.write(trace_id)
        return 1 / (Path(log).read_text() != "t0t1")

    scorer = ek.scorer(flaky)
    assert store.score(scorer)["status"].to_list() == ["ok", "error", "ok"]
    both = store.score([checks.includes("yes", name="says"), scorer])
    assert Path(log).read_text() == "t0t1t2t1"
    assert both.select("scorer", "score").rows()[:4] == [
        *[("says", 0), ("flaky", 1)],
        *[("says", 1), ("flaky", 1)],
    ]
    store.score(checks.includes("no", name="says"))
    assert store.scores().filter(scorer="says")["score"].to_list() == [1, 0, 1]


def test_a_higher_sampling_rate_scores_the_rest(store):
    store.add_traces(traces(8))
    assert "unsampled" in store.score(scorers.exact_match().sample(0.3))["status"]
    assert set(store.score(scorers.exact_match())["status"]) == {"ok"}


def test_no_secret_reaches_the_file(store, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", 'hunter"2hunter')
    text = f'key:\n{KEY} and hunter"2hunter'
    calls = [{"name": "login", "args": {"header": text}, "result": text}]
    store.add_traces(traces(1, output=text, tool_calls=calls, context=[text], meta={"a": [text]}))
    store.add_scores(ek.score(traces(1), ek.scorer(lambda output: (1, text), name="echo")))
    store.add_labels([{"trace_id": "t0", "label": True, "note": text}])
    assert b"canary" not in store.path.read_bytes() and b"hunter" not in store.path.read_bytes()
    assert store.traces()["output"][0] == "key:\n[redacted] and [redacted]"


def test_a_newer_store_is_refused_untouched(store):
    store.add_traces(traces())
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version = 2")
    before = store.path.read_bytes()
    for use in (lambda: ek.Store(store.path), lambda: store.add_traces(traces(1, "x"))):
        with pytest.raises(ek.StoreError, match=r"version 2.*Upgrade"):
            use()
    assert store.path.read_bytes() == before


def test_other_files_are_refused_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("shopping list\n" * 100)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ek.StoreError, match=path.name):
            ek.Store(path)
        assert path.read_bytes() == before


def test_a_version_1_store_opens(tmp_path):
    store = ek.Store(shutil.copy(Path(__file__).with_name("store-v1.db"), tmp_path))
    assert store.runs().select("run", "variants", "n_traces").rows() == [("first", ["v1"], 2)]
    assert store.traces().select("step", "output", "topic").rows() == [
        (None, "已发货", "parcels"),
        ("find", "已发货", "parcels"),
        (None, None, "refunds"),
    ]
    assert store.traces()["tool_calls"][0][0]["args"] == '{"order":7}'
    assert store.scores().select("score", "run_failed").rows() == [(1, False), (0, True)]
    assert store.labels().select("label", "rater").rows() == [(True, "model")]
    assert store.score(checks.called_tool("track"))["score"].to_list() == [1, 0]


def test_threads_share_a_store(store):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: store.add_traces(traces(2, f"{n}-")), range(12)))
    assert store.traces()["trace_id"].n_unique() == 24


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_no_acknowledged_row_is_lost_when_four_writers_are_killed_twenty_times(store):
    command = [sys.executable, Path(__file__).with_name("killed_writers.py"), store.path, "20"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    acknowledged = set(done.stdout.split())
    assert len({batch.split(".")[0] for batch in acknowledged}) == 20
    stored = store.traces()
    assert acknowledged <= set(stored["sample_id"])
    assert set(stored["sample_id"].unique_counts()) == {20}  # a batch is whole or absent
    assert all(output == batch * 50 for batch, output in stored["sample_id", "output"].rows())
