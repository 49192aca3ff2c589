import asyncio
import datetime
import functools
import sys
import threading

import pandas as pd
import polars as pl
import pytest

import evalkit as ek
from evalkit import checks, scorers
from evalkit.models.reply import Reply

CASES = [
    {"id": "a", "input": "hi", "expected": "HI", "topic": "greeting"},
    {"id": "b", "input": "退款", "expected": "no", "topic": "refund"},
]
run = functools.partial(ek.run, progress=False)


def shout(input):
    return input.upper()


def only_trace(agent, **options):
    return run(CASES[:1], agent, **options).traces.row(0, named=True)


def test_variants_suites_and_trials_multiply_in_order():
    suites = {"easy": CASES, "hard": CASES[:1]}
    result = run(suites, {"v1": shout, "v2": lambda q: "no"}, [scorers.exact_match()], trials=2)
    samples = [("easy", "easy/a"), ("easy", "b"), ("hard", "hard/a")]
    wanted = [(v, *sample, t) for v in ("v1", "v2") for sample in samples for t in (0, 1)]
    for frame in (result.traces, result.scores):
        assert frame.select("variant", "suite", "sample_id", "trial").rows() == wanted
        assert frame["case_version"].n_unique() == 2
    assert result.scores["score"].to_list() == [1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0]


def test_scorers_may_be_left_out_and_other_columns_keep_their_types():
    cases = pl.DataFrame(CASES).with_columns(day=datetime.date(2026, 3, 1), tags=[1, 2])
    result = run(cases, shout)
    assert result.scores.is_empty()
    assert result.traces.select("topic", "day", "tags").equals(cases.select("topic", "day", "tags"))
    assert result.traces["messages"][0].to_list() == [
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": "HI"},
    ]
    assert result.traces["input_tokens"].null_count() == 2
    assert "2 traces of 2 cases" in repr(result)


def test_the_result_shows_its_summary_and_plots():
    result = run(CASES, {"<b>v1": shout, "v2": shout}, [scorers.exact_match()])
    assert result.table.select("variant", "mean").rows() == [("<b>v1", 0.5), ("v2", 0.5)]
    assert "&lt;b&gt;v1" in result._repr_html_()
    assert result.plot().figure.axes


def test_pandas_in_gives_pandas_out():
    result = run(pd.DataFrame(CASES), shout, [scorers.exact_match()], keep="topic")
    assert isinstance(result.traces, pd.DataFrame)
    assert result.scores["topic"].tolist() == ["greeting", "refund"]


def test_parameters_are_filled_by_name():
    def agent(question, unrelated=7, *, topic, trial, variant, case):
        return f"{question} {unrelated} {topic} {trial} {variant} {case['sample_id']}"

    assert only_trace(agent)["output"] == "hi 7 greeting 0 agent a"


def test_an_agent_that_changes_its_arguments_affects_no_other_trial():
    def agent(cart):
        cart.append("x")
        return str(len(cart))

    traces = run([{"input": "q", "cart": ["a"]}], agent, trials=3, concurrency=1).traces
    assert traces["output"].to_list() == ["2"] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": lambda input, colour: ""}, "takes `colour`.*topic"),
        ({"agents": "gpt"}, "function or a Model"),
        ({"agents": {}}, "empty"),
        ({"agents": [shout, shout]}, "one name"),
        ({"dataset": []}, "no cases"),
        ({"dataset": [{"colour": "red"}]}, "input"),
        ({"scorers": [scorers.tool_call_accuracy()]}, "expected_tools"),
        ({"trials": 0}, "`trials`"),
        ({"concurrency": 1.5}, "`concurrency`"),
        ({"timeout": 0}, "`timeout`"),
        ({"keep": "nope"}, "nope"),
        ({"scorers": [scorers.exact_match(), scorers.exact_match()]}, "named"),
    ],
)
def test_bad_arguments_are_refused_before_any_agent_runs(options, message):
    calls = []
    with pytest.raises(ek.EvalkitError, match=message):
        run(**{"dataset": CASES, "agents": lambda input: calls.append(input), **options})
    assert calls == []


CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
MESSAGES = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "found"},
    {"role": "assistant", "content": "done"},
]
EVENTS = [
    {"event": "tool_call", "data": {"toolName": "find", "callId": "c1", "args": {}}},
    {"event": "tool_result", "data": {"callId": "c1", "output": "found"}},
    {"event": "final_answer", "data": {"answer": "done"}},
]
TRACE = {"output": "done", "tool_calls": [{"name": "find", "args": {}, "result": "found"}]}


CHUNKS = [
    {"object": "chat.completion.chunk", "choices": [{"delta": delta}]}
    for delta in ({"role": "assistant"}, {"content": "a"}, {"content": "b"})
]


def giving(kind, value):
    async def coroutine(input):
        return value

    def generator(input):
        yield from value

    async def async_generator(input):
        for item in value:
            yield item

    kinds = [lambda input: value, coroutine, generator, async_generator, lambda q: coroutine(q)]
    return kinds[kind]


@pytest.mark.parametrize("kind", range(5))
@pytest.mark.parametrize("value", [MESSAGES, EVENTS], ids=["messages", "events"])
def test_every_kind_of_agent_may_give_messages_or_events(kind, value):
    trace = only_trace(giving(kind, value))
    assert (trace["input"], trace["output"], trace["error"]) == ("hi", "done", None)
    assert [(c["name"], c["result"]) for c in trace["tool_calls"]] == [("find", "found")]
    assert trace["messages"][0] == {"role": "user", "content": "hi"}


def test_an_agent_may_return_a_trace_but_not_change_its_case():
    reported = {**TRACE, "context": "passage", "cost_usd": 0.5, "expected": "done", "mood": "ok"}
    trace = only_trace(lambda input: reported)
    assert (trace["output"], trace["context"], trace["cost_usd"]) == ("done", ["passage"], 0.5)
    assert (trace["expected"], trace["mood"]) == (["HI"], "ok")
    assert trace["tool_calls"][0]["name"] == "find"


@pytest.mark.parametrize(
    ("agent", "output"),
    [
        (giving(2, ["退", "款"]), "退款"),
        (giving(3, []), ""),
        (giving(2, ["退".encode()[:1], "退".encode()[1:]]), "退"),
        (giving(2, [{"type": "AIMessageChunk", "content": c} for c in "ab"]), "ab"),
        (giving(3, CHUNKS), "ab"),
        (giving(2, [{"progress": 1}, 2]), '[{"progress":1},2]'),
        (giving(0, {"total": 3}), '{"total":3}'),
        (giving(0, 42), "42"),
        (giving(0, None), None),
        (giving(0, "a\ud83d"), "a?"),
    ],
)
def test_other_results_become_text(agent, output):
    trace = only_trace(agent)
    assert (trace["output"], trace["error"]) == (output, None)


def test_a_model_is_an_agent_whose_trials_are_separate_uncached_calls():
    calls = []

    def reply(messages):
        calls.append(messages)
        return Reply(f"reply {len(calls)}", 10, 2, 0.25)

    model = ek.Model(reply, name="tiny")
    for _ in range(2):
        traces = run(CASES[:1], model, trials=3, concurrency=1).traces
    assert calls == [[{"role": "user", "content": "hi"}]] * 6
    assert traces.select("variant", "output", "input_tokens", "cost_usd").rows() == [
        ("tiny", f"reply {n}", 10, 0.25) for n in (4, 5, 6)
    ]


def test_a_model_is_not_shown_the_answer_that_a_stored_conversation_ends_with():
    turns = ["user", "assistant", "user", "assistant"]
    case = {"messages": [{"role": role, "content": str(n)} for n, role in enumerate(turns)]}
    model = ek.Model(lambda messages: "".join(m["content"] for m in messages))
    trace = run([case], model).traces.row(0, named=True)
    assert [m["content"] for m in trace["messages"]] == ["0", "1", "2", "012"]


def test_an_unusable_model_stops_the_run_and_is_not_held_against_the_agent():
    def agent(input):
        raise ek.ModelError("The key was refused.")

    with pytest.raises(ek.ModelError):
        run(CASES, agent)


@pytest.mark.parametrize("error", [ValueError("boom"), StopIteration("boom"), SystemExit("boom")])
def test_a_crash_counts_against_the_agent(error):
    def agent(input):
        if input != "hi":
            raise error
        return "fine"

    result = run(CASES, agent, [checks.excludes("password")])
    assert result.traces["error"][0] is None and type(error).__name__ in result.traces["error"][1]
    assert result.scores.select("score", "run_failed").rows() == [(1, False), (0, True)]


def test_a_generator_that_crashes_keeps_what_it_had_done():
    def agent(input):
        yield from MESSAGES[:2]
        sys.exit(3)

    trace = only_trace(agent)
    assert (trace["error"], len(trace["tool_calls"])) == ("SystemExit: 3", 1)


def test_agents_that_hang_time_out_and_free_their_place():
    release = threading.Event()

    @ek.tool
    def stall():
        release.wait()

    async def stubborn(input):
        while not release.is_set():
            try:
                await asyncio.sleep(0.05)
            except asyncio.CancelledError:
                continue

    agents = {"plain": lambda input: stall(), "stubborn": stubborn}
    try:
        result = run(CASES, agents, [checks.excludes("x")], timeout=1, concurrency=2)
    finally:
        release.set()
    assert result.traces["error"].to_list() == ["Timed out after 1 s."] * 4
    assert result.scores["score"].to_list() == [0] * 4
    assert result.traces["tool_calls"][0][0]["answered"] is False


def test_concurrency_is_reached_and_never_passed():
    barrier, active, seen = threading.Barrier(3, timeout=60), set(), []

    def agent(input):
        active.add(input)
        barrier.wait()
        seen.append(len(active))
        barrier.wait()
        active.remove(input)
        return input

    questions = [f"q{n}" for n in range(9)]
    assert run(questions, agent, concurrency=3).traces["output"].to_list() == questions
    assert set(seen) == {3}


def test_both_forms_work_under_a_running_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def agent(input):
            return str(asyncio.get_running_loop() is loop)

        return run(CASES, agent), await ek.arun(CASES, agent, progress=False)

    blocking, awaited = asyncio.run(main())
    assert (blocking.traces["output"][0], awaited.traces["output"][0]) == ("False", "True")


def test_one_progress_bar_counts_traces_and_failures(capsys):
    ek.run(CASES, lambda input: 1 / (input == "hi"))
    last = capsys.readouterr().err.strip().split("\r")[-1]
    assert "2/2" in last and "1 failed" in last


def test_sub_agents_in_events_become_step_rows():
    def agent(input):
        yield {"traceId": "main", "event": "run_start", "data": {"task": input}}
        yield from ({**event, "traceId": "sub", "parentTraceId": "main"} for event in EVENTS)
        yield {"traceId": "main", "event": "final_answer", "data": {"answer": "HI"}}

    result = run(CASES[:1], agent, [scorers.exact_match()])
    whole, sub_agent = result.traces.iter_rows(named=True)
    assert (sub_agent["parent_id"], sub_agent["output"]) == (whole["trace_id"], "done")
    assert result.scores["score"].to_list() == [1]
