"""Span trees in the shapes that different frameworks and tracers give them."""

import json

import pytest

import evalkit as ek
from benchmarks.exports.spans import Node, otlp
from evalkit.errors import ReadError

ASK = [{"role": "user", "content": "Weather?"}]


def span(span_id, parent=None, start=0, end=None, **attributes):
    node = Node(span_id, parent, start, start + 0.5 if end is None else end)
    named = {key.replace("__", "."): value for key, value in attributes.items()}
    return node, {k: json.dumps(v) if type(v) in (list, dict) else v for k, v in named.items()}


def chat(span_id, parent=None, start=0, sent=ASK, reply="Sunny.", tokens=10, **more):
    reply = {"content": reply} if type(reply) is str else reply
    return span(
        span_id,
        parent,
        start,
        gen_ai__operation__name="chat",
        gen_ai__input__messages=sent,
        gen_ai__output__messages=[{"role": "assistant", **reply}],
        gen_ai__usage__input_tokens=tokens,
        **more,
    )


def tool(span_id, parent, start, name, args, result, **more):
    values = {"tool__name": name, "input__value": args, "output__value": result}
    return span(span_id, parent, start, openinference__span__kind="TOOL", **values, **more)


def calling(*calls):
    return {"tool_calls": [{"id": i, "name": name, "args": args} for i, name, args in calls]}


def records(export):
    return export["resourceSpans"][0]["scopeSpans"][0]["spans"]


def trace(*spans, **changes):
    export = otlp("t", list(spans))
    for record in records(export):
        record.update(changes.get(record["spanId"], {}))
    (row,) = ek.read_traces([export]).to_dicts()
    return row


def event(name, **attributes):
    pairs = [
        {"key": k.replace("__", "."), "value": {"stringValue": v}} for k, v in attributes.items()
    ]
    return {"name": name, "attributes": pairs}


def test_unknown_spans_and_attributes_change_nothing():
    odd = [
        {"key": "empty"},
        {"key": "bytes", "value": {"bytesValue": "AA=="}},
        {"key": "map", "value": {"kvlistValue": {"values": [{"key": "a", "value": {}}]}}},
        {"key": "list", "value": {"arrayValue": {}}},
        {"key": "gen_ai.operation.name", "value": {"stringValue": "teleport"}},
    ]
    row = trace(span("r"), span("x", "r"), chat("m", "r"), x={"attributes": odd, "new": 1})
    assert (row["output"], row["input_tokens"], row["steps"]) == ("Sunny.", 10, 1)


def test_tool_spans_without_ids_pair_by_their_arguments():
    row = trace(
        chat("m", reply=calling(("a", "w", {"city": "Paris"}), ("b", "w", {"city": "Rome"}))),
        tool("t1", None, 1, "w", {"city": "Rome"}, "hot"),
        tool("t2", None, 2, "w", {"city": "Paris"}, "mild"),
    )
    assert [(c["id"], c["result"]) for c in row["tool_calls"]] == [("a", "mild"), ("b", "hot")]


def test_a_tool_that_only_its_span_records_takes_its_place_in_time():
    row = trace(
        chat("m1", reply="Action: w"),
        tool("t", None, 1, "w", "Paris", "mild"),
        tool("same", "t", 1, "w", "Paris", "mild"),
        chat("m2", start=2, sent=[*ASK, {"role": "assistant", "content": "Action: w"}]),
    )
    assert [m["content"] for m in row["messages"]] == ["Weather?", "Action: w", "mild", "Sunny."]
    assert [(c["name"], c["args"]) for c in row["tool_calls"]] == [("w", '{"input":"Paris"}')]


def test_calls_of_earlier_turns_are_not_this_trace_s():
    earlier = [{"role": "assistant", **calling(("a", "w", {}))}, {"role": "tool", "content": "ok"}]
    row = trace(chat("m", sent=[*ASK, *earlier, {"role": "user", "content": "And Rome?"}]))
    assert (row["input"], row["tool_calls"], len(row["messages"])) == ("And Rome?", [], 5)


def test_a_sub_agent_inside_a_model_call_s_tool_adds_to_its_usage():
    row = trace(
        chat("m", reply={"content": "Asking.", **calling(("a", "ask", {}))}),
        tool("t", "m", 1, "ask", {}, "42"),
        chat("inner", "t", 1, reply="42", tokens=5),
    )
    assert (row["input_tokens"], row["steps"], row["output"]) == (15, 2, "Asking.")


def test_a_grader_s_calls_are_no_part_of_the_run():
    grader = span("g", "r", 5, openinference__span__kind="EVALUATOR")
    row = trace(span("r", end=1), chat("m", "r"), grader, chat("j", "g", 5, reply="PASS"))
    assert (row["output"], row["input_tokens"], row["duration_ms"]) == ("Sunny.", 10, 1000)


def test_the_cost_of_some_calls_is_not_the_cost_of_the_run():
    priced = chat("a", operation__cost="0.5")
    assert trace(priced, chat("b", start=1, operation__cost="0.25"))["cost_usd"] == 0.75
    assert trace(priced, chat("b", start=1))["cost_usd"] is None
    assert trace(span("r", operation__cost="2"), chat("b", "r"))["cost_usd"] == 2


@pytest.mark.parametrize(
    ("returned", "output"),
    [
        ("Sunny, says the forecast.", "Sunny, says the forecast."),
        ({"input": "Weather?", "answer": "Dry."}, "Dry."),
        ("AgentRunResult(output='Sunny.')", "Sunny."),
        ({"status": 200}, "Sunny."),
        ({"messages": [{"role": "assistant", "content": "Earlier."}, *ASK]}, "Sunny."),
        ({"messages": ASK, "answer": "Dry."}, "Dry."),
    ],
)
def test_the_application_s_own_answer_wins_where_it_is_plain(returned, output):
    assert trace(span("r", output__value=returned), chat("m", "r"))["output"] == output


def test_a_run_failed_only_if_nothing_dealt_with_the_failure():
    failed = {
        "status": {"code": "STATUS_CODE_ERROR"},
        "events": [event("exception", exception__message="429")],
    }
    attempt = span("m", "r", gen_ai__operation__name="chat", gen_ai__input__messages=ASK)
    assert trace(span("r"), attempt, m=failed)["error"] == "429"
    assert trace(span("r", output__value="Try later."), attempt, m=failed)["error"] is None
    retried = trace(span("r"), attempt, chat("again", "r", 1), m=failed)
    assert (retried["error"], len(retried["messages"])) == (None, 2)


def test_content_that_was_not_captured_is_unknown():
    row = trace(span("m", gen_ai__request__model="m", gen_ai__usage__prompt_tokens=7))
    assert (row["output"], row["tool_calls"], row["input_tokens"]) == (None, None, 7)
    assert row["output_tokens"] is None


def test_the_ai_sdk_s_spans():
    calls = [{"toolCallId": "c", "toolName": "w", "input": '{"city":"Paris"}'}]
    usage = {"ai__usage__promptTokens": 62}
    row = trace(
        span("r", ai__operationId="ai.generateText", ai__prompt={"prompt": "Weather?"}, **usage),
        span(
            "m",
            "r",
            ai__operationId="ai.generateText.doGenerate",
            ai__prompt__messages=ASK,
            ai__response__toolCalls=calls,
            **usage,
        ),
        span(
            "t",
            "r",
            1,
            ai__operationId="ai.toolCall",
            ai__toolCall__name="w",
            ai__toolCall__id="c",
            ai__toolCall__result='"mild"',
        ),
    )
    assert (row["input"], row["input_tokens"], row["steps"]) == ("Weather?", 62, 1)
    assert [(c["args"], c["result"]) for c in row["tool_calls"]] == [('{"city":"Paris"}', "mild")]


def test_messages_recorded_as_events():
    use = json.dumps([{"toolUse": {"toolUseId": "c", "name": "w", "input": {"city": "Paris"}}}])
    asked = event("gen_ai.user.message", content='[{"text": "Weather?"}]')
    row = trace(
        span("r", gen_ai__operation__name="invoke_agent"),
        span("m", "r", gen_ai__operation__name="chat"),
        span(
            "t",
            "r",
            1,
            gen_ai__operation__name="execute_tool",
            gen_ai__tool__name="w",
            gen_ai__tool__status="error",
        ),
        span("n", "r", 2, gen_ai__operation__name="chat"),
        m={"events": [asked, event("gen_ai.choice", message=use)]},
        t={"events": [event("gen_ai.choice", message='[{"text": "no city"}]')]},
        n={"events": [event("gen_ai.choice", message='[{"text": "Sorry."}]')]},
    )
    assert (row["input"], row["output"]) == ("Weather?", "Sorry.")
    assert [(c["id"], c["result"], c["is_error"]) for c in row["tool_calls"]] == [
        ("c", "no city", True)
    ]


def test_evaluation_events_are_scores():
    export = otlp("t", [chat("m")])
    records(export)[0]["events"] = [
        event("gen_ai.evaluation.result", gen_ai__evaluation__name=name, **{key: value})
        for name, key, value in [
            ("relevance", "gen_ai__evaluation__score__value", "0.75"),
            ("polite", "gen_ai__evaluation__score__label", "pass"),
            ("safety", "error__type", "timeout"),
        ]
    ]
    scores = ek.read_scores([export]).select("scorer", "score", "status")
    assert scores.rows() == [
        ("relevance", 0.75, "ok"),
        ("polite", 1, "ok"),
        ("safety", None, "error"),
    ]


def test_a_trace_may_straddle_files_that_overlap(tmp_path):
    parts = [chat("a", "r")], [chat("a", "r"), chat("b", "r", 1), span("r")]
    for number, spans in enumerate(parts):
        (tmp_path / f"{number}.json").write_text(json.dumps(otlp("t", spans)))
    assert ek.read_traces(tmp_path)["input_tokens"].to_list() == [20]


def test_a_tree_may_be_deep_but_not_circular():
    chain = [span(str(depth), str(depth - 1)) for depth in range(5000)]
    assert trace(*chain, chat("m", "4999"))["output"] == "Sunny."
    with pytest.raises(ReadError, match="their own ancestors"):
        trace(span("a", "b"), span("b", "a"), chat("m"))


def test_protobuf_s_field_names():
    attributes = [{"key": "llm.token_count.prompt", "value": {"int_value": 3}}]
    record = {
        "trace_id": "t",
        "span_id": "s",
        "start_time_unix_nano": 1e18,
        "attributes": attributes,
    }
    export = {"resource_spans": [{"scope_spans": [{"spans": [record]}]}]}
    assert ek.read_traces([export])["input_tokens"].to_list() == [3]
