"""Quick ways through pandas' columns of lists: of text, and of dicts with just our fields."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from evalkit.frames.objects import nest, text_series
from evalkit.frames.schemas import TRACES

LIST_TYPES = {np.ndarray, list}

_CALLS = ("tool_calls", "expected_tools")
_DETAILS = ("id", "args", "result")
_ROWS_AT_ONCE = 500  # whose dicts stay in the processor's cache from one field to the next


def from_lists(
    name: str, cells: Any, filled: Any, *, all_arrays: bool, outline: bool
) -> pl.Series | None:
    """`cells`, of which `filled` are lists, as a column. None if they need the general way."""
    dtype = TRACES.get(name)
    with suppress(pa.ArrowException, KeyError, TypeError, ValueError):
        if not (isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct)):
            return pl.Series(pa.array(cells, pa.large_list(pa.string_view())))
        fields = dtype.inner.to_schema()
        sample = filled[:: len(filled) // 100 + 1]
        if {tuple(each) for row in sample for each in row if each is not None} != {tuple(fields)}:
            return None
        if outline and name in _CALLS:
            calls = _outlined(filled, fields, all_arrays)
            if not any(field.has_nulls() for field in calls if field.name != "is_error"):
                return nest(calls.to_struct().cast(dtype.inner, strict=False), cells)
        if all_arrays:  # these come from one Arrow type, so a sample speaks for all of them
            types = {
                k: pa.string_view() if t == pl.String else pa.bool_() for k, t in fields.items()
            }
            return nest(pl.Series(pa.array(np.concatenate(filled), pa.struct(types))), cells)
    return None


def _outlined(filled: Any, fields: Mapping[str, Any], all_arrays: bool) -> pl.DataFrame:
    """Every call's name and flags. Where one is null, the details may be needed after all."""
    found: dict[str, list[Any]] = {key: [] for key in fields if key not in _DETAILS}
    for start in range(0, len(filled), _ROWS_AT_ONCE):
        rows = filled[start : start + _ROWS_AT_ONCE]
        calls = list(chain.from_iterable(map(np.ndarray.tolist, rows) if all_arrays else rows))
        for key, values in found.items():
            values += map(itemgetter(key), calls)
    names = text_series(found.pop("name"))
    flags = {key: pl.Series(values, dtype=pl.Boolean) for key, values in found.items()}
    return pl.DataFrame({"name": names, **flags})
