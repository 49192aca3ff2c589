"""Correcting p-values for having run several tests."""

import numpy as np
from numpy.typing import ArrayLike

from evalkit.stats.intervals import Floats


def holm(p_values: ArrayLike) -> Floats:
    """Holm-adjusted p-values, in the order given. A NaN stays NaN and is not counted as a test."""
    raw = np.asarray(p_values, dtype=float)
    tests = np.count_nonzero(~np.isnan(raw))
    order = np.argsort(raw)[:tests]
    adjusted = np.full(raw.shape, np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(tests, 0, -1)))
    return adjusted
