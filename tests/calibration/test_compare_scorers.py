import pickle

import krippendorff
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from statsmodels.stats.multitest import multipletests

import evalkit as ek
from tests.calibration.frames import ids, labels_of, sample, scores_of, values


@pytest.mark.parametrize("n", [300, 30_000])
def test_pairs_use_only_traces_that_both_scored(n):
    scores, _ = sample(n, strengths=(2, 1), errors=0.1)
    a, b = values(scores, "s0"), values(scores, "s1")
    a, b = (side[~np.isnan(a + b)] for side in (a, b))
    found = ek.compare_scorers(scores)
    expected = [
        test(a, b).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)
    ]
    verdicts = [np.mean((a >= 0.5) == (b >= 0.5)), cohen_kappa_score(a >= 0.5, b >= 0.5)]
    assert found.pairs.row(0)[2:] == pytest.approx([len(a), *expected, *verdicts])
    assert f"{len(a):,} traces" in found.finding and found.ranking is None


@pytest.mark.parametrize("library", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_labels_change_only_the_cuts_behind_pairs(library):
    scores, labels = sample(300, strengths=(2, 1, 0.5), errors=0.1)
    labelled = ek.compare_scorers(library(scores), labels.head(100))
    plain = ek.compare_scorers(library(scores), thresholds=labelled.thresholds)
    assert pickle.loads(pickle.dumps(labelled)).pairs.equals(plain.pairs)
    assert labelled.pairs is labelled.pairs and type(labelled.pairs) is type(library(scores))


def test_lower_is_better_scores_are_turned_round():
    scores, labels = sample(strengths=(2, 1))
    down = pl.col("scorer") == "s1"
    flipped = scores.with_columns(
        score=pl.when(down).then(1 - pl.col("score")).otherwise("score"), higher_is_better=~down
    )
    plain, mirror = ek.compare_scorers(scores, labels), ek.compare_scorers(flipped, labels)
    assert mirror.pairs.row(0)[2:] == pytest.approx(plain.pairs.row(0)[2:])
    assert mirror.ranking["kappa"].to_list() == pytest.approx(plain.ranking["kappa"].to_list())
    assert mirror.disagreements()["trace_id"].equals(plain.disagreements()["trace_id"])


def test_ranking_and_paired_tests():
    scores, labels = sample(strengths=(1, 3, 1))
    found = ek.compare_scorers(scores.to_pandas(), labels)
    assert isinstance(found.table, pd.DataFrame) and isinstance(found.disagreements(), pd.DataFrame)
    best = found.ranking.iloc[0]
    assert best["auc"] == pytest.approx(roc_auc_score(labels["label"], values(scores, "s1")))
    cut = ek.calibrate(scores, labels, scorer="s1")
    assert (best["threshold"], best["kappa"]) == (cut.threshold, cut.metrics["kappa"])
    assert list(found.tests["p_holm"]) == pytest.approx(
        multipletests(found.tests["p_value"], method="holm")[1]
    )
    assert (
        found.finding.startswith("s1 follows the labels best") and "clearly ahead" in found.finding
    )
    assert "can't tell it from" in ek.compare_scorers(scores, labels, scorers=["s0", "s2"]).finding
    assert "guessing" in ek.compare_scorers(*sample(strengths=(0, 0))).finding


def test_forty_labels_with_seven_disagreements():
    good = np.arange(40) % 2 == 0
    verdicts = good ^ (np.arange(40) < 7)
    found = ek.compare_scorers(scores_of(verdicts * 1.0), labels_of(good))
    row = found.ranking.row(0, named=True)
    assert (row["kappa"], row["sensitivity"], row["specificity"]) == pytest.approx(
        (0.65, 0.8, 0.85)
    )
    assert found.disagreements()["trace_id"].to_list() == ids(7)


def test_disagreements_show_both_reasons_widest_gap_first():
    rule = scores_of([1.0, 0.0, 1.0, 1.0], "rule", reason=list("abcd"))
    judge = scores_of([0.4, 1.0, 0.9, None], "judge", reason=list("wxyz"))
    traces = pl.DataFrame({"trace_id": ids(4), "output": list("一二三四")})
    rows = ek.compare_scorers(pl.concat([rule, judge])).disagreements(
        "rule", "judge", traces=traces
    )
    assert rows.select("reason_a", "reason_b", "output", "drawn").rows() == [
        ("b", "x", "二", "picked"),
        ("a", "w", "一", "picked"),
    ]


def test_errors_are_counted_with_the_bounds_that_they_leave_open():
    scores = scores_of([1.0] * 3 + [0.0] * 4 + [None] * 3)
    found = ek.compare_scorers(scores, labels_of([True] * 4 + [False] * 6))
    row = found.table.select("n", "n_error", "accuracy", "accuracy_worst", "accuracy_best").row(0)
    assert row == pytest.approx((7, 3, 6 / 7, 0.6, 0.9))


def test_thresholds_may_be_numbers_or_calibrations():
    scores, labels = sample(strengths=(2, 1))
    cut = ek.calibrate(scores, labels, scorer="s0", max_false_pass=0.1)
    assert ek.compare_scorers(scores, thresholds=cut).thresholds == {"s0": cut.threshold, "s1": 0.5}
    found = ek.compare_scorers(scores, labels, thresholds={"s1": 0.9})
    assert found.ranking["kappa"][1] == pytest.approx(
        cohen_kappa_score(labels["label"], values(scores, "s1") >= 0.9)
    )
    with pytest.raises(ek.ArgumentError, match="calibrated for 's0'"):
        ek.compare_scorers(scores, thresholds={"s1": cut})


@pytest.mark.parametrize("step", [1.0, 0.25])
def test_raters_set_the_ceiling_for_verdicts_and_ratings(step):
    scores, _ = sample(strengths=(2, 2, 2, 2), step=step)
    votes = np.array([values(scores, f"s{index}") for index in (1, 2, 3)])
    labels = scores.filter(pl.col("scorer") != "s0").select(
        "trace_id", rater="scorer", label=pl.col("score") / step + (step < 1)
    )
    found = ek.compare_scorers(scores, labels, scorers="s0")
    assert found.ceiling == pytest.approx((krippendorff.alpha(votes), 400))
    assert found.ranking["with_one_rater"][0] == pytest.approx(found.ceiling.alpha, abs=0.06)
    if step < 1:
        assert found.ranking["spearman"][0] == pytest.approx(
            stats.spearmanr(values(scores), votes.mean(axis=0)).statistic
        )


def test_cost_is_free_for_rules_and_unknown_without_a_price():
    scores, labels = sample(50, strengths=(1, 2, 3))
    scorer = pl.col("scorer")
    scores = scores.with_columns(
        kind=pl.when(scorer == "s0").then(pl.lit("rule")).otherwise(pl.lit("judge")),
        judge_cost_usd=pl.when(scorer == "s1").then(0.002),
    )
    ranking = ek.compare_scorers(scores, labels).ranking.sort("scorer")
    assert ranking["cost_per_1k_usd"].to_list() == [0, pytest.approx(2), None]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("label", [[True, False] * 4, [1, 2, 4, 5] * 2])
def test_constant_failed_and_disjoint_scorers_give_nulls(label):
    parts = {
        "flat": [1.0] * 8,
        "broken": [None] * 8,
        "left": [0.2, 0.9] + [None] * 6,
        "right": [None] * 6 + [0.2, 0.9],
    }
    scores = pl.concat(scores_of(score, name) for name, score in parts.items())
    found = ek.compare_scorers(scores, labels_of(label))
    assert found.pairs["spearman"].null_count() == 6 and found.finding
    assert "nothing to compare" in ek.compare_scorers(scores, scorers=["left", "right"]).finding


def test_one_scorer_without_labels_and_one_class_are_refused():
    with pytest.raises(ek.ArgumentError, match="or one with `labels`"):
        ek.compare_scorers(scores_of([0.5]))
    with pytest.raises(ek.DataError, match="one class only"):
        ek.compare_scorers(scores_of([0.5, 1.0]), labels_of([True, True]))


def test_scorers_of_a_step_stay_apart_from_those_of_whole_runs():
    scores, labels = sample(50, strengths=(2, 1))
    steps = scores.with_columns(pl.col("trace_id", "scorer") + "-plan", step=pl.lit("plan"))
    both = pl.concat([scores, steps], how="diagonal")
    assert list(ek.compare_scorers(both, labels).thresholds) == ["s0", "s1"]
    assert list(ek.compare_scorers(both, step="plan").thresholds) == ["s0-plan", "s1-plan"]
    with pytest.raises(ek.ArgumentError, match="'s0-plan' scored no whole runs"):
        ek.compare_scorers(both, scorers=["s0", "s0-plan"])
