"""Runs as the columns of a traces frame."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from evalkit.frames.lists import Cells
from evalkit.frames.literals import loads
from evalkit.frames.objects import cut, flatten, text_series
from evalkit.readers.frameworks.wasmagent.events import NO_DATA, Data
from evalkit.readers.frameworks.wasmagent.runs import Run

_TEXTS = ("trace_id", "parent_id", "step", "model", "input", "output", "error")
_COUNTS = ("steps", "input_tokens", "output_tokens")
_encode_lines = msgspec.json.Encoder().encode_lines


class RunColumns:
    """Takes runs a few at a time, and keeps each field only as lines of JSON.

    No decoded object outlives its few runs, so the next ones reuse memory that is still cached.
    """

    def __init__(self) -> None:
        self._lines: dict[str, bytearray] = defaultdict(bytearray)

    def add(self, runs: Sequence[Run]) -> None:
        calls = flatten([run.calls for run in runs])
        results = flatten([run.results for run in runs])
        usage = [_usage(run) if run.usage else NO_DATA for run in runs]
        fields: dict[str, list[Any]] = {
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
            "args": [call.args for call in calls],
            "result": [_message(r.error) if r.error else r.output for r in results],
            "is_error": [None if r is NO_DATA else bool(r.error) for r in results],
        }
        for name, values in fields.items():
            self._lines[name] += _encode_lines(values)

    def finish(self, stated: Mapping[str, Sequence[Any]]) -> dict[str, Cells]:
        """The columns that some run has a value for. A `stated` input or output wins."""
        columns = {name: self._text(name) for name in _TEXTS}
        for name, values in stated.items():
            columns[name] = text_series(values).fill_null(columns[name])
        first = self._number("first_ms")
        columns |= {
            "messages": _messages(columns["input"], columns["output"]),
            "tool_calls": self._tool_calls(),
            "started_at": (first * 1000).cast(pl.Datetime("us", "UTC"), strict=False),
            "duration_ms": self._number("last_ms") - first,
            "cost_usd": self._number("cost_usd"),
            **{name: self._number(name).cast(pl.Int64, strict=False) for name in _COUNTS},
        }
        return {name: column for name, column in columns.items() if column.count()}

    def _tool_calls(self) -> pl.Series:
        flags = self._split("is_error")
        items = pl.DataFrame(
            {
                "id": self._text("id"),
                "name": self._text("name").fill_null("unknown"),
                "args": self._text("args"),
                "result": self._text("result"),
                "answered": flags != "null",
                "is_error": (flags == "true").set(flags == "null", None),
            }
        )
        return cut(items.to_struct(), self._split("calls").cast(pl.Int64).to_list())

    def _split(self, name: str) -> pl.Series:
        whole = pl.Series([bytes(self._lines[name])], dtype=pl.Binary).cast(pl.String)
        return whole.str.split("\n").explode()[:-1]

    def _number(self, name: str) -> pl.Series:
        return self._split(name).cast(pl.Float64, strict=False)

    def _text(self, name: str) -> pl.Series:
        """Strings without their quotes, and other values as JSON.

        Text without escapes goes from the file's bytes to polars with no `str` made on the way.
        """
        lines = self._split(name)
        text = lines.replace("null", None).str.strip_prefix('"').str.strip_suffix('"')
        if b"\\" in self._lines[name]:
            escaped = lines.str.contains("\\", literal=True).arg_true()
            values = loads(f"[{lines.gather(escaped).str.join(',').item()}]")
            text = text.scatter(escaped, text_series(values))
        return text


def _messages(input: pl.Series, output: pl.Series) -> pl.Series:
    turns = pl.concat_list(
        pl.struct(role=pl.lit("user"), content="input"),
        pl.struct(role=pl.lit("assistant"), content="output"),
    ).list.head(pl.col("output").is_not_null().cast(pl.Int64) + 1)
    frame = pl.DataFrame({"input": input, "output": output})
    return frame.select(pl.when(pl.col("input").is_not_null()).then(turns)).to_series()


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
