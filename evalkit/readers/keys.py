"""Which trace a row of scores or labels is about."""

from collections.abc import Sequence

import polars as pl

from evalkit.frames.ids import IdLedger


def with_ids(rows: pl.DataFrame, within: Sequence[str] = ()) -> pl.DataFrame:
    """Fill in the ids that `read_traces` would give.

    A trace recurs once for each scorer or rater, so its occurrences are counted `within` each.
    """
    if not within or not rows["trace_id"].has_nulls():
        return IdLedger().fill(rows)
    groups = rows.with_row_index("__row__").partition_by(within)
    return pl.concat(IdLedger().fill(group) for group in groups).sort("__row__").drop("__row__")


def has_content(rows: pl.DataFrame) -> bool:
    """Whether the rows are traces themselves, whose ids can be derived."""
    return bool(rows["output"].count() or rows["messages"].count())
