from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

import evalkit as ek
from benchmarks.simulations.worlds import scores_of


def traffic(*rates, each=100, **columns):
    """A day of traces for each rate, from 1 March."""
    values = np.random.default_rng(0).random(len(rates) * each) < np.repeat(rates, each)
    day = pl.int_range(pl.len()) // each
    start = datetime(2026, 3, 1, 9, tzinfo=UTC)
    return scores_of(values, **columns).with_columns(started_at=start + pl.duration(days=day))


FALL = traffic(*[0.9] * 10, *[0.6] * 5)


def status(scores, **options):
    return ek.drift(scores, **options).table["status"].to_list()


def test_a_fall_is_dated_whatever_the_row_order():
    result = ek.drift(FALL.reverse())
    assert result.alarm
    assert result.table["alarm_at"][0].date() in (date(2026, 3, 11), date(2026, 3, 12))
    assert "score got worse" in result.finding
    assert (result.table["n_baseline"][0], result.batches.height) == (200, 13)


def test_later_data_does_not_rewrite_earlier_looks():
    early, late = (ek.drift(FALL.head(n)).batches["evidence"] for n in (800, 1500))
    np.testing.assert_allclose(early, late[: len(early)])


def test_only_a_change_for_the_worse_is_drift():
    assert status(traffic(*[0.6] * 5, *[0.9] * 5)) == ["steady"]
    assert status(FALL.with_columns(higher_is_better=False)) == ["steady"]
    assert status(FALL.with_columns(score=1 - pl.col("score"), higher_is_better=False)) == [
        "drifted"
    ]


@pytest.mark.parametrize("baseline", ["2026-03-06", date(2026, 3, 6), 500, FALL.head(500)])
def test_ways_to_give_the_baseline(baseline):
    row = ek.drift(FALL.to_pandas(), baseline=baseline).table.iloc[0]
    assert (row["status"], row["n_baseline"], row["n_samples"]) == ("drifted", 500, 1000)


def test_a_baseline_from_another_file_may_share_ids():
    result = ek.drift(scores_of([1, 0] * 100), baseline=scores_of([1] * 100))
    assert (result.alarm, result.table["n_samples"][0]) == (True, 200)


def test_a_new_variant_is_held_to_the_one_it_replaced():
    scores = FALL.with_columns(variant=pl.Series(["v1"] * 1000 + ["v2"] * 500))
    for baseline in ("v1", "2026-03-11"):
        table = ek.drift(scores, baseline=baseline).table
        assert table.select("variant", "status").rows() == [("v2", "drifted")]


def test_one_bad_case_retried_all_day_is_one_sample():
    scores = traffic(0.9, 0.9, 0.9, 0)
    stuck = pl.when(pl.col("started_at").dt.day() == 4).then(pl.lit("stuck")).otherwise("sample_id")
    assert status(scores) == ["drifted"]
    assert status(scores.with_columns(sample_id=stuck)) == ["steady"]


def test_a_nightly_suite_is_watched_night_by_night():
    nightly = FALL.with_columns(sample_id=pl.int_range(pl.len()) % 100)
    assert ek.drift(nightly).table.select("status", "n_baseline").row(0) == ("drifted", 100)


def test_errors_that_could_hide_a_fall_are_not_steady():
    hidden = pl.when((pl.col("started_at").dt.day() < 11) | (pl.col("score") == 1)).then("score")
    result = ek.drift(FALL.with_columns(score=hidden))
    assert result.table["status"][0] == "errors"
    assert "hide a drift" in result.finding


@pytest.mark.parametrize("values", [[1] * 5, [1] * 150, [np.nan] * 300])
def test_too_little_history_waits(values):
    result = ek.drift(scores_of(values))
    assert (result.table["status"][0], result.alarm) == ("waiting", False)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (FALL, {"every": "daily"}, "`every`"),
        (FALL, {"every": 0}, "`every`"),
        (FALL, {"baseline": "last week"}, "`baseline`"),
        (FALL, {"baseline": "2030-01-01"}, "after the baseline"),
        (FALL.drop("started_at"), {"every": "1d"}, "started_at"),
        (FALL.with_columns(pl.col("started_at").shift()), {}, "started_at"),
        (traffic(1, version="b"), {"baseline": traffic(1, version="a")}, "version"),
    ],
)
def test_bad_input_is_named(scores, options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.drift(scores, **options)
