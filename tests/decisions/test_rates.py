import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from statsmodels.stats.proportion import proportion_confint

import evalkit as ek
from benchmarks.simulations.worlds import judged, scores_of


def world(n=2000, labelled=100, rate=0.6, separation=3, seed=0, **options):
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < rate
    scores = scores_of(judged(rng, truth, separation), **options)
    return scores, scores.select("trace_id", label=truth).head(labelled), truth


def rate(*arguments, **options):
    return ek.pass_rate(*arguments, **options).row(0, named=True)


def test_a_lenient_judge_is_corrected_and_still_helps():
    scores, labels, truth = world(labelled=200)
    row = rate(scores.with_columns(pl.col("score") ** 0.3), labels)
    assert row["low"] < truth.mean() < row["high"] < row["raw_rate"]
    assert row["effective_labels"] > 400
    alone = proportion_confint(truth[:200].sum(), 200, method="wilson")
    assert (row["labels_low"], row["labels_high"]) == pytest.approx(alone)
    assert f"{row['estimate']:.1%}" in row["finding"]
    assert "taken to be a random sample" in row["finding"]


def test_agrees_with_ppi_python_at_large_n():
    from ppi_py import ppi_mean_ci

    scores, labels, truth = world(n=40_000, labelled=2000)
    scores = scores.with_columns((pl.col("score") >= 0.5).cast(pl.Float64))
    verdicts = scores["score"].to_numpy()
    expected = ppi_mean_ci(truth[:2000] * 1.0, verdicts[:2000], verdicts[2000:], alpha=0.05)
    row = rate(scores, labels)
    assert (row["low"], row["high"]) == pytest.approx(np.ravel(expected), abs=0.001)


@pytest.mark.parametrize("score", [0.5, None])
def test_a_scorer_that_says_nothing_leaves_the_labels_interval(score):
    scores, labels, _ = world()
    row = rate(scores.with_columns(score=pl.lit(score, pl.Float64)), labels)
    assert (row["low"], row["high"]) == pytest.approx((row["labels_low"], row["labels_high"]))


def test_labelling_everything_gives_the_labels_own_rate():
    scores, labels, truth = world(n=300, labelled=300)
    row = rate(scores, labels)
    assert row["estimate"] == pytest.approx(truth.mean())
    assert row["effective_labels"] == pytest.approx(300)


def test_every_scorer_adds_to_the_evidence():
    scores, labels, truth = world(separation=1.5)
    rng = np.random.default_rng(1)
    scores = pl.concat([scores, *(scores_of(judged(rng, truth, 1.5), scorer=s) for s in "abc")])
    one = rate(scores, labels, scorers="a")
    assert rate(scores, labels)["effective_labels"] > 1.4 * one["effective_labels"]


def test_direction_row_order_and_library_change_nothing():
    scores, labels, _ = world()
    expected = ek.pass_rate(scores, labels)
    flipped = scores.with_columns(score=1 - pl.col("score"), higher_is_better=False)
    assert_frame_equal(ek.pass_rate(flipped.reverse(), labels.reverse()), expected)
    table = ek.pass_rate(scores.to_pandas(), labels.to_pandas())
    assert isinstance(table, pd.DataFrame)
    assert table["estimate"][0] == expected["estimate"][0]


def test_errors_that_hide_failures_do_not_raise_the_rate():
    scores, labels, truth = world()
    row = rate(scores.with_columns(score=pl.when(pl.Series(truth)).then("score")), labels)
    assert row["raw_rate"] > 0.9
    assert row["estimate"] == pytest.approx(truth.mean(), abs=0.03)
    assert f"{(~truth).sum()} scorer errors" in row["finding"]


def test_labels_on_copies_of_a_sample_count_once():
    scores, labels, _ = world(n=200, labelled=200, separation=0)
    copies = scores.with_columns(sample_id=pl.Series(labels["label"]).cast(str) + "0")
    assert rate(copies, labels)["effective_labels"] < 3


def test_recorded_probabilities_undo_a_skewed_draw():
    scores, labels, truth = world(n=4000, labelled=4000)
    chance = np.where(scores["score"] < 0.5, 0.3, 0.03)
    drawn = np.random.default_rng(1).random(4000) < chance
    labels = labels.with_columns(probability=chance).filter(drawn)
    assert labels["label"].mean() < 0.3
    row = rate(scores, labels)
    assert row["low"] < truth.mean() < row["high"]
    assert row["labels_low"] < truth.mean() < row["labels_high"]
    for bad in (None, 0):
        with pytest.raises(ek.EvalkitError, match="probabilit"):
            ek.pass_rate(scores, labels.with_columns(labels["probability"].clone().scatter(0, bad)))


def test_labels_that_look_picked_get_no_interval_until_vouched_for():
    scores, labels, _ = world(labelled=2000)
    low = labels.filter(scores["score"] < 0.5).head(60)
    with pytest.warns(ek.EvalkitWarning, match="random"):
        assert rate(scores, low)["low"] is None
    assert rate(scores, low, drawn="random")["low"] is not None
    with pytest.raises(ek.DataError, match="by class"):
        ek.pass_rate(scores, low, drawn="by_class")


def test_too_few_labels_says_how_many_more():
    scores, labels, _ = world(labelled=21)
    with pytest.raises(ek.DataError, match="label 9 more"):
        ek.pass_rate(scores, labels)


def test_one_variants_labels_say_nothing_of_another():
    (old, labels, _), (new, _, _) = world(variant="v1"), world(variant="v2")
    with pytest.warns(ek.EvalkitWarning, match="v2 needs at least 30"):
        table = ek.pass_rate(pl.concat([old, new]), labels, baseline="v1", candidate="v2")
    assert table["estimate"].is_null().to_list() == [False, True, True]


def test_difference_between_variants():
    old, new = world(variant="v1", rate=0.8), world(variant="v2", rate=0.5, seed=1)
    scores, labels = pl.concat([old[0], new[0]]), pl.concat([old[1], new[1]])
    before, after, change = ek.pass_rate(scores, labels, baseline="v1", candidate="v2").to_dicts()
    assert change["variant"] == "v2 - v1"
    assert change["estimate"] == pytest.approx(after["estimate"] - before["estimate"])
    assert change["low"] < -0.3 < change["high"] < 0
    assert change["finding"].startswith("v2 passes less often than v1")
    with pytest.raises(ek.ArgumentError, match="'v3'"):
        ek.pass_rate(scores, labels, baseline="v1", candidate="v3")


def test_labelling_the_same_samples_narrows_a_difference():
    sides = [world(variant=name, separation=1) for name in ("v1", "v2")]
    scores, labels = (pl.concat([side[i] for side in sides]) for i in (0, 1))
    widths = [
        ek.pass_rate(frame, labels, baseline="v1", candidate="v2").select(
            pl.col("high") - pl.col("low")
        )[2, 0]
        for frame in (scores, scores.with_columns(sample_id="trace_id"))
    ]
    assert widths[0] < widths[1] / 2
