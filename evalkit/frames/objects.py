"""Python values to columns, without losing any."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from io import BytesIO
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from evalkit.frames.literals import as_text, loads, well_formed

_MAX_DEPTH = 6
_DTYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
_NONE = type(None)


def to_series(name: str, values: Sequence[Any]) -> pl.Series:
    """A typed column when the values have one shape; otherwise text, with JSON for the rest."""
    typed = _typed(values, 0)
    return (text_series(values) if typed is None else typed).alias(name)


def text_series(values: Sequence[Any]) -> pl.Series:
    # polars picks its converter by the first value, and the one for text refuses anything else.
    try:
        if type(next((value for value in values if value is not None), "")) is str:
            with suppress(TypeError):
                return pl.Series(values, dtype=pl.String)
        return pl.Series(list(map(as_text, values)), dtype=pl.String)
    except UnicodeEncodeError:  # half of an emoji, which becomes U+FFFD as it does in a file
        return text_series(well_formed(list(values)))


def nest(items: pl.Series, rows: Sequence[Sequence[Any] | None]) -> pl.Series:
    """Cut `items` into lists as long as `rows`. Twenty times faster than a list of lists."""
    return cut(items, lengths(rows))


def nest_structs(
    rows: Sequence[Any], dtype: pl.Struct, column: Callable[[str, list[Any], Any], pl.Series]
) -> pl.Series:
    """Lists of dicts as lists of structs. `column(name, values, dtype)` builds each field."""
    items = flatten(rows)
    fields = {
        name: column(name, list(map(itemgetter(name), items)), kind)
        for name, kind in dtype.to_schema().items()
    }
    return nest(pl.DataFrame(fields).to_struct(), rows)


def lengths(rows: Sequence[Sequence[Any] | None]) -> list[int | None]:
    return [None if row is None else len(row) for row in rows]


def cut(items: pl.Series, counts: Sequence[int | None] | pl.Series) -> pl.Series:
    """Lists that take `counts` of `items` in turn."""
    import pyarrow as pa  # polars can't make lists from offsets, which copies nothing

    sizes = np.asarray(counts, float)  # None becomes NaN
    absent = np.isnan(sizes)
    offsets = np.append(0, np.where(absent, 0, sizes).cumsum()).astype(np.int64)
    lists = pa.LargeListArray.from_arrays(
        pl.Series(offsets).to_arrow(),
        items.rechunk().to_arrow(compat_level=pl.CompatLevel.newest()),
        mask=pl.Series(absent).to_arrow() if absent.any() else None,
    )
    return pl.Series(lists)


def dictionary_encoded(cells: pl.Series) -> Any:
    """Arrow's array of the distinct values, with each cell's position among them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    array = cells.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    # Arrow's own pool would hold on to tens of megabytes for each thread.
    return pc.dictionary_encode(array, memory_pool=pa.system_memory_pool())


def flatten(rows: Iterable[Sequence[Any] | None]) -> list[Any]:
    return list(chain.from_iterable(filter(None, rows)))


def to_values(cells: pl.Series) -> list[Any]:
    """`to_list`. Nested data goes by way of JSON where that holds it, in half the time."""
    if not ((dtype := cells.dtype).is_nested() and _fits_json(dtype)):
        return cells.to_list()
    cells.to_frame("cell").write_json(text := BytesIO())
    return [row["cell"] for row in loads(text.getvalue())]


def _fits_json(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return bool(dtype.fields) and all(_fits_json(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List):
        return _fits_json(dtype.inner)
    return dtype in (pl.String, pl.Boolean, pl.Int64, pl.Null)


def plain(values: Sequence[Any]) -> Sequence[Any]:
    """Replace numpy's arrays and scalars with Python's."""
    if any(hasattr(kind, "tolist") for kind in set(map(type, values))):
        return [value.tolist() if hasattr(value, "tolist") else value for value in values]
    return values


def _typed(values: Sequence[Any], depth: int) -> pl.Series | None:
    kinds = set(map(type, values)) - {_NONE}
    if any(hasattr(kind, "tolist") for kind in kinds):
        values = plain(values)
        kinds = set(map(type, values)) - {_NONE}
    if not kinds:
        return pl.Series(values, dtype=pl.String)
    if kinds <= {list, tuple} and depth < _MAX_DEPTH:
        items = _typed(flatten(values), depth + 1)
        return None if items is None else nest(items, values)
    if kinds == {dict} and depth < _MAX_DEPTH:
        return _structs(values, depth)
    if kinds == {int, float} and any(type(n) is int and abs(n) > 2**53 for n in values):
        return None
    kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else object
    if kind not in _DTYPES and not issubclass(kind, date | time | timedelta | Decimal | bytes):
        return None
    try:
        series = pl.Series(values, dtype=_DTYPES.get(kind))
    except UnicodeEncodeError:
        return text_series(values)
    except (OverflowError, TypeError, pl.exceptions.PolarsError):  # past 64 bits; mixed zones
        return None
    return series.fill_nan(None) if kind is float else series


def _structs(values: Sequence[Any], depth: int) -> pl.Series | None:
    """Dicts make a struct only when they share their keys, as a struct would invent the rest."""
    present = [value for value in values if value is not None]
    keys = present[0].keys()
    if set(map(type, keys)) != {str} or any(value.keys() != keys for value in present):
        return None
    fields = {}
    for key in keys:
        field = _typed([None if value is None else value[key] for value in values], depth + 1)
        if field is None:
            return None
        fields[key] = field
    structs = pl.DataFrame(fields).to_struct()
    if len(present) == len(values):
        return structs
    known = pl.Series([value is not None for value in values])
    return pl.select(pl.when(known).then(structs)).to_series()
