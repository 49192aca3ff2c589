"""A finished recording as rows of the traces frame: the run, then its steps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import polars as pl

from evalkit.errors import ReadError
from evalkit.frames.boundary import is_frame
from evalkit.frames.schemas import TRACES
from evalkit.models.reply import Reply, total
from evalkit.readers.messages import conversation_fields, is_conversation, traces_frame
from evalkit.runs.observing import Yielded
from evalkit.runs.recording import Recording
from evalkit.runs.tables import user_columns
from evalkit.runs.values import as_text, describe, snapshot

Record = dict[str, Any]

_USAGE = ("input_tokens", "output_tokens", "cost_usd")
# What an agent may say of its own run. It has no say over which case that is, or what is expected.
REPORTED = ("output", "context", "messages", "tool_calls", *_USAGE, "steps", "error")
_NOT_REPORTED = {*TRACES, "run", "suite", "case_version", "step_function"} - {*REPORTED}
# So a key such as `query` or `timestamp` is the agent's own, and can't fail its run.
_UNREAD = dict.fromkeys(name for name in TRACES if name not in REPORTED)


def records_of(
    recording: Recording, trace_id: str, history: Sequence[Record] | None = None
) -> list[Record]:
    """The run's row, then one for each step. `history` is the conversation before the run."""
    try:
        reported, *sub_agents = _reported(recording.output)
    except Exception as error:
        reported, sub_agents = {"error": f"The result can't be read. {describe(error)}"}, []
    measured = _measured(recording)
    if len(reported.get("tool_calls") or ()) > len(measured["tool_calls"]):
        del measured["tool_calls"]  # some tools are not decorated, and the agent saw them all
    row = {"input": recording.input, **reported, **measured, "trace_id": trace_id}
    row["messages"] = _conversation(row, history)
    rows = [row]
    for sub_agent in sub_agents:
        parent = sub_agent["parent_id"]
        inner = any(other["trace_id"] == parent for other in sub_agents)
        rows.append(
            {
                **{name: sub_agent.get(name) for name in TRACES if name not in _OF_THE_CASE},
                "trace_id": f"{trace_id}/{sub_agent['trace_id']}",
                "parent_id": f"{trace_id}/{parent}" if inner else trace_id,
                "step": sub_agent.get("step") or "sub-agent",
            }
        )
    for step, step_id, parent_id in steps_of(recording, trace_id):
        ids = {"trace_id": step_id, "parent_id": parent_id, "step_function": step.function}
        text = {"step": step.step, "input": step.input, "output": step.output}
        cut_short = {"error": recording.error} if step.duration_ms is None else {}
        rows.append({**_measured(step), **ids, **text, **cut_short})
    return rows


_OF_THE_CASE = ("sample_id", "variant", "trial", "expected", "expected_tools")


def steps_of(recording: Recording, trace_id: str) -> Iterator[tuple[Recording, str, str]]:
    """Each step at any depth, with its id and its parent's."""
    for number, step in enumerate(list(recording.children), 1):
        yield step, f"{trace_id}/{number}", trace_id
        yield from steps_of(step, f"{trace_id}/{number}")


def records_frame(records: Sequence[Record]) -> pl.DataFrame:
    """Every column of `TRACES`, then the records' other keys."""
    standard = traces_frame([dict.fromkeys(TRACES), *records]).slice(1)
    others = [{k: v for k, v in record.items() if k not in TRACES} for record in records]
    return standard.with_columns(user_columns(others))


def _measured(recording: Recording) -> Record:
    calls = enumerate(list(recording.tool_calls), 1)
    row: Record = {
        "tool_calls": [{"id": f"call_{number}", **call} for number, call in calls],
        "started_at": round(recording.started_at * 1e6),
        "duration_ms": recording.duration_ms,
    }
    if model_calls := list(recording.model_calls):
        row.update(zip(_USAGE, map(total, map(list, zip(*model_calls, strict=True))), strict=True))
        row["steps"] = len(model_calls)
    if recording.error is not None:
        row["error"] = recording.error
    return row


def _conversation(row: Record, history: Sequence[Record] | None) -> list[Record]:
    said = list(row.get("messages") or ())
    if not said and row.get("output") is not None:
        said = [{"role": "assistant", "content": row["output"]}]
    if any(message["role"] == "user" for message in said):
        return said
    asked = [] if row["input"] is None else [{"role": "user", "content": row["input"]}]
    return [*(history or asked), *said]


def _reported(value: Any) -> list[Record]:
    """The trace fields in what an agent returned or yielded, then the rows of its sub-agents."""
    if isinstance(value, Reply):
        return [{"output": value.text}]
    if value is None or isinstance(value, str):
        return [{"output": as_text(value)}]
    if isinstance(value, list) and value and all(map(_is_event, value)):
        return _read([_with_trace_id(event) for event in value])
    if isinstance(value, Yielded) and not all(isinstance(item, str | bytes) for item in value):
        # A generator may stream its progress, and end with the whole trace.
        whole = value[-1] if _is_trace(value[-1]) else _messages(map(_chunk_text, value))
        return _reported(whole)
    if _is_trace(value):
        return _read([snapshot(dict(value))], None if "events" in value else _UNREAD)
    if is_frame(value) and "output" in value.columns:
        return _read(value)
    if not isinstance(value, Yielded) and is_conversation(value):
        return [{k: v for k, v in conversation_fields(value).items() if k in REPORTED}]
    return [{"output": as_text(value)}]


def _is_event(value: Any) -> bool:
    return isinstance(value, Mapping) and "event" in value and bool({"data", "eventId"} & {*value})


def _with_trace_id(event: Mapping[str, Any]) -> Mapping[str, Any]:
    return event if "eventId" in event else {"traceId": "run", "channel": "text", **event}


def _is_trace(value: Any) -> bool:
    if not isinstance(value, Mapping) or "role" in value or "object" in value:
        return False
    return bool({"output", "messages", "events"} & {*value})


def _chunk_text(item: Any) -> Any:
    """The text of a chunk that OpenAI's or LangChain's client streams; else the item itself."""
    chunk = snapshot(item) if hasattr(item, "model_dump") else item
    match chunk:
        case {"object": "chat.completion.chunk", "choices": list(choices)}:
            return "".join(choice["delta"].get("content") or "" for choice in choices[:1])
        case {"type": "AIMessageChunk", "content": str(text)}:
            return text
    return item


def _messages(items: Iterable[Any]) -> list[Any]:
    """Yielded messages, with each stretch of streamed text as one assistant message."""
    messages: list[Any] = []
    for is_text, group in groupby(items, lambda item: isinstance(item, str)):
        if is_text:
            messages.append({"role": "assistant", "content": "".join(group)})
        else:
            messages.extend(group)
    return messages


def _read(source: Any, columns: Mapping[str, None] | None = None) -> list[Record]:
    from evalkit.readers.traces import read_traces

    rows = read_traces(source, columns=columns).to_dicts()
    runs = [row for row in rows if row["parent_id"] is None] or rows[:1]
    if len(runs) != 1:
        raise ReadError(f"It holds {len(runs)} traces, and one run makes one.")
    ignored = {*_NOT_REPORTED, *(f"{name}_original" for name in columns or ())}
    fields = {name: value for name, value in runs[0].items() if name not in ignored}
    return [fields, *(row for row in rows if row is not runs[0])]
