"""AUC and rank correlations, with intervals and paired tests clustered by sample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.concordance import kendall_tau
from evalkit.stats.confusion import Codes, Estimate, Flags, all_apart, dot
from evalkit.stats.intervals import Floats, effective_size, wilson

_PADDING = 0.25  # the squared error of one unit that is half wrong
_FEW_LEVELS = 64  # up to here, looking each value up is quicker than sorting their places
_NO_ROWS = np.empty(0, np.intp)


class Levels(NamedTuple):
    """Values as positions among the sorted distinct values, so that ranking is only counting."""

    values: Floats
    codes: Codes

    @classmethod
    def of(cls, values: Floats) -> "Levels":
        few = len(np.unique(values[:: len(values) // 500 + 1])) <= _FEW_LEVELS
        if few and len(distinct := np.unique(values)) <= _FEW_LEVELS:
            return cls(distinct, np.searchsorted(distinct, values))
        return cls(*np.unique(values, return_inverse=True))

    def take(self, rows: Flags | Codes) -> "Levels":
        return Levels(self.values, self.codes[rows])

    def ranks(self) -> Floats:
        """Ranks scaled to lie between 0 and 1, ties sharing their mean."""
        return _share_below(np.bincount(self.codes))[self.codes]

    def coarsened(self, good: Flags) -> "Levels":
        """Neighbouring levels that hold one class only, as one. No subset's AUC changes."""
        held = np.zeros((2, len(self.values)), bool)
        held[good.astype(np.intp), self.codes] = True
        starts = np.ones(len(self.values), bool)
        starts[1:] = (held[:, 1:] != held[:, :-1]).any(axis=0) | held[:, 1:].all(axis=0)
        return Levels(self.values[starts], (starts.cumsum() - 1)[self.codes])


def _share_below(counts: NDArray[Any]) -> Floats:
    """Whole counts are left whole until the end, as they add up several times faster."""
    doubled = counts.cumsum()
    doubled += doubled
    doubled -= counts
    return np.asarray(doubled / (2 * counts.sum()))


class Influence(NamedTuple):
    """A statistic, and each row's part in its error: their sum over samples gives its variance."""

    value: float
    rows: Floats

    def variance(self, samples: Codes) -> float:
        sums = self.rows if all_apart(samples) else np.bincount(samples, self.rows).astype(float)
        return dot(sums, sums)


class ClassCounts:
    """The bad and the good rows at each level, counted once for the AUC of any subset of them."""

    def __init__(self, levels: Levels, good: Flags, weights: Floats | None = None) -> None:
        self._cells, self._weights = good * len(levels.values) + levels.codes, weights
        self._counts = np.bincount(self._cells, weights, 2 * len(levels.values))

    def auc(self, without: Codes = _NO_ROWS) -> Influence:
        """By DeLong's placements. Rows left out have no influence. Both classes must remain."""
        counts = self._counts.copy()
        lost = 1 if self._weights is None else self._weights[without]
        np.subtract.at(counts, self._cells[without], lost)
        bad_at, good_at = counts.reshape(2, -1)
        # Twice the rows below each level, with half of those at it: whole, so quicker to add up.
        below = counts.cumsum()
        bad, good = below[len(bad_at) - 1], good_at.sum()
        below += below
        below -= counts
        bad_below, all_below = below.reshape(2, -1)
        value = min(max(dot(bad_below, good_at) / float(2 * bad * good), 0.0), 1.0)
        parts = np.empty((2, len(bad_at)))
        np.subtract(2 * (bad + good - value * good), all_below, out=parts[0])
        np.subtract(bad_below, 2 * value * bad, out=parts[1])
        parts *= 0.5 / bad / good
        rows = parts.take(self._cells)
        rows[without] = 0
        return Influence(value, rows if self._weights is None else rows * self._weights)


def _by_class(values: Floats | None, good: Flags, samples: Codes) -> Floats:
    """Sums over each sample's bad rows, and over its good rows."""
    width = int(samples.max()) + 1
    return np.bincount(good * width + samples, values, 2 * width).astype(float).reshape(2, -1)


def class_sizes(good: Flags, samples: Codes, weights: Floats | None = None) -> Floats:
    """How many equally weighted, independent rows the bad and the good rows are each worth."""
    if weights is None and all_apart(samples):
        return np.array([np.count_nonzero(~good), np.count_nonzero(good)], float)
    return np.array(
        [side.sum() ** 2 / dot(side, side) for side in _by_class(weights, good, samples)]
    )


def auc(levels: Levels, good: Flags, samples: Codes, weights: Floats | None = None) -> Estimate:
    """AUC with DeLong's variance, padded as a bounded mean is so that few labels don't mislead."""
    if good.all() or not good.any():
        return Estimate()
    found = ClassCounts(levels, good, weights).auc()
    sizes = class_sizes(good, samples, weights)
    bad_part, good_part = _by_class(found.rows, good, samples)
    variances = np.array([dot(bad_part, bad_part), dot(good_part, good_part)])
    variances += max(dot(bad_part, good_part), 0)
    each = effective_size(found.value, variances * sizes, sizes / _PADDING) * _PADDING
    return Estimate(found.value, *map(float, wilson(found.value, 1 / (1 / each).sum())))


def correlation_influence(x: Floats, y: Floats) -> Influence:
    """Pearson's correlation; NaN where either side is constant."""
    if np.isnan(value := pearson(x, y)):
        return Influence(value, np.zeros(len(x)))
    x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    return Influence(value, (x * y - value * (x * x + y * y) / 2) / len(x))


def correlation(x: Floats, y: Floats, samples: Codes) -> Estimate:
    """The correlation of two sets of ranks, with an interval on Fisher's scale."""
    from scipy.special import stdtrit

    found = correlation_influence(x, y)
    n = np.count_nonzero(np.bincount(samples))
    if np.isnan(found.value) or n < 4:
        return Estimate(found.value)
    value = float(np.clip(found.value, -0.9999, 0.9999))
    clustered = found.variance(samples) * n / (n - 3) / (1 - value**2) ** 2
    reach = stdtrit(n - 2, 0.975) * np.sqrt(max(clustered, (1 + value**2 / 2) / (len(x) - 3)))
    low, high = np.tanh(np.arctanh(value) + np.array([-reach, reach]))
    return Estimate(found.value, min(float(low), found.value), max(float(high), found.value))


def paired_difference(
    first: Influence, second: Influence, samples: Codes, sizes: Floats
) -> tuple[Estimate, float]:
    """The difference of two statistics on the same rows, and its p-value.

    `sizes` counts the independent units in each class. The padding, one half-wrong unit in each,
    keeps a few units that happen to agree from looking like certainty.
    """
    from scipy.special import stdtr, stdtrit

    difference = Influence(first.value - second.value, first.rows - second.rows)
    error = np.sqrt(difference.variance(samples) + _PADDING * (1 / sizes**2).sum())
    freedom = max(sizes.sum() - len(sizes), 1)
    value, reach = difference.value, float(stdtrit(freedom, 0.975) * error)
    p_value = float(2 * stdtr(freedom, -abs(value) / error))
    return Estimate(value, value - reach, value + reach), p_value


def pearson(x: Floats, y: Floats) -> float:
    if len(x) < 2 or x.min() == x.max() or y.min() == y.max():
        return np.nan
    return _cosine(x - x.mean(), y - y.mean())


def _cosine(x: Floats, y: Floats) -> float:
    return min(max(float(dot(x, y) / np.sqrt(dot(x, x) * dot(y, y))), -1.0), 1.0)


def correlations(x: Levels, y: Levels) -> tuple[float, float, float]:
    """Pearson's r, Spearman's rho and Kendall's tau-b; NaN where either side is constant."""
    counts = [np.bincount(side.codes) for side in (x, y)]
    if any(each.max(initial=0) == len(x.codes) for each in counts):
        return np.nan, np.nan, np.nan
    values = [side.values.take(side.codes) for side in (x, y)]
    ranks = [_share_below(n).take(side.codes) for side, n in zip((x, y), counts, strict=True)]
    for column in values:
        column -= column.mean()
    for column in ranks:
        column -= 0.5
    return _cosine(*values), _cosine(*ranks), kendall_tau(x.codes, y.codes, *counts)
