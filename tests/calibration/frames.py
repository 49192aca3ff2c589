"""Small scores and labels frames for the tests of calibration and comparison."""

import numpy as np
import polars as pl

from benchmarks.simulations.scorers import Population


def ids(count):
    return [f"t{index:05}" for index in range(count)]


def scores_of(values, name="judge", **columns):
    """One scorer's rows. None is an error."""
    rows = pl.DataFrame(
        {"trace_id": ids(len(values)), "score": pl.Series(values, dtype=pl.Float64)}
    )
    return rows.with_columns(
        scorer=pl.lit(name),
        **{
            key: pl.Series(value) if isinstance(value, list | np.ndarray) else pl.lit(value)
            for key, value in columns.items()
        },
    )


def labels_of(values, **columns):
    return pl.DataFrame({"trace_id": ids(len(values)), "label": values, **columns})


def sample(n=400, seed=0, **settings):
    """Scores and labels of `n` samples, whose scorers are named s0, s1, ..."""
    return Population(**settings).draw(n, np.random.default_rng(seed))


def values(scores, name="s0"):
    return scores.filter(pl.col("scorer") == name)["score"].to_numpy()
