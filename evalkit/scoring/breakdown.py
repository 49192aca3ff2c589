"""The criteria, claims and components behind scores."""

import polars as pl

from evalkit.errors import DataError
from evalkit.frames.boundary import Frame, like, require_columns, to_polars
from evalkit.frames.schemas import JUDGE_COLUMNS, PART


def breakdown(scores: Frame) -> Frame:
    """One row for each criterion, claim, turn or component behind a score.

    `part`, `score`, `weight` and `reason` describe the part; the other columns say which trace
    and scorer it belongs to. Scores without parts, such as a single rule's, give no rows.
    """
    frame = to_polars(scores, "scores")
    require_columns(frame, ["trace_id", "scorer"], "scores")
    text = pl.col("breakdown") if "breakdown" in frame.columns else pl.lit(None)
    frame = frame.with_columns(breakdown=text.cast(pl.String)).filter(pl.col("breakdown") != "")
    try:
        parts = frame["breakdown"].str.json_decode(pl.List(PART))
    except pl.exceptions.PolarsError:
        raise DataError(
            "The `breakdown` column of `scores` isn't the JSON that `score` wrote. "
            "A spreadsheet may have cut it short; save scores as Parquet or CSV."
        ) from None
    of_the_whole = ["status", "higher_is_better", *PART.to_schema(), *JUDGE_COLUMNS]
    table = frame.drop(of_the_whole, strict=False).with_columns(parts)
    return like(table.explode("breakdown", empty_as_null=False).unnest("breakdown"), scores)
