"""How verdicts agree with labels, with intervals that treat the sample as the unit."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.intervals import Floats, effective_size, wilson

Flags: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.intp]

# Numerator and denominator, over the cells: bad failed, bad passed, good failed, good passed.
_RATIOS = {
    "sensitivity": ((0, 0, 0, 1), (0, 0, 1, 1)),
    "specificity": ((1, 0, 0, 0), (1, 1, 0, 0)),
    "precision": ((0, 0, 0, 1), (0, 1, 0, 1)),
    "accuracy": ((1, 0, 0, 1), (1, 1, 1, 1)),
}


class Estimate(NamedTuple):
    """A figure and its 95% interval. All three are NaN when there is nothing to go on."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)

    def widened(self, other: "Estimate") -> "Estimate":
        """This figure, with an interval that takes in the other's too."""
        value = other.value if np.isnan(self.value) else self.value
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Estimate(value, float(low), float(high))


def dot(x: NDArray[Any], y: NDArray[Any]) -> float:
    """`x @ y` without BLAS, whose threads take longer to start than the sum does."""
    return float(np.einsum("i,i", x, y))


def weighted_sum(weights: Floats, rows: Floats) -> Floats:
    """`weights @ rows`, without BLAS for the same reason."""
    return np.asarray(np.einsum("i,ij", weights, rows))


def all_apart(samples: Codes) -> bool:
    """A quick sufficient sign that no two rows share a sample."""
    return bool((samples[1:] > samples[:-1]).all())


def rare_event_interval(share: float, n: float) -> Estimate:
    """Wilson's interval, with the exact Poisson bound when only one to three events were seen.

    Wilson's alone covers as little as 84% there.
    """
    from scipy.special import gammaincinv

    low, high = map(float, wilson(share, n))
    if 0 < share * n < 3.5:
        low = min(low, gammaincinv(share * n, 0.05) / n)
    if 0 < (1 - share) * n < 3.5:
        high = max(high, 1 - gammaincinv((1 - share) * n, 0.05) / n)
    return Estimate(float(share), float(low), float(high))


def _ratio(totals: Floats, products: Floats, top: Floats, bottom: Floats) -> Estimate:
    """A ratio of sums over samples, from the sums of their cells and of the cells' products."""
    if (rows := totals @ bottom) <= 0:
        return Estimate()
    share = min(float(totals @ top / rows), 1.0)
    residual = top - share * bottom
    n = rows**2 / (bottom @ products @ bottom)
    variance = n * max(float(residual @ products @ residual), 0) / rows**2
    return rare_event_interval(share, float(effective_size(share, variance, n)))


def _cell_sums(
    cells: Codes, kinds: int, samples: Codes, weights: Floats | None
) -> tuple[Floats, Floats]:
    totals = np.bincount(cells, weights, kinds).astype(float)
    if weights is None and all_apart(samples):
        return totals, np.diag(totals)
    width = int(samples.max(initial=0)) + 1
    table = np.bincount(cells * width + samples, weights, kinds * width).reshape(kinds, -1) * 1.0
    return totals, np.einsum("is,js", table, table)


def share_of(hits: Flags, samples: Codes, weights: Floats | None = None) -> Estimate:
    """The share of rows that are hits."""
    sums = _cell_sums(hits.astype(np.intp), 2, samples, weights)
    return _ratio(*sums, np.array([0.0, 1.0]), np.ones(2))


def confusion_metrics(
    passed: Flags, good: Flags, samples: Codes, weights: Floats | None = None
) -> dict[str, Estimate]:
    """Sensitivity, specificity and the rest. Kappa and F1 come without an interval."""
    totals, products = _cell_sums(2 * good + passed, 4, samples, weights)
    found = {
        name: _ratio(totals, products, *np.array(parts, float)) for name, parts in _RATIOS.items()
    }
    rates = np.array([found["sensitivity"], found["specificity"]])
    mean = rates[:, 0].mean()
    _, down, up = np.hypot(*(rates - rates[:, :1])) / 2
    wrong, right = totals[1] + totals[2], 2 * totals[3]
    return {
        **found,
        "false_pass": found["specificity"].complement(),
        "false_fail": found["sensitivity"].complement(),
        "balanced_accuracy": Estimate(mean, mean - down, mean + up),
        "f1": Estimate(right / (right + wrong) if right + wrong else np.nan),
        "kappa": Estimate(kappa(totals)),
    }


def excess_passes(
    passed: Flags, good: Flags, samples: Codes, weights: Floats | None = None
) -> Estimate:
    """The share passed minus the share that is good, with a t interval.

    One sample wrongly passed and one wrongly failed are added, as few mistakes prove little.
    """
    from scipy.special import stdtrit

    totals, products = _cell_sums(2 * good + passed, 4, samples, weights)
    excess = float((totals[1] - totals[2]) / totals.sum())
    residual = np.array([0, 1, -1, 0]) - excess
    n = totals.sum() ** 2 / products.sum()
    squares = (
        residual @ products @ residual * (n / totals.sum()) ** 2 + 2 + 2 * n * excess**2 / (n + 2)
    )
    centre, reach = (
        excess * n / (n + 2),
        stdtrit(n + 1, 0.975) * np.sqrt(squares / (n + 1) / (n + 2)),
    )
    return Estimate(excess, float(max(-1, centre - reach)), float(min(1, centre + reach)))


def kappa(cells: Floats) -> float:
    """Cohen's kappa from the four counts (no-no, no-yes, yes-no, yes-yes); NaN if undefined."""
    neither, second, first, both = map(float, cells)
    chance = (neither + second) * (second + both) + (neither + first) * (first + both)
    return 2 * (neither * both - first * second) / chance if chance else np.nan


def rater_alpha(values: Floats, units: Codes) -> float:
    """Krippendorff's alpha with squared differences, which for 0/1 votes is the nominal alpha."""
    shared = np.bincount(units)[units] > 1
    values, units = values[shared], units[shared]
    if not len(values) or values.min() == values.max():
        return np.nan
    sizes = np.bincount(units)[units]
    within = np.square(values - np.bincount(units, values)[units] / sizes) * sizes / (sizes - 1)
    return float(1 - within.mean() / values.var(ddof=1))
