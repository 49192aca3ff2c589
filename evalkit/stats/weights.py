"""Weights for a mean of scores that best tells good rows from bad."""

import numpy as np

from evalkit.stats.confusion import Flags, dot, weighted_sum
from evalkit.stats.intervals import Floats

_RIDGE = 1.0


def fit_weights(parts: Floats, good: Flags, weights: Floats | None = None) -> Floats:
    """Shares that sum to 1, by ridge logistic regression with no negative slope.

    `parts` has a row for each scorer, with NaN where it doesn't apply. If none helps, all tie.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    known = ~np.isnan(parts)
    means = np.nansum(parts, axis=1) / np.maximum(known.sum(axis=1), 1)
    centred = np.where(known, parts - means[:, None], 0)
    spreads = np.where(centred.std(axis=1) > 1e-9, centred.std(axis=1), np.inf)
    design = np.vstack([np.ones(len(good)), centred / spreads[:, None]])
    mass = np.ones(len(good)) if weights is None else weights / weights.mean()
    ridge = np.append(1e-3, np.full(len(parts), _RIDGE))

    def loss(line: Floats) -> tuple[float, Floats]:
        odds = weighted_sum(line, design)
        value = dot(mass, np.logaddexp(0, odds) - good * odds) + ridge @ line**2 / 2
        slope = weighted_sum(mass * (expit(odds) - good), design.T) + ridge * line
        return value / len(good), slope / len(good)

    bounds = [(None, None)] + [(0, None)] * len(parts)
    line = minimize(loss, np.zeros(len(design)), jac=True, method="L-BFGS-B", bounds=bounds).x
    slopes = line[1:] / spreads
    return (
        np.asarray(slopes / slopes.sum()) if slopes.any() else np.full(len(parts), 1 / len(parts))
    )


def weighted_mean(parts: Floats, shares: Floats) -> Floats:
    """As a composite scores: parts that don't apply drop out. NaN where no weight is left."""
    with np.errstate(invalid="ignore"):
        return np.asarray(shares @ np.nan_to_num(parts) / (shares @ ~np.isnan(parts)))
