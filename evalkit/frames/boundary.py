"""The one place where pandas frames become polars frames, and back."""

import sys
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import polars as pl

from evalkit.errors import ArgumentError, DataError

# A polars or pandas DataFrame. Naming pandas here would import it.
Frame: TypeAlias = Any


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def is_frame(value: object) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or is_pandas(value)


def to_polars(
    frame: Frame,
    argument: str = "frame",
    only: Collection[str] | None = None,
    outline: bool = False,
) -> pl.DataFrame:
    """Return `frame` as polars. `argument` names it in errors.

    A named pandas index becomes a column, and NaN becomes null. `only` names the columns that
    the caller will use, so that pandas' others need not be converted. With `outline` it needs no
    tool call's id, arguments or result, which may then be left null.
    """
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if is_pandas(frame):
        from evalkit.frames.pandas_frames import from_pandas

        return from_pandas(frame, argument, only, outline)
    raise ArgumentError(
        f"`{argument}` must be a polars or pandas DataFrame, not {type(frame).__name__}."
    )


def like(result: pl.DataFrame, original: object) -> Frame:
    """Return `result` in the library that `original` came in."""
    if not is_pandas(original):
        return result
    from evalkit.frames.pandas_frames import to_pandas

    return to_pandas(result)


def require_columns(frame: pl.DataFrame, columns: Iterable[str], argument: str) -> None:
    if missing := [column for column in columns if column not in frame.columns]:
        raise DataError(
            f"`{argument}` has no column {', '.join(map(repr, missing))}. "
            f"Its columns are: {', '.join(frame.columns)}."
        )
