"""Habits of real frameworks and tracers that would otherwise give plausible wrong values."""

import json

import pytest

import evalkit as ek
from tests.formats.test_spans import ASK, calling, chat, span, tool, trace

PARIS, ATLANTIS = {"city": "Paris"}, {"city": "Atlantis"}
BOTH = calling(("a", "weather", PARIS), ("b", "weather", ATLANTIS))
FAILED = {"status": {"code": 2, "message": "no such city"}}


def llm(span_id, start, sent, replies):
    """An OpenInference model span. Each message is a role and its (type, text) parts."""
    attributes = {}
    for side, messages in (("input", sent), ("output", replies)):
        for i, (role, *parts) in enumerate(messages):
            message = f"llm.{side}_messages.{i}.message"
            attributes[f"{message}.role"] = role
            for j, (kind, text) in enumerate(parts):
                attributes[f"{message}.contents.{j}.message_content.type"] = kind
                attributes[f"{message}.contents.{j}.message_content.text"] = text
    return span(span_id, "r", start, openinference__span__kind="LLM", **attributes)


def outcomes(row):
    return [(json.loads(c["args"]), c["result"], c["is_error"]) for c in row["tool_calls"]]


@pytest.mark.parametrize(
    "replies",
    [
        [("assistant", ("reasoning", "Hmm."), ("text", "晴。"))],
        [("assistant", ("reasoning", "Hmm.")), ("assistant", ("text", "晴。"))],
    ],
)
def test_reasoning_is_not_part_of_the_answer(replies):
    row = trace(span("r"), llm("m", 0, [("user", ("text", "天气？"))], replies))
    assert row["output"] == "晴。"
    assert [message["content"] for message in row["messages"]] == ["天气？", "晴。"]


def test_history_with_smolagents_roles_is_not_repeated():
    asked = [("user", ("text", "Weather?"))]
    history = [("tool-call", ("text", "Calling")), ("tool-response", ("text", "18 C"))]
    first = llm("m1", 0, asked, [("assistant", ("text", "Calling"))])
    second = llm("m2", 1, asked + history, [("assistant", ("text", "Mild."))])
    roles = [message["role"] for message in trace(span("r"), first, second)["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize("beside", [{}, {"args": [], "sanitize_inputs_outputs": True}])
def test_parallel_calls_are_paired_by_their_keyword_arguments(beside):
    row = trace(
        span("r"),
        chat("m", "r", reply=BOTH),
        tool("t1", "r", 1, "weather", {**beside, "kwargs": ATLANTIS}, "no such city"),
        tool("t2", "r", 2, "weather", {**beside, "kwargs": PARIS}, "18 C"),
        t1=FAILED,
    )
    assert outcomes(row) == [(PARIS, "18 C", False), (ATLANTIS, "no such city", True)]


def test_llamaindex_tool_outputs_give_their_text_and_their_failure():
    def output(text, failed):
        fields = {"tool_name": "weather", "raw_output": text, "is_error": failed}
        return {"blocks": [{"text": text}], **fields}

    row = trace(
        span("r"),
        chat("m", "r", reply=BOTH),
        tool("t1", "r", 1, "weather", PARIS, output("18 C", False)),
        tool("t2", "r", 2, "weather", ATLANTIS, output("no such city", True)),
    )
    assert outcomes(row) == [(PARIS, "18 C", False), (ATLANTIS, "no such city", True)]


def test_preparing_a_request_is_not_a_model_call():
    prepared = span("p", "r", openinference__span__kind="LLM", output__value={"tools": []})
    root = span("r", input__value={"state": {}, "tags": {}})
    row = trace(root, prepared, chat("m", "r", 1), p={"name": "OpenAI._prepare_chat_with_tools"})
    assert (row["input"], row["output"], row["steps"]) == ("Weather?", "Sunny.", 1)


@pytest.mark.parametrize(
    ("response", "start", "calls"), [("one", 0.1, 1), ("other", 0.1, 2), ("one", 1, 2)]
)
def test_a_response_recorded_by_two_tracers_counts_once(response, start, calls):
    usage = {"gen_ai__operation__name": "chat", "gen_ai__usage__input_tokens": 10}
    row = trace(
        span("r"),
        span("sdk", "r", start, gen_ai__response__id=response, **usage),
        chat("tracer", "r", gen_ai__response__id="one"),
        sdk={"name": "messages.create"},
        tracer={"name": "chat"},
    )
    assert (row["steps"], row["input_tokens"], row["output"]) == (calls, 10 * calls, "Sunny.")


def test_a_failed_call_with_an_empty_list_of_replies_has_no_output():
    content = {"gen_ai__input__messages": ASK, "gen_ai__output__messages": []}
    row = trace(span("m", gen_ai__operation__name="chat", **content), m=FAILED)
    assert (row["output"], row["tool_calls"], row["error"]) == (None, None, "no such city")


def test_events_of_the_console_exporter_give_content_failures_and_scores(tmp_path):
    def printed(trace_id, status, events):
        record = {
            "name": "chat",
            "context": {"trace_id": trace_id, "span_id": "0x1"},
            "start_time": "2026-01-01T00:00:00.000000Z",
            "status": {"status_code": status},
            "attributes": {"gen_ai.operation.name": "chat"},
            "events": [{"name": name, "attributes": fields} for name, fields in events.items()],
        }
        return json.dumps(record, indent=4) + "\n"

    graded = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 0.5}
    answered = {
        "gen_ai.user.message": {"content": '[{"text": "天气？"}]'},
        "gen_ai.choice": {"message": '[{"text": "晴。"}]'},
        "gen_ai.evaluation.result": graded,
    }
    raised = {"exception": {"exception.message": "refused"}}
    path = tmp_path / "spans.json"
    path.write_text(printed("0xa", "OK", answered) + printed("0xb", "ERROR", raised))
    rows = ek.read_traces(path).select("input", "output", "error").rows()
    assert rows == [("天气？", "晴。", None), (None, None, "refused")]
    assert ek.read_scores(path).select("trace_id", "scorer", "score").rows() == [("a", "tone", 0.5)]


def generation(**fields):
    record = {"id": "g", "traceId": "t", "type": "GENERATION", "startTime": "2026-01-01T00:00:00Z"}
    (row,) = ek.read_traces([{**record, "output": "Sunny.", **fields}]).to_dicts()
    return row


@pytest.mark.parametrize(
    ("uncached", "total", "expected"),
    [(100, 120, 100), (100, 160, 140), (5, 25, 45)],
    ids=["cache within input", "cache apart", "cache apart and left out of the total"],
)
def test_langfuse_cached_tokens_count_once(uncached, total, expected):
    buckets = {"input": uncached, "output": 20, "cache_read_input_tokens": 40, "total": total}
    assert generation(usageDetails=buckets)["input_tokens"] == expected


def test_a_gemini_request_whose_contents_are_text():
    assert generation(input={"model": "gemini", "contents": "Weather?"})["input"] == "Weather?"


def graded(*parts, named=None, **grading):
    grading["componentResults"] = list(parts)
    result = {"success": False, "score": 0, "prompt": {"raw": "Weather?"}, "response": {}}
    scores = ek.read_scores([{**result, "namedScores": named or {}, "gradingResult": grading}])
    return dict(scores.select("scorer", "score").rows())


def check(score, reason="", **assertion):
    return {"score": score, "reason": reason, "assertion": {"type": "python", **assertion}}


def test_a_promptfoo_check_that_crashed_is_not_a_zero():
    crashed = check(0, "Python code execution failed: NameError")
    assert graded(crashed) == {"promptfoo": None, "python": None}
    assert graded(check(0, "Python code returned false")) == {"promptfoo": 0, "python": 0}
    assert graded(check(1), reason="Scoring function error: x") == {"promptfoo": None, "python": 1}
    assert graded({"score": 0, "metadata": {"graderError": True}}) == {"promptfoo": None}


def test_a_promptfoo_metric_is_a_mean_also_where_the_file_has_a_sum():
    parts = check(1, metric="tone"), check(0, metric="tone")
    assert graded(*parts, named={"tone": 1})["tone"] == 0.5
    assert graded(*parts, named={"tone": 0.75}, namedScoreWeights={"tone": 4})["tone"] == 0.75


def test_the_details_of_a_promptfoo_check_are_not_averaged_into_it():
    whole = {**check(1), "componentResults": [{"score": 0}, {"score": 1}]}
    assert graded(whole, check(0), check(1))["python"] == 1
    members = [check(0, type="contains"), check(1, type="regex")]
    scores = graded({"score": 0.5, "componentResults": members}, *members)
    assert (scores["contains"], scores["regex"]) == (0, 1)
