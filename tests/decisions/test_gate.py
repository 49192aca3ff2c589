import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from benchmarks.simulations.worlds import scores_of, two_variants
from evalkit import gates
from tests.decisions.test_rates import world

NAN = np.nan


def verdict(scores, rule):
    return ek.gate(scores, [rule]).verdict


def steady(scorer="score", **options):
    return gates.no_regression(scorer, baseline="v1", candidate="v2", **options)


@pytest.mark.parametrize(
    ("values", "exact", "expected"),
    [
        ([1] * 190 + [0] * 10, False, "pass"),
        ([1] * 9 + [0], False, "inconclusive"),
        ([1] * 50 + [0] * 50, False, "fail"),
        ([1] * 100 + [NAN] * 30, False, "inconclusive"),
        ([1] * 100 + [NAN] * 2, False, "pass"),
        ([0.7, 0.9, 0.8, 0.7, 0.9, 0.8], True, "pass"),
        ([1, 1, 1, 0], True, "fail"),
        ([1, 1, 1, NAN], True, "inconclusive"),
        ([0, 0, 1, NAN], True, "fail"),
    ],
)
def test_mean_in_both_directions(values, exact, expected):
    assert verdict(scores_of(values), gates.mean("score", at_least=0.8, exact=exact)) == expected
    flipped = scores_of(1 - np.array(values), higher_is_better=False)
    assert verdict(flipped, gates.mean("score", at_most=0.2, exact=exact)) == expected


def test_repeats_of_a_few_cases_are_not_enough():
    assert verdict(scores_of(np.ones((4, 50))), gates.mean("score", at_least=0.8)) == "inconclusive"


@pytest.mark.parametrize("rule", [gates.mean, gates.every])
def test_a_bound_against_the_scorers_direction_is_refused(rule):
    with pytest.raises(ek.ArgumentError, match="at_most="):
        ek.gate(scores_of([1], higher_is_better=False), rule("score", at_least=0.9))


def test_every():
    assert verdict(scores_of([1, 1]), gates.every("score")) == "pass"
    assert verdict(scores_of([1, 0.9]), gates.every("score")) == "fail"
    assert verdict(scores_of([1, 0.9]), gates.every("score", at_least=0.9)) == "pass"
    assert verdict(scores_of([1, NAN]), gates.every("score")) == "inconclusive"
    assert verdict(scores_of([0, 0], higher_is_better=False), gates.every("score")) == "pass"


ALL_RULES = [
    gates.mean("score", at_least=0.3),
    gates.mean("score", at_least=0.6, exact=True),
    gates.every("score", at_least=0.5),
    gates.share_cleared("score", threshold=0.5, at_least=0.5),
    steady(margin=0.4),
    steady(margin=0.1, exact=True),
    steady(margin=0.4, paired=False),
]


@pytest.mark.parametrize(
    "scores",
    [
        two_variants([NAN] * 40, [NAN] * 40, status="skipped"),
        two_variants([NAN] * 40, [NAN] * 40),
        two_variants([1] * 40, [1] * 40, scorer="scroe"),
        pl.concat(
            [scores_of([1] * 40, variant="v1"), scores_of([1] * 40, variant="v2", scorer="other")]
        ),
    ],
)
def test_a_missing_or_unscored_scorer_never_passes(scores):
    labels = scores.select("trace_id", label=True)
    for rule in [*ALL_RULES, gates.pass_rate(labels, at_least=0.1, scorers="score")]:
        assert verdict(scores, rule) == "inconclusive", rule


@given(
    st.lists(st.sampled_from([1, 1, 1, 0.5, 0, NAN]), min_size=24, max_size=24),
    st.sampled_from(ALL_RULES),
)
def test_a_pass_survives_the_errors_turning_out_worst(values, rule):
    before = np.ones(24) * 0.75
    if verdict(two_variants(before, values), rule) == "pass":
        assert verdict(two_variants(before, np.nan_to_num(values)), rule) == "pass"


def test_each_variant_and_step_must_pass_unless_one_is_named():
    scores = two_variants([0, NAN], [1, NAN], step=["plan", "act"], status=["ok", "skipped"])
    result = ek.gate(scores, gates.every("score"))
    assert result.table.select("variant", "step", "verdict").rows() == [
        ("v1", "plan", "fail"),
        ("v2", "plan", "pass"),
    ]
    assert verdict(scores, gates.every("score", variant="v2")) == "pass"
    assert verdict(scores, gates.every("score", variant="v3")) == "inconclusive"
    assert verdict(scores, gates.every("score", variant="v2", step="act")) == "inconclusive"


@pytest.mark.parametrize(
    ("before", "after", "options", "expected"),
    [
        ([1] * 200, [1] * 200, {}, "pass"),
        ([1] * 25, [1] * 25, {}, "inconclusive"),
        ([1] * 10, [1] * 10, {"margin": 0.9}, "inconclusive"),
        ([1] * 200, [0] * 40 + [1] * 160, {}, "fail"),
        ([1] * 200, [0] * 40 + [1] * 160, {"paired": False}, "fail"),
        ([1] * 200, [NAN] * 40 + [1] * 160, {}, "inconclusive"),
        ([NAN] * 40 + [1] * 160, [0] * 40 + [1] * 160, {}, "inconclusive"),
        ([1, 0, 1], [1, 0, 1], {"exact": True}, "pass"),
        ([1, 0, 1], [1, 0, 0], {"exact": True}, "fail"),
        ([1, 0, 1], [1, 0], {"exact": True}, "inconclusive"),
    ],
)
def test_no_regression_in_both_directions(before, after, options, expected):
    assert verdict(two_variants(before, after), steady(**options)) == expected
    flipped = two_variants(1 - np.array(before), 1 - np.array(after), higher_is_better=False)
    assert verdict(flipped, steady(**options)) == expected


def test_rules_take_a_calibration_and_refuse_a_stale_one():
    pilot = scores_of([0.9, 0.1] * 20, version="one")
    cut = ek.calibrate(pilot, pilot.select("trace_id", label=pl.col("score") > 0.5), scorer="score")
    scores = two_variants([1.0] * 200, [0.9] * 200, version="one")
    assert verdict(scores, steady()) == "fail"
    for rule in (steady(cut), gates.every(cut), gates.share_cleared(cut, at_least=0.9)):
        assert verdict(scores, rule) == "pass"
        with pytest.raises(ek.EvalkitError, match="version"):
            ek.gate(scores.with_columns(version=pl.lit("two")), rule)


def test_pass_rate_goes_by_the_labels_and_not_the_judge():
    scores, labels, _ = world(rate=0.6)
    lenient = scores.with_columns(pl.col("score") ** 0.1)
    assert verdict(lenient, gates.mean("score", at_least=0.8)) == "pass"
    assert verdict(lenient, gates.pass_rate(labels, at_least=0.8)) == "fail"
    with_errors = lenient.with_columns(pl.col("score").replace(1, None))
    assert verdict(with_errors, gates.pass_rate(labels, at_least=0.4)) == "pass"
    assert verdict(lenient, gates.pass_rate(labels.head(10), at_least=0.1)) == "inconclusive"


def test_check_shows_the_worst_traces():
    scores = scores_of([1, 0.4, 0.1, NAN], reason=["fine", "vague", "日期错误", "timed out"])
    traces = scores.select("trace_id", input=pl.lit("何时起飞？"), output="reason")
    rules = [gates.mean("score", at_least=0.1, exact=True), gates.every("score")]
    result = ek.gate(scores.to_pandas(), rules, traces=traces)
    assert not result
    assert result.worst["trace_id"].tolist() == ["t-2", "t-1", "t-3"]
    with pytest.raises(
        AssertionError, match=r"(?s)FAIL every\(score\).*t-2.*日期错误.*何时起飞.*timed out"
    ):
        result.check()
    assert ek.gate(scores, rules[0]).check() is None


def test_one_bad_case_does_not_crowd_out_the_others_or_the_errors():
    values = np.array([[0] * 9, [0.5] * 9, [NAN] * 9])
    result = ek.gate(scores_of(values), gates.every("score"))
    assert result.worst["sample_id"].to_list() == ["s0", "s1", "s2"]


def test_a_regression_shows_the_samples_that_fell_and_not_those_always_bad():
    result = ek.gate(two_variants([0, 1, 1], [0, 0.6, 0.2]), steady(exact=True))
    assert result.worst["trace_id"].to_list() == ["v2-2", "v2-1"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: gates.mean("score"),
        lambda: gates.mean("score", at_least=80),
        lambda: gates.mean("score", at_least=NAN),
        lambda: gates.mean("score", at_least=0.9, at_most=0.1),
        lambda: gates.mean(0.8, at_least=0.8),
        lambda: steady(margin=-0.05),
        lambda: ek.gate(scores_of([1]), []),
        lambda: ek.gate(scores_of([1]), [gates.every]),
        lambda: ek.gate(scores_of([0.5]), gates.share_cleared("score", at_least=0.5)),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(mistake):
    with pytest.raises(ek.ArgumentError):
        mistake()
