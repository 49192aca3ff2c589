"""Means of groups of score rows, with intervals clustered by sample."""

from collections.abc import Sequence

import polars as pl

from evalkit.analysis.inputs import status_counts
from evalkit.stats.intervals import bounded_mean

# Grouping by a 64-bit hash is much faster than by text; a clash needs billions of samples.
SAMPLE = pl.col("sample_id").hash().alias("_sample")


def clustered_means(
    frame: pl.DataFrame, keys: Sequence[str], column: str = "score"
) -> pl.DataFrame:
    """`keys`, then `mean`, `low`, `high` and `n_samples` of a column of values from 0 to 1.

    A group with no values has no row.
    """
    total, rows = pl.col("_total"), pl.col("_rows")
    mean = total.sum() / rows.sum()
    table = (
        frame.lazy()
        .filter(pl.col(column).is_not_null())
        .group_by(*keys, SAMPLE)
        .agg(_total=pl.col(column).sum(), _rows=pl.len().cast(pl.Float64))
        .group_by(keys)
        .agg(
            mean=mean,
            # Σ(total − mean·rows)², expanded so that every term is a plain sum.
            _spread=((total * total).sum() - 2 * mean * (total * rows).sum())
            + mean * mean * (rows * rows).sum(),
            _rows=rows.sum(),
            n_samples=pl.len().cast(pl.Int64),
        )
        .collect()
    )
    variance = table["n_samples"] * table["_spread"].clip(0) / table["_rows"] ** 2
    low, high = bounded_mean(table["mean"], variance, table["n_samples"])
    return table.select(*keys, "mean", pl.Series("low", low), pl.Series("high", high), "n_samples")


def mean_table(frame: pl.DataFrame, keys: Sequence[str], *extra: pl.Expr) -> pl.DataFrame:
    """One row per group, in order: its mean and interval, `extra` aggregations, and counts.

    `mean_min` and `mean_max` are the mean with every error row at 0, and at 1.
    """
    table = (
        frame.lazy()
        .group_by(keys, maintain_order=True)
        .agg(*extra, *status_counts(), pl.col("score").sum().alias("_total"))
        .collect()
    )
    means = clustered_means(frame, keys)
    attempted = (pl.col("n_ok") + pl.col("n_error")).replace(0, None)
    return table.join(means, on=keys, how="left", nulls_equal=True, maintain_order="left").select(
        *keys,
        "mean",
        "low",
        "high",
        *table.columns[len(keys) : -1],
        pl.col("n_samples").fill_null(0),
        mean_min=pl.col("_total") / attempted,
        mean_max=(pl.col("_total") + pl.col("n_error")) / attempted,
    )


def with_errors_at(frame: pl.DataFrame, score: float) -> pl.DataFrame:
    """`frame` with `score` standing in on the error rows, to find what they could change."""
    failed = pl.col("status") == "error"
    return frame.with_columns(score=pl.when(failed).then(float(score)).otherwise("score"))
