import asyncio
import inspect
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest

import evalkit as ek
from evalkit import checks, scorers
from evalkit.models.reply import TransientFailure

POLITE = checks.includes("thanks", name="polite")
VERDICT = '{"reason": "fine", "verdict": "yes"}'
ANSWER, FAILURE = ["thanks"], LookupError("no such order")


@pytest.fixture
def store(tmp_path):
    return ek.Store(tmp_path / "live.db")


def respond(question, tier=None):
    if question == "fail":
        raise FAILURE
    return ANSWER


def passes_on_result_and_exception(watched):
    with pytest.raises(LookupError) as raised:
        watched("fail")
    return watched("hi") is ANSWER and raised.value is FAILURE


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def judge(function, **options):
    return scorers.llm_judge(ek.Model(function, **options), "Is it kind?", name="kind")


def test_calls_are_stored_and_scored_with_their_tools_and_steps(store):
    lookup = ek.tool(lambda order: "shipped", name="lookup")
    draft = ek.step(lambda text: f"thanks, {text}", name="draft", scorers=[checks.excludes("ship")])

    @ek.watch([POLITE], store=store, variant="v7")
    def answer(session, input):
        return draft(lookup(7))

    assert answer(object(), "哪里？") == "thanks, shipped"
    assert answer.flush(60) and answer.counts() == (1, 1, 0, 0, None)
    whole = store.traces(run="answer", variant="v7").row(0, named=True)
    assert (whole["input"], whole["tool_calls"][0]["name"]) == ("哪里？", "lookup")
    assert store.scores().select("step", "score").rows() == [(None, 1), ("draft", 0)]


@pytest.mark.parametrize("kind", ["function", "expression"])
def test_a_scorer_that_raises_harms_neither_the_caller_nor_other_scorers(store, kind):
    broken = (lambda output: 1 / 0) if kind == "function" else pl.col("output").cast(pl.Int64)
    watched = ek.watch([ek.scorer(broken, name="broken"), POLITE], store=store)(respond)
    assert passes_on_result_and_exception(watched) and watched.flush(60)
    scores = store.scores().filter(~pl.col("run_failed")).sort("scorer")
    assert scores.select("status", "score").rows() == [("error", None), ("ok", 1)]
    assert store.traces()["error"].to_list() == ["LookupError: no such order", None]


def test_a_judge_that_hangs_holds_up_neither_the_caller_nor_storing_nor_rules(store):
    asked, release = threading.Event(), threading.Event()
    hanging = judge(lambda messages: [asked.set(), release.wait(), VERDICT][-1])
    watched = ek.watch([hanging, POLITE], store=store)(respond)
    try:
        watched("first")
        until(lambda: watched.flush(0.2) or asked.is_set())
        assert passes_on_result_and_exception(watched)
        until(lambda: store.scores().filter(scorer="polite").height == 3)
        assert not watched.flush(0.05) and watched.counts().unscored >= 2
    finally:
        release.set()
    assert watched.flush(60) and store.scores().height == 6


@pytest.mark.parametrize("fault", ["below a file", "a folder", "not a database"])
def test_an_unwritable_store_does_not_reach_the_caller_and_drops_are_counted(
    tmp_path, fault, caplog
):
    obstacle = tmp_path / "obstacle"
    obstacle.mkdir() if fault == "a folder" else obstacle.write_text("text " * 100)
    path = obstacle / "live.db" if fault == "below a file" else obstacle
    watched = ek.watch([POLITE], store=path)(respond)
    assert passes_on_result_and_exception(watched) and watched.flush(60)
    assert watched.counts()[:3] == (2, 0, 2) and "obstacle" in watched.counts().last_problem
    assert len(caplog.records) == 1

    obstacle.rmdir() if fault == "a folder" else obstacle.unlink()
    assert watched("hi") is ANSWER and watched.flush(60)
    assert ek.Store(path).runs().select("n_traces", "n_dropped").rows() == [(1, 2)]


def test_a_locked_store_and_a_full_queue_make_no_call_wait(store):
    watched = ek.watch([POLITE], store=store, queue_size=5)(respond)
    assert watched("hi") and watched.flush(60)
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert all(watched("hi") is ANSWER for _ in range(30))
    assert watched.flush(60)
    counts = watched.counts()
    assert counts.dropped >= 20 and counts.stored + counts.dropped == counts.calls == 31
    assert store.runs().select("n_traces", "n_dropped").rows() == [(counts.stored, counts.dropped)]


def test_scoring_that_a_full_queue_cut_short_is_finished_later(store):
    release = threading.Event()
    slow = judge(lambda messages: [release.wait(), VERDICT][-1])
    watched = ek.watch([slow], store=store, queue_size=1)(respond)
    try:
        for n in range(8):
            watched(f"q{n}")
            until(lambda n=n: watched.counts().stored > n)
    finally:
        release.set()
    assert watched.flush(60)
    assert store.scores().height == 8 - watched.counts().unscored < 8
    assert store.score([slow], progress=False)["score"].to_list() == [1] * 8


def test_sampling_picks_the_traces_that_mastra_picks(store):
    picked = {
        "4bf92f3577b34da6a3ce929d0e0e4736": "ok",
        "0af7651916cd43dd8448eb211c80319c": "ok",
        "00000000000000000000000000000001": "unsampled",
    }
    draws = [0.22477405853511812, 0.08580714096926556, 0.8781224839231392]
    edges = [POLITE.named(str(r)).sample(r) for draw in draws for r in (draw, draw + 1e-12)]
    watched = ek.watch([POLITE.sample(0.5), *edges], store=store, trace_id=lambda id_: id_)(respond)
    for trace_id in picked:
        watched(trace_id)
    assert watched.flush(60)
    assert dict(store.scores().filter(scorer="polite")["trace_id", "status"].rows()) == picked
    for trace_id, draw in zip(picked, draws, strict=True):
        statuses = dict(store.scores().filter(trace_id=trace_id)["scorer", "status"].rows())
        assert (statuses[str(draw)], statuses[str(draw + 1e-12)]) == ("unsampled", "ok")


@pytest.mark.parametrize("paying", [pl.col("tier") == "gold", pl.col("tier").str.contains("go")])
def test_filters_see_the_metadata_even_when_a_request_has_none(store, paying):
    def metadata(question, tier=None):
        return {"tier": tier, "expected": "thanks", "duration_ms": -1} if tier else {}

    watched = ek.watch([POLITE.where(paying)], store=store, metadata=metadata, keep="tier")(respond)
    for tier in (None, "gold", "free"):
        assert watched("hi", tier=tier) and watched.flush(60)
    scores = store.scores()["tier", "status"].rows()
    assert scores == [(None, "skipped"), ("gold", "ok"), ("free", "skipped")]
    assert store.traces()["expected"].to_list() == [None, ["thanks"], ["thanks"]]
    assert store.traces()["duration_ms"].min() > 0
    assert store.score([POLITE.named("later")])["tier"].to_list() == [None, "gold", "free"]


def test_callbacks_that_fail_and_ids_that_repeat_lose_no_trace(store):
    ids = lambda question: question.removeprefix("fail")[0]  # noqa: E731
    watched = ek.watch([], store=store, trace_id=ids, metadata=lambda: 1)(respond)
    for _ in range(2):
        assert passes_on_result_and_exception(watched) and watched("hi") and watched.flush(60)
    assert store.traces()["trace_id"].n_unique() == 6
    assert store.traces().filter(sample_id="h").height == 4


def test_what_the_caller_changes_afterwards_is_not_in_the_trace(store):
    @ek.watch([], store=store)
    def chat(messages):
        messages.append({"role": "assistant", "content": "thanks"})
        return messages[-1]

    history = [{"role": "user", "content": "hi"}]
    chat(history)["content"] = "changed"
    assert chat.flush(60)
    assert store.traces()["input", "output"].rows() == [("hi", "thanks")]
    assert store.traces()["messages"].list.len().to_list() == [2]


def test_generators_stream_through_with_send_throw_and_close(store):
    @ek.watch([], store=store)
    def stream(question):
        try:
            heard = yield "a"
            yield heard
        except KeyError:
            yield "c"
        yield "never"

    assert inspect.isgeneratorfunction(stream)
    pieces = stream("q")
    assert [next(pieces), pieces.send("b"), pieces.throw(KeyError())] == ["a", "b", "c"]
    pieces.close()
    assert stream.flush(60)
    assert store.traces()["output", "error"].rows() == [("abc", None)]


def test_async_functions_and_generators_keep_their_calls_apart(store):
    note = ek.tool(lambda text: text, name="note")

    @ek.watch([POLITE], store=store)
    async def stream(question):
        for piece in ("thanks ", question):
            await asyncio.sleep(0)
            yield note(piece)

    @ek.watch([POLITE], store=store)
    async def answer(question):
        return "".join([piece async for piece in stream(question)])

    async def main():
        return await asyncio.gather(*(answer(str(n)) for n in range(20)))

    assert inspect.iscoroutinefunction(answer) and inspect.isasyncgenfunction(stream)
    assert asyncio.run(main()) == [f"thanks {n}" for n in range(20)]
    assert answer.flush(60) and stream.flush(60)
    assert store.scores()["score"].to_list() == [1] * 40
    for question, calls in store.traces()["input", "tool_calls"].rows():
        assert [call["result"] for call in calls] == ["thanks ", question]


def test_a_burst_keeps_to_the_judges_limit_and_is_retried(store):
    active, peaks, refused = set(), [], set()

    async def model(messages):
        prompt = str(messages)
        active.add(prompt)
        await asyncio.sleep(0.001)
        peaks.append(len(active))
        active.remove(prompt)
        if "q7" in prompt and prompt not in refused:
            refused.add(prompt)
            raise TransientFailure("429", retry_after=0)
        return VERDICT

    watched = ek.watch([judge(model, concurrency=3, cache=False)], store=store)(respond)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(watched, [f"q{n}" for n in range(200)]))
    assert watched.flush(120)
    assert store.scores()["score"].to_list() == [1] * 200
    assert max(peaks) <= 3 and len(peaks) == 200 + len(refused) == 211


def test_an_experiment_is_not_production_traffic(store):
    watched = ek.watch([POLITE], store=store)(respond)
    assert ek.run(["hi"], watched, progress=False).traces["output"][0] == '["thanks"]'
    assert watched.flush(60) and store.traces().is_empty()


SERVICE = """
import asyncio, os, sys, time
import evalkit as ek

async def model(messages):
    await asyncio.to_thread(time.sleep, 0.1)
    if sys.argv[1:]:
        os._exit(9)
    return '{"reason": "fine", "verdict": "yes"}'

@ek.watch([ek.scorers.llm_judge(ek.Model(model), "Is it kind?", name="kind")], store="live.db")
def answer(question):
    return "thanks"

answer("hi")
"""


def test_it_flushes_at_exit(store):
    subprocess.run([sys.executable, "-c", SERVICE], cwd=store.path.parent, check=True)
    assert store.scores()["score"].to_list() == [1]


def test_a_crash_while_scoring_leaves_the_trace_to_be_finished(store):
    done = subprocess.run([sys.executable, "-c", SERVICE, "crash"], cwd=store.path.parent)
    assert (done.returncode, store.traces().height, store.scores().height) == (9, 1, 0)
    assert store.score(judge(lambda messages: VERDICT), progress=False)["score"].to_list() == [1]


FORKING = """
import multiprocessing
import evalkit as ek

@ek.watch([ek.checks.includes("thanks")], store="live.db")
def answer(question):
    return "thanks"

workers = [multiprocessing.get_context("fork").Process(target=answer, args=[q]) for q in "ab"]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_forked_workers_each_store_and_score_their_own_calls(store):
    subprocess.run([sys.executable, "-c", FORKING], cwd=store.path.parent, check=True, timeout=100)
    assert sorted(store.traces()["input"]) == ["a", "b"]
    assert store.scores()["score"].to_list() == [1, 1]
