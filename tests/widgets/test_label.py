import json
import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evalkit as ek
from evalkit.analysis.trace_text import check_traces
from evalkit.widgets.label_queue import random_queue
from tests.widgets.examples import act, evaluation

TRACES, SCORES, LABELS = evaluation()
TRUTH = dict(LABELS.iter_rows())


def shown(view):
    return bytes.fromhex(re.search(r'data-shown="(\w*)"', view.page["html"])[1]).decode()


def label_truthfully(view, count):
    for _ in range(count):
        act(view, "pass" if TRUTH[shown(view)] else "fail")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.jsonl"


@pytest.fixture(params=["file", "store"])
def open_view(request, path):
    if request.param == "file":
        return lambda **options: ek.label(TRACES, path, **options)
    store = ek.Store(path.with_suffix(".db"))
    store.add_traces(TRACES)
    return lambda **options: ek.label(store, **options)


def test_labels_are_on_disk_at_once_with_their_draw(path):
    view = ek.label(TRACES, path, rater="mei", seed=3)
    first = shown(view)
    act(view, "fail", note=" 退款金额不对 ")
    assert ek.read_labels(path).select("trace_id", "label", "rater", "note", "drawn").rows() == [
        (first, False, "mei", "退款金额不对", "random")
    ]
    draw = json.loads(path.read_text(encoding="utf-8"))["draw"]
    assert (draw["pool_size"], draw["seed"], draw["blind"]) == (240, 3, True)


def test_a_new_widget_resumes_and_can_undo_the_old_ones_label(open_view):
    view = open_view(rater="mei")
    act(view, "pass")
    second = shown(view)
    act(view, "fail", note="rude")
    again = open_view(rater="mei")
    assert shown(again) == shown(view)
    assert 'value="rude"' in act(again, "undo")
    assert shown(again) == second and again.frame["label"].to_list() == [True]


def test_a_skip_gives_no_label_and_can_be_undone(open_view):
    view = open_view()
    first = shown(view)
    assert "1 skipped" in act(view, "skip")
    assert view.frame.is_empty() and shown(view) != first
    act(view, "undo")
    assert shown(view) == first


def test_raters_get_the_same_traces_and_never_undo_each_other(open_view):
    mei, li = open_view(rater="mei"), open_view(rater="li")
    act(mei, "pass")
    act(li, "undo")
    act(li, "fail")
    assert mei.frame["trace_id"].n_unique() == 1
    assert dict(mei.frame.select("rater", "label").rows()) == {"mei": True, "li": False}


def test_a_picked_trace_that_the_draw_reaches_is_labelled_again(open_view):
    first = shown(open_view())
    picked = open_view(pick=[first])
    assert "last trace" in act(picked, "fail")
    view = open_view()
    assert shown(view) == first
    act(view, "pass")
    assert view.frame.select("label", "drawn").rows() == [(True, "random")]
    act(view, "undo")
    assert view.frame.select("label", "drawn").rows() == [(False, "picked")]


def test_undo_among_picked_traces_spares_the_random_labels(path):
    view = ek.label(TRACES, path)
    first = shown(view)
    act(view, "pass")
    act(ek.label(TRACES, path, pick=[first, shown(view)]), "undo")
    assert view.frame["drawn"].to_list() == ["random"]


def test_picked_disagreements_leave_the_estimate_unchanged(path):
    view = ek.label(TRACES, path)
    label_truthfully(view, 40)
    before = ek.pass_rate(SCORES, view, by=[])
    selection = ek.explore(SCORES, TRACES, disagrees_with="exact_match").selection
    label_truthfully(ek.label(selection, path), 15)
    assert view.frame["drawn"].to_list() == ["random"] * 40 + ["picked"] * 15
    assert ek.pass_rate(SCORES, view, by=[])["estimate"].equals(before["estimate"])


def test_the_draw_is_uniform_whatever_the_order_of_the_rows():
    traces = check_traces(TRACES.head(20))
    firsts = [int(random_queue(traces, seed).ids[0][1:]) for seed in range(600)]
    assert stats.chisquare(np.bincount(firsts, minlength=20)).pvalue > 0.01
    assert random_queue(traces, 0).ids.equals(random_queue(traces.reverse(), 0).ids)


def test_it_counts_the_labels_that_calibrate_will_ask_for(path):
    view = ek.label(TRACES.filter(variant="v1"), path, max_false_pass=0.2)
    label_truthfully(view, 20)
    options = {"scorer": "exact_match", "max_false_pass": 0.2}
    needed = ek.calibrate(SCORES, view, **options).labels_needed
    assert view.labels_needed == needed > 0 and f"{needed} more" in view.page["html"]
    while view.labels_needed:
        label_truthfully(view, 1)
    assert view.frame["label"].not_().sum() == 14 and "Enough labels" in view.page["html"]


def test_blind_hides_scores_the_variant_and_the_users_columns(path):
    traces = TRACES.with_columns(variant=pl.lit("new-agent"), reward=pl.lit("earned-it"))
    hidden = ("faithfulness", "new-agent", "earned-it")
    blind, seeing = (ek.label(traces, path, scores=SCORES, blind=b) for b in (True, False))
    assert not any(text in str(blind.get_state()) + blind.still() for text in hidden)
    assert all(text in seeing.page["html"] for text in hidden)


def test_a_key_meant_for_the_previous_trace_labels_nothing(path):
    view = ek.label(TRACES, path)
    token = shown(view).encode().hex()
    for _ in range(2):
        act(view, "pass", shown=token)
    assert view.frame.height == 1


def test_a_failed_write_is_shown_and_the_trace_stays(tmp_path):
    view = ek.label(TRACES, tmp_path / "work" / "labels.jsonl")
    first = shown(view)
    (tmp_path / "work").write_text("a file where the folder should be")
    assert "can&#39;t be written" in act(view, "pass", fails=True)
    (tmp_path / "work").unlink()
    act(view, "pass")
    assert view.frame["trace_id"].to_list() == [first]


def test_a_file_of_something_else_is_refused_untouched(path):
    path.write_text('{"input": "a trace"}\n')
    with pytest.raises(ek.StoreError, match="file of its own"):
        ek.label(TRACES, path)
    assert path.read_text() == '{"input": "a trace"}\n'


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": None}, "where to save"),
        ({"path": "labels.csv"}, "must end in .jsonl"),
        ({"pick": ["t1", "nope"]}, "'nope'"),
        ({"rater": " "}, "must be a name"),
        ({"max_false_pass": 10}, "such as 0.1"),
    ],
)
def test_bad_arguments_name_the_way_out(path, options, message):
    with pytest.raises(ek.ArgumentError, match=message):
        ek.label(TRACES, **{"path": path, **options})


def test_labels_drawn_from_a_filtered_frame_earn_no_guarantee_on_the_whole(path):
    scores = SCORES.filter(scorer="faithfulness")
    middling = scores.drop_nulls("score").sort("score").slice(20, 110)
    view = ek.label(TRACES.join(middling, on="trace_id", how="semi"), path)
    label_truthfully(view, 55)
    assert view.frame["probability"].unique().to_list() == [0.5]
    for labels in (view, view.frame, path):
        assert ek.calibrate(scores, labels, max_false_pass=0.3).outcome == "not_random"
        with pytest.warns(ek.EvalkitWarning, match="random sample"):
            assert ek.pass_rate(scores, labels, by=[])["low"].to_list() == [None]


def test_labels_drawn_before_a_store_grew_earn_no_guarantee_on_the_whole(tmp_path):
    scores, store = SCORES.filter(scorer="faithfulness"), ek.Store(tmp_path / "runs.db")
    middling = scores.drop_nulls("score").sort("score").slice(20, 110)
    store.add_traces(TRACES.join(middling, on="trace_id", how="semi"))
    label_truthfully(view := ek.label(store), 55)
    assert store.labels()["probability"].unique().to_list() == [0.5]
    assert ek.calibrate(middling, store.labels(), max_false_pass=0.3).outcome != "not_random"
    store.add_traces(TRACES)
    for labels in (view, store.labels()):
        assert ek.calibrate(scores, labels, max_false_pass=0.3).outcome == "not_random"


def test_labels_drawn_from_all_the_traces_keep_their_guarantee(path):
    label_truthfully(ek.label(TRACES, path), 55)
    assert ek.calibrate(SCORES, path, scorer="faithfulness", max_false_pass=0.3).guaranteed
