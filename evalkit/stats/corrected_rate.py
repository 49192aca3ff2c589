"""A pass rate from many scores and few labels: cross-fitted PPI++ with a padded Wilson interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from evalkit.stats.confusion import weighted_sum
from evalkit.stats.differences import Interval, subtract
from evalkit.stats.intervals import Floats, effective_size, wilson
from evalkit.stats.logistic import logistic_slopes

_FOLDS = 5
# Scorers mostly measure one thing, so their consensus is trusted sooner than any one's own say.
_RIDGE_INTERCEPT, _RIDGE_CONSENSUS, _RIDGE_OTHERS = 0.01, 1.0, 6.0


@dataclass(frozen=True)
class Rate:
    interval: Interval
    labels_only: Interval
    effective_labels: float
    influence: Floats  # each sample's share of the estimate's error
    padding: float  # the variance that the interval adds to the influences' own


def corrected_rate(
    scores: Floats,
    samples: NDArray[np.intp],
    labelled: NDArray[np.intp],
    labels: Floats,
    weights: Floats | None,
    seed: int,
) -> Rate:
    """Estimate the share of rows that would be labelled a pass.

    `scores` has a row per trace and a column per scorer, with higher better and NaN for no score.
    `samples` numbers each row's sample. `labels` and `weights` go with the rows in `labelled`.
    """
    weights = np.full(labels.size, 1 / labels.size) if weights is None else weights / weights.sum()
    own_samples, n_codes = samples[labelled], int(samples.max()) + 1
    held_out, predicted = _cross_fit(scores, samples, labelled, labels, seed)

    plain = float(np.clip(weights @ labels, 0, 1))
    surprise, hint = labels - plain, held_out - weights @ held_out
    spread = weights @ hint**2
    helps = spread > 1e-12 and labels.size < len(scores)
    trust = np.clip(weights @ (surprise * hint) / spread, 0, 1) if helps else 0.0

    # Errors add up within a sample: what the labels leave unexplained, and the luck of the pool.
    alone = np.bincount(own_samples, weights * surprise, n_codes)
    unexplained = np.bincount(own_samples, weights * (surprise - trust * hint), n_codes)
    influence = unexplained + np.bincount(samples, predicted, n_codes) * (trust / len(scores))
    estimate = float(np.clip(plain - trust * (weights @ held_out), 0, 1))

    n = 1 / np.square(np.bincount(own_samples, weights)).sum()
    variances = np.array([np.square(influence).sum(), np.square(alone).sum()])
    sizes = effective_size(plain, n * np.minimum(variances, variances[1]), n)
    low, high = wilson([estimate, plain], sizes)
    return Rate(
        interval=(estimate, float(low[0]), float(high[0])),
        labels_only=(plain, float(low[1]), float(high[1])),
        effective_labels=float(sizes[0]),
        influence=np.asarray(influence, float),
        padding=float(1 / n**2),
    )


def rate_difference(first: Rate, second: Rate) -> Interval:
    """`first` minus `second`. Their samples share one numbering, so common ones count as pairs."""
    shared = min(first.influence.size, second.influence.size)
    variances = [rate.influence @ rate.influence + rate.padding for rate in (first, second)]
    covariance = first.influence[:shared] @ second.influence[:shared]
    return subtract(first.interval, second.interval, covariance / np.sqrt(np.prod(variances)))


def _cross_fit(
    scores: Floats, samples: NDArray[np.intp], labelled: NDArray[np.intp], labels: Floats, seed: int
) -> tuple[Floats, Floats]:
    """Centred chances of a pass: for each label by a model that never saw it, and for all rows."""
    features, ridge = _features(scores, samples)
    known = features[:, labelled]
    # A sample's rows stay together, or one trial would give away the label of another.
    _, member = np.unique(samples[labelled], return_inverse=True)
    folds = np.random.default_rng(seed).permutation(member.max() + 1)[member] % _FOLDS
    held_out, predicted = np.zeros(labels.size), np.zeros(len(scores))
    for fold in range(_FOLDS):
        inside = folds == fold
        slopes = logistic_slopes(known[:, ~inside], labels[~inside], ridge)
        chance = expit(weighted_sum(slopes, features))
        chance -= chance.mean()
        held_out[inside] = chance[labelled[inside]]
        predicted += chance / _FOLDS
    return held_out, predicted


def _features(scores: Floats, samples: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """A row per feature, and the ridge penalty of each."""
    columns = [_standardised(column) for column in scores.T]
    consensus = _standardised(np.sum(columns, axis=0))
    others = columns if len(columns) > 1 else []
    # Having no score is a level of its own: judges fail more often on some kinds of answer.
    # These keep a fixed scale, as standardising would let a handful of gaps steer the fit.
    others += [3 * (gaps - gaps.mean()) for gaps in np.isnan(scores).T if gaps.any()]
    if (rows := np.bincount(samples)).max() > 1:
        others.append(_standardised(np.bincount(samples, consensus)[samples] / rows[samples]))
    ridge = [_RIDGE_INTERCEPT, _RIDGE_CONSENSUS, *[_RIDGE_OTHERS] * len(others)]
    return np.array([np.ones(len(scores)), consensus, *others]), np.array(ridge)


def _standardised(values: Floats) -> Floats:
    """Mean 0 and spread 1, with 0 in place of NaN and throughout a constant column."""
    present = ~np.isnan(values)
    seen = values if present.all() else values[present]
    if not seen.size or (spread := seen.std()) < 1e-12:
        return np.zeros(values.size)
    return np.where(present, (values - seen.mean()) / spread, 0.0)
