"""Any frame that uses evalkit's column names, as a full traces frame."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import repeat
from operator import is_not

import polars as pl

from evalkit.frames import lists
from evalkit.frames.cells import MISSING, to_id, to_integer, to_name, to_number, to_text
from evalkit.frames.ids import IdLedger, refuse_duplicates
from evalkit.frames.lists import Cells
from evalkit.frames.objects import plain, text_series, to_series
from evalkit.frames.schemas import TRACES
from evalkit.frames.times import to_time

_IDS = ("trace_id", "sample_id", "parent_id")
_LISTS: dict[str, Callable[[str, Cells], pl.Series]] = {
    "expected": lists.to_texts,
    "context": lists.to_texts,
    "expected_tools": lists.to_expected_tools,
    "tool_calls": lists.to_tool_calls,
    "messages": lists.to_messages,
}
_NO_ERROR = (
    *MISSING,
    *("false", "no", "n", "0", "0.0", "{}", "[]", "ok", "success", "no error"),
    *("无", "否", "没有", "正常", "成功"),
)


def conform_traces(frame: pl.DataFrame, ledger: IdLedger | None = None) -> pl.DataFrame:
    """Give `frame` every traces column, typed, with ids. Its other columns follow unchanged.

    The batches of one frame share a `ledger`, so that their ids are those of the whole.
    """
    if "id" in frame.columns and "sample_id" not in frame.columns:
        frame = frame.with_columns(sample_id="id")
    if list(frame.schema.items())[: len(TRACES)] != list(TRACES.items()):
        frame = typed_traces(frame.to_dict(), frame.height)
    elif frame["error"].null_count() < frame.height:
        frame = frame.with_columns(trace_column("error", frame["error"]))
    frame = (ledger or IdLedger()).fill(frame)
    (ledger.admit if ledger else refuse_duplicates)(frame["trace_id"])
    return frame


def typed_traces(
    columns: Mapping[str, Cells], height: int, decimal_comma: bool = False
) -> pl.DataFrame:
    """The traces columns and then the others, with no ids filled in yet."""
    ours = [
        trace_column(name, columns[name], decimal_comma)
        if name in columns
        else _nulls(name, height)
        for name in TRACES
    ]
    others = [as_series(name, cells) for name, cells in columns.items() if name not in TRACES]
    return pl.DataFrame(ours + others)


def _nulls(name: str, height: int) -> pl.Series:
    return _null(name).new_from_index(0, height)  # many times quicker than `clear(height)`


@cache
def _null(name: str) -> pl.Series:
    return pl.Series(name, dtype=TRACES[name]).clear(1)


def as_series(name: str, cells: Cells) -> pl.Series:
    return cells.alias(name) if isinstance(cells, pl.Series) else to_series(name, cells)


def trace_column(name: str, cells: Cells, decimal_comma: bool = False) -> pl.Series:
    """`cells` in the type of the traces column `name`. Raises CellError."""
    dtype = TRACES[name]
    known = cells.count() if isinstance(cells, pl.Series) else any(map(is_not, cells, repeat(None)))
    if not known:
        return _nulls(name, len(cells))
    if name in _LISTS:
        return _LISTS[name](name, cells).alias(name)
    if name in ("input", "output") and not isinstance(cells, pl.Series):
        return text_series(plain(cells)).alias(name)
    series = as_series(name, cells)
    if name in _IDS:
        return to_id(series)
    if name in ("variant", "step"):
        return to_name(series)
    if name == "error":
        text = to_text(series)
        return text.set(text.str.strip_chars().str.to_lowercase().is_in(_NO_ERROR), None)
    if dtype == pl.String:
        return to_text(series)
    if dtype == pl.Datetime:
        return to_time(series).alias(name)
    if series.dtype == pl.Duration and name == "duration_ms":
        return series.dt.total_microseconds() / 1000
    return (to_integer if dtype == pl.Int64 else to_number)(series, decimal_comma).alias(name)
