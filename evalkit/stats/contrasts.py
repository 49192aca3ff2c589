"""Many slices, each against all the other rows, with the sample as the independent unit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evalkit.stats.confusion import Codes
from evalkit.stats.intervals import Floats, bounded_mean


@dataclass(frozen=True, eq=False)
class Contrasts:
    """One value per slice in each array; NaN where a slice, or its rest, is empty."""

    mean: Floats
    low: Floats
    high: Floats
    rest: Floats
    n_rows: Floats
    n_samples: Floats
    t: Floats  # positive when the slice's mean is above the rest's
    freedom: Floats  # one fewer than the samples on the smaller side


def against_the_rest(
    values: Floats, samples: Codes, rows: Codes, slices: Codes, n_slices: int
) -> Contrasts:
    """Compare each slice's mean with the mean of the rows outside it, in one pass for all.

    `values` (0 to 1) and `samples` (small integers) describe the rows; row `rows[i]` is in slice
    `slices[i]`. A sample may have rows on both sides, and is then paired with itself.
    """
    centre = values.mean()
    total, size = np.bincount(samples, values - centre), np.bincount(samples).astype(float)
    cells, cell = np.unique(slices * len(size) + samples[rows], return_inverse=True)
    owner, sample = np.divmod(cells, len(size))
    inside, n_inside = np.bincount(cell, values[rows] - centre), np.bincount(cell).astype(float)
    whole, n_whole = total[sample], size[sample]

    def summed(per_cell: ArrayLike) -> Floats:
        return np.bincount(owner, per_cell, n_slices).astype(float)

    n_in, n_samples = summed(n_inside), summed(np.ones(len(cells)))
    n_out = len(values) - n_in
    n_other = np.count_nonzero(size) - summed(1.0 * (n_inside == n_whole))
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = summed(inside) / n_in
        rest = np.where(n_out > 0, -summed(inside) / n_out, np.nan)
        own = inside - mean[owner] * n_inside
        other = whole - inside - rest[owner] * (n_whole - n_inside)
        # Samples with no row in the slice: the sum over all, less the sum over those with one.
        apart = total @ total - 2 * rest * (total @ size) + rest**2 * (size @ size)
        apart -= summed((whole - rest[owner] * n_whole) ** 2)
        seen = summed((own / n_in[owner] - other / n_out[owner]) ** 2) + apart / n_out**2
        # A small slice whose scores happen to agree would look certain. So the variance is
        # padded, and is never below what samples dealt out at random would give.
        seen += values.var() / np.minimum(n_samples, n_other) ** 2
        leverage = summed((n_inside / n_in[owner] - (n_whole - n_inside) / n_out[owner]) ** 2)
        leverage += (size @ size - summed(n_whole**2)) / n_out**2
        dealt = leverage * np.mean((total[size > 0] / size[size > 0]) ** 2)
        t = (mean - rest) / np.sqrt(np.maximum(np.maximum(seen, dealt), 1e-18))
        mean = np.clip(mean + centre, 0, 1)
        low, high = bounded_mean(mean, n_samples * summed(own**2) / n_in**2, n_samples)
    freedom = np.minimum(n_samples, n_other) - 1
    return Contrasts(mean, low, high, np.clip(rest + centre, 0, 1), n_in, n_samples, t, freedom)
