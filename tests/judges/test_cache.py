import asyncio
import itertools
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import scorers as s
from evalkit.models.cache import cache_path
from tests.judges import cases
from tests.judges.cases import plain
from tests.judges.server import YES

NO = YES.replace("yes", "no")
FIXTURES = Path(__file__).with_name("fixtures")


def same_numbers(first, second):
    assert_frame_equal(*(one.drop("judge_cached", "judge_keys") for one in (first, second)))


def test_a_rerun_gives_the_same_frame_marked_cached(server, judge):
    first, second = (ek.score(plain(3), judge(price=(1, 2))) for _ in range(2))
    same_numbers(first, second)
    assert len(server.requests) == 3
    assert not first["judge_cached"].any()
    assert second["judge_cached"].all()


def test_the_key_covers_all_that_shapes_a_reply(server, judge):
    trace = cases.traces().head(1)
    other_call = trace.with_columns(tool_calls=cases.traces()["tool_calls"].tail(1))
    changes = [
        (trace, judge()),
        (other_call, judge()),
        (trace, judge("large")),
        (trace, judge(temperature=0)),
        (trace, judge(temperature=0.9)),
        (trace, judge(base_url=f"{server.origin}/v2")),
        (trace, s.llm_judge(judge().model, "Another rubric.")),
    ]
    for number, (frame, scorer) in enumerate(changes, 1):
        ek.score(frame, scorer)
        assert len(server.requests) == number
    same = judge(api_key="another-key-0001", concurrency=1, timeout=9).named("renamed")
    assert ek.score(trace, same)["judge_cached"][0]
    assert same.version == judge().version
    assert len({scorer.version for _, scorer in changes}) == 5


def test_functions_that_differ_do_not_share_replies():
    def saying(text):
        return lambda messages: text

    assert [s.llm_judge(saying(text), "R").run(output="x").score for text in (YES, NO)] == [1, 0]


def test_repeats_are_separate_draws_and_replay_in_order(server, judge):
    server.script(YES, NO, YES)
    for _ in range(2):
        row = ek.score(plain(1), judge(repeats=3, concurrency=1, seed=5)).row(0, named=True)
        assert json.loads(row["judge_draws"]) == [1, 0, 1]
        assert (row["score"], row["judge_spread"]) == pytest.approx((2 / 3, (2 / 9) ** 0.5))
        assert row["judge_input_tokens"] == 300
    assert [seen.body["seed"] for seen in server.requests] == [5, 6, 7]
    ek.score(plain(1), judge(repeats=10, seed=5))
    assert len(server.requests) == 10


def test_a_failed_draw_makes_an_error_and_only_it_is_asked_again(server, judge):
    server.behave = lambda seen: "?" if seen.body["seed"] == 1 else YES
    assert ek.score(plain(1), judge(repeats=3, seed=0))["status"][0] == "error"
    server.script(NO)
    assert ek.score(plain(1), judge(repeats=3, seed=0))["judge_draws"][0] == "[1.0, 0.0, 1.0]"


@pytest.mark.parametrize("cache", [True, False])
def test_identical_requests_in_one_run_are_sent_once(cache, server, judge):
    traces = pl.DataFrame({"trace_id": [str(n) for n in range(200)], "output": ["a", "b"] * 100})
    scores = ek.score(traces, [judge(cache=cache), judge(cache=cache).named("twin")])
    assert (scores["score"] == 1).all()
    assert len(server.requests) == (~scores["judge_cached"]).sum() == 2
    assert cache_path().exists() == cache


def test_identical_requests_that_fail_are_not_each_tried_again(server, judge):
    server.script("no verdict here")
    scores = ek.score(pl.DataFrame({"output": ["same"] * 10}), judge())
    assert scores.select("status", "judge_reply").unique().rows() == [("error", "no verdict here")]
    assert len(server.requests) == 3


def test_encoders_that_hold_different_checkpoints_do_not_share_vectors():
    library = {}
    source = """
class Module:
    def __init__(self, inner): self._inner = inner
    def named_modules(self): return enumerate(self.modules())
    def modules(self): return [self, self._inner]
    def encode(self, texts): return [[1, len(t) * len(self._inner.name_or_path)] for t in texts]
"""
    exec(compile(source, "/site-packages/encoders.py", "exec"), library)

    def cosine(checkpoint):
        encoder = library["Module"](SimpleNamespace(name_or_path=checkpoint))
        return s.relevance(encoder.encode).run(output="a", expected="bbb").score

    assert cosine("s") != cosine("large")


def test_deleting_the_cache_clears_it(server, judge, tmp_path):
    for _ in range(2):
        ek.score(plain(1), judge(cache=tmp_path / "mine"))
        shutil.rmtree(tmp_path / "mine")
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("setup", "words"),
    [("PRAGMA user_version = 2", "newer"), ("CREATE TABLE mine (x)", "not a reply cache")],
)
def test_a_newer_or_foreign_database_is_refused_untouched(setup, words, judge):
    with closing(sqlite3.connect(cache_path())) as database:
        database.execute(setup)
    before = cache_path().read_bytes()
    with pytest.raises(ek.StoreError, match=words):
        ek.score(plain(1), judge())
    assert cache_path().read_bytes() == before


def test_a_damaged_cache_is_named(judge):
    cache_path().write_text("not a database, " * 100)
    with pytest.raises(ek.StoreError, match=r"replies\.sqlite"):
        ek.score(plain(1), judge())


def test_version_1_files_still_open(tmp_path):
    shutil.copy(FIXTURES / "replies-v1.sqlite", cache_path())
    for settings in ({}, {"replies": FIXTURES / "replies-v1.jsonl"}):
        model = ek.Model("openai/gpt-4o-mini", **settings)  # without a key, it can send nothing
        scores = ek.score(plain(1), s.llm_judge(model, "The output is right."))
        assert scores.select("score", "reason", "judge_input_tokens").row(0) == (0.5, "一半", 100)


def test_exported_replies_rerun_with_no_key_and_a_miss_is_never_sent(
    server, judge, tmp_path, monkeypatch
):
    draws = itertools.cycle([YES, NO, NO])
    server.behave = lambda seen: next(draws)
    live = judge("openai/gpt-4o-mini", repeats=2, api_key="the-key-0001")
    first = ek.score(plain(4), live)
    ek.score(plain(1, "unrelated"), live)
    first.write_csv(tmp_path / "scores.csv")
    path = ek.export_replies(pl.read_csv(tmp_path / "scores.csv"), tmp_path / "replies.jsonl")
    assert len(path.read_text().splitlines()) == 8
    sent = len(server.requests)

    monkeypatch.setenv("EVALKIT_CACHE", str(tmp_path / "elsewhere"))
    for base_url in (None, server.url):
        replayed = judge("openai/gpt-4o-mini", repeats=2, base_url=base_url, replies=path)
        scores = ek.score(plain(5), replayed)
        same_numbers(first, scores.head(4))
        assert scores["status"][4] == "error"
        assert "Not sent: replies.jsonl" in scores["reason"][4]
    assert len(server.requests) == sent
    assert ek.export_replies(scores, tmp_path / "again.jsonl").read_text() == path.read_text()


def test_the_environment_records_and_replays_unchanged_code(server, judge, tmp_path, monkeypatch):
    def notebook():
        model = ek.Model("agent", base_url=server.url)
        said = [asyncio.run(model.chat("hi")).text for _ in range(2)]
        embedder = ek.Embedder(lambda texts: [[1, len(text)] for text in texts])
        return said, ek.score(plain(3), [judge(), s.relevance(embedder, against="input")])

    ek.score(plain(2), judge())
    server.script("one", "two", NO)
    monkeypatch.setenv("EVALKIT_RECORD", str(tmp_path / "used.jsonl"))
    said, first = notebook()
    assert said == ["one", "two"]

    monkeypatch.setenv("EVALKIT_REPLIES", os.environ["EVALKIT_RECORD"])
    monkeypatch.delenv("EVALKIT_RECORD")
    monkeypatch.setenv("EVALKIT_CACHE", str(tmp_path / "elsewhere"))
    said_again, second = notebook()
    assert (said_again, len(server.requests)) == (said, 5)
    assert (second["status"] == "ok").all()
    same_numbers(first, second)


def test_export_says_what_is_missing(judge, tmp_path):
    with pytest.raises(ek.DataError, match="not in the cache"):
        ek.export_replies(ek.score(plain(1), judge(cache=False)), tmp_path / "out")
    with pytest.raises(ek.DataError, match="no judge replies"):
        ek.export_replies(plain(1), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("content", "words"), [(None, "can't be read"), ('{"version": 2}', "newer"), ("\n[]", "line 2")]
)
def test_a_bad_recording_is_named(content, words, judge, tmp_path):
    if content:
        (tmp_path / "r.jsonl").write_text(content)
    with pytest.raises(ek.StoreError, match=words):
        ek.score(plain(1), judge(replies=tmp_path / "r.jsonl"))
