"""Made-up scores whose truth is known, and the scoring of simulations against it."""

import warnings
import zlib
from collections.abc import Callable
from math import sqrt

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.harness import Row
from evalkit import EvalkitWarning

_CHUNK = 50


def covers(name: str, hits: pl.Series) -> Row:
    """At least 92% of intervals must cover, within two standard errors of the simulation."""
    return Row(name, 100 * hits.mean(), "% covered", at_least=round(92 - _error(0.92, hits), 1))


def broken(name: str, hits: pl.Series) -> Row:
    """A guarantee may be broken 5% of the time, within two standard errors of the simulation."""
    return Row(name, 100 * hits.mean(), "% broken", at_most=round(5 + _error(0.05, hits), 1))


def _error(share: float, hits: pl.Series) -> float:
    return 200 * sqrt(share * (1 - share) / len(hits))


def inside(table: pl.DataFrame, truth: float, low: str = "low", high: str = "high") -> pl.Series:
    """Whether each row's interval holds `truth`. A withheld interval counts as a miss."""
    return ((table[low] <= truth) & (truth <= table[high])).fill_null(False)


def seeded(name: str) -> Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def scores_of(values, *, scorer="score", variant=None, prefix="", **columns) -> pl.DataFrame:
    """Scores from an array with a row per sample and a column per trial. NaN is an error."""
    values = np.asarray(values, dtype=float).reshape(len(values), -1)
    position = pl.int_range(values.size, eager=True)
    return pl.DataFrame(
        {
            "trace_id": f"{variant or 't'}-{prefix}" + position.cast(pl.String),
            "sample_id": f"s{prefix}" + (position // values.shape[1]).cast(pl.String),
            "variant": pl.Series([variant] * values.size, dtype=pl.String),
            "scorer": scorer,
            "score": pl.Series(values.ravel(), nan_to_null=True),
            **{name: np.ravel(v) if np.ndim(v) else v for name, v in columns.items()},
        }
    )


def two_variants(baseline, candidate, **options) -> pl.DataFrame:
    return pl.concat(
        [
            scores_of(baseline, variant="v1", **options),
            scores_of(candidate, variant="v2", **options),
        ]
    )


def repeated(
    name: str,
    repetitions: int,
    draw: Callable[[Generator], pl.DataFrame],
    analyse: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """Analyse many draws. They go in as the steps of one frame, which analyses keep apart."""
    rng, tables = seeded(name), []
    for start in range(0, repetitions, _CHUNK):
        steps = range(start, min(start + _CHUNK, repetitions))
        frame = pl.concat(draw(rng).with_columns(step=pl.lit(str(step))) for step in steps)
        frame = frame.with_columns(trace_id=pl.format("{}/{}", "step", "trace_id"))
        with warnings.catch_warnings(action="ignore", category=EvalkitWarning):
            tables.append(analyse(frame))
    return pl.concat(tables)


def difficulty(rng: Generator, samples: int, rate: float) -> np.ndarray:
    """Each sample's own chance of passing. Trials of one sample then correlate at 0.5."""
    return rng.beta(rate, 1 - rate, (samples, 1))


def passes(rng: Generator, samples: int, rate: float, trials: int = 1) -> np.ndarray:
    return (rng.random((samples, trials)) < difficulty(rng, samples, rate)).astype(float)


def with_gaps(rng: Generator, values: np.ndarray, share) -> np.ndarray:
    return np.where(rng.random(values.shape) < share, np.nan, values)


def judged(rng: Generator, truth: np.ndarray, separation: float = 2) -> np.ndarray:
    """A judge's scores in tenths. A separation of 2 is an AUC of 0.92."""
    evidence = separation * (truth - 0.5) + rng.standard_normal(truth.shape)
    return np.round(1 / (1 + np.exp(-1.5 * evidence - 0.5)), 1)
