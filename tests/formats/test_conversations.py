"""Message dialects, and logs of requests."""

import json
from dataclasses import dataclass

import pytest

import evalkit as ek
from benchmarks.exports import logs, messages
from benchmarks.exports.runs import Reply, Run, made_up
from evalkit.errors import ReadError
from evalkit.readers.messages import conversation_fields, is_conversation

ASK = {"role": "user", "content": "Weather?"}
ARGS = {"city": "Paris"}


@dataclass
class Part:
    part_kind: str
    content: str | None = None
    tool_name: str | None = None
    args: dict | None = None


@dataclass
class Message:
    kind: str
    parts: list


DIALECTS = {
    "gemini": [
        {"role": "user", "parts": [{"text": "Weather?"}]},
        {
            "role": "model",
            "parts": [
                {"text": "Hm", "thought": True},
                {"functionCall": {"name": "w", "args": ARGS}},
            ],
        },
        {"role": "user", "parts": [{"functionResponse": {"name": "w", "response": "mild"}}]},
        {
            "candidates": [
                {"content": {"role": "model", "parts": [{"text": "Mi"}, {"text": "ld."}]}}
            ]
        },
    ],
    "bedrock": [
        {"role": "user", "content": [{"text": "Weather?"}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c", "name": "w", "input": ARGS}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "mild"}]}}],
        },
        {"output": {"message": {"role": "assistant", "content": [{"text": "Mild."}]}}},
    ],
    "ai sdk": [
        ASK,
        {
            "role": "assistant",
            "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "w", "input": ARGS}],
        },
        {
            "role": "tool",
            "content": [
                {
                    "type": "tool-result",
                    "toolCallId": "c",
                    "output": {"type": "text", "value": "mild"},
                }
            ],
        },
        {
            "role": "assistant",
            "content": [{"type": "reasoning", "text": "Hm"}, {"type": "text", "text": "Mild."}],
        },
    ],
    "ai sdk ui": [
        ASK,
        {
            "role": "assistant",
            "parts": [
                {
                    "type": "tool-w",
                    "toolCallId": "c",
                    "state": "output-available",
                    "input": ARGS,
                    "output": "mild",
                },
                {"type": "text", "text": "Mild."},
            ],
        },
    ],
    "langchain with anthropic blocks": [
        ("human", "Weather?"),
        {
            "type": "ai",
            "content": [{"type": "tool_use", "id": "c", "name": "w", "input": ARGS}],
            "tool_calls": [{"id": "c", "name": "w", "args": ARGS}],
        },
        {"type": "tool", "content": "mild", "tool_call_id": "c"},
        {"type": "ai", "content": "Mild."},
    ],
    "a tool that the provider ran": [
        ASK,
        {
            "type": "mcp_call",
            "id": "c",
            "name": "w",
            "arguments": json.dumps(ARGS),
            "output": "mild",
        },
        {"type": "some_new_item"},
        {"role": "assistant", "content": "Mild."},
    ],
    "pydantic-ai objects": [
        Message("request", [Part("user-prompt", "Weather?")]),
        Message("response", [Part("tool-call", tool_name="w", args=ARGS)]),
        Message("request", [Part("tool-return", "mild", "w")]),
        Message("response", [Part("text", "Mild.")]),
    ],
}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_dialect_gives_the_same_conversation(name):
    assert is_conversation(DIALECTS[name])
    fields = conversation_fields(DIALECTS[name])
    said = [(message["role"], message["content"]) for message in fields["messages"]]
    assert said == [
        ("user", "Weather?"),
        ("assistant", ""),
        ("tool", "mild"),
        ("assistant", "Mild."),
    ]
    (call,) = fields["tool_calls"]
    assert (call["name"], json.loads(call["args"]), call["result"]) == ("w", ARGS, "mild")


@pytest.mark.parametrize(
    "value",
    [
        "Hi",
        ["a", "b"],
        {"role": "admin"},
        {"choices": [{"text": "A"}]},
        {"message": "hi"},
        [],
        None,
    ],
)
def test_other_data_is_no_conversation(value):
    assert not is_conversation(value)


def test_a_result_answers_the_latest_call_with_its_id():
    call = {
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": "w", "arguments": "{oops"}}],
    }
    results = [{"role": "tool", "tool_call_id": id_, "content": id_} for id_ in ("a", "stray")]
    fields = conversation_fields([ASK, call, call, *results])
    assert [(c["args"], c["result"], c["answered"]) for c in fields["tool_calls"]] == [
        ("{oops", None, False),
        ("{oops", "a", True),
    ]
    assert fields["output"] == ""


def test_a_list_of_other_things_is_refused():
    with pytest.raises(ReadError, match="must be an object"):
        conversation_fields([ASK, 17])


def test_a_file_that_is_one_conversation(tmp_path):
    run = made_up(1)
    chat = messages.openai_chat(run.turns)
    (tmp_path / "a.json").write_text(json.dumps(chat, indent=1))
    (tmp_path / "b.jsonl").write_text("\n".join(map(json.dumps, chat)))
    (tmp_path / "c.json").write_text(json.dumps([chat]))
    (tmp_path / "d.json").write_text(json.dumps(messages.openai_responses(run.turns)))
    traces = ek.read_traces(tmp_path)
    assert traces["output"].to_list() == [run.turns[-1].text] * 4
    assert traces["tool_calls"].list.len().to_list() == [6] * 4


def test_a_table_of_messages_is_grouped_by_conversation(tmp_path):
    rows = (
        "conversation_id,role,content\n1,user,Hi\n2,user,Bye\n1,assistant,Hello\n2,assistant,Ciao\n"
    )
    (tmp_path / "chat.csv").write_text(rows)
    traces = ek.read_traces(tmp_path / "chat.csv").select("trace_id", "input", "output")
    assert traces.rows() == [("1", "Hi", "Hello"), ("2", "Bye", "Ciao")]


@pytest.mark.parametrize("writer", [logs.openai_chat, logs.openai_responses, logs.anthropic])
def test_interleaved_requests_find_their_conversations(writer):
    chatty = Run(
        "c", ("Hi", Reply("Hello"), "More", Reply("Yes"), "Again", Reply("Yes"), "?", Reply("End"))
    )
    runs = [made_up(1), chatty, made_up(2)]
    records = [record for step in zip(*map(writer, runs), strict=True) for record in step]
    traces = ek.read_traces(records)
    assert traces["output"].to_list() == [run.turns[-1].text for run in runs]
    assert traces["input_tokens"].to_list() == [400] * 3


def test_a_failed_request_fails_its_run_unless_it_is_retried():
    first, second = logs.openai_chat(made_up(1, steps=1))
    failure = {"request": second["request"], "response": {"error": {"message": "overloaded"}}}
    assert ek.read_traces([first, failure])["error"].to_list() == ["overloaded"]
    assert ek.read_traces([first, failure, second]).equals(ek.read_traces([first, second]))


def test_responses_alone_and_in_a_batch_job_s_results():
    answers = [logs.completion(Reply(text)) for text in ("Yes", "No")]
    assert ek.read_traces(answers).select("output", "input_tokens").rows() == [
        ("Yes", 100),
        ("No", 100),
    ]
    batch = [
        {"id": "r1", "custom_id": "q1", "response": {"status_code": 200, "body": answers[0]}},
        {"id": "r2", "custom_id": "q2", "response": None, "error": {"message": "expired"}},
    ]
    rows = ek.read_traces(batch).select("sample_id", "output", "error").rows()
    assert rows == [("q1", "Yes", None), ("q2", None, "expired")]


def test_a_row_that_holds_a_response_keeps_its_own_columns():
    row = {
        "id": 7,
        "question": "Sure?",
        "expected": "Yes",
        "response": logs.completion(Reply("Yes")),
    }
    traces = ek.read_traces([row]).select(
        "sample_id", "input", "output", "expected", "output_tokens"
    )
    assert traces.rows() == [("7", "Sure?", "Yes", ["Yes"], 20)]
