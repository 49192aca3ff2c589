"""`cascade` and `fit_composite`, and the scorers that they return."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

import evalkit as ek
from tests.calibration.frames import sample, values


def traces_of(n, seed=0, **settings):
    scores, labels = sample(n, seed, **settings)
    return scores.pivot("scorer", index="trace_id", values="score").with_columns(
        output=pl.lit("x")
    ), labels


def column(name, down=False):
    return ek.scorer(
        1 - pl.col(name) if down else pl.col(name), name=name, higher_is_better=not down
    )


def test_cascade_cuts_follow_the_order_statistics():
    scores, _ = sample(2000, strengths=(3, 3))
    rule, passed = values(scores, "s0"), values(scores, "s1") >= 0.5
    spared = int(binom.ppf(0.025, 2000, 0.01)) - 1
    found = ek.cascade(scores, rule="s0", judge="s1")
    assert ((rule >= found.pass_at) == (rule > np.sort(rule[~passed])[-spared - 1])).all()
    assert ((rule <= found.fail_at) == (rule < np.sort(rule[passed])[spared])).all()
    assert found.saved == pytest.approx(np.mean((rule >= found.pass_at) | (rule <= found.fail_at)))
    with pytest.raises(ek.ArgumentError, match="not their names"):
        _ = found.scorer


@pytest.mark.parametrize(
    ("rule_down", "judge_down"), [(False, False), (True, False), (False, True)]
)
def test_the_cascade_scorer_saves_the_calls_that_it_promised(rule_down, judge_down):
    asked = []

    @ek.scorer(kind="judge", higher_is_better=not judge_down)
    def judge(s1):
        asked.append(s1)
        return 1 - s1 if judge_down else s1

    rule, sampled = column("s0", rule_down), judge.sample(0.5)
    traces, _ = traces_of(3000, strengths=(4, 4))
    found = ek.cascade(ek.score(traces, [rule, sampled]), rule=rule, judge=sampled)
    fresh, _ = traces_of(3000, 1, strengths=(4, 4))
    asked.clear()
    scored = ek.score(fresh, [found.scorer])
    assert found.saved > 0.4 and 1 - len(asked) / 3000 == pytest.approx(found.saved, abs=0.03)
    assert (((scored["score"] >= 0.5) != judge_down) != (fresh["s1"] >= 0.5)).mean() <= 0.02
    assert scored["reason"].str.contains("without the judge: s0 gave").sum() == 3000 - len(asked)
    assert scored["kind"][0] == "judge"


def test_a_trace_that_the_rule_skips_goes_to_the_judge_and_a_crash_fails():
    rule, judge = column("s0"), column("s1")
    found = ek.cascade(
        ek.score(traces_of(1000, strengths=(5, 5))[0], [rule, judge]), rule=rule, judge=judge
    )
    traces = pl.DataFrame(
        {"s0": [None, 1.0, 1.0], "s1": [0.3] * 3, "error": [None, None, "timeout"]}
    )
    assert ek.score(traces, [pickle.loads(pickle.dumps(found.scorer))])["score"].to_list() == [
        0.3,
        1,
        0,
    ]


def test_a_rule_that_matches_the_judge_replaces_it():
    scores, _ = sample(1000, strengths=(12, 12))
    found = ek.cascade(scores, rule="s0", judge="s1")
    assert found.saved == 1 and found.fail_at < found.pass_at and found.disagreement <= 0.02


def test_cascade_promises_nothing_on_few_samples_or_a_biased_share():
    found = ek.cascade(sample(100, strengths=(4, 4), trials=5)[0], rule="s0", judge="s1")
    assert (found.saved, found.pass_at, found.samples_needed) == (0, None, 268)
    scores, _ = sample(3000, strengths=(4, 4))
    high_only = scores.filter((pl.col("scorer") == "s0") | (pl.col("score").shift() > 0.5))
    found = ek.cascade(high_only, rule="s0", judge="s1")
    assert found.saved == 0 and "random" in found.finding


def test_a_fitted_composite_is_usable_and_does_as_well_as_it_said():
    parts = [column("s0"), column("s1", down=True), column("s2")]
    traces, labels = traces_of(1000, strengths=(1.5, 1.5, -1))
    fitted = ek.fit_composite(ek.score(traces, parts), labels, parts)
    assert fitted.weights == pytest.approx({"s0": 0.5, "s1": 0.5, "s2": 0}, abs=0.07)
    assert fitted.gain.low > 0 and "use the composite" in fitted.finding
    fresh, truth = traces_of(4000, 1, strengths=(1.5, 1.5, -1))
    auc = roc_auc_score(truth["label"], ek.score(fresh.drop("s2"), [fitted.scorer])["score"])
    assert fitted.table["auc_low"][0] < auc < fitted.table["auc_high"][0]


def test_fitting_noise_is_not_reported_as_skill():
    fits = [ek.fit_composite(*sample(60, seed, strengths=(0,) * 15)) for seed in range(8)]
    assert np.mean([fit.table["auc"][0] for fit in fits]) < 0.56
    assert "guessing" in fits[0].finding


def test_fit_composite_counts_errors_and_refuses_too_little():
    scores, labels = sample(200, strengths=(3, 0), errors=0.05)
    fitted = ek.fit_composite(scores, labels, ["s0", "s1"])
    lost = scores.filter(pl.col("score").is_null())["trace_id"].n_unique()
    assert f"{lost} labelled traces are left out" in repr(fitted)
    assert "not clearly better than s0" in fitted.finding
    with pytest.raises(ek.DataError, match="at least 5 good and 5 bad"):
        ek.fit_composite(scores, labels.head(8))
    with pytest.raises(ek.ArgumentError, match="two `scorers`"):
        ek.fit_composite(scores, labels, ["s0"])
