"""Column by column between pandas and polars. Only `boundary` imports this, on first use."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from evalkit.errors import DataError
from evalkit.frames.objects import to_series
from evalkit.frames.schemas import TRACES


def from_pandas(frame: Any, argument: str, only: Collection[str] | None) -> pl.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    names = [_name(label) for label, _ in columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise DataError(f"`{argument}` has two columns called {repeated!r}. Rename one of them.")
    return pl.DataFrame(
        _column(name, cells).alias(name)
        for name, (_, cells) in zip(names, columns, strict=True)
        if only is None or name in only
    )


def to_pandas(frame: pl.DataFrame) -> Any:
    """Integers and booleans with gaps keep their type, where pandas would make floats or objects.

    Nested columns hold Python objects, as pandas can't read its own Parquet of Arrow-backed ones.
    """
    result = frame.to_pandas()
    for cells in frame:
        if cells.has_nulls() and (cells.dtype.is_integer() or cells.dtype == pl.Boolean):
            masked = pd.BooleanDtype() if cells.dtype == pl.Boolean else pd.Int64Dtype()
            result[cells.name] = masked.__from_arrow__(cells.to_arrow())
    return result


def _name(label: Any) -> str:
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _column(name: str, cells: Any) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pl.Series(cells.array.codes).cast(pl.Int64).replace(-1, None)
        return _column(name, dtype.categories).gather(codes)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    if pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _objects(name, cells.to_numpy(object))
    try:
        series = pl.Series(pa.array(cells))
    except (pa.ArrowException, TypeError):  # sparse, complex, or another library's type
        return _objects(name, cells.to_numpy(object))
    return series.fill_nan(None) if series.dtype.is_float() else series


def _objects(name: str, cells: Any) -> pl.Series:
    absent = pd.isna(cells)
    if absent.all():
        return pl.Series(dtype=TRACES.get(name, pl.String)).clear(len(cells))
    cells = np.where(absent, None, cells) if absent.any() else cells
    lists = _arrays(TRACES.get(name), cells, cells[~absent])
    return to_series(name, cells.tolist()) if lists is None else lists


def _arrays(dtype: Any, cells: Any, filled: Any) -> pl.Series | None:
    """A quick way for lists of text, messages and tool calls that are as `to_pandas` left them."""
    if set(map(type, filled)) != {np.ndarray}:
        return None
    try:
        item = pa.large_string()
        if isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct):
            fields = dtype.inner.to_schema()
            sample = filled[:: len(filled) // 100 + 1]  # such arrays come from one Arrow type
            keys = {tuple(each) for row in sample for each in row if each is not None}
            if keys != {tuple(fields)}:
                return None
            item = pa.struct({k: item if t == pl.String else pa.bool_() for k, t in fields.items()})
        return pl.Series(pa.array(cells, pa.large_list(item)))
    except (pa.ArrowException, TypeError, ValueError):
        return None
