"""Gathered runs as the columns of a traces frame."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalkit.frames.lists import Cells
from evalkit.frames.objects import cut, text_series
from evalkit.readers.events.gathering import Gathered
from evalkit.readers.frameworks.wasmagent.lines import Lines
from evalkit.readers.names import TRACE_NAMES, recognise
from evalkit.readers.table import Table, values

_TEXTS = ("trace_id", "parent_id", "step", "model", "input", "output", "error")
_COUNTS = ("steps", "input_tokens", "output_tokens")
_INHERITED = ("sample_id", "variant", "trial")  # by a row's sub-agents


def run_table(runs: Gathered, own: Mapping[str, Cells], lines: Sequence[int]) -> Table:
    """Traces from their runs and their rows' `own` columns, which win over the events."""
    fields, own = {name: Lines(data) for name, data in runs.lines.items()}, dict(own)
    columns = {name: fields[name].text() for name in _TEXTS}
    names, _ = recognise(own, TRACE_NAMES, (), "")
    sizes = fields["family"].numbers().cast(pl.UInt32)
    row = pl.select(pl.int_range(len(sizes)).repeat_by(sizes).explode()).to_series()
    is_root = row.is_first_distinct()
    if len(row) > len(lines):
        shared = {names[ours] for ours in (*_INHERITED, "trace_id") if ours in names}
        own = {name: _spread(own[name], row, is_root | (name in shared)) for name in own}
        lines = [lines[at] for at in row]
    stated = {
        ours: cells
        if isinstance(cells := own.pop(names.pop(ours)), pl.Series)
        else text_series(cells)
        for ours in ("trace_id", "input", "output")
        if ours in names
    }
    if (ids := stated.pop("trace_id", None)) is not None:
        former, parent = columns["trace_id"], columns["parent_id"]
        under_root = ~is_root & (parent == former.filter(is_root).gather(row))
        columns["trace_id"] = ids.set(~is_root, None).fill_null(former)
        columns["parent_id"] = pl.select(pl.coalesce(pl.when(under_root).then(ids), parent))[:, 0]
    columns |= {name: cells.fill_null(columns[name]) for name, cells in stated.items()}
    first = _milliseconds(fields["first_ms"])
    columns |= {
        "messages": _messages(columns["input"], columns["output"]),
        "tool_calls": _tool_calls(fields),
        "started_at": (first * 1000).cast(pl.Datetime("us", "UTC"), strict=False),
        "duration_ms": _milliseconds(fields["last_ms"]) - first,
        "cost_usd": fields["cost_usd"].numbers(),
        **{name: fields[name].numbers().cast(pl.Int64, strict=False) for name in _COUNTS},
    }
    taken = {*names, *(["model"] if "variant" in names else [])}
    derived = {
        name: cells for name, cells in columns.items() if name not in taken and cells.count()
    }
    return Table({**derived, **own}, lines)


def _spread(cells: Cells, row: pl.Series, kept: pl.Series) -> Cells:
    given = values(cells)
    return [given[at] if keep else None for at, keep in zip(row, kept, strict=True)]


def _tool_calls(fields: Mapping[str, Lines]) -> pl.Series:
    items = {
        name: fields[name].text(is_compact=name == "args")
        for name in ("id", "name", "args", "result")
    }
    if items["name"].has_nulls():
        items["name"] = items["name"].fill_null("unknown")
    failed = fields["is_error"].flags()
    items |= {"answered": failed.is_not_null(), "is_error": failed}
    return cut(pl.DataFrame(items).to_struct(), fields["calls"].numbers())


def _messages(input: pl.Series, output: pl.Series) -> pl.Series:
    turns = pl.concat_list(
        pl.struct(role=pl.lit("user"), content="input"),
        pl.struct(role=pl.lit("assistant"), content="output"),
    ).list.head(pl.col("output").is_not_null().cast(pl.Int64) + 1)
    frame = pl.DataFrame({"input": input, "output": output})
    return frame.select(pl.when(pl.col("input").is_not_null()).then(turns)).to_series()


def _milliseconds(lines: Lines) -> pl.Series:
    """A clock that would say early 1970 was written in seconds."""
    clock = lines.numbers()
    return (clock * 1000).round(3).zip_with(clock.is_between(1e9, 1e10), clock)
