"""Turning scores into cleared or not, by a threshold or a calibration."""

from typing import Any

import polars as pl

from evalkit.analysis.cutoffs import threshold_for
from evalkit.analysis.inputs import ScorerInfo, rows_of
from evalkit.errors import ArgumentError


def cleared(frame: pl.DataFrame, scorer: ScorerInfo, threshold: Any) -> pl.DataFrame:
    """The scorer's rows, with a `score` of 1 where it clears `threshold` and 0 where it doesn't.

    `threshold` is a number, a calibration, or None for scores that are all 0 or 1 already.
    """
    rows = rows_of(frame, scorer)
    if threshold is not None:
        passed = scorer.clears(pl.col("score"), threshold_for(scorer, threshold, "threshold"))
    elif rows["score"].is_in([0.0, 1.0]).all():
        passed = pl.col("score") == float(scorer.higher_is_better)
    else:
        raise ArgumentError(
            f"Scorer {scorer.name!r} has scores between 0 and 1, so what passes is not known. "
            "Give `threshold=` a number or a calibration."
        )
    return rows.with_columns(score=passed.cast(pl.Float64), higher_is_better=True)
