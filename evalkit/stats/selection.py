"""Whether labelled rows look like a random draw from all the rows."""

import numpy as np
from numpy.typing import NDArray

SUSPICIOUS = 0.001  # the p-value below which rows are not taken for a random draw
_CUTS = np.linspace(0, 1, 11)


def selection_p_value(
    labelled: NDArray[np.float64], rest: NDArray[np.float64], n_labelled: int, n_rest: int
) -> float:
    """The p-value that two sets of scores share a distribution, given their independent counts.

    The shares below each decile are compared by likelihood ratio, Bonferroni-corrected. A test of
    means or ranks would miss labels taken from the middle of the range, or from both ends.
    """
    from scipy.special import chdtrc, rel_entr

    if not len(labelled) or not len(rest):
        return 1.0
    labelled, rest = np.sort(labelled), np.sort(rest)
    larger = max(labelled, rest, key=len)
    deciles = larger[(_CUTS * (len(larger) - 1)).astype(int)]
    cuts = np.unique([*deciles, np.nextafter(larger[0], -np.inf)])
    shares = np.array([np.searchsorted(x, cuts, "right") / len(x) for x in (labelled, rest)])
    counts = np.array([[n_labelled], [n_rest]])
    pooled = (shares * counts).sum(axis=0) / counts.sum()
    ratio = 2 * (counts * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))).sum(axis=0)
    tested = (pooled > 0) & (pooled < 1)
    if not tested.any():
        return 1.0
    return min(1.0, float(chdtrc(1, max(ratio[tested].max(), 0)) * tested.sum()))
