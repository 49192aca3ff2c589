"""Completing a scores frame, and refusing one that would give a wrong result."""

from collections.abc import Iterable
from typing import get_args

import numpy as np
import polars as pl

from evalkit.errors import DataError
from evalkit.frames.boundary import Frame, require_columns, to_polars
from evalkit.frames.schemas import SCORES, Status

STATUSES: tuple[str, ...] = get_args(Status)
_DEFAULTS = {"kind": "rule", "higher_is_better": True, "run_failed": False}


def check_scores(scores: Frame, argument: str = "scores") -> pl.DataFrame:
    """Return `scores` as polars, with every column of `SCORES` present and typed.

    Only `trace_id`, `scorer` and `score` are required, and other columns are kept. In the
    result, `score` is null exactly where `status` is not `ok`.
    """
    frame = to_polars(scores, argument)
    require_columns(frame, ("trace_id", "scorer", "score"), argument)
    if frame.is_empty():
        raise DataError(f"`{argument}` has no rows. Check the filter or the file it came from.")
    frame = _completed(frame, argument)
    _refuse_bad_values(frame, argument)
    # Hashes are several times quicker to compare than text.
    keys = frame.select(
        row=pl.col("scorer").hash(1) ^ pl.col("trace_id").hash(2),
        form=pl.col("scorer").hash(1)
        ^ pl.col("version").hash(2)
        ^ pl.col("higher_is_better").cast(pl.UInt64),
    )
    _refuse_mixed_scorers(frame[keys["form"].arg_unique()], argument)
    if has_repeats(keys["row"]):
        _refuse_repeated_rows(frame, argument)
    return frame


def _completed(frame: pl.DataFrame, argument: str) -> pl.DataFrame:
    columns = frame.to_dict()
    frame = frame.with_columns(
        _typed(columns[name], dtype, argument)
        if name in columns
        else pl.lit(None, dtype).alias(name)
        for name, dtype in SCORES.items()
        if name not in columns or columns[name].dtype != dtype
    )
    score, status = frame["score"].fill_nan(None), frame["status"]
    ok = (status == "ok").fill_null(True)
    defaults = {**_DEFAULTS, "sample_id": pl.col("trace_id")}
    changes = {
        name: pl.col(name).fill_null(fill)
        for name, fill in defaults.items()
        if frame[name].has_nulls()
    }
    if status.has_nulls() or (ok & score.is_null()).any():
        found = pl.when(score.is_null()).then(pl.lit("error")).otherwise(pl.lit("ok"))
        changes["status"] = pl.when(ok).then(found).otherwise(status)
    return frame.with_columns(score=pl.when(ok).then(score), **changes)


def _typed(column: pl.Series, dtype: pl.DataType, argument: str) -> pl.Series:
    """Undo what a round trip through CSV or pandas does to a column's type."""
    try:
        if column.null_count() == len(column):
            return pl.Series(column.name, dtype=dtype).extend_constant(None, len(column))
        if column.dtype == pl.String and dtype == pl.Boolean:
            spellings = {"true": True, "false": False}
            return column.str.to_lowercase().replace_strict(spellings, return_dtype=dtype)
        if column.dtype == pl.String and dtype == pl.Datetime:
            return column.str.to_datetime(time_unit="us", time_zone="UTC")
        return column.cast(dtype)
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"Column {column.name!r} of `{argument}` holds {column.dtype} values that can't be "
            f"read as {dtype}. Load scores from other tools with `read_scores`."
        ) from error


def _refuse_bad_values(frame: pl.DataFrame, argument: str) -> None:
    for name in ("trace_id", "scorer"):
        if count := frame[name].null_count():
            raise DataError(f"Column {name!r} of `{argument}` is empty in {count:,} rows.")
    if not (inside := frame["score"].is_between(0, 1)).all():
        name, score = frame.filter(~inside).select("scorer", "score").row(0)
        raise DataError(
            f"Scorer {name!r} has a score of {score:g}, outside 0 to 1. Declare its range: "
            f"`read_scores(..., scale={{{name!r}: (low, high)}})`."
        )
    if frame["score"].has_nulls():
        unknown = frame["status"].filter(frame["score"].is_null()).unique()
        if len(unknown := unknown.filter(~unknown.is_in(STATUSES))):
            raise DataError(
                f"Column 'status' of `{argument}` holds {unknown[0]!r}. "
                f"It must be one of: {', '.join(STATUSES)}."
            )


def _refuse_mixed_scorers(seen: pl.DataFrame, argument: str) -> None:
    if (mixed := seen.filter(pl.col("scorer").is_duplicated())).is_empty():
        return
    name = mixed["scorer"][0]
    versions = mixed.filter(pl.col("scorer") == name)["version"].unique(maintain_order=True)
    if len(versions) == 1:
        raise DataError(f"Scorer {name!r} has `higher_is_better` both true and false.")
    raise DataError(
        f"`{argument}` holds {len(versions)} versions of scorer {name!r} "
        f"({listed(versions)}), whose scores can't be pooled. Score all the traces with one "
        "version, filter on the `version` column, or give each version its own name."
    )


def has_repeats(hashes: pl.Series) -> bool:
    ordered = np.sort(hashes.to_numpy())
    return bool((ordered[1:] == ordered[:-1]).any())


def _refuse_repeated_rows(frame: pl.DataFrame, argument: str) -> None:
    pairs = frame.select("trace_id", "scorer")
    if not (repeated := pairs.filter(pairs.is_duplicated())).is_empty():
        trace, name = repeated.row(0)
        raise DataError(
            f"`{argument}` has more than one row for trace {trace!r} and scorer {name!r} "
            f"({repeated.height:,} rows are affected). Give each run its own `trace_id`, or drop "
            "the copies."
        )


def listed(values: Iterable[object], most: int = 12) -> str:
    """Values quoted for an error message."""
    shown = [repr(value) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
