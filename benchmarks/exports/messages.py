"""Turns as a list of messages, in each dialect."""

import json
from collections.abc import Iterable

from benchmarks.exports.runs import CACHED, RECEIVED, SENT, Turn

LANGCHAIN_USAGE = {
    "input_tokens": SENT,
    "output_tokens": RECEIVED,
    "total_tokens": SENT + RECEIVED,
    "input_token_details": {"cache_read": CACHED},
}
_CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}


def openai_chat(turns: Iterable[Turn]) -> list[dict]:
    messages = []
    for turn in turns:
        if isinstance(turn, str):
            messages.append({"role": "user", "content": turn})
            continue
        messages.append({"role": "assistant", "content": turn.text or None})
        for call in turn.calls:
            function = {"name": call.name, "arguments": json.dumps(call.args)}
            listed = {"id": call.id, "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(listed)
        messages += (
            {"role": "tool", "tool_call_id": c.id, "content": c.result} for c in turn.calls
        )
    return messages


def openai_responses(turns: Iterable[Turn]) -> list[dict]:
    items = []
    for turn in turns:
        if isinstance(turn, str):
            items.append({"role": "user", "content": turn})
            continue
        if turn.text or not turn.calls:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            items.append(
                {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
            )
        for call in turn.calls:
            function = {"name": call.name, "arguments": json.dumps(call.args)}
            ids = {"id": f"fc_{call.id}", "call_id": call.id}
            items.append({"type": "function_call", **ids, **function, "status": "completed"})
        for call in turn.calls:
            items.append(
                {"type": "function_call_output", "call_id": call.id, "output": call.result}
            )
    return items


def anthropic(turns: Iterable[Turn]) -> list[dict]:
    messages = []
    for turn in turns:
        if isinstance(turn, str):
            messages.append({"role": "user", "content": turn})
            continue
        blocks = [{"type": "text", "text": turn.text}] if turn.text else []
        blocks += (
            {"type": "tool_use", "id": c.id, "name": c.name, "input": c.args} for c in turn.calls
        )
        messages.append({"role": "assistant", "content": blocks})
        results = [
            {"type": "tool_result", "tool_use_id": c.id, "content": c.result, "is_error": c.failed}
            for c in turn.calls
        ]
        messages += [{"role": "user", "content": results}] if results else []
    return messages


def genai(turns: Iterable[Turn]) -> list[dict]:
    messages = []
    for turn in turns:
        if isinstance(turn, str):
            messages.append({"role": "user", "parts": [{"type": "text", "content": turn}]})
            continue
        parts = [{"type": "text", "content": turn.text}] if turn.text else []
        for call in turn.calls:
            parts.append(
                {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.args}
            )
        messages.append({"role": "assistant", "parts": parts})
        for call in turn.calls:
            part = {"type": "tool_call_response", "id": call.id, "response": call.result}
            messages.append({"role": "tool", "parts": [part]})
    return messages


def langchain(turns: Iterable[Turn], dumpd: bool = False) -> list[dict]:
    messages = []

    def add(kind: str, content: str, **fields: object) -> None:
        fields = {"content": content, "type": kind, "additional_kwargs": {}, **fields}
        path = ["langchain", "schema", "messages", _CLASSES[kind]]
        serialised = {"lc": 1, "type": "constructor", "id": path, "kwargs": fields}
        messages.append(serialised if dumpd else {"type": kind, "data": fields})

    for turn in turns:
        if isinstance(turn, str):
            add("human", turn)
            continue
        calls = [
            {"name": c.name, "args": c.args, "id": c.id, "type": "tool_call"} for c in turn.calls
        ]
        add(
            "ai", turn.text, tool_calls=calls, invalid_tool_calls=[], usage_metadata=LANGCHAIN_USAGE
        )
        for call in turn.calls:
            status = "error" if call.failed else "success"
            add("tool", call.result, name=call.name, tool_call_id=call.id, status=status)
    return messages


def inspect(turns: Iterable[Turn]) -> list[dict]:
    messages = []
    for turn in turns:
        if isinstance(turn, str):
            messages.append({"role": "user", "content": turn, "source": "input"})
            continue
        calls = [{"id": c.id, "function": c.name, "arguments": c.args} for c in turn.calls]
        messages.append({"role": "assistant", "content": turn.text, "tool_calls": calls})
        for call in turn.calls:
            failure = {"content": "", "error": {"type": "unknown", "message": call.result}}
            outcome = failure if call.failed else {"content": call.result}
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "function": call.name, **outcome}
            )
    return messages
