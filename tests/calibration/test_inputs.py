import io

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit.analysis import inputs
from evalkit.analysis.arrays import codes_of
from evalkit.analysis.labelled import join_labels
from evalkit.frames.schemas import SCORES
from tests.calibration.frames import labels_of, sample, scores_of, values


def joined(scores, labels, **options):
    return join_labels(inputs.check_scores(scores), labels, **options)


def test_optional_columns_are_filled_and_a_missing_score_is_an_error():
    frame = inputs.check_scores(scores_of([0.9, None, float("nan")]))
    assert {name: frame.schema[name] for name in SCORES} == dict(SCORES)
    assert frame["status"].to_list() == ["ok", "error", "error"]
    assert frame["score"].to_list() == [0.9, None, None]
    assert frame["sample_id"].equals(frame["trace_id"], check_names=False)


def test_only_ok_rows_keep_a_score():
    frame = inputs.check_scores(scores_of([0.0, 0.0, 1.0], status=["error", "skipped", "ok"]))
    assert frame["score"].to_list() == [None, None, 1.0]


def test_csv_and_pandas_round_trips_lose_nothing():
    traces = pl.DataFrame({"output": ["a", "b"], "expected": ["a", None], "trial": [1, None]})
    traces = traces.with_columns(started_at=pl.datetime(2026, 1, 2, time_zone="UTC"))
    frame = inputs.check_scores(ek.score(traces, [ek.scorers.exact_match()])).select(SCORES.names())
    for copy in (
        pl.read_csv(io.StringIO(frame.write_csv()), infer_schema=False),
        frame.to_pandas(),
    ):
        assert_frame_equal(inputs.check_scores(copy), frame)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (scores_of([1.0]).drop("score"), "no column 'score'"),
        (scores_of([1.0]).clear(), "no rows"),
        (scores_of([1.0, 7.0]), "7, outside 0 to 1.*scale="),
        (scores_of([1.0]).with_columns(score=pl.lit("good")), "Column 'score'.*read_scores"),
        (scores_of([1.0], status="fine"), "'fine'"),
        (scores_of([1.0, 0.0], version=["a", "b"]), "2 versions of scorer 'judge'"),
        (scores_of([1.0, 0.0], higher_is_better=[True, False]), "both true and false"),
        (pl.concat([scores_of([1.0])] * 2), "more than one row for trace 't00000'"),
        (scores_of([1.0]).with_columns(trace_id=None), "'trace_id'.*empty"),
    ],
)
def test_bad_scores_are_refused_by_cause(scores, message):
    with pytest.raises(ek.DataError, match=message):
        inputs.check_scores(scores)


def test_scorers_are_picked_by_name_or_object():
    rule = ek.scorers.exact_match()
    frame = ek.score(
        pl.DataFrame({"output": ["a"], "expected": ["a"]}), [rule, ek.scorers.token_f1()]
    )
    assert inputs.pick_scorer(frame, rule) == inputs.pick_scorer(frame, "exact_match")
    with pytest.raises(ek.ArgumentError, match="Did you mean 'token_f1'"):
        inputs.pick_scorer(frame, "tokenf1")
    with pytest.raises(ek.ArgumentError, match="Name one scorer"):
        inputs.pick_scorer(frame)
    with pytest.raises(ek.DataError, match="version"):
        inputs.pick_scorer(frame, ek.scorers.exact_match(normalize="squad"))


def test_steps_never_mix_with_whole_runs():
    frame = inputs.check_scores(
        scores_of([1.0] * 3, step=[None, "plan", "act"], variant=list("aab"))
    )
    assert inputs.split_columns(frame) == ["variant", "step"]
    assert inputs.split_columns(frame, []) == ["step"]
    assert inputs.one_step(frame)["step"].to_list() == [None]
    assert inputs.one_step(frame, "act")["step"].to_list() == ["act"]
    with pytest.raises(ek.ArgumentError, match="'plan', 'act'"):
        inputs.one_step(frame[1:])


@pytest.mark.parametrize("together", [True, False])
def test_long_id_columns_get_one_dense_code_each(together):
    numbers = np.repeat(np.arange(30_000), 2) if together else np.tile(np.arange(30_000), 2)
    codes = codes_of(pl.Series(numbers).cast(pl.String))
    assert len(set(zip(numbers, codes, strict=True))) == codes.max() + 1 == 30_000


def test_raters_reduce_to_a_majority_and_ties_are_counted():
    votes = {"t00000": [True, True, False], "t00001": [True, False], "t00002": [False], "x": [True]}
    labels = pl.DataFrame({"trace_id": list(votes), "label": list(votes.values())}).explode("label")
    found = joined(scores_of([0.5] * 4), labels)
    assert found.rows["label"].to_list() == [True, None, False, None]
    assert (found.n_labels, found.n_ties, found.n_unmatched) == (2, 1, 1)
    assert "1 with tied raters" in found.notes[-1]


def test_labels_join_on_sample_when_each_picks_one_trace(tmp_path):
    scores = scores_of([0.5] * 4, sample_id=["1", "2"] * 2, variant=list("aabb"))
    (file := tmp_path / "labels.csv").write_text(
        "id,variant,label\n2,a,pass\n1,b,不通过\n9,a,pass\n"
    )
    found = joined(scores, file)
    assert found.rows["label"].to_list() == [None, True, False, None]
    assert found.n_unmatched == 1
    with pytest.raises(ek.DataError, match="fits more than one trace"):
        joined(scores, pl.DataFrame({"id": [1], "label": [True]}))


def test_a_widget_will_do_as_labels():
    class Widget:
        frame = labels_of([True, False]).to_pandas()

    assert joined(scores_of([0.5, 0.5]), Widget()).n_labels == 2


def test_picked_labels_never_enter_an_estimate():
    found = joined(scores_of([0.5] * 2), labels_of([True, False], drawn=["picked", "random"]))
    assert (found.rows["label"].to_list(), found.n_picked) == ([None, False], 1)
    with pytest.raises(ek.DataError, match="2 were picked"):
        joined(scores_of([0.5] * 2), labels_of([True, False]), drawn="picked")


def test_labels_that_match_no_trace_show_ids_from_both_sides():
    with pytest.raises(ek.DataError, match=r"No label matches.*'run-1'.*'t00000'"):
        joined(scores_of([0.5]), pl.DataFrame({"trace_id": ["run-1"], "label": [True]}))


def test_ratings_need_pass_when():
    with pytest.raises(ek.DataError, match="pass_when"):
        joined(scores_of([0.5] * 2), labels_of([2, 5]))
    assert joined(scores_of([0.5] * 2), labels_of([2, 5]), pass_when=">=4").n_labels == 2


@pytest.mark.parametrize(
    "where", [lambda x: x < 0.3, lambda x: abs(x - 0.6) < 0.15, lambda x: abs(x - 0.5) > 0.45]
)
def test_labels_on_unusual_scores_are_noticed(where):
    scores, labels = sample(2000)
    chosen = labels.filter(where(values(scores))).head(80)
    assert joined(scores, chosen).looks_picked()
    assert joined(
        scores, chosen.with_columns(drawn=pl.lit("random"), probability=0.5)
    ).looks_picked()
    assert not joined(scores, chosen, drawn="random").looks_picked()
    assert not joined(scores, ek.read_labels(chosen, drawn="random")).looks_picked()


def test_random_labels_of_whole_samples_are_not_suspected():
    draws = (sample(300, seed, trials=5, strengths=(2, 1)) for seed in range(30))
    assert not any(joined(scores, labels.head(150)).looks_picked() for scores, labels in draws)
