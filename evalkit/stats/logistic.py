"""Ridge logistic regression on a few features."""

import numpy as np

from evalkit.stats.intervals import Floats


def logistic_slopes(
    features: Floats, hits: Floats, ridge: Floats, rows: Floats | float = 1.0
) -> Floats:
    """Fit `hits` out of `rows` by Newton's method. `features` has a row for each slope.

    scikit-learn has no penalty per feature, and takes a second to import.
    """
    from scipy.special import expit

    slopes = np.zeros(ridge.size)
    for _ in range(50):
        chance = expit(slopes @ features)
        curvature = (features * (rows * chance * (1 - chance))) @ features.T + np.diag(ridge)
        step = np.linalg.solve(curvature, features @ (hits - rows * chance) - ridge * slopes)
        longest = np.abs(step).max()
        slopes += step / max(1, longest / 2)  # a full step can overshoot when classes barely meet
        if longest < 1e-6:
            break
    return slopes
