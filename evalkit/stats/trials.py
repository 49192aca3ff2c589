"""Chances over k attempts, without bias, from a few trials of each sample."""

import numpy as np
from scipy.special import gammaln

from evalkit.stats.intervals import Floats


def all_of(hits: Floats, trials: Floats, k: int) -> Floats:
    """C(hits, k) / C(trials, k): the chance that k trials are all hits. NaN below k trials."""
    if k > (most := int(trials.max())):
        return np.full(trials.shape, np.nan)
    log_factorial = gammaln(np.arange(most + 1) + 1)
    log_orders = np.append(np.full(k, -np.inf), log_factorial[k:] - log_factorial[:-k])
    with np.errstate(invalid="ignore"):
        chance: Floats = np.exp(log_orders[hits.astype(int)] - log_orders[trials.astype(int)])
    return chance


def any_of(hits: Floats, trials: Floats, k: int) -> Floats:
    """The chance that at least one of k trials is a hit."""
    return 1 - all_of(trials - hits, trials, k)
