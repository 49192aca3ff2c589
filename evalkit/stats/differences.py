"""Tests and intervals for the difference between two means of scores from 0 to 1."""

from math import ceil, sqrt

import numpy as np
from scipy import special

from evalkit.stats.intervals import CONFIDENCE, Floats, normal_quantile

Interval = tuple[float, float, float]  # estimate, low, high


def _two_sided(difference: float, variance: float, freedom: float) -> float:
    if variance <= 0:
        return float(abs(difference) < 1e-12)
    return float(2 * special.stdtr(freedom, -abs(difference) / sqrt(variance)))


def paired_t(differences: Floats) -> float:
    """The p-value of the paired t-test."""
    n = differences.size
    return _two_sided(differences.mean(), differences.var(ddof=1) / n, n - 1)


def mcnemar(rises: int, falls: int) -> float:
    """The p-value of McNemar's exact test, from the two counts of discordant pairs."""
    if rises == falls:
        return 1.0
    return min(1.0, float(2 * special.bdtr(min(rises, falls), rises + falls, 0.5)))


def padded_interval(differences: Floats) -> Interval:
    """The mean difference, with a t interval after adding one difference of +1 and one of −1.

    Without them, samples that all happen to be unchanged would rule out a rare collapse.
    """
    padded = np.append(differences, (1.0, -1.0))
    n, centre = padded.size, padded.mean()
    reach = special.stdtrit(n - 1, 0.5 + CONFIDENCE / 2) * padded.std(ddof=1) / sqrt(n)
    return float(differences.mean()), max(-1.0, centre - reach), min(1.0, centre + reach)


def unpaired_t(difference: float, variances: Floats, sizes: Floats) -> float:
    """The larger of Welch's and Student's p-values. `variances` have divisor n.

    Welch alone is fooled by a small group that happens to hold no failure, and Student alone by
    unequal spreads.
    """
    errors = variances / (sizes - 1)
    if not errors.any():
        return _two_sided(difference, 0, 1)
    welch = _two_sided(
        difference, errors.sum(), errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
    )
    pooled = (variances * sizes).sum() / (sizes.sum() - 2) * (1 / sizes).sum()
    return max(welch, _two_sided(difference, pooled, sizes.sum() - 2))


def subtract(first: Interval, second: Interval, correlation: float = 0.0) -> Interval:
    """`first` minus `second`, with an interval built from theirs (Newcombe's method)."""

    def reach(one: float, other: float) -> float:
        return sqrt(max(0.0, one**2 + other**2 - 2 * correlation * one * other))

    difference = first[0] - second[0]
    below = reach(first[0] - first[1], second[2] - second[0])
    above = reach(first[2] - first[0], second[0] - second[1])
    return difference, difference - below, difference + above


def _errors_apart(power: float) -> float:
    return normal_quantile() + float(special.ndtri(power))


def samples_needed(sd: float, effect: float, power: float) -> int:
    """Pairs at which a paired t-test finds `effect`, given the differences' standard deviation."""
    return ceil((_errors_apart(power) * sd / effect) ** 2 + 2)


def detectable_effect(sd: float, samples: Floats, power: float) -> Floats:
    """The inverse of `samples_needed`."""
    return _errors_apart(power) * sd / np.sqrt(samples - 2)
