"""Many trace records as one frame.

polars is slow to build lists of structs from Python objects, and pyarrow's converter imports
pandas. So each field becomes a flat column, and offsets cut the lists out of them.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import polars as pl

from evalkit.frames.objects import flatten, nest
from evalkit.frames.schemas import TRACES
from evalkit.readers.messages.values import Record, microseconds, text


def traces_frame(records: Sequence[Record]) -> pl.DataFrame:
    """A frame of the columns of `TRACES` that any record has. Other keys are left out.

    Values must have their column's shape; `started_at` is a datetime or epoch microseconds.
    """
    present = set().union(*records)
    return pl.DataFrame(
        [
            column(name, [record.get(name) for record in records], dtype)
            for name, dtype in TRACES.items()
            if name in present
        ]
    )


def column(name: str, values: list[Any], dtype: Any) -> pl.Series:
    if isinstance(dtype, pl.List):
        return _lists(name, values, dtype.inner)
    if isinstance(dtype, pl.Datetime):
        times = [value if type(value) is int else microseconds(value) for value in values]
        return pl.Series(name, times, pl.Int64).cast(dtype)
    if dtype != pl.String:
        return pl.Series(name, values, dtype, strict=False)
    try:
        series = pl.Series(name, values, pl.String)
        if series.dtype == pl.String:
            return series
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass
    # Some value is not text, or holds half of a surrogate pair.
    texts = [piece and piece.encode(errors="replace").decode() for piece in map(text, values)]
    return pl.Series(name, texts, pl.String)


def _lists(name: str, lists: list[Any], inner: Any) -> pl.Series:
    items = flatten(lists)
    if not isinstance(inner, pl.Struct):
        return nest(column(name, items, inner), lists).alias(name)
    fields = [column(f.name, list(map(itemgetter(f.name), items)), f.dtype) for f in inner.fields]
    return nest(pl.DataFrame(fields).to_struct(), lists).alias(name)
