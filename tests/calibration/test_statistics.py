"""The arithmetic, against independent implementations."""

import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import _sigmoid_calibration
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.proportion import proportion_confint

from benchmarks.simulations.scorers import Population
from evalkit.stats import confusion, ranking, thresholds
from evalkit.stats.lookup import numbered, positions
from evalkit.stats.probability import probability_curve
from evalkit.stats.ranking import Levels
from evalkit.stats.weights import fit_weights


def draw(n, **settings):
    return Population(**settings).arrays(n, np.random.default_rng(0))


def test_fewest_labels():
    assert [thresholds.fewest_labels(rate) for rate in (0.2, 0.1, 0.05, 0.01)] == [14, 29, 59, 299]
    assert thresholds.fewest_labels(0.01, 0.025) == 368
    assert thresholds.labels_needed(30, 10, max_false_pass=0.1) == 76
    assert thresholds.labels_needed(30, 29, max_false_pass=0.1) == 0


@given(st.integers(0, 200_000), st.floats(0.001, 0.9))
def test_allowed_errors_is_the_largest_count_that_is_significant(n, rate):
    allowed = thresholds.allowed_errors(n, rate)
    assert stats.binom.cdf(allowed, n, rate) <= 0.05 < stats.binom.cdf(allowed + 1, n, rate)


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_a_threshold_lies_in_its_gap_and_survives_retyping(one, other):
    below, above = sorted((one, other))
    threshold = float(repr(thresholds.Gap(below, above).threshold()))
    assert below < threshold <= above or below == threshold == above


@pytest.mark.parametrize(
    ("gap", "short"),
    [((0, 1), 1), ((0, 0.5), 0.5), ((2 / 3, 5 / 7), 0.7), ((0.3, 0.1 + 0.2), 0.1 + 0.2)],
)
def test_thresholds_are_short(gap, short):
    assert thresholds.Gap(*gap).threshold() == short


def test_confusion_metrics_match_scikit_learn_and_statsmodels():
    (scores,), good = draw(300)
    passed = scores >= 0.5
    found = confusion.confusion_metrics(passed, good, np.arange(300))
    oracles = {
        "sensitivity": metrics.recall_score,
        "precision": metrics.precision_score,
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "f1": metrics.f1_score,
        "kappa": metrics.cohen_kappa_score,
    }
    for name, oracle in oracles.items():
        assert found[name].value == pytest.approx(oracle(good, passed))
    wilson = proportion_confint((~passed & ~good).sum(), (~good).sum(), method="wilson")
    assert found["specificity"][1:] == pytest.approx(wilson)


def test_copies_of_a_sample_add_no_certainty():
    (scores,), good = draw(100)
    once, again = np.arange(100), np.tile(np.arange(100), 4)
    for measure in (
        lambda rows: confusion.confusion_metrics(scores[rows] > 0.5, good[rows], rows)[
            "sensitivity"
        ],
        lambda rows: confusion.excess_passes(scores[rows] > 0.5, good[rows], rows),
        lambda rows: ranking.auc(Levels.of(scores[rows]), good[rows], rows),
    ):
        assert measure(again) == pytest.approx(measure(once))


@pytest.mark.parametrize("step", [None, 0.1])
def test_auc_and_its_paired_test_match_delong(step):
    scores, good = draw(3000, step=step, strengths=(1.1, 1))
    rows, weights = np.arange(3000), 1.0 + good + (scores[0] > 0.5)
    wins = (np.sign(scores[:, good, None] - scores[:, None, ~good]) + 1) / 2
    covariance = np.cov(wins.mean(axis=2)) / good.sum() + np.cov(wins.mean(axis=1)) / (~good).sum()
    found = ranking.auc(Levels.of(scores[0]), good, rows)
    assert found.value == pytest.approx(metrics.roc_auc_score(good, scores[0]))
    assert found.high - found.low == pytest.approx(3.92 * covariance[0, 0] ** 0.5, rel=0.01)
    weighted = ranking.auc(Levels.of(scores[0]), good, rows, weights).value
    assert weighted == pytest.approx(metrics.roc_auc_score(good, scores[0], sample_weight=weights))

    first, second = (ranking.ClassCounts(Levels.of(row), good).auc() for row in scores)
    delta, p_value = ranking.paired_difference(first, second, rows, ranking.class_sizes(good, rows))
    z = delta.value / np.sqrt(np.array([1, -1]) @ covariance @ [1, -1])
    assert p_value == pytest.approx(2 * stats.norm.sf(abs(z)), rel=0.03)


@pytest.mark.parametrize(("n", "step"), [(50, None), (900, None), (900, 0.1), (900, 1.0)])
def test_correlations_match_scipy(n, step):
    (x, y), _ = draw(n, step=step, strengths=(2, 1))
    expected = [
        test(x, y).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)
    ]
    assert ranking.correlations(Levels.of(x), Levels.of(y)) == pytest.approx(expected)


@pytest.mark.parametrize("n", [2, 47, 48, 49, 97, 256, 257, 5000, 70_000])
@pytest.mark.parametrize("shares", [(9, 9), (9, 0.5), (0.3, 0.3), (0.01, 9), (0.01, 0.01)])
def test_rank_correlations_match_scipy_with_any_ties_and_gaps(n, shares):
    rng = np.random.default_rng(n)
    common = rng.random(n + 5)
    x, y = (np.round((common + rng.random(n + 5)) * max(n * share, 9)) for share in shares)
    x[:2], y[:2] = (0, 1), (1, 0)
    kept = np.arange(n)
    expected = [test(x[kept], y[kept]).statistic for test in (stats.spearmanr, stats.kendalltau)]
    found = ranking.correlations(Levels.of(x).take(kept), Levels.of(y).take(kept))
    assert found[1:] == pytest.approx(expected, abs=1e-12)


@given(
    st.lists(st.tuples(st.integers(0, 12), st.booleans(), st.booleans(), st.floats(1, 1000))),
    st.booleans(),
)
def test_leaving_rows_out_equals_counting_the_rest_also_when_coarsened(rows, weighted):
    rows = [(3, True, True, 1.0), (5, False, True, 2.5), *rows]
    scores, good, kept, weights = map(np.array, zip(*rows, strict=True))
    weights, kept_weights = (weights, weights[kept]) if weighted else (None, None)
    levels = Levels.of(scores.astype(float))
    alone = ranking.ClassCounts(levels.take(kept), good[kept], kept_weights).auc()
    expected = metrics.roc_auc_score(good[kept], scores[kept], sample_weight=kept_weights)
    for one in (levels, levels.coarsened(good)):
        found = ranking.ClassCounts(one, good, weights).auc(without=np.flatnonzero(~kept))
        assert found.value == pytest.approx(expected, abs=1e-9)
        assert found.rows[kept] == pytest.approx(alone.rows, abs=1e-9)
        assert not found.rows[~kept].any()


@pytest.mark.parametrize(("step", "level"), [(1.0, "nominal"), (0.25, "interval")])
def test_alpha_matches_krippendorff(step, level):
    votes, _ = draw(200, step=step, strengths=(2, 2, 1), errors=0.3)
    given = ~np.isnan(votes)
    expected = krippendorff.alpha(votes, level_of_measurement=level)
    assert confusion.rater_alpha(votes[given], np.nonzero(given)[1]) == pytest.approx(expected)


@pytest.mark.parametrize("n", [200, 2000])
def test_probabilities_match_scikit_learn(n):
    (scores,), good = draw(n, step=0.01)
    levels, codes = np.unique(scores, return_inverse=True)
    counts = np.array([np.bincount(codes, side) for side in (~good, good)])
    found = np.interp(scores, *probability_curve(levels, counts, n, (0, 1)))
    slope, intercept = _sigmoid_calibration(scores, good)
    platt = 1 / (1 + np.exp(slope * scores + intercept))
    expected = platt if n < 1000 else IsotonicRegression().fit_transform(scores, good)
    assert found == pytest.approx(expected, abs=1e-4)


def test_weights_match_scikit_learn_and_are_never_negative():
    parts, good = draw(500, strengths=(2, 1, -1))
    spreads = parts[:2].std(axis=1)
    slopes = LogisticRegression(tol=1e-8).fit(parts[:2].T / spreads, good).coef_[0] / spreads
    assert fit_weights(parts, good) == pytest.approx([*slopes / slopes.sum(), 0], abs=2e-3)


@pytest.mark.parametrize("count", [0, 1, 2, 50, 20_000])
def test_hashes_are_found_where_a_dict_finds_them(count):
    rng = np.random.default_rng(count)
    hashes = rng.integers(0, 2**64, 2 * count + 3, dtype=np.uint64)
    known, wanted = hashes[:count], rng.choice(hashes, 3 * len(hashes))
    places = {value: place for place, value in enumerate(known.tolist())}
    assert positions(wanted, known).tolist() == [places.get(one, -1) for one in wanted.tolist()]


@pytest.mark.parametrize("distinct", [1, 3, 5000])
def test_numbering_hashes_keeps_just_the_equal_ones_together(distinct):
    rng = np.random.default_rng(0)
    hashes = rng.choice(rng.integers(0, 2**64, distinct, dtype=np.uint64), 20_000)
    codes, count = numbered(hashes), len(set(hashes))
    assert set(codes) == set(range(count)) and len(set(zip(codes, hashes, strict=True))) == count
