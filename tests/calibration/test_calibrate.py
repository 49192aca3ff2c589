import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import quantile_test
from sklearn.metrics import roc_curve

import evalkit as ek
from tests.calibration.frames import labels_of, sample, scores_of, values

TARGETS = [
    {},
    {"max_false_pass": 0.1},
    {"max_false_fail": 0.1},
    {"min_precision": 0.9},
    {"costs": (4, 1)},
]


def passed(cut, scores):
    return cut.apply(scores)["passed"].to_numpy()


def test_no_target_maximises_balanced_accuracy_and_the_curve_is_the_roc():
    scores, labels = sample()
    cut = ek.calibrate(scores, labels)
    false, true, edges = roc_curve(labels["label"], values(scores), drop_intermediate=False)
    assert (passed(cut, scores) == (values(scores) >= edges[np.argmax(true - false)])).all()
    assert cut.curve["false_pass"].to_numpy() == pytest.approx(false[:0:-1])
    assert cut.curve["false_fail"].to_numpy() == pytest.approx(1 - true[:0:-1])
    assert len(repr(cut.threshold)) <= 6
    assert not cut.guaranteed


def test_metrics_are_held_out_by_sample():
    """Each sample has ten identical trials, so folds cut by row would have seen every answer."""
    held_out, fitted = [], []
    for seed in range(15):
        scores, labels = sample(30, seed, strengths=(1.5,))
        copies = scores_of(values(scores).repeat(10), sample_id=np.arange(30).repeat(10))
        cut = ek.calibrate(copies, labels_of(labels["label"].to_numpy().repeat(10)))
        held_out.append(cut.metrics["balanced_accuracy"])
        fitted.append(cut.curve["balanced_accuracy"].max())
    assert np.mean(held_out) < np.mean(fitted) - 0.03


def test_guaranteed_cuts_are_scipys_quantile_bounds():
    scores, labels = sample()
    score, good = values(scores), labels["label"].to_numpy()
    strict = ek.calibrate(scores, labels, max_false_pass=0.1)
    bound = quantile_test(score[~good], p=0.9, alternative="less").confidence_interval().high
    assert bound < strict.threshold <= score[score > bound].min()
    loose = ek.calibrate(scores, labels, max_false_fail=0.1)
    bound = quantile_test(score[good], p=0.1, alternative="greater").confidence_interval().low
    assert score[score < bound].max() < loose.threshold <= bound
    assert strict.guaranteed and strict.labels_needed == 0
    assert "95% confidence at most 10% of bad traces pass" in strict.finding


def test_too_few_labels_is_a_result_that_says_how_many_more():
    scores, labels = scores_of([0.9] * 30 + [0.1] * 10), labels_of([True] * 30 + [False] * 10)
    cut = ek.calibrate(scores, labels, max_false_pass=0.1)
    assert (cut.threshold, cut.outcome, cut.labels_needed) == (None, "too_few_labels", 76)
    assert "76 more" in cut.finding and not cut.guaranteed
    with pytest.raises(ek.DataError, match="no threshold"):
        cut.apply(scores)


def test_trials_of_a_sample_count_once_toward_a_guarantee():
    cut = ek.calibrate(*sample(40, trials=5), max_false_pass=0.1)
    assert cut.counts["n_bad"] > 29 and cut.outcome == "too_few_labels"


@pytest.mark.parametrize("target", TARGETS)
def test_direction_row_order_and_library_change_nothing(target):
    scores, labels = sample(300, step=0.125, trials=2, strengths=(3,))
    cut = ek.calibrate(scores, labels, **target)
    flipped = scores.with_columns(score=1 - pl.col("score"), higher_is_better=False)
    mirror = ek.calibrate(flipped, labels, **target)
    assert (passed(mirror, flipped) == passed(cut, scores)).all()
    assert mirror.metrics == pytest.approx(cut.metrics) and "≤" in mirror.finding
    shuffled = scores.sample(fraction=1, shuffle=True, seed=1).to_pandas()
    other = ek.calibrate(shuffled, labels.reverse().to_pandas(), **target)
    assert (other.threshold, other.metrics) == (cut.threshold, cut.metrics)
    assert all(
        isinstance(x, pd.DataFrame) for x in (other.table, other.curve, other.apply(shuffled))
    )


def test_both_error_rates_at_once():
    scores, labels = sample()
    cut = ek.calibrate(scores, labels, max_false_pass=0.3, max_false_fail=0.3)
    assert cut.guaranteed and max(cut.metrics["false_pass"], cut.metrics["false_fail"]) < 0.3
    assert (
        ek.calibrate(scores, labels, max_false_pass=0.05, max_false_fail=0.05).outcome
        == "out_of_reach"
    )


def test_precision():
    scores, labels = sample(600)
    cut = ek.calibrate(scores, labels, min_precision=0.9)
    assert 0.9 < labels["label"].filter(passed(cut, scores)).mean() < 0.96
    few = ek.calibrate(*sample(60), min_precision=0.9)
    assert few.threshold is None and few.labels_needed > 0


def test_costs_pick_the_cheapest_cut():
    scores, labels = sample()
    score, good = values(scores), labels["label"].to_numpy()

    def cost(passes):
        return 5 * (passes & ~good).sum() + (~passes & good).sum()

    cut = ek.calibrate(scores, labels, costs={"false_fail": 1, "false_pass": 5})
    assert cost(passed(cut, scores)) == min(cost(score >= edge) for edge in score)


def test_a_known_good_baseline_gives_a_cut_without_labels():
    score = np.random.default_rng(0).beta(8, 2, 200)
    scores = scores_of([*score, *score / 2], variant=["v1"] * 200 + ["v2"] * 200)
    cut = ek.calibrate(scores, baseline="v1", max_false_fail=0.05)
    assert cut.guaranteed and 0.95 < passed(cut, scores)[:200].mean() < 1
    assert cut.metrics["false_pass"] is None and cut.metrics["precision"] is None
    assert ek.calibrate(scores[:10], baseline=True).labels_needed == 19
    assert ek.calibrate(scores_of([1.0] * 40), baseline=True).threshold == 1


def test_more_labels_make_the_cut_more_stable():
    cuts = [ek.calibrate(*sample(n), max_false_pass=0.1) for n in (150, 15_000)]
    assert all(cut.stability[0] <= cut.threshold <= cut.stability[1] for cut in cuts)
    assert np.ptp(cuts[0].stability) > 3 * np.ptp(cuts[1].stability) > 0


@pytest.mark.parametrize("target", TARGETS)
def test_a_useless_scorer_is_no_better_than_guessing(target):
    cut = ek.calibrate(*sample(strengths=(0,)), **target)
    assert cut.threshold is None and "no better than guessing" in cut.finding


def test_a_backwards_scorer_is_named_as_such():
    assert "check its direction" in ek.calibrate(*sample(strengths=(-2,))).finding


def test_a_handful_of_labels_gives_a_cut_with_a_caution():
    cut = ek.calibrate(scores_of([0.1, 0.25, 0.75, 0.95]), labels_of([False, False, True, True]))
    assert cut.threshold == 0.5 and "label more" in cut.finding


def test_too_coarse():
    scores, labels = sample(step=1.0)
    for target in ({"max_false_pass": 0.05}, {"max_false_fail": 0.02}, {"min_precision": 0.97}):
        cut = ek.calibrate(scores, labels, **target)
        assert cut.threshold is None and "too coarse" in cut.finding
    assert ek.calibrate(scores.with_columns(score=1.0), labels).outcome == "too_coarse"


def test_a_bad_label_on_the_top_score_leaves_a_cut_that_nothing_clears(tmp_path):
    scores = scores_of([*np.linspace(0, 0.4, 39), 1, *np.linspace(0.6, 1, 60)])
    labels = labels_of([False] * 40 + [True] * 60)
    ek.calibrate(scores, labels, max_false_pass=0.1).save(tmp_path / "cut.json")
    cut = ek.Calibration.load(tmp_path / "cut.json")
    assert (cut.outcome, cut.threshold) == ("nothing_passes", 1.01) and cut.labels_needed > 0
    assert "no trace clears" in cut.finding and not passed(cut, scores).any()
    for use in (
        lambda: ek.audit(scores, thresholds=cut),
        lambda: ek.pass_at_k(scores, 1, threshold=cut),
    ):
        with pytest.raises(ek.DataError, match="no threshold"):
            use()


def test_errors_never_pass_and_skipped_rows_are_left_out():
    status = ["ok"] * 40 + ["error"] * 10 + ["skipped"] * 10
    scores = scores_of([0.1] * 20 + [0.9] * 40, status=status)
    cut = ek.calibrate(scores, labels_of([False] * 20 + [True] * 40))
    assert cut.metrics["false_fail"] == pytest.approx(10 / 30)
    assert (cut.counts["n_error"], cut.counts["n_skipped"], cut.counts["n_labels"]) == (10, 10, 50)
    assert cut.apply(scores)["passed"].to_list() == [False] * 20 + [True] * 20 + [None] * 20
    assert "failed on 10 traces" in repr(cut)
    assert ek.calibrate(*sample(errors=0.2), max_false_fail=0.1).outcome == "too_many_errors"


def test_choosing_among_scorers_finds_the_best_and_pays_for_the_choice():
    scores, labels = sample(strengths=(1, 3, 0, 2))
    chosen = ek.calibrate(scores, labels, max_false_pass=0.1)
    assert chosen.candidates["scorer"].to_list() == ["s1", "s3", "s0", "s2"]
    assert (
        chosen.threshold > ek.calibrate(scores, labels, scorer="s1", max_false_pass=0.1).threshold
    )


def test_held_out_metrics_do_not_reward_a_lucky_choice():
    cuts = [ek.calibrate(*sample(60, seed, strengths=(1,) * 12)) for seed in range(12)]
    luckiest = np.mean(
        [1 - (cut.candidates["false_pass"] + cut.candidates["false_fail"])[0] / 2 for cut in cuts]
    )
    assert np.mean([cut.metrics["balanced_accuracy"] for cut in cuts]) < luckiest - 0.04


def test_labels_that_look_picked_get_no_guarantee_until_the_user_vouches():
    scores, labels = sample(3000)
    near = labels.filter(abs(values(scores) - 0.5) < 0.3).head(300)
    cut = ek.calibrate(scores, near, max_false_pass=0.1)
    assert (cut.threshold, cut.outcome) == (None, "not_random") and "drawn=" in cut.finding
    assert ek.calibrate(scores, near, max_false_pass=0.1, drawn="random").guaranteed
    assert "taken to be a random sample" in repr(ek.calibrate(scores, labels.head(300)))


def test_labels_drawn_by_class_serve_error_rates_only():
    scores, labels = sample(2000, pass_rate=0.9)
    balanced = labels.group_by("label").head(60)
    cut = ek.calibrate(scores, balanced, max_false_pass=0.1, drawn="by_class")
    assert cut.guaranteed and cut.metrics["precision"] is None
    for ask in (
        lambda: ek.calibrate(scores, balanced, min_precision=0.9, drawn="by_class"),
        lambda: cut.probability(scores),
    ):
        with pytest.raises(ek.DataError, match="by class"):
            ask()


def test_recorded_probabilities_undo_a_biased_draw():
    scores, labels = sample(20_000)
    chance = np.where(values(scores) < 0.6, 0.5, 0.05)
    drawn = labels.with_columns(probability=chance).filter(
        np.random.default_rng(5).random(20_000) < chance
    )
    cut = ek.calibrate(scores, drawn, max_false_pass=0.1)
    truth = ek.calibrate(scores, labels, threshold=cut.threshold).metrics
    assert 0.04 < truth["false_pass"] <= 0.1
    assert cut.metrics["false_fail"] == pytest.approx(truth["false_fail"], abs=0.04)
    partly = drawn.with_columns(pl.when(pl.row_index() > 0).then("probability"))
    with pytest.raises(ek.DataError, match="1 of them have none"):
        ek.calibrate(scores, partly)


def test_probabilities_are_reliable():
    scores, labels = sample(3000, errors=0.01)
    cut = ek.calibrate(scores, labels)
    table = cut.reliability
    assert (table["predicted"] - table["observed"]).abs().max() < 0.05
    rows = cut.probability(scores)
    assert rows["p_good"].is_null().equals(rows["score"].is_null(), check_names=False)
    assert rows.drop_nulls().sort("score")["p_good"].is_sorted()


def test_imported_scores_show_the_threshold_in_their_own_units():
    table = pl.DataFrame({"id": range(60), "gpt4": [2, 6, 7, 9] * 15})
    scores = ek.read_scores(table, scorers={"gpt4": "judge"}, scale={"gpt4": (0, 9)})
    cut = ek.calibrate(scores, table.select("id", label=pl.col("gpt4") >= 7))
    assert (cut.threshold, cut.threshold_in_units) == (0.7, 7)
    assert "7 or more on its scale of 0 to 9" in cut.finding


def test_a_threshold_picked_by_eye_is_marked_and_has_no_guarantee():
    scores, labels = sample()
    moved = ek.calibrate(scores, labels, max_false_pass=0.1).at(0.4)
    assert (moved.method, moved.guaranteed) == ("by_eye", False) and "by eye" in moved.finding
    assert (
        moved.counts["bad_passed"] == ((values(scores) >= 0.4) & ~labels["label"].to_numpy()).sum()
    )
    assert moved.metrics == ek.calibrate(scores, labels, threshold=0.4).metrics


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_false_pass": 10}, "0.1 for 10%"),
        ({"min_precision": 1.0}, "below 1"),
        ({"costs": {"fp": 1}}, "false_pass"),
        ({"costs": (1, 2), "min_precision": 0.9}, "can't be used together"),
        ({"seed": -1}, "`seed`"),
        ({"threshold": 4}, "from 0 to 1"),
        ({"baseline": True}, "either `labels`"),
        ({"labels": None}, "either `labels`"),
        ({"labels": None, "baseline": "v9"}, "name of a variant"),
        ({"labels": labels_of([True] * 20)}, "one class only"),
        ({"scorer": "s7"}, "No scorer is named"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message):
    scores, labels = sample(20)
    with pytest.raises(ek.EvalkitError, match=message):
        ek.calibrate(scores, **{"labels": labels, **arguments})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.lists(
        st.tuples(st.none() | st.sampled_from([0, 0.5, 1]) | st.floats(0, 1), st.booleans()),
        max_size=40,
    ),
    st.sampled_from(
        [
            {},
            {"max_false_pass": 0.5},
            {"max_false_fail": 0.5},
            {"min_precision": 0.5},
            {"costs": (9, 1)},
        ]
    ),
    st.booleans(),
)
def test_any_scores_give_a_finding_and_counts_that_apply_reproduces(rows, target, higher):
    score, good = zip(*rows, (None, True), (0.5, False), strict=True)
    scores, labels = scores_of(score, higher_is_better=higher), labels_of(good)
    cut = ek.calibrate(scores, labels, **target)
    assert "nan" not in cut.finding and (cut.threshold is None) == (
        cut.outcome not in ("found", "nothing_passes")
    )
    assert ek.compare_scorers(scores, labels).finding
    if cut.threshold is not None:
        assert 0 <= cut.threshold <= 1 or cut.outcome == "nothing_passes"
        assert (
            cut.apply(scores)["passed"].sum()
            == cut.counts["good_passed"] + cut.counts["bad_passed"]
        )
