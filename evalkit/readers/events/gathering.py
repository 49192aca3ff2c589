"""Runs, kept field by field as lines of JSON.

No decoded object outlives its few runs, so the next ones reuse memory that is still in the
processor's cache, and what is kept passes between processes as a few long strings of bytes.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from evalkit.readers.events.event import NO_DATA, Data, Event
from evalkit.readers.events.runs import Run, runs_of

encode_lines = msgspec.json.Encoder().encode_lines
_format = msgspec.json.format


class Gathered:
    def __init__(self) -> None:
        self.lines: dict[str, bytearray] = defaultdict(bytearray)

    def add(self, logs: Iterable[list[Event]]) -> None:
        """Take each list of events as one run and its sub-agents."""
        families = list(map(runs_of, logs))
        runs = [run for family in families for run in family]
        calls = [call for run in runs for call in run.calls]
        results = [result for run in runs for result in run.results]
        usage = [_usage(run) if run.usage else NO_DATA for run in runs]
        fields: dict[str, list[Any]] = {
            "family": list(map(len, families)),
            "trace_id": [run.trace_id for run in runs],
            "parent_id": [run.parent_id for run in runs],
            "step": [run.step for run in runs],
            "model": [run.start.agent_config and _model(run) for run in runs],
            "input": [run.start.task for run in runs],
            "output": [run.answer for run in runs],
            "error": [run.error and _message(run.error) for run in runs],
            "steps": [run.steps for run in runs],
            "first_ms": [run.first_ms for run in runs],
            "last_ms": [run.last_ms for run in runs],
            "input_tokens": [data.input_tokens for data in usage],
            "output_tokens": [data.output_tokens for data in usage],
            "cost_usd": [data.estimated_usd for data in usage],
            "calls": [len(run.calls) for run in runs],
            "id": [call.call_id for call in calls],
            "name": [call.tool_name for call in calls],
            "result": [_message(r.error) if r.error else r.output for r in results],
            "is_error": [None if r is NO_DATA else bool(r.error) for r in results],
        }
        for name, values in fields.items():
            self.lines[name] += encode_lines(values)
        # Without their spaces, so that the text doesn't depend on how the file was written.
        self.lines["args"] += b"\n".join([*[_format(call.args, indent=-1) for call in calls], b""])


def _usage(run: Run) -> Data:
    """The totals of the run's agents. Usually there is one, whose last event says it all."""
    if len(run.usage) == 1 and not (only := next(iter(run.usage.values()))).cache_read_tokens:
        return only
    each = [(_whole_input(d, run), d.output_tokens, d.estimated_usd) for d in run.usage.values()]
    figures: Any = zip(*each, strict=True)
    tokens_in, tokens_out, cost = (None if None in one else sum(one) for one in figures)
    return Data(input_tokens=tokens_in, output_tokens=tokens_out, estimated_usd=cost)


def _whole_input(data: Data, run: Run) -> float | None:
    """The Anthropic adapter leaves cached tokens out of its count; the others include them."""
    counted, cached = data.input_tokens, data.cache_read_tokens or 0
    if counted is None:
        return None
    anthropic = any(str(model).startswith("claude") for model in (data.model_id, _model(run)))
    return counted + cached if anthropic or cached > counted else counted


def _model(run: Run) -> Any:
    config = run.start.agent_config
    return config.get("model") if isinstance(config, dict) else None


def _message(error: Any) -> Any:
    return (error.get("message") or error) if isinstance(error, dict) else error
