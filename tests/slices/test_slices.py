import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

import evalkit as ek
from evalkit.stats.contrasts import against_the_rest
from evalkit.stats.multiplicity import holm
from tests.widgets.examples import evaluation

TRACES, SCORES, LABELS = evaluation(600)


def scored(values, **columns):
    ids = [f"t{i}" for i in range(len(values))]
    return pl.DataFrame({"trace_id": ids, "scorer": "s", "score": values, **columns})


def test_it_finds_the_weak_topic_and_no_other():
    result = ek.slices(SCORES, scorer="faithfulness")
    assert result.weak.select("variant", "column", "slice").sort("variant").rows() == [
        ("v1", "topic", "baggage"),
        ("v2", "topic", "baggage"),
    ]
    assert "2 of 8 slices are weak" in result.finding and "error rows left out" in result.finding


def test_means_intervals_and_error_bounds_are_those_of_summarize():
    ours = ek.slices(SCORES, by="topic").table.sort("scorer", "variant", "slice")
    theirs = ek.summarize(SCORES, by="topic").sort("scorer", "variant", "topic")
    for column in ("mean", "low", "high", "n_samples", "n_error", "mean_min", "mean_max"):
        assert ours[column].to_list() == pytest.approx(theirs[column].to_list())


def test_the_statistic_is_a_clustered_regressions_on_many_samples():
    rng = np.random.default_rng(0)
    samples = rng.integers(0, 1000, 4000)
    inside = rng.random(4000) < rng.beta(1, 2, 1000)[samples]
    values = rng.beta(2, 2, 1000)[samples] * 0.5 + rng.random(4000) * np.where(inside, 0.45, 0.2)
    rows = np.flatnonzero(inside)
    found = against_the_rest(values, samples, rows, np.zeros(len(rows), int), 1)
    fit = OLS(values, np.c_[np.ones(4000), inside]).fit(
        cov_type="cluster", cov_kwds={"groups": samples, "use_correction": False}
    )
    assert found.mean[0] - found.rest[0] == pytest.approx(fit.params[1])
    assert 0.85 * fit.tvalues[1] < found.t[0] <= fit.tvalues[1]


def test_p_values_are_welchs_corrected_by_holm():
    rng = np.random.default_rng(1)
    group = np.arange(3000) % 3
    values = rng.uniform(0.1, 0.9, 3000) - 0.025 * (group == 0)
    raw = [
        stats.ttest_ind(values[group == g], values[group != g], equal_var=False, alternative="less")
        for g in range(3)
    ]
    table = ek.slices(scored(values, group=group), by="group").table.sort("slice")
    expected = multipletests([test.pvalue for test in raw], method="holm")[1]
    assert table["p_value"].to_list() == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("rate", [0.05, 0.7, 0.95])
@pytest.mark.parametrize(("size", "trials"), [(50, 1), (10, 5), (5, 1)])
def test_twenty_null_slices_rarely_raise_an_alarm(rate, size, trials):
    rng = np.random.default_rng(2)
    samples = np.repeat(np.arange(20 * size), trials)
    alarms = 0
    for _ in range(400):
        values = rng.random(len(samples)) < rng.beta(rate, 1 - rate, 20 * size)[samples]
        found = against_the_rest(
            1.0 * values, samples, np.arange(len(samples)), samples // size, 20
        )
        alarms += holm(stats.t.cdf(found.t, found.freedom)).min() <= 0.05
    assert alarms <= stats.binom.ppf(0.99, 400, 0.05)


def test_repeating_a_sample_adds_no_evidence():
    once = SCORES.filter(scorer="exact_match", variant="v1")
    often = pl.concat(once.with_columns(pl.col("trace_id") + f"-{i}") for i in range(5))
    p_values = [ek.slices(frame).table["p_value"].to_list() for frame in (once, often)]
    assert p_values[0] == pytest.approx(p_values[1])


def test_where_lower_is_better_high_scores_are_the_weak_ones():
    ours = SCORES.filter(scorer="exact_match")
    flipped = ours.with_columns(score=1 - pl.col("score"), higher_is_better=False)
    assert ek.slices(flipped).weak["slice"].unique().to_list() == ["baggage"]


def test_agreement_shows_where_a_scorer_is_wrong():
    truth = np.arange(400) % 3 > 0
    language = np.where(np.arange(400) < 100, "zh", "en")
    scores = scored(np.where(language == "zh", 0.2, np.where(truth, 0.8, 0.2)), language=language)
    labels = scores.select("trace_id", label=truth)
    result = ek.slices(scores, labels)
    assert result.weak.select("slice", "mean", "rest").rows() == [("zh", pytest.approx(0.34), 1)]
    assert ek.slices(scores, labels, thresholds=0.1).weak.is_empty()
    cut = ek.calibrate(scores, labels, threshold=0.1)
    assert ek.slices(scores, labels, thresholds=cut).weak.is_empty()
    with pytest.raises(ek.ArgumentError, match="No scorer is named 'x'"):
        ek.slices(scores, labels, thresholds={"x": 0.1})


def test_for_agreement_an_error_row_is_a_fail():
    scores = scored([None, None, 1.0, 0.0], group=["a", "b", "a", "b"])
    table = ek.slices(scores, scores.select("trace_id", label=np.array([1, 0, 1, 0]) > 0)).table
    assert table.select("slice", "mean", "n_error").rows() == [("a", 0.5, 1), ("b", 1, 1)]


def test_numbers_lists_and_gaps():
    scores = scored([1.0] * 41, size=[*range(1, 41), None], tags=[["a", "b", "a"]] * 40 + [[]])
    table = ek.slices(scores, by=["size", "tags"]).table.sort("column", "slice")
    assert table.select("slice", "n_rows").rows() == [
        ("(none)", 1),
        *((name, 10) for name in ("1 to 10", "11 to 20", "21 to 30", "31 to 40")),
        *(("(none)", 1), ("a", 40), ("b", 40)),
    ]
    assert not table["weak"].any()


def test_traces_bring_their_columns_tools_and_lengths():
    table = ek.slices(SCORES.drop("topic").to_pandas(), traces=TRACES.to_pandas()).table
    assert isinstance(table, pd.DataFrame)
    assert set(table["column"]) == {"topic", "tool", "input length", "output length"}


def test_the_plot_marks_the_weak_slices():
    result = ek.slices(SCORES, scorer="exact_match")
    ax = result.plot(most=5)
    assert list(ax.lines[0].get_xdata()) == result.weak["mean"].to_list()
    assert len(ax.get_yticklabels()) == 5 and "baggage" in ax.get_yticklabels()[0].get_text()
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to slice by"),
        ({"by": "topic"}, "no column 'topic'.*keep="),
        ({"by": "tool_calls", "traces": TRACES}, "holds records"),
        ({"traces": TRACES.with_columns(pl.col("trace_id") + "x")}, "traces that were scored"),
        ({"by": "variant", "thresholds": 0.5}, "Pass `labels`"),
    ],
)
def test_bad_arguments_name_the_way_out(options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.slices(SCORES.drop("topic"), **options)
