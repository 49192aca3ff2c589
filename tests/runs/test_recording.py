import asyncio
import functools
import inspect
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import evalkit as ek
from evalkit import checks
from evalkit.models.reply import Reply

run = functools.partial(ek.run, progress=False)
QUESTIONS = [f"q{n}" for n in range(6)]


@ek.tool
def find(key, limit=3):
    if key == "missing":
        raise KeyError(key)
    return {"key": key}


@ek.tool(name="fetch")
async def fetch_page(key):
    await asyncio.sleep(0)
    return key


def keys(calls):
    return [json.loads(call["args"])["key"] for call in calls]


def test_calls_are_recorded_in_order_with_results_and_errors():
    class Shop:
        @ek.tool("stock")
        def count(self, key, **options):
            return 0

    def agent(input):
        find("订单", limit=1)
        Shop().count("mug", colour="red")
        with pytest.raises(KeyError):
            find(key="missing")
        with pytest.raises(TypeError):
            find(1, 2, 3)
        return "done"

    calls = run(["q"], agent).traces["tool_calls"][0].struct.unnest()
    assert calls.select("name", "args", "result", "is_error").rows()[:3] == [
        ("find", '{"key":"订单","limit":1}', '{"key":"订单"}', False),
        ("stock", '{"colour":"red","key":"mug"}', "0", False),
        ("find", '{"key":"missing"}', "KeyError: 'missing'", True),
    ]
    assert calls["is_error"][3] and calls["answered"].all() and calls["id"].n_unique() == 4


def test_decorated_functions_are_unchanged_outside_a_trace():
    assert find("a") == {"key": "a"} and asyncio.run(fetch_page("a")) == "a"
    assert inspect.iscoroutinefunction(fetch_page)
    assert (find.__name__, str(inspect.signature(find))) == ("find", "(key, limit=3)")


def test_values_that_json_cannot_hold_do_not_break_a_call():
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    cycle = []
    cycle.append(cycle)
    values = [Hostile(), cycle, {1: 2, "a": 3}, b"\xff", "\ud83d", threading.Lock()]
    trace = run(["q"], lambda input: str(len([find(value) for value in values]))).traces
    assert trace["output"][0] == "6"
    assert all(json.loads(call["args"]) for call in trace["tool_calls"][0])


def test_overlapping_threads_each_record_their_own_calls():
    barrier = threading.Barrier(len(QUESTIONS), timeout=60)

    def agent(input):
        find(input)
        barrier.wait()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(ek.in_trace(find), [input] * 5))
        return input

    traces = run(QUESTIONS, agent).traces
    assert [keys(calls) for calls in traces["tool_calls"]] == [[q] * 6 for q in QUESTIONS]


def test_overlapping_tasks_each_record_their_own_calls_and_steps():
    barrier = asyncio.Barrier(2 * len(QUESTIONS))

    @ek.step
    async def branch(key):
        await fetch_page(key)
        await barrier.wait()
        await asyncio.to_thread(find, key)

    async def agent(input):
        await asyncio.gather(branch(f"{input}a"), branch(f"{input}b"))

    traces = run(QUESTIONS, agent).traces
    for row in traces.iter_rows(named=True):
        branches = [""] if row["step"] else ["a", "b"]
        assert sorted(keys(row["tool_calls"])) == sorted([row["input"] + b for b in branches] * 2)
    assert traces.height == 18


def test_a_call_on_a_thread_that_lacks_the_trace_is_warned_of():
    def agent(input):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(find, input).result()["key"]

    with pytest.warns(ek.EvalkitWarning, match="in_trace"):
        assert run(["q"], agent).traces["output"][0] == "q"


def test_usage_adds_up_through_steps_and_an_unknown_part_stays_unknown():
    model = ek.Model(lambda messages: Reply("ok", 10, 1, 0.5))

    @ek.step
    async def inner():
        return (await model.chat("x")).text

    @ek.step(name="outer")
    async def plan(question, depth):
        await model.chat("x")
        return await inner()

    async def agent(input):
        ek.record_usage(input_tokens=5, output_tokens=5)
        return await plan(input, 2)

    traces = run(["q"], agent).traces
    assert traces.select("step", "input", "input_tokens", "cost_usd", "steps").rows() == [
        (None, "q", 25, None, 3),
        ("outer", '{"depth":2,"question":"q"}', 20, 1.0, 2),
        ("inner", None, 10, 0.5, 1),
    ]
    assert traces["parent_id"].to_list() == [None, *traces["trace_id"][:2]]
    assert traces["duration_ms"].is_sorted(descending=True)


def test_a_generator_step_does_not_capture_its_consumers_calls():
    @ek.step
    def stream():
        find("inside")
        yield "a"
        yield "b"

    def agent(input):
        return "".join(piece for piece in stream() if find("outside"))

    whole, step = run(["q"], agent).traces.iter_rows(named=True)
    assert (step["output"], keys(step["tool_calls"])) == ("ab", ["inside"])
    assert keys(whole["tool_calls"]) == ["inside", "outside", "outside"]


ON_POLICY = checks.includes("policy")


def workflow(passage):
    @ek.step(scorers=[ON_POLICY])
    def retrieve(question):
        return passage.lower()

    def agent(input):
        try:
            retrieve(input)
        except AttributeError:
            return "policy guess"
        return "policy answer"

    return agent


def test_steps_have_scorers_of_their_own_and_stay_out_of_the_whole_run_mean():
    agents = {"v1": workflow("policy"), "v2": workflow("advert"), "v3": workflow(None)}
    scores = run(QUESTIONS, agents, [ON_POLICY]).scores
    summary = ek.summarize(scores).sort("variant", "step")
    assert summary.select("step", "mean", "n_ok").rows() == [
        (step, mean, 6)
        for of_step in (1, 0, 0)
        for step, mean in ((None, 1), ("retrieve", of_step))
    ]


def test_step_scorers_can_be_given_to_the_run_or_to_the_store(tmp_path):
    store = ek.Store(tmp_path / "runs.db")
    chosen = {"retrieve": checks.includes("advert")}
    scores = run(["q"], workflow("advert"), step_scorers=chosen, store=store).scores
    assert scores.select("step", "scorer", "score").rows() == [("retrieve", "includes(advert)", 1)]
    assert store.score(checks.equals("advert"), step="retrieve")["score"].to_list() == [1]
    assert store.score(checks.equals("advert"))["score"].to_list() == [0]
    with pytest.raises(ek.ArgumentError, match="retrieve"):
        store.score(checks.equals("advert"), step="retreive")
    with pytest.warns(ek.EvalkitWarning, match="'retreive'"):
        run(["q"], workflow("advert"), step_scorers={"retreive": checks.equals("x")})


def test_a_step_that_a_timeout_cuts_short_is_a_failure():
    @ek.step(scorers=[checks.excludes("x")])
    async def wait():
        await asyncio.Event().wait()

    result = run(["q"], lambda input: wait(), timeout=1)
    assert result.traces["error"].to_list() == ["Timed out after 1 s."] * 2
    assert result.scores["score"].to_list() == [0]


def test_no_secret_reaches_the_frames_or_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "fake-canary")

    def agent(input):
        find("fake-canary")
        if input == "q0":
            raise PermissionError("401 for fake-canary")
        return "It is fake-canary"

    result = run(QUESTIONS[:2], agent, [checks.excludes("fake-")], store=tmp_path / "runs.db")
    assert result.traces["error"][0] == "PermissionError: 401 for [redacted]"
    assert result.scores.filter(~pl.col("run_failed"))["score"].to_list() == [
        0
    ]  # the leak was seen
    assert "canary" not in result.traces.write_json() + result.scores.write_json()
    assert b"canary" not in (tmp_path / "runs.db").read_bytes()
