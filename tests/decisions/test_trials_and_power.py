from itertools import combinations

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.power import TTestPower

import evalkit as ek
from benchmarks.simulations.comparisons import redrawn
from benchmarks.simulations.worlds import scores_of, two_variants


def test_pass_at_k_equals_trying_every_subset():
    runs = np.random.default_rng(0).random((12, 5)) < 0.6
    for row in ek.pass_at_k(scores_of(runs), range(1, 6)).iter_rows(named=True):
        subsets = runs[:, list(combinations(range(5), row["k"]))]
        assert row["pass_at_k"] == pytest.approx(subsets.any(axis=2).mean())
        assert row["pass_hat_k"] == pytest.approx(subsets.all(axis=2).mean())
        assert f"{row['pass_hat_k']:.1%}" in row["finding"]


def test_graded_scores_need_an_inclusive_threshold_in_their_own_direction():
    scores = scores_of([[0.2, 0.3], [0.3, 0.9]], higher_is_better=False)
    with pytest.raises(ek.ArgumentError, match="threshold="):
        ek.pass_at_k(scores, 2)
    for threshold in (0.3, {"score": 0.3}):
        assert ek.pass_at_k(scores, 2, threshold=threshold)[0, "pass_hat_k"] == 0.5
    assert ek.pass_at_k(scores_of([[0, 0]], higher_is_better=False), 2)[0, "pass_hat_k"] == 1


def test_a_calibration_picks_the_scorer_and_the_threshold():
    graded = scores_of(np.tile([0.9, 0.1], (20, 1)))
    cut = ek.calibrate(
        graded, graded.select("trace_id", label=pl.col("score") > 0.5), scorer="score"
    )
    scores = pl.concat([graded, graded.with_columns(scorer=pl.lit("other"))])
    table = ek.pass_at_k(scores, 2, threshold=cut)
    assert table.select("scorer", "pass_at_k", "pass_hat_k").rows() == [("score", 1, 0)]


def test_error_trials_are_neither_passes_nor_fails():
    row = ek.pass_at_k(scores_of([[1, 1], [1, np.nan]]), 2).row(0, named=True)
    assert (row["pass_hat_k"], row["pass_hat_k_min"], row["pass_hat_k_max"]) == (1, 0.5, 1)
    assert (row["n_samples"], row["n_short"], row["n_error"]) == (1, 1, 1)


@pytest.mark.parametrize("k", [3, 10**12, 0, 1.5, [], "2"])
def test_an_impossible_k_is_refused(k):
    with pytest.raises(ek.ArgumentError, match="`k`"):
        ek.pass_at_k(scores_of([[1, 0]]), k)


def test_variants_do_not_count_as_trials():
    table = ek.pass_at_k(two_variants([[1, 1]], [[0, 1]]).to_pandas(), 2)
    assert table["pass_hat_k"].tolist() == [1, 0]


@pytest.mark.parametrize(("sd", "effect", "power"), [(0.5, 0.05, 0.8), (0.3, 0.1, 0.9)])
def test_sample_size_matches_statsmodels(sd, effect, power):
    expected = TTestPower().solve_power(effect / sd, alpha=0.05, power=power)
    assert ek.sample_size(sd=sd, effect=effect, power=power).samples == pytest.approx(
        expected, abs=1.1
    )


def test_a_pilot_shows_what_more_trials_save():
    pilot = redrawn(np.random.default_rng(0), 20_000, share=0.3, factor=13 / 14)
    result = ek.sample_size(pilot, effect=0.05, trials=[1, 5, 20])
    assert result.table["samples"].to_list() == pytest.approx([947, 338, 225], rel=0.04)
    assert f"Run {result.samples} samples with 1 trial each" in result.finding
    assert ek.sample_size(pilot, effect=0.05).samples == pytest.approx(338, rel=0.04)
    alone = ek.sample_size(pilot.filter(variant="v1"), effect=0.05)
    assert alone.samples > 338
    assert "errs high" in alone.finding


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effect": 5, "sd": 0.3}, "`effect`"),
        ({"effect": 0, "sd": 0.3}, "`effect`"),
        ({"effect": 0.1}, "either"),
        ({"effect": 0.1, "sd": 0.3, "power": 1}, "`power`"),
        ({"effect": 0.1, "scores": scores_of([1, 0])}, "at least 20"),
        ({"effect": 0.1, "scores": scores_of([1, 0] * 20), "trials": 5}, "once"),
    ],
)
def test_sample_size_refuses_what_it_cannot_know(options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.sample_size(**options)
