"""Column by column between pandas and polars. Only `boundary` imports this, on first use."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from evalkit.errors import DataError
from evalkit.frames.objects import nest, to_series
from evalkit.frames.schemas import TRACES

_CALLS = ("tool_calls", "expected_tools")
_DETAILS = ("id", "args", "result")


def from_pandas(
    frame: Any, argument: str, only: Collection[str] | None, outline: bool
) -> pl.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    names = [_name(label) for label, _ in columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise DataError(f"`{argument}` has two columns called {repeated!r}. Rename one of them.")
    return pl.DataFrame(
        _column(name, cells, outline).alias(name)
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


def _column(name: str, cells: Any, outline: bool = False) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pl.Series(cells.array.codes).cast(pl.Int64).replace(-1, None)
        return _column(name, dtype.categories).gather(codes)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    if pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _objects(name, cells.to_numpy(object), outline)
    try:
        series = pl.Series(pa.array(cells))
    except (pa.ArrowException, TypeError):  # sparse, complex, or another library's type
        return _objects(name, cells.to_numpy(object))
    return series.fill_nan(None) if series.dtype.is_float() else series


def _objects(name: str, cells: Any, outline: bool = False) -> pl.Series:
    absent = pd.isna(cells)
    dtype = TRACES.get(name, pl.String)
    if absent.all():
        return pl.Series(dtype=dtype).clear(len(cells))
    cells = np.where(absent, None, cells) if absent.any() else cells
    filled = cells[~absent]
    with suppress(pa.ArrowException, TypeError, ValueError):
        if (lists := _lists(dtype, cells, filled, outline and name in _CALLS)) is not None:
            return lists
    return to_series(name, cells.tolist())


def _lists(dtype: Any, cells: Any, filled: Any, outline: bool) -> pl.Series | None:
    """A quick way for lists of text, and for messages and calls that have just our fields."""
    kinds = set(map(type, filled))
    if not kinds <= {np.ndarray, list}:
        return None
    if not (isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct)):
        return pl.Series(pa.array(cells, pa.large_list(pa.string_view())))
    fields = dtype.inner.to_schema()
    sample = filled[:: len(filled) // 100 + 1]
    if {tuple(each) for row in sample for each in row if each is not None} != {tuple(fields)}:
        return None
    items = list(chain.from_iterable(filled)) if list in kinds else np.concatenate(filled)
    if outline and (calls := _outlined(items, fields)) is not None:
        return nest(calls, cells)
    # Arrays come from one Arrow type, so a sample speaks for all of them. Lists may hold anything.
    return None if list in kinds else nest(_structs(items, fields), cells)


def _outlined(items: Any, fields: Mapping[str, Any]) -> pl.Series | None:
    """Calls without their details, unless a gap suggests that some have other keys."""
    calls = _structs(items, {key: fields[key] for key in fields if key not in _DETAILS})
    if any(field.has_nulls() for field in calls.struct.unnest() if field.name != "is_error"):
        return None
    return calls.cast(pl.Struct(fields), strict=False)


def _structs(items: Any, fields: Mapping[str, Any]) -> pl.Series:
    types = {key: pa.string_view() if t == pl.String else pa.bool_() for key, t in fields.items()}
    return pl.Series(pa.array(items, pa.struct(types)))
