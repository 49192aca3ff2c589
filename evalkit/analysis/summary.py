"""Each scorer's mean, with an interval that counts samples rather than rows."""

import polars as pl

from evalkit.analysis.groups import By, group_columns
from evalkit.analysis.inputs import STATUSES, check_scores
from evalkit.analysis.means import mean_table
from evalkit.frames.boundary import Frame, like

_QUANTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_COLUMNS = (
    *("score", "mean", "low", "high", "n_samples", "n_run_failed", "mean_min", "mean_max"),
    *("higher_is_better", *_QUANTILES, *(f"n_{status}" for status in STATUSES)),
)


def summarize(scores: Frame, *, by: By = None) -> Frame:
    """One row per scorer, and per variant and step wherever the scores hold several.

    `mean` is the mean of the rows that have a score. `low` and `high` are its 95% interval,
    clustered by sample, so repeating a test case does not pass for new evidence. `mean_min` and
    `mean_max` are the mean with every error row at 0 and at 1: the range that the scorer's
    failures leave open. Quantiles and a count of each status come with them.

    `by` names further columns to split by; `by=[]` pools the variants.
    """
    frame = check_scores(scores)
    table = mean_table(
        frame,
        ["scorer", *group_columns(frame, by, _COLUMNS)],
        *(pl.col("score").quantile(q, "linear").alias(name) for name, q in _QUANTILES.items()),
        pl.col("run_failed").sum().cast(pl.Int64).alias("n_run_failed"),
        pl.col("higher_is_better").first(),
    )
    last = ("n_run_failed", "higher_is_better")
    return like(table.select(pl.exclude(last), *last), scores)
