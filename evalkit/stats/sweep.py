"""One scorer's labelled scores, counted once so that refitting a cut costs almost nothing.

Samples are dealt into buckets, and scores into levels. Cross-validation and resampling then work
on a bucket-by-level table whose size doesn't grow with the number of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from evalkit.stats.confusion import Codes, Estimate, Flags, confusion_metrics
from evalkit.stats.intervals import Floats
from evalkit.stats.ranking import Levels, auc
from evalkit.stats.thresholds import Gap, gap_below

FOLDS = 5
_BUCKETS = 100
_MOST_LEVELS = 2000
_RESAMPLES = 200
_ROUNDING = 1e-9

# From counts shaped (..., class, level) to the lowest level that passes. Class 0 is bad.
CutRule: TypeAlias = Callable[[Floats], Codes]


def deal_buckets(samples: Codes, good: Flags, rng: np.random.Generator) -> Codes:
    """A bucket for each row. A sample stays together, and each fold gets its part of each class."""
    leans_good = np.bincount(samples, good - 0.5) > 0
    order = rng.permutation(len(leans_good))
    order = order[np.argsort(leans_good[order], kind="stable")]
    buckets = np.empty(len(order), np.intp)
    buckets[order] = np.arange(len(order)) % _BUCKETS
    return buckets[samples]


def shares_failed(counts: Floats) -> Floats:
    """The share of each class below each cut. The last cut passes nothing."""
    below = np.zeros((*counts.shape[:-1], counts.shape[-1] + 1))
    np.cumsum(counts, axis=-1, out=below[..., 1:])
    below /= np.maximum(below[..., -1:], 1e-300)
    return below


def least_cost(costs: tuple[float, float] | None = None) -> CutRule:
    """The cut with the least cost of (false passes, false fails); by default, class-balanced."""

    def rule(counts: Floats) -> Codes:
        stakes = np.ones(2) if costs is None else counts.sum(axis=-1) * costs
        stakes = stakes / np.maximum(stakes.sum(axis=-1, keepdims=True), 1e-300)
        failed = shares_failed(counts)[..., 1:]  # level 0 holds the errors, which never pass
        gain = stakes[..., :1] * failed[..., 0, :] - stakes[..., 1:] * failed[..., 1, :]
        best = gain >= gain.max(axis=-1, keepdims=True) - 1e-12
        loosest = np.asarray(best.argmax(axis=-1)) + 1
        # Levels that these counts never saw are split evenly between passing and failing.
        seen = (counts.sum(axis=-2) > 0) & (np.arange(counts.shape[-1]) >= loosest[..., None])
        return np.asarray((loosest + np.maximum(seen.argmax(axis=-1), loosest) + 1) // 2)

    return rule


def passing_bad(share: float) -> CutRule:
    """The loosest cut that passes at most `share` of the bad rows."""
    return lambda counts: np.maximum(
        (shares_failed(counts)[..., 0, :-1] < 1 - share - _ROUNDING).sum(axis=-1), 1
    )


def failing_good(share: float) -> CutRule:
    """The strictest cut that fails at most `share` of the good rows."""
    return lambda counts: np.maximum(
        (shares_failed(counts)[..., 1, 1:-1] <= share + _ROUNDING).sum(axis=-1), 1
    )


@dataclass(frozen=True, eq=False)
class Sweep:
    """Labelled rows. `scores` are oriented, with -inf where the scorer failed."""

    scores: Floats
    good: Flags
    samples: Codes
    buckets: Codes
    weights: Floats | None = None

    @cached_property
    def exact(self) -> Levels:
        """Every distinct score. Level 0 is always -inf."""
        values, codes = Levels.of(np.append(self.scores, -np.inf))
        return Levels(values, codes[:-1])

    @cached_property
    def levels(self) -> Levels:
        """`exact`, with neighbours merged if there are very many. Each is named by its lowest."""
        values, codes = self.exact
        stride = -(-(len(values) - 1) // _MOST_LEVELS)
        if stride <= 1:
            return self.exact
        return Levels(np.append(values[0], values[1::stride]), (codes + stride - 1) // stride)

    @cached_property
    def table(self) -> Floats:
        """Counts by bucket, class and level."""
        width = len(self.levels.values)
        cells = (2 * self.buckets + self.good) * width + self.levels.codes
        return (
            np.bincount(cells, self.weights, _BUCKETS * 2 * width)
            .astype(float)
            .reshape(-1, 2, width)
        )

    @cached_property
    def counts(self) -> Floats:
        return np.asarray(self.table.sum(axis=0))

    @cached_property
    def folds(self) -> Codes:
        return self.buckets % FOLDS

    @cached_property
    def training(self) -> Floats:
        """Counts by fold, class and level, each without the fold's own rows."""
        held_out = self.table.reshape(-1, FOLDS, *self.counts.shape).sum(axis=0)
        return np.asarray(held_out.sum(axis=0) - held_out)

    @cached_property
    def auc(self) -> Estimate:
        """Over the rows that have a score."""
        ok = self.exact.codes > 0
        weights = None if self.weights is None else self.weights[ok]
        return auc(self.exact.take(ok), self.good[ok], self.samples[ok], weights)

    def fit(self, rule: CutRule) -> Gap | None:
        """The rule's cut among all distinct scores, or None if it passes nothing."""
        values, codes = self.exact
        counts = np.bincount(self.good * len(values) + codes, self.weights, 2 * len(values))
        level = int(rule(counts.reshape(2, -1).astype(float)))
        if level >= len(values):
            return None
        if level == 1:
            return gap_below(values[1], values[1:])
        return Gap(float(values[level - 1]), float(values[level]))

    def held_out(self, rule: CutRule) -> Flags:
        """Each row's verdict under a cut fitted without its sample."""
        return np.asarray(self.levels.codes >= rule(self.training)[self.folds])

    def metrics(self, passed: Flags) -> dict[str, Estimate]:
        return confusion_metrics(passed, self.good, self.samples, self.weights)

    def resampled(self, rule: CutRule, rng: np.random.Generator) -> Floats:
        """The lowest passing score under the rule, for each resample of the samples."""
        table = self.table.reshape(_BUCKETS, -1)
        table = table[table.any(axis=1)]
        draws = rng.multinomial(len(table), np.full(len(table), 1 / len(table)), _RESAMPLES)
        counts = np.einsum("rb,bc->rc", draws * 1.0, table).reshape(_RESAMPLES, 2, -1)
        # A resample that lost a class says nothing about the cut.
        whole = ((counts.sum(axis=-1) > 0) == (self.counts.sum(axis=-1) > 0)).all(axis=-1)
        values = self.levels.values
        return values[np.minimum(rule(counts[whole]), len(values) - 1)]


def held_out_metrics(
    fitted: dict[str, Estimate], held_out: dict[str, Estimate]
) -> dict[str, Estimate]:
    """Held-out figures, with intervals wide enough for the final cut as well as the folds' cuts."""
    return {name: figure.widened(fitted[name]) for name, figure in held_out.items()}
