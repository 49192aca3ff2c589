"""An interval for a quantile that assumes no shape of distribution."""

from math import ceil, floor

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrik

from evalkit.stats.intervals import CONFIDENCE, Floats, effective_size


def clustered_quantile(
    values: Floats, samples: NDArray[np.intp], q: float
) -> tuple[float, float, float]:
    """The `q` quantile and its interval. An end that the data can't bound is infinite.

    With one value a sample these are the exact order statistics. Repeats of a sample count for
    less the more they agree.
    """
    estimate = float(np.quantile(values, q))
    size = values.size
    if (n := int(np.count_nonzero(np.bincount(samples)))) < size:
        below = values <= estimate
        spread = np.square(np.bincount(samples, below - below.mean())).sum() * n / size**2
        size = int(np.clip(effective_size(q, spread, n), n, size))
    tail = (1 - CONFIDENCE) / 2
    lowest, highest = ceil(bdtrik(tail, size, q)), ceil(bdtrik(1 - tail, size, q)) + 1
    ordered, stretch = np.sort(values), values.size / size
    low = ordered[floor((lowest - 1) * stretch)] if lowest >= 1 else -np.inf
    high = ordered[min(ceil(highest * stretch), values.size) - 1] if highest <= size else np.inf
    return estimate, float(low), float(high)
