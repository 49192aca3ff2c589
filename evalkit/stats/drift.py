"""Evidence of a fall in a mean that stays valid however often it is looked at."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from evalkit.stats.intervals import Floats, effective_size

_STAKES = (0.05, 0.1, 0.2, 0.4)


def baseline_floor(values: Floats, risk: float) -> float:
    """The Clopper-Pearson bound that the true mean of `values` is below with chance `risk`."""
    mean = values.mean()
    n = effective_size(mean, values.var(), values.size)
    return float(betaincinv(n * mean, n * (1 - mean) + 1, risk)) if mean > 0 else 0.0


def log_evidence(values: Floats, batches: NDArray[np.intp], floor: float) -> Floats:
    """After each batch, the log of the winnings from betting that the mean is below `floor`.

    While it isn't, the winnings ever reach E with chance at most 1/E. Batch t brings a fresh
    stake of 1/(t(t+1)), so a fall is still caught after a long healthy spell.
    """
    t = np.arange(1, batches.max() + 2)
    fresh = -np.log(t * (t + 1.0))
    winnings = []
    for stake in _STAKES:
        growth = np.bincount(batches, np.log1p(stake * (floor - values) / (1 - floor)))
        total = growth.cumsum()
        winnings.append(total + np.logaddexp.accumulate(fresh - (total - growth)))
    evidence: Floats = np.logaddexp.reduce(winnings, axis=0) - np.log(len(_STAKES))
    return evidence
