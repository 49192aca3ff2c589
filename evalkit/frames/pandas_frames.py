"""Column by column between pandas and polars. Only `boundary` imports this, on first use."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from evalkit.errors import DataError
from evalkit.frames.objects import to_series
from evalkit.frames.pandas_lists import LIST_TYPES, from_lists, outline_from_arrow
from evalkit.frames.schemas import TRACES
from evalkit.frames.threads import mapped

_PLAIN = (pl.String, pl.Float64, pl.Int64, pl.Boolean, pl.Datetime)
_THREADS_FROM = 100_000  # rows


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
    gapped = [cells for cells in frame if cells.has_nulls() and _is_whole(cells.dtype)]
    plain = frame.clone()
    for cells in gapped:
        plain.drop_in_place(cells.name)
    if plain.width and all(dtype in _PLAIN for dtype in plain.dtypes):
        # This takes half the time of polars' own way, which first copies all into one chunk.
        table = plain.to_arrow(compat_level=pl.CompatLevel.newest())
        columns = mapped(_without_views, table.columns, threaded=plain.height >= _THREADS_FROM)
        result = pa.table(columns, plain.columns).to_pandas()
    else:
        result = plain.to_pandas()
    for cells in gapped:
        masked = pd.BooleanDtype() if cells.dtype == pl.Boolean else pd.Int64Dtype()
        place = frame.get_column_index(cells.name)
        result.insert(place, cells.name, masked.__from_arrow__(cells.to_arrow()))
    return result


def _without_views(cells: Any) -> Any:
    if cells.type != pa.string_view():
        return cells
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), pa.large_string())
    return cells.cast(pa.large_string())


def _is_whole(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype == pl.Boolean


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
        array = pa.array(cells)
        calls = outline_from_arrow(name, array) if outline else None
        series = pl.Series(array) if calls is None else calls
    except (pa.ArrowException, TypeError):  # sparse, complex, or another library's type
        return _objects(name, cells.to_numpy(object))
    return series.fill_nan(None) if series.dtype.is_float() else series


def _objects(name: str, cells: Any, outline: bool = False) -> pl.Series:
    filled, kinds = cells, set(map(type, cells))
    if not kinds <= LIST_TYPES and (absent := pd.isna(cells)).any():
        cells, filled = np.where(absent, None, cells), cells[~absent]
        kinds = set(map(type, filled))
    if not kinds:
        return pl.Series(dtype=TRACES.get(name, pl.String)).clear(len(cells))
    lists = None
    if kinds <= LIST_TYPES:
        lists = from_lists(name, cells, filled, all_arrays=list not in kinds, outline=outline)
    return to_series(name, cells.tolist()) if lists is None else lists
