"""Runs as the columns of a traces frame."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from evalkit.frames.lists import Cells
from evalkit.frames.literals import loads
from evalkit.frames.objects import flatten, nest, text_series
from evalkit.readers.frameworks.wasmagent.events import NO_DATA, Data
from evalkit.readers.frameworks.wasmagent.runs import Run

_USAGE = {"input_tokens": pl.Int64, "output_tokens": pl.Int64, "cost_usd": pl.Float64}
_NO_USAGE = (None, None, None)


class RunColumns:
    """Takes runs a few at a time and keeps only their values, so decoded events die young."""

    def __init__(self) -> None:
        self._cells: dict[str, list[Any]] = defaultdict(list)

    def add(self, runs: Sequence[Run]) -> None:
        cells = self._cells
        cells["trace_id"] += [run.trace_id for run in runs]
        cells["parent_id"] += [run.parent_id for run in runs]
        cells["step"] += [run.step for run in runs]
        cells["model"] += [run.start.agent_config and _model(run) for run in runs]
        cells["input"] += [run.start.task for run in runs]
        cells["error"] += [run.error and _message(run.error) for run in runs]
        cells["steps"] += [run.steps for run in runs]
        cells["first_ms"] += [run.first_ms for run in runs]
        cells["last_ms"] += [run.last_ms for run in runs]
        cells["usage"] += [_usage(run) if run.usage else _NO_USAGE for run in runs]
        cells["calls"] += [range(len(run.calls)) for run in runs]
        calls = flatten([run.calls for run in runs])
        results = flatten([run.results for run in runs])
        cells["call_id"] += [call.call_id for call in calls]
        cells["name"] += [call.tool_name for call in calls]
        cells["answered"] += [result is not NO_DATA for result in results]
        cells["problem"] += [_message(r.error) if r.error else None for r in results]
        for name, values in (
            ("answer", [run.answer for run in runs]),
            ("args", [call.args for call in calls]),
            ("result", [result.output for result in results]),
        ):
            if values:
                cells[name].append(b"\n".join(values))

    def finish(self, stated: Mapping[str, Sequence[Any]]) -> dict[str, Cells]:
        """The columns that some run has a value for. A `stated` input or output wins."""
        cells = self._cells
        texts = ("trace_id", "parent_id", "step", "model", "input", "error")
        columns = {name: text_series(cells[name]) for name in texts}
        columns["output"] = _json_as_text(cells["answer"])
        for name, values in stated.items():
            columns[name] = text_series(values).fill_null(columns[name])
        first = pl.Series(cells["first_ms"], dtype=pl.Float64)
        columns |= {
            "messages": _messages(columns["input"], columns["output"]),
            "tool_calls": self._tool_calls(),
            "steps": pl.Series(cells["steps"], dtype=pl.Int64),
            "started_at": (first * 1000).cast(pl.Datetime("us", "UTC"), strict=False),
            "duration_ms": pl.Series(cells["last_ms"], dtype=pl.Float64) - first,
        }
        for (name, dtype), values in zip(
            _USAGE.items(), zip(*cells["usage"], strict=True), strict=True
        ):
            columns[name] = pl.Series(values, dtype=dtype, strict=False)
        return {name: column for name, column in columns.items() if column.count()}

    def _tool_calls(self) -> pl.Series:
        cells = self._cells
        problems = text_series(cells["problem"])
        answered = pl.Series(cells["answered"], dtype=pl.Boolean)
        items = pl.select(
            id=text_series(cells["call_id"]),
            name=text_series(cells["name"]).fill_null("unknown"),
            args=_json_as_text(cells["args"]),
            result=pl.coalesce(problems, _json_as_text(cells["result"])),
            answered=answered,
            is_error=pl.when(answered).then(problems.is_not_null()),
        )
        return nest(items.to_struct(), cells["calls"])


def _messages(input: pl.Series, output: pl.Series) -> pl.Series:
    turns = pl.concat_list(
        pl.struct(role=pl.lit("user"), content="input"),
        pl.struct(role=pl.lit("assistant"), content="output"),
    ).list.head(pl.col("output").is_not_null().cast(pl.Int64) + 1)
    frame = pl.DataFrame({"input": input, "output": output})
    return frame.select(pl.when(pl.col("input").is_not_null()).then(turns)).to_series()


def _usage(run: Run) -> Sequence[float | None]:
    each: list[Any] = []
    for data in run.usage.values():
        tokens = _whole_input(data, run) if data.cache_read_tokens else data.input_tokens
        each.append((tokens, data.output_tokens, data.estimated_usd))
    if len(each) == 1:
        return each[0]  # type: ignore[no-any-return]
    return [None if None in figures else sum(figures) for figures in zip(*each, strict=True)]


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


def _json_as_text(blocks: list[bytes]) -> pl.Series:
    """Lines of JSON as text: strings without their quotes, and other values as they are.

    Text without escapes goes from the file's bytes to polars with no `str` made on the way.
    """
    lines = pl.Series(blocks, dtype=pl.Binary).cast(pl.String).str.split("\n").explode()
    text = lines.replace("null", None).str.strip_prefix('"').str.strip_suffix('"')
    escaped = lines.str.contains("\\", literal=True).arg_true()
    if len(escaped):
        values = loads(f"[{lines.gather(escaped).str.join(',').item()}]")
        text = text.scatter(escaped, text_series(values))
    return text
