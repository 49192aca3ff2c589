"""Gathered runs as the columns of a traces frame."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalkit.frames.lists import Cells
from evalkit.frames.literals import loads
from evalkit.frames.objects import cut, text_series
from evalkit.readers.events.gathering import Gathered
from evalkit.readers.names import TRACE_NAMES, recognise
from evalkit.readers.table import Table, values

_TEXTS = ("trace_id", "parent_id", "step", "model", "input", "output", "error")
_COUNTS = ("steps", "input_tokens", "output_tokens")
_INHERITED = ("sample_id", "variant", "trial")  # by a row's sub-agents
_LIST_OF_TEXT = r'^(?:null|\[\s*(?:"[^"\\]*"\s*,?\s*)*\])$'


def run_table(runs: Gathered, own: Mapping[str, Cells], lines: Sequence[int]) -> Table:
    """Traces from their runs and their rows' `own` columns, which win over the events."""
    fields, own = runs.lines, dict(own)
    columns = {name: _text(_split(fields[name])) for name in _TEXTS}
    names, _ = recognise(own, TRACE_NAMES, (), "")
    sizes = _split(fields["family"]).cast(pl.UInt32)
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
        "cost_usd": _number(fields["cost_usd"]),
        **{name: _number(fields[name]).cast(pl.Int64, strict=False) for name in _COUNTS},
    }
    taken = {*names, *(["model"] if "variant" in names else [])}
    derived = {
        name: cells for name, cells in columns.items() if name not in taken and cells.count()
    }
    return Table({**derived, **own}, lines)


def own_cells(data: bytearray) -> Cells:
    """A column from its lines of JSON. Text and lists of text need no Python value."""
    lines = _split(data)
    if (lines.str.starts_with('"') | (lines == "null")).all():
        return _text(lines)
    if lines.str.contains(_LIST_OF_TEXT).all() and b'"' in data:
        return lines.str.json_decode(pl.List(pl.String))
    return _values(lines)


def _spread(cells: Cells, row: pl.Series, kept: pl.Series) -> Cells:
    given = values(cells)
    return [given[at] if keep else None for at, keep in zip(row, kept, strict=True)]


def _tool_calls(fields: Mapping[str, bytearray]) -> pl.Series:
    items = {
        name: _text(_split(fields[name]), is_compact=name == "args")
        for name in ("id", "name", "args", "result")
    }
    flags = _split(fields["is_error"])
    items |= {
        "name": items["name"].fill_null("unknown"),
        "answered": flags != "null",
        "is_error": (flags == "true").set(flags == "null", None),
    }
    return cut(pl.DataFrame(items).to_struct(), _split(fields["calls"]).cast(pl.Int64).to_list())


def _messages(input: pl.Series, output: pl.Series) -> pl.Series:
    turns = pl.concat_list(
        pl.struct(role=pl.lit("user"), content="input"),
        pl.struct(role=pl.lit("assistant"), content="output"),
    ).list.head(pl.col("output").is_not_null().cast(pl.Int64) + 1)
    frame = pl.DataFrame({"input": input, "output": output})
    return frame.select(pl.when(pl.col("input").is_not_null()).then(turns)).to_series()


def _split(data: bytearray) -> pl.Series:
    """Raises UnicodeError, since the decoder doesn't check the text that it only skips over."""
    try:
        whole = pl.Series([bytes(data)], dtype=pl.Binary).cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise UnicodeError from error
    return whole.str.split("\n").explode()[:-1]


def _number(data: bytearray) -> pl.Series:
    return _split(data).cast(pl.Float64, strict=False)


def _milliseconds(data: bytearray) -> pl.Series:
    """A clock that would say early 1970 was written in seconds."""
    clock = _number(data)
    return (clock * 1000).round(3).zip_with(clock.is_between(1e9, 1e10), clock)


def _values(lines: pl.Series) -> list[object]:
    return loads(f"[{lines.str.join(',').item()}]")  # type: ignore[no-any-return]


def _text(lines: pl.Series, is_compact: bool = False) -> pl.Series:
    """Strings without their quotes, and other values as compact JSON.

    Text without escapes goes from the file's bytes to polars with no `str` made on the way.
    """
    text = lines.replace("null", None).str.strip_prefix('"').str.strip_suffix('"')
    to_parse = lines.str.contains("\\", literal=True)
    if not is_compact:
        to_parse |= lines.str.starts_with("{") | lines.str.starts_with("[")
    if len(rows := to_parse.arg_true()):
        text = text.scatter(rows, text_series(_values(lines.gather(rows))))
    return text
