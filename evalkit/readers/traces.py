"""Files, folders, frames and lists of dicts as a traces frame."""

import re
import warnings
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from evalkit.errors import ArgumentError, DataError, EvalkitWarning, ReadError
from evalkit.frames.ids import IdLedger, refuse_duplicates
from evalkit.frames.lazy import lazy_frame
from evalkit.frames.schemas import TRACES
from evalkit.frames.traces import typed_traces
from evalkit.readers.conversations import (
    converted_early,
    has_conversations,
    is_conformed,
    with_conversations,
    with_usage,
)
from evalkit.readers.flat import read_table
from evalkit.readers.formats import TABLE, Format
from evalkit.readers.mapping import Columns, Renamer, check_columns
from evalkit.readers.merging import aligned, common_schema, infer_type, stacked
from evalkit.readers.names import TRACE_NAMES
from evalkit.readers.reading import OnError, Reading, collector_paused, converted, trace_tables
from evalkit.readers.source import Source
from evalkit.readers.table import Table, first_value, values

ToolError = str | re.Pattern[str] | None
_Files = Iterable[tuple[str, Iterator[pl.DataFrame]]]  # each file's name and batches

_CONTENT = ("input", "output", "messages", "tool_calls", "expected", "trace_id", "sample_id")


def read_traces(
    source: Any,
    *,
    format: str | None = None,
    columns: Columns | None = None,
    tool_error: ToolError = None,
    encoding: str | None = None,
    on_error: OnError = "raise",
    sheet: str | None = None,
) -> pl.DataFrame:
    """Read a file, folder, glob, frame or list of dicts as a traces frame, one row a run.

    The format is detected from the content, unless `format` names it. `columns` maps evalkit's
    names to yours where the usual names don't do; a dotted path reaches into nested data, and
    None leaves a name unfilled. `tool_error` is a regular expression that marks the results of
    failed tool calls. Text is UTF-8 unless `encoding` says otherwise, and `sheet` picks one of a
    workbook's tables. A broken record is an error that names its file and line; with
    `on_error="skip"` it is left out, and a warning lists what was.
    """
    reading = Reading(source, format, encoding, on_error, sheet)
    pattern = _pattern(tool_error)
    traces = all_traces(reading, check_columns(columns, TRACE_NAMES))
    reading.finish(traces.height)
    return _with_tool_errors(traces, pattern)


def scan_traces(
    source: Any,
    *,
    format: str | None = None,
    columns: Columns | None = None,
    tool_error: ToolError = None,
    encoding: str | None = None,
    on_error: OnError = "raise",
    sheet: str | None = None,
) -> pl.LazyFrame:
    """`read_traces` as a LazyFrame that reads in batches, for data that is larger than memory.

    Rows and ids are the same. The names and types of your own columns are taken from the first
    batch of each file.
    """
    parts = Reading(source, format, encoding, on_error, sheet).parts
    source = parts if len(parts) > 1 else parts[0]
    start = partial(Reading, source, format, encoding, on_error, sheet, whole=False)
    mapping, pattern = check_columns(columns, TRACE_NAMES), _pattern(tool_error)
    text: set[str] = set()  # the columns that began as text, and stay so

    def opened(reading: Reading) -> _Files:
        for format, sources in reading.groups():
            yield sources[0].name, _frames(format, sources, mapping, text)

    reading, specimens, stamp = start(), [_no_traces()], _stamp(parts)
    begun: list[tuple[Reading, _Files]] = []
    with collector_paused():
        for place, frames in opened(reading):
            first = list(islice(frames, 1))
            specimens += map(_specimen, first)
            if len(parts) == 1:  # the first query goes on from here; many files won't fit in memory
                begun.append((reading, [(place, chain(first, frames))]))
    schema = common_schema(specimens)
    text.update(name for name, dtype in schema.items() if dtype == pl.String)

    def batches(needed: set[str], _: int | None) -> Generator[pl.DataFrame, None, None]:
        reading = start()
        files = opened(reading)
        with suppress(IndexError):
            reading, files = begun.pop() if _stamp(parts) == stamp else (reading, files)
        for frame in _stream(reading, files, schema, needed):
            yield _with_tool_errors(frame, pattern)

    return lazy_frame(batches, schema)


def all_traces(reading: Reading, columns: Columns) -> pl.DataFrame:
    with collector_paused():
        frames = [frame for group in reading.groups() for frame in _frames(*group, columns)]
    traces = IdLedger().fill(stacked(frames or [_no_traces()]))
    try:
        refuse_duplicates(traces["trace_id"])
    except DataError as error:
        raise ReadError(f"{reading.name}: {error}") from None
    return traces


def typed(table: Table, flat: bool, keep_text: Collection[str] = ()) -> pl.DataFrame:
    """A renamed table as the traces columns, without ids, and then the user's own."""
    if flat and not is_conformed(table):
        table = with_conversations(with_usage(table))
        if isinstance(first_value(table.columns.get("steps", ())), list):
            steps = table.columns["steps"]
            counts = [len(row) if isinstance(row, list) else row for row in values(steps)]
            table = replace(
                table, columns=table.columns | {"steps": counts, "steps_original": steps}
            )
    frame = typed_traces(table.columns, table.height, table.decimal_comma)
    own = [name for name in frame.columns[len(TRACES) :] if name not in keep_text]
    inferred = [
        infer_type(frame[name], table.decimal_comma) for name in own if name in table.untyped
    ]
    return frame.with_columns(inferred) if inferred else frame


def _frames(
    format: Format, sources: list[Source], columns: Columns, keep_text: Collection[str] = ()
) -> Iterator[pl.DataFrame]:
    renamer = Renamer(sources[0], columns, TRACE_NAMES)
    convert = partial(typed, flat=format is TABLE, keep_text=keep_text)
    reader = format
    if format is TABLE and not columns and has_conversations(sources[0]):
        reader = replace(TABLE, read=partial(read_table, prepare=converted_early))
    for table in map(renamer.rename, trace_tables(reader, sources)):
        if renamer.doubts and format is TABLE:
            raise renamer.doubts[0]
        if table.columns and not any(name in table.columns for name in _CONTENT):
            raise ReadError(
                f"{sources[0].name} has no column that evalkit knows as an input, an output or "
                f"messages. {renamer.listing()} Name them, as in "
                "columns={'input': 'ask', 'output': 'reply'}."
            )
        yield converted(table, sources[0], convert)
    renamer.finish()


def _stamp(parts: list[Any]) -> tuple[int, int] | None:
    """What shows that a lone file has been written to."""
    with suppress(AttributeError, OSError):
        stat = parts[0].stat()
        return stat.st_size, stat.st_mtime_ns
    return None


def _stream(
    reading: Reading, files: _Files, schema: pl.Schema, needed: set[str]
) -> Iterator[pl.DataFrame]:
    ledger, rows, known = IdLedger(), 0, set(schema)
    wanted = pl.Schema({name: schema[name] for name in schema if name in needed})
    for place, frames in files:
        for frame in map(ledger.fill, _each_paused(frames)):
            try:
                ledger.admit(frame["trace_id"])
            except DataError as error:
                raise ReadError(f"{place}: {error}") from None
            if late := [name for name in frame.columns if name not in known]:
                known.update(late)
                message = f"{place}: left out columns that its first batch lacks: {late}."
                warnings.warn(f"{message} `read_traces` keeps them.", EvalkitWarning, 2)
            cells = aligned(frame, wanted)
            if changed := [name for name, column in cells.items() if column is None]:
                raise ReadError(
                    f"{place}: column {changed[0]!r} starts as {schema[changed[0]]} and later "
                    f"holds {frame[changed[0]].dtype}. Drop it from the scan, or use `read_traces`."
                )
            rows += frame.height
            yield pl.DataFrame(cells)
    reading.finish(rows)


def _each_paused(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Pause the collector while a batch is read, but not while the caller uses it."""
    while True:
        with collector_paused():
            frame = next(frames, None)
        if frame is None:
            return
        yield frame


def _no_traces() -> pl.DataFrame:
    return pl.DataFrame(schema=TRACES)


def _specimen(frame: pl.DataFrame) -> pl.DataFrame:
    """The user's columns, which are all that the schema still has to learn."""
    return frame[:, len(TRACES) :]


def _pattern(tool_error: ToolError) -> str | None:
    if isinstance(tool_error, re.Pattern):
        letters = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
        flags = "".join(letter for flag, letter in letters.items() if tool_error.flags & flag)
        tool_error = f"(?{flags}){tool_error.pattern}" if flags else tool_error.pattern
    try:
        if tool_error is not None:
            pl.Series([""]).str.contains(tool_error)
    except (pl.exceptions.PolarsError, TypeError) as error:
        raise ArgumentError(f"`tool_error` must be a regular expression: {error}") from None
    return tool_error


def _with_tool_errors(traces: pl.DataFrame, pattern: str | None) -> pl.DataFrame:
    """Mark the results that match. A call that its format flags stays flagged."""
    if pattern is None or "tool_calls" not in traces.columns:
        return traces
    flagged = pl.field("is_error")
    matched = pl.field("result").str.contains(pattern)
    failed = pl.when(flagged).then(True).otherwise(pl.coalesce(matched, flagged))
    calls = pl.element().struct.with_fields(is_error=failed)
    return traces.with_columns(pl.col("tool_calls").list.eval(calls))
