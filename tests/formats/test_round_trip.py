"""A generated conversation, written in each format, reads back as the same trace."""

import json

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import evalkit as ek
from benchmarks.exports import WRITERS, write
from benchmarks.exports.runs import RECEIVED, SENT, Call, Reply, Run, made_up
from evalkit.frames.literals import parse_nested
from evalkit.readers.formats import choose_format
from evalkit.readers.source import Source

WITHOUT_FLAGS = ("openai_chat", "openai_responses", "atif")
WITHOUT_TOKENS = ("openai_chat", "openai_chat rows", "openai_responses", "anthropic", "mastra")

texts = st.text(min_size=1, max_size=8).filter(str.strip) | st.sampled_from(
    ["007", "null", "航班已取消", '{"a": 1}', "[1, 2]", '"quoted"', "two\nlines "]
)
calls = st.builds(
    Call,
    id=st.sampled_from(["call_1", "call_2"]),  # so ids repeat, within a step and across steps
    name=st.sampled_from(["search", "book"]),
    args=st.dictionaries(st.sampled_from(["city", "n"]), texts | st.integers(-9, 9)),
    result=texts,
    failed=st.booleans(),
)
tool_steps = st.builds(
    Reply, st.just("") | texts, st.lists(calls, min_size=1, max_size=3).map(tuple)
)
rounds = st.tuples(texts, st.lists(tool_steps, max_size=2), st.builds(Reply, texts))
conversations = st.lists(rounds, min_size=1, max_size=3).map(
    lambda found: tuple(turn for ask, steps, answer in found for turn in (ask, *steps, answer))
)


def expected_trace(name, turns):
    replies = [turn for turn in turns if isinstance(turn, Reply)]
    messages = []
    for turn in turns:
        if isinstance(turn, str):
            messages.append({"role": "user", "content": turn})
        else:
            messages.append({"role": "assistant", "content": turn.text})
            messages += ({"role": "tool", "content": call.result} for call in turn.calls)
    flagged, counted = name.split()[0] not in WITHOUT_FLAGS, name not in WITHOUT_TOKENS
    return {
        "input": turns[0],
        "output": turns[-1].text,
        "messages": messages,
        "tool_calls": [
            {
                "id": call.id,
                "name": call.name,
                "args": call.args,
                "result": call.result,
                "answered": True,
                "is_error": call.failed if flagged else None,
            }
            for reply in replies
            for call in reply.calls
        ],
        "steps": len(replies),
        "input_tokens": SENT * len(replies) if counted else None,
        "output_tokens": RECEIVED * len(replies) if counted else None,
        "error": None,
    }


def comparable(row, expected):
    calls = [{**call, "args": json.loads(call["args"])} for call in row["tool_calls"]]
    return {column: row[column] for column in expected} | {"tool_calls": calls}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15, phases=[Phase.explicit, Phase.generate])  # shrinking takes minutes
@given(turns=conversations)
@example(turns=made_up(1, steps=30, calls_a_step=12).turns)
def test_a_conversation_reads_back_the_same(name, turns, tmp_path_factory):
    path = write(name, [Run("a" * 32, turns)], tmp_path_factory.getbasetemp() / "round-trip.jsonl")
    (row,) = ek.read_traces(path).to_dicts()
    expected = expected_trace(name, turns)
    assert comparable(row, expected) == expected


@pytest.mark.parametrize("name", WRITERS)
def test_runs_stay_apart_and_the_format_is_recognised(name, tmp_path):
    runs = [made_up(number) for number in range(3)]
    path = write(name, runs, tmp_path / "export.jsonl")
    traces = ek.read_traces(path)
    for row, run in zip(traces.to_dicts(), runs, strict=True):
        expected = expected_trace(name, run.turns)
        assert comparable(row, expected) == expected
    detected = choose_format(Source(path)).name
    assert detected == ("table" if name.endswith("rows") else name.split()[0])
    assert ek.read_traces(path, format=name.split()[0]).equals(traces)
    assert ek.scan_traces(path).collect().equals(traces)


@settings(max_examples=300)
@given(st.lists(st.text("'\"\\/a,: {}\n中\x00"), max_size=3))
def test_messages_printed_by_python_read_back_the_same(contents):
    printed = [{"message.content": content} for content in contents]
    assert parse_nested(repr(printed)) == printed
