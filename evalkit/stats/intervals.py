"""Intervals for shares and for means of scores between 0 and 1. All work on whole arrays."""

from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]

CONFIDENCE = 0.95


def normal_quantile(confidence: float = CONFIDENCE) -> float:
    """How many standard errors a two-sided interval reaches: 1.96 at 95%."""
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def wilson(share: ArrayLike, n: ArrayLike, confidence: float = CONFIDENCE) -> tuple[Floats, Floats]:
    """Wilson's interval for a `share` seen in `n` trials. `n` may be fractional; 0 gives NaN."""
    share, n = np.asarray(share, dtype=float), np.asarray(n, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        pull = normal_quantile(confidence) ** 2 / n
        centre = (share + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    # Rounding must not leave a share of 0 or 1 outside its own interval.
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def effective_size(mean: ArrayLike, variance: ArrayLike, n: ArrayLike) -> Floats:
    """The number of pass/fail trials that would pin `mean` down as well as these `n` samples.

    The added ones keep a few samples that happen to agree from looking like certainty.
    """
    mean, variance, n = (np.asarray(value, dtype=float) for value in (mean, variance, n))
    return np.asarray(n * (n * mean * (1 - mean) + 1) / (n * variance + 1))


def bounded_mean(
    mean: ArrayLike, variance: ArrayLike, n: ArrayLike, confidence: float = CONFIDENCE
) -> tuple[Floats, Floats]:
    """The interval of a mean over `n` samples. For 0/1 scores it is Wilson's.

    `variance` has divisor n. With several rows a sample it is n·Σ(sum_i − mean·rows_i)²/rows².
    """
    return wilson(mean, effective_size(mean, variance, n), confidence)


def clustered_mean(
    values: ArrayLike, samples: ArrayLike | None = None, confidence: float = CONFIDENCE
) -> tuple[float, float, float]:
    """The mean of `values`, and the low and high ends of its interval clustered by sample.

    `samples` holds each value's sample as a small non-negative integer; None means one each.
    """
    values = np.asarray(values, dtype=float)
    if not values.size:
        return np.nan, np.nan, np.nan
    mean = values.mean()
    residuals, n = values - mean, values.size
    if samples is not None:
        codes = np.asarray(samples)
        residuals, n = np.bincount(codes, residuals), int(np.count_nonzero(np.bincount(codes)))
    low, high = bounded_mean(mean, n * np.square(residuals).sum() / values.size**2, n, confidence)
    return float(mean), float(low), float(high)
