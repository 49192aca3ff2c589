import itertools
import json
from collections import defaultdict

import numpy as np
import polars as pl
import pytest

import evalkit as ek
from tests.calibration.frames import ids, labels_of, scores_of

RNG = np.random.default_rng(0)
GOOD = RNG.random(400) < 0.6
LENGTHS = RNG.integers(1, 100, 400) + 60 * GOOD
TRACES = pl.DataFrame({"trace_id": ids(400), "output": ["好" * length for length in LENGTHS]})
FAIR = 0.1 + 0.6 * GOOD + RNG.random(400) / 5


def flags(result):
    return result.table.filter("flagged")["check"].to_list()


def audited(score, **columns):
    return ek.audit(scores_of(list(score), **columns), labels_of(GOOD), traces=TRACES)


def test_a_fair_judge_is_cleared_although_good_answers_are_longer():
    result = audited(FAIR)
    assert flags(result) == []
    assert (
        result.finding
        == "No fault was found in judge, though not every check could run (self agreement)."
    )
    assert "labels would tell" in ek.audit(scores_of(FAIR), traces=TRACES).finding


def test_leniency_obeys_direction():
    lenient = np.where(np.arange(400) % 2, FAIR, 0.9)
    for result in (audited(lenient), audited(1 - lenient, higher_is_better=False)):
        assert "judge is lenient" in result.finding
        assert result.table["value"][0] == pytest.approx((lenient >= 0.5).mean() - GOOD.mean())
    assert (
        "is harsh" in ek.audit(scores_of(FAIR), labels_of(GOOD), thresholds={"judge": 0.8}).finding
    )


def test_length_bias():
    result = audited(FAIR / 2 + LENGTHS / 800 + 0.1)
    assert "length_bias" in flags(result) and "favours longer answers" in result.finding


def test_bunching_is_a_fault_only_if_bad_traces_share_the_score():
    assert "bunching" in flags(audited(np.where(np.arange(400) % 20, 0.8, FAIR)))
    rarely_bad = np.arange(400) % 20 > 0
    assert flags(ek.audit(scores_of(rarely_bad * 1.0), labels_of(rarely_bad))) == []


def test_failure_rate_leaves_out_skipped_rows_and_crashed_runs():
    status = ["error"] * 30 + ["skipped"] * 50 + ["ok"] * 320
    result = audited(FAIR, status=status, run_failed=np.arange(400) >= 350)
    assert result.finding == "judge failed to score 30 of 300 traces."


def test_a_judge_that_alternates_disagrees_with_itself():
    verdicts = defaultdict(lambda: itertools.cycle(["no", "yes"]))
    model = ek.Model(
        lambda prompt: json.dumps({"verdict": next(verdicts[str(prompt)]), "reason": "."}),
        concurrency=1,
    )
    traces = ek.read_traces([{"input": f"q{index}", "output": "a"} for index in range(5)])
    scores = ek.score(
        traces, [ek.scorers.llm_judge(model, "Right?", repeats=2), ek.checks.includes("a")]
    )
    result = ek.audit(scores.to_pandas())
    assert set(result.table["scorer"]) == {"llm_judge"}
    assert "changes its verdict between repeats on 100%" in result.finding


def test_traces_from_another_run_are_refused():
    with pytest.raises(ek.DataError, match="traces that were scored"):
        ek.audit(scores_of(FAIR), traces=TRACES.with_columns(trace_id=pl.col("trace_id") + "x"))
