"""From a score to the probability that the trace is good."""

import numpy as np

from evalkit.stats.intervals import Floats
from evalkit.stats.logistic import logistic_slopes

_ISOTONIC_FROM = 1000  # labels; with fewer, a free-form curve follows the noise
_KNOTS = 101


def probability_curve(
    scores: Floats, counts: Floats, n: int, span: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Knots to interpolate between, from `counts` of (bad, good) rows at each sorted score.

    The fit is Platt's logistic curve over `span`, or isotonic regression once `n` is large.
    """
    totals = counts.sum(axis=0)
    scores, (bad, good) = scores[totals > 1e-9], counts[:, totals > 1e-9] * n / max(totals.sum(), 1)
    if n >= _ISOTONIC_FROM and len(scores):
        from scipy.optimize import isotonic_regression

        fit = isotonic_regression(good / (bad + good), weights=bad + good)
        ends = np.unique([*fit.blocks[:-1], *(fit.blocks[1:] - 1)])
        return scores[ends], fit.x[ends]
    knots = np.linspace(*span, _KNOTS)
    if len(scores) < 2:
        return knots, np.full(_KNOTS, (good.sum() + 1) / (good.sum() + bad.sum() + 2))
    return knots, _platt(scores, bad, good, knots)


def _platt(scores: Floats, bad: Floats, good: Floats, knots: Floats) -> Floats:
    from scipy.special import expit

    # Platt's softened targets keep the fit finite when the classes don't overlap.
    hits = good * (good.sum() + 1) / (good.sum() + 2) + bad / (bad.sum() + 2)
    rows, centre, spread = bad + good, scores.mean(), scores.std()
    design = np.array([np.ones(len(scores)), (scores - centre) / spread])
    line = logistic_slopes(design, hits, np.full(2, 1e-9), rows)
    return np.asarray(expit(line[0] + line[1] * (knots - centre) / spread))
