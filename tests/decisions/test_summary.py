import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from statsmodels.stats.proportion import proportion_confint

import evalkit as ek
from benchmarks.simulations.worlds import scores_of, two_variants
from evalkit.stats.intervals import clustered_mean


def only(table):
    assert table.height == 1
    return table.row(0, named=True)


def test_errors_are_counted_and_bound_the_mean():
    row = only(ek.summarize(scores_of([1] * 6 + [0] + [np.nan] * 3)))
    assert (row["n_ok"], row["n_error"], row["n_samples"]) == (7, 3, 7)
    assert (row["mean"], row["mean_min"], row["mean_max"]) == pytest.approx((6 / 7, 0.6, 0.9))
    assert (row["low"], row["high"]) == pytest.approx(proportion_confint(6, 7, method="wilson"))


def test_a_scorer_with_no_scores_has_counts_and_no_numbers():
    row = only(ek.summarize(scores_of([np.nan] * 3, status=["skipped", "skipped", "unsampled"])))
    assert (row["n_skipped"], row["n_unsampled"], row["n_samples"]) == (2, 1, 0)
    assert {row[name] for name in ("mean", "low", "high", "median", "mean_min")} == {None}


def test_a_crashed_run_stays_in_the_mean():
    row = only(ek.summarize(scores_of([0, 1, 1], run_failed=[True, False, False])))
    assert (row["mean"], row["n_run_failed"]) == (pytest.approx(2 / 3), 1)


def test_copies_of_a_sample_add_no_evidence():
    values = np.random.default_rng(0).random((30, 1))
    once, often = (only(ek.summarize(scores_of(values.repeat(n, axis=1)))) for n in (1, 8))
    assert (often["low"], often["high"]) == pytest.approx((once["low"], once["high"]))


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6)), min_size=1))
def test_uneven_samples_match_the_array_formula(rows):
    values, samples = zip(*rows, strict=True)
    row = only(ek.summarize(scores_of(values, sample_id=samples)))
    assert (row["mean"], row["low"], row["high"]) == pytest.approx(clustered_mean(values, samples))
    assert (row["p05"], row["median"]) == pytest.approx(np.quantile(values, [0.05, 0.5]))


def test_variants_and_steps_are_kept_apart():
    scores = two_variants([1, 1, 0, 0], [1, 1, 1, 0], 语言=["中", "en", "中", "en"])
    assert ek.summarize(scores).select("variant", "mean").rows() == [("v1", 0.5), ("v2", 0.75)]
    assert ek.summarize(scores, by="语言").columns[:3] == ["scorer", "variant", "语言"]
    assert ek.summarize(scores, by=[])["mean"].to_list() == [0.625]
    steps = scores_of([1, 0], step=["plan", "act"])
    assert ek.summarize(steps).select("step", "mean").rows() == [("plan", 1), ("act", 0)]


def test_pandas_and_csv_give_the_same_table(tmp_path):
    scores = two_variants([1, 0.5, np.nan], [0.2, 1, 0])
    scores.write_csv(tmp_path / "scores.csv")
    table = ek.summarize(pd.read_csv(tmp_path / "scores.csv"))
    assert isinstance(table, pd.DataFrame)
    assert_frame_equal(pl.from_pandas(table), ek.summarize(scores))


@pytest.mark.parametrize("by", ["topic", "score"])
def test_a_bad_split_is_named(by):
    with pytest.raises(ek.EvalkitError, match=by):
        ek.summarize(scores_of([1, 0]), by=by)
