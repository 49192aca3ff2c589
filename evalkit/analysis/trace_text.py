"""The traces behind a scores frame, for analyses that show or measure their text."""

import polars as pl

from evalkit.errors import DataError
from evalkit.frames.boundary import Frame, to_polars
from evalkit.frames.traces import conform_traces


def check_traces(traces: Frame, scores: pl.DataFrame | None = None) -> pl.DataFrame:
    """`traces` as polars, with every traces column and the ids that `score` would give it."""
    frame = conform_traces(to_polars(traces, "traces"))
    if scores is not None and not scores["trace_id"].is_in(frame["trace_id"].implode()).any():
        raise DataError(
            "No row of `traces` has a trace_id that is in the scores. "
            "Pass the traces that were scored."
        )
    return frame


def with_text(
    rows: pl.DataFrame, traces: Frame, scores: pl.DataFrame, *columns: str
) -> pl.DataFrame:
    """`rows`, which come from `scores`, with those of the traces' `columns` that hold anything."""
    text = check_traces(traces, scores)
    filled = [name for name in columns if text[name].null_count() < text.height]
    return rows.drop(filled, strict=False).join(
        text.select("trace_id", *filled), on="trace_id", how="left", maintain_order="left"
    )
