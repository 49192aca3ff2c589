"""One run's events, summed up. This is the only loop over events, and it is kept lean."""

from collections.abc import Sequence
from typing import Any

import msgspec

from evalkit.readers.events.event import NO_DATA, NULL, Data, Event

Id = str | int | None


class Run(msgspec.Struct, gc=False):
    trace_id: Id
    parent_id: Id
    start: Data
    answer: msgspec.Raw
    error: Any
    steps: int | None
    first_ms: float | None
    last_ms: float | None
    calls: list[Data]
    results: list[Data]  # one for each call, `NO_DATA` where none came
    usage: dict[Id, Data]  # counters are running totals, so only each agent's last is kept
    step: str | None = None


def runs_of(events: Sequence[Event]) -> list[Run]:
    """The run that `events` make up, followed by those of its sub-agents."""
    own = events[0].trace_id if events else None
    start, answer, error, steps = NO_DATA, NULL, None, 0
    calls: list[Data] = []
    results: list[Data] = []
    usage: dict[Id, Data] = {}
    unanswered: dict[Id, list[int]] = {}
    children: dict[Id, list[Event]] = {}
    callers: dict[Id, Any] = {}
    for event in events:
        if event.parent_trace_id is not None and event.trace_id != own:
            if event.trace_id not in children:
                callers[event.trace_id] = _waiting_tool(calls, results)
            children.setdefault(event.trace_id, []).append(event)
            continue
        kind = event.event
        if kind == "step_start":
            steps += 1
        elif (data := event.data) is None:
            continue
        elif kind == "model_done":
            usage[event.trace_id] = data
        elif kind == "tool_call":
            unanswered.setdefault(data.call_id, []).append(len(calls))
            calls.append(data)
            results.append(NO_DATA)
        elif kind == "tool_result":
            if waiting := unanswered.get(data.call_id):
                results[waiting.pop()] = data
        elif kind == "final_answer":
            answer, error = data.answer, None
        elif kind == "run_start" and start is NO_DATA:
            start = data
        elif kind == "error":
            error = data.error or "The run ended with an error."

    parent = first = last = None
    if events:
        parent, first = events[0].parent_trace_id, events[0].timestamp_ms
        last = events[-1].timestamp_ms if len(events) > 1 else None
    runs = [
        Run(own, parent, start, answer, error, steps or None, first, last, calls, results, usage)
    ]
    if parent is not None:
        runs[0].step = "subagent"
    for child, theirs in children.items():
        [run] = runs_of(theirs)
        if run.parent_id == own:
            run.step = callers[child] or run.step
        runs.append(run)
    return runs


def _waiting_tool(calls: list[Data], results: list[Data]) -> Any:
    """The name of the tool that a sub-agent starting now is serving, if the last call is open."""
    return calls[-1].tool_name if calls and results[-1] is NO_DATA else None
