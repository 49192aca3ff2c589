"""Records of plain dicts as one frame. A value that doesn't fit becomes text or null."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from evalkit.frames.objects import flatten, nest, nest_structs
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
    if isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct):
        return nest_structs(values, dtype.inner, column).alias(name)
    if isinstance(dtype, pl.List):
        return nest(column(name, flatten(values), dtype.inner), values).alias(name)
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
