"""The formulas, against libraries that compute the same thing."""

from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from evalkit.stats import differences, drift, intervals, trials
from evalkit.stats.logistic import logistic_slopes
from evalkit.stats.multiplicity import holm
from evalkit.stats.quantiles import clustered_quantile

shares = st.floats(0, 1)


def test_wilson_matches_statsmodels():
    hits = np.arange(21)
    expected = proportion_confint(hits, 20, method="wilson")
    np.testing.assert_allclose(intervals.wilson(hits / 20, 20), expected, atol=1e-12)
    assert np.isnan(intervals.wilson(0.5, 0)).all()


@given(st.lists(st.tuples(shares, st.integers(0, 5)), min_size=1))
def test_a_clustered_mean_lies_in_an_interval_that_has_width(rows):
    mean, low, high = intervals.clustered_mean(*zip(*rows, strict=True))
    assert 0 <= low <= mean <= high <= 1
    assert high - low > 0.05


@pytest.mark.parametrize("p_values", [[0.04], [0.04, 0.01, 0.011, 0.011, 0.6, 0.9, 0]])
def test_holm_matches_statsmodels_and_skips_gaps(p_values):
    adjusted = holm([np.nan, *p_values])
    assert np.isnan(adjusted[0])
    np.testing.assert_allclose(adjusted[1:], multipletests(p_values, method="holm")[1])


def test_subtracting_wilson_intervals_is_newcombes_method():
    first, second = ((k / n, *intervals.wilson(k / n, n)) for k, n in ((19, 20), (31, 50)))
    expected = confint_proportions_2indep(19, 20, 31, 50, method="newcomb")
    assert differences.subtract(first, second)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("n", [1, 20, 71, 72, 300])
def test_quantile_interval_matches_scipy(n):
    values = np.random.default_rng(n).lognormal(size=n)
    expected = stats.quantile_test(values, p=0.95).confidence_interval()
    found = np.array(clustered_quantile(values, np.arange(n), 0.95)[1:])
    np.testing.assert_allclose(np.where(np.isinf(found), np.nan, found), expected)


@given(st.integers(0, 400), st.integers(0, 400), st.integers(1, 400))
def test_chances_over_k_trials_are_ratios_of_binomials(hits, misses, k):
    n = hits + misses
    found = trials.all_of(np.array([hits]), np.array([n]), k)[0]
    assert np.isnan(found) if k > n else found == pytest.approx(comb(hits, k) / comb(n, k))


def test_logistic_fit_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((80, 3))
    y = (x.sum(axis=1) + rng.standard_normal(80) > 0.5).astype(float)
    model = LogisticRegression(tol=1e-10).fit(x, y)
    found = logistic_slopes(np.c_[np.ones(80), x].T, y, np.array([0, 1.0, 1, 1]))
    np.testing.assert_allclose(found, [*model.intercept_, *model.coef_[0]], atol=1e-5)


def test_drift_evidence_follows_its_recursion():
    baseline = np.arange(200) < 180
    floor = drift.baseline_floor(baseline.astype(float), 0.025)
    assert floor == pytest.approx(stats.binomtest(180, 200).proportion_ci().low)
    batches = np.random.default_rng(0).random((12, 30)) < 0.75
    wealth, stakes, expected = np.zeros(4), np.array([[0.05], [0.1], [0.2], [0.4]]), []
    for t, x in enumerate(batches, 1):
        wealth = (wealth + 1 / (t * (t + 1))) * (1 + stakes * (floor - x) / (1 - floor)).prod(
            axis=1
        )
        expected.append(wealth.mean())
    found = drift.log_evidence(batches.ravel(), np.arange(360) // 30, floor)
    np.testing.assert_allclose(np.exp(found), expected)
