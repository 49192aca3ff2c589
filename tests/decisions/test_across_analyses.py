"""What holds from one analysis to the next: the same options, and no advice that misleads."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import evalkit as ek
from benchmarks.simulations.worlds import judged, scores_of, two_variants
from evalkit import gates

PAIR = {"baseline": "v1", "candidate": "v2"}
rng = np.random.default_rng(0)
TRUTH = rng.random((2, 100)) < 0.7
SCORES = pl.concat(
    two_variants(*judged(rng, TRUTH), scorer=name, cost_usd=0.01, status="ok")
    for name in ("judge", "rule")
)
LABELS = SCORES.filter(scorer="judge").select("trace_id", label=TRUTH.ravel())
JUDGE_ON_V2 = (pl.col("scorer") == "judge") & (pl.col("variant") == "v2")


def unscored(status, where=True):
    return SCORES.with_columns(status=pl.when(where).then(pl.lit(status)).otherwise("status"))


def with_step():
    planning = SCORES.with_columns(pl.col("trace_id") + "/plan", step=pl.lit("plan"))
    return pl.concat([SCORES, planning], how="diagonal")


def test_a_cap_on_the_share_cleared_is_not_taken_for_a_cap_on_bad_answers():
    toxic = scores_of([0.9] * 200, higher_is_better=False)
    with pytest.raises(ek.ArgumentError, match=r"at_least=0\.95"):
        ek.gate(toxic, gates.share_cleared("score", threshold=0.5, at_most=0.05))


@pytest.mark.parametrize("status", ["skipped", "error", None])
def test_a_pass_rate_rule_needs_every_scorer_that_it_names(status):
    scores = unscored(status, JUDGE_ON_V2) if status else SCORES.filter(~JUDGE_ON_V2)
    rule = gates.pass_rate(LABELS, at_least=0.3, scorers=["judge", "rule"])
    assert ek.gate(scores, rule).table["verdict"].to_list() == ["pass", "inconclusive"]


def test_a_pass_rate_rule_is_about_whole_runs():
    assert ek.gate(with_step(), gates.pass_rate(LABELS, at_least=0.3)).verdict == "pass"
    assert not ek.gate(with_step(), gates.pass_rate(LABELS, at_least=0.3, step="plan"))


def test_a_threshold_from_one_step_is_not_applied_to_whole_runs():
    labels = LABELS.with_columns(pl.col("trace_id") + "/plan")
    cut = ek.calibrate(with_step(), labels, scorer="judge", step="plan")
    rules = [
        gates.share_cleared(cut, at_least=0.1),
        gates.no_regression(cut, **PAIR, margin=0.5),
        gates.every(cut),
    ]
    assert set(ek.gate(SCORES, rules).table["verdict"]) == {"inconclusive"}
    assert set(ek.gate(with_step(), rules).table["step"]) == {"plan"}


def test_a_candidate_with_no_scores_is_not_told_to_add_samples():
    found = ek.gate(unscored("error", JUDGE_ON_V2), gates.no_regression("judge", **PAIR))
    assert found.verdict == "inconclusive" and "nothing was scored (100 error)" in found.finding


def test_labels_on_one_variant_give_no_pooled_rate():
    with pytest.raises(ek.DataError, match="no label is on 'v2'"):
        ek.pass_rate(SCORES, LABELS.head(100), by=[], drawn="random")
    assert ek.pass_rate(SCORES, LABELS[::2], by=[])["low"].item() > 0


def test_variants_and_steps_that_are_numbers():
    scores = SCORES.with_columns(pl.col("variant").str.slice(1).cast(int), step=1)
    assert ek.gate(scores, gates.mean("judge", at_least=0.1, variant=2, step=1))
    assert ek.gate(scores, gates.pass_rate(LABELS, at_least=0.1, variant=2, step=1))
    assert ek.calibrate(scores, scorer="judge", baseline=1, step=1).step == "1"
    assert set(ek.explore(scores, variant=2).selection["variant"]) == {"2"}


@pytest.mark.parametrize(
    "call",
    [
        lambda: ek.summarize(SCORES, by=3),
        lambda: ek.slices(SCORES, by=3),
        lambda: ek.pass_rate(SCORES, LABELS, seed=-1),
        lambda: ek.pass_rate(SCORES.with_columns(label=pl.lit("a")), LABELS, by="label"),
        lambda: ek.drift(SCORES, every="0d"),
    ],
)
def test_bad_arguments_are_named(call):
    with pytest.raises(ek.ArgumentError, match=r"`(by|seed|every)`"):
        call()


@pytest.mark.parametrize("analysis", [ek.compare_scorers, ek.audit])
def test_one_threshold_serves_every_scorer(analysis):
    each = analysis(SCORES, LABELS, thresholds={"judge": 0.75, "rule": 0.75}).table
    assert analysis(SCORES, LABELS, thresholds=np.float32(0.75)).table.equals(each)
    assert not analysis(SCORES, LABELS).table.equals(each)


def test_the_frame_that_was_scored_serves_as_traces_though_it_has_no_ids():
    traces = pd.DataFrame({"output": [f"答案 {'x' * i}" for i in range(30)], "expected": "答案 x"})
    scores = ek.score(traces, [ek.scorers.exact_match(), ek.scorers.token_f1()])
    worst = ek.gate(scores, gates.every("exact_match"), traces=traces).worst
    assert worst["output"].str.startswith("答案").all() and len(worst) == 5
    disputed = ek.compare_scorers(scores).disagreements(traces=traces)
    assert disputed["output"].notna().all() and len(disputed)
    checks = ek.audit(scores, traces=traces).table
    assert set(checks[checks["check"] == "length_bias"]["n"]) == {30}


def test_findings_blame_missing_scores_and_not_the_labels():
    assert "No labelled trace has a score" in ek.compare_scorers(unscored("error"), LABELS).finding
    assert "no scored sample to compare" in ek.compare_runs(unscored("error"), **PAIR).finding
    assert ek.pareto(unscored("error"), scorer="judge").finding.startswith("No variant")
    with pytest.raises(ek.DataError, match="every row is skipped"):
        ek.calibrate(unscored("skipped"), LABELS, scorer="judge")


def test_what_has_no_scores_does_not_drop_out_unseen():
    for scores in (SCORES.filter(~JUDGE_ON_V2), unscored("skipped", JUDGE_ON_V2)):
        assert "'v2' can't compete" in ek.pareto(scores, scorer="judge").finding
        statuses = dict(ek.drift(scores, baseline="v1").table["scorer", "status"].iter_rows())
        assert statuses == {"rule": "steady", "judge": "waiting"}


def test_an_audit_of_a_few_traces_clears_nobody():
    assert "score more" in ek.audit(SCORES.head(3)).finding


def test_an_unreadable_price_is_unknown():
    scores = SCORES.with_columns(kind=pl.lit("judge"), judge_cost_usd=pl.lit("n/a"))
    assert ek.compare_scorers(scores, LABELS).ranking["cost_per_1k_usd"].is_null().all()


def test_an_audit_counts_failed_runs_as_such():
    found = ek.audit(SCORES.with_columns(run_failed=pl.col("sample_id") == "s0"), LABELS)
    notes = " ".join(found.notes)
    assert "2 failed runs" in notes and "matching no scored trace" not in notes
    assert set(found.table.filter(check="leniency")["n"]) == {198}


def test_an_audit_admits_a_liking_for_length_that_is_too_slight_to_flag():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 100, 2000)
    scores = scores_of(0.9 * rng.random(2000) + lengths / 1100, output=["x" * n for n in lengths])
    row = ek.audit(scores).table.filter(check="length_bias").row(0, named=True)
    assert row["low"] > 0 and not row["flagged"] and "slight liking for longer" in row["detail"]
