import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import evalkit as ek
from benchmarks.simulations.worlds import scores_of, two_variants

V2 = pl.col("variant") == "v2"
NUMBER = pl.col("sample_id").str.slice(1).cast(int)


def compare(scores, **options):
    result = ek.compare_runs(scores, baseline="v1", candidate="v2", **options)
    return result, result.table.row(0, named=True)


def test_trials_are_averaged_then_paired():
    before, after = np.random.default_rng(0).random((2, 40, 3))
    _, row = compare(two_variants(before, after).sample(fraction=1, shuffle=True, seed=0))
    changes = after.mean(axis=1) - before.mean(axis=1)
    assert row["delta"] == pytest.approx(changes.mean())
    assert row["p_value"] == pytest.approx(stats.ttest_rel(after.mean(1), before.mean(1)).pvalue)
    padded = stats.ttest_1samp([*changes, 1, -1], 0).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(padded)


def test_single_binary_trials_get_exact_mcnemar():
    result, row = compare(two_variants([1] * 30 + [0] * 10, [0] * 12 + [1] * 20 + [0] * 8))
    assert row["p_value"] == pytest.approx(mcnemar([[18, 12], [2, 8]], exact=True).pvalue)
    assert (row["test"], row["change"]) == ("exact McNemar", "worse")
    assert (row["n_worse"], row["n_better"]) == (12, 2)
    assert result.worse["sample_id"].to_list() == [f"s{i}" for i in range(12)]
    assert result.finding.startswith("v2 is worse than v1 on score (-0.250")


def test_holm_across_scorers():
    rng = np.random.default_rng(0)
    pairs = [(rng.random(30), rng.random(30) * factor) for factor in (1, 0.8, 0.5)]
    result, _ = compare(
        pl.concat(two_variants(*pair, scorer=f"s{i}") for i, pair in enumerate(pairs))
    )
    expected = multipletests([stats.ttest_rel(*pair).pvalue for pair in pairs], method="holm")[1]
    np.testing.assert_allclose(result.table["p_value"], expected)


def test_a_rise_is_worse_where_lower_is_better():
    result, row = compare(
        two_variants([0.1] * 25, np.linspace(0.2, 0.9, 25), higher_is_better=False)
    )
    assert (row["change"], row["delta"]) == ("worse", pytest.approx(0.45))
    assert result.worse["sample_id"][0] == "s24"


def test_the_same_scores_in_another_order_have_not_changed():
    values = np.tile([0.1, 0.2, 0.3], (25, 1))
    result, row = compare(two_variants(values, values[:, ::-1]))
    assert (row["p_value"], row["change"], result.worse.height) == (1, "unclear", 0)
    assert row["low"] < -0.05


def test_a_steady_slight_fall_is_found_and_its_wide_interval_explained():
    before = np.linspace(0.5, 0.9, 20)
    result, row = compare(two_variants(before, before - 0.02))
    assert (row["change"], row["high"] > 0) == ("worse", True)
    assert "consistent but small" in result.finding


def test_unpaired_and_changed_cases_are_left_out_and_mentioned():
    scores = two_variants([1] * 40, [0] * 4 + [1] * 33)
    edited = scores.with_columns(case_version=(V2 & (NUMBER < 4)).cast(str))
    result, row = compare(edited)
    assert (row["n_samples"], row["n_unpaired"], row["n_changed"], row["delta"]) == (33, 3, 4, 0)
    assert "4 test cases changed" in result.finding
    assert "3 samples had a score in one run only" in result.finding
    assert (
        "37 test cases changed" in compare(scores.with_columns(case_version="variant"))[0].finding
    )


def test_errors_that_could_explain_a_change_make_it_unclear():
    before = [0] * 10 + [1] * 50
    result, row = compare(two_variants(before, [1] * 40 + [np.nan] * 20))
    assert row["p_value"] < 0.01
    assert (row["delta_min"], row["delta_max"]) == pytest.approx((-1 / 6, 1 / 6))
    assert row["change"] == "unclear"
    assert "20 scorer errors" in result.finding


def test_few_samples_are_not_tested():
    result, row = compare(two_variants([1] * 12, [0] * 12))
    assert (row["delta"], row["p_value"], row["low"], result.worse.height) == (-1, None, None, 12)
    assert "add at least 8" in result.finding


def test_unpaired_traffic():
    rng = np.random.default_rng(0)
    before, after = rng.random(80), rng.random(80) * 0.7
    scores = pl.concat(
        [scores_of(before, variant="v1"), scores_of(after, variant="v2", prefix="x")]
    )
    with pytest.raises(ek.DataError, match="paired=False"):
        compare(scores)
    _, row = compare(scores, paired=False)
    assert row["p_value"] == pytest.approx(stats.ttest_ind(before, after, equal_var=False).pvalue)
    assert row["low"] < row["delta"] < row["high"] < 0


def test_steps_are_compared_apart_and_pandas_comes_back():
    scores = pl.concat(
        two_variants([1] * 20, [value] * 20, step=step, prefix=step)
        for step, value in (("plan", 1), ("act", 0))
    )
    result = ek.compare_runs(scores.to_pandas(), baseline="v1", candidate="v2")
    assert isinstance(result.worse, pd.DataFrame)
    assert result.table[["step", "change"]].to_numpy().tolist() == [
        ["plan", "unclear"],
        ["act", "worse"],
    ]


@pytest.mark.parametrize(("candidate", "message"), [("v9", "'v1', 'v2'"), ("v1", "both")])
def test_a_wrong_variant_is_named(candidate, message):
    with pytest.raises(ek.ArgumentError, match=message):
        ek.compare_runs(two_variants([1], [1]), baseline="v1", candidate=candidate)
