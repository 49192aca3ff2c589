"""Quick ways through pandas' columns of lists: of text, and of dicts with just our fields."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, repeat
from operator import contains, itemgetter
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from evalkit.frames.objects import flatten, nest, text_series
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
        types = {k: pa.string_view() if t == pl.String else pa.bool_() for k, t in fields.items()}
        if outline and name in _CALLS:
            kept = {key: kind for key, kind in types.items() if key not in _DETAILS}
            calls = _of_arrays(cells, filled, kept) if all_arrays else _of_lists(cells, kept)
            if _needs_no_details(calls):
                return calls.cast(dtype, strict=False)
        if all_arrays:  # these come from one Arrow type, so a sample speaks for all of them
            return nest(pl.Series(pa.array(np.concatenate(filled), pa.struct(types))), cells)
    return None


def outline_from_arrow(name: str, lists: Any) -> pl.Series | None:
    """Arrow's lists of tool calls without their details. None if they need the general way."""
    if name not in _CALLS or pl.Series(lists[:0]).dtype != TRACES[name]:
        return None
    kept = pa.struct(field for field in lists.type.value_type if field.name not in _DETAILS)
    calls = pl.Series(lists.cast(pa.large_list(kept)))
    return calls.cast(TRACES[name], strict=False) if _needs_no_details(calls) else None


def _of_arrays(cells: Any, filled: Any, types: Mapping[str, Any]) -> pl.Series:
    """These dicts share their keys' objects, which makes looking them up the quicker way."""
    found: dict[str, list[Any]] = {key: [] for key in types}
    for start in range(0, len(filled), _ROWS_AT_ONCE):
        calls = flatten(map(np.ndarray.tolist, filled[start : start + _ROWS_AT_ONCE]))
        for key, values in found.items():
            values += map(itemgetter(key), calls)
    names = text_series(found.pop("name"))
    flags = {key: pl.Series(values, dtype=pl.Boolean) for key, values in found.items()}
    return nest(pl.DataFrame({"name": names, **flags}).to_struct(), cells)


def _of_lists(cells: Any, types: Mapping[str, Any]) -> pl.Series:
    calls = pl.Series(pa.array(cells, pa.large_list(pa.struct(types))))
    # pyarrow reads an absent key as null, but such a call may say in other words that it failed.
    flags = _fields(calls).get_column("is_error", default=None)
    if flags is not None and flags.has_nulls():
        unknown = flags.is_null().arg_true()
        rows = calls.list.len().fill_null(0).cum_sum().search_sorted(unknown, "right").unique()
        if not all(map(contains, chain.from_iterable(cells[rows.to_numpy()]), repeat("is_error"))):
            raise KeyError("is_error")
    return calls


def _needs_no_details(calls: pl.Series) -> bool:
    """Where `answered` is null, for one, the result has to say."""
    return not any(field.has_nulls() for field in _fields(calls) if field.name != "is_error")


def _fields(calls: pl.Series) -> pl.DataFrame:
    return calls.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
