import re

import pandas as pd
import polars as pl
import pytest

import evalkit as ek
from tests.widgets.examples import act, evaluation

TRACES, SCORES, _ = evaluation()
FAITHFUL = SCORES.filter(scorer="faithfulness")


def ids(frame):
    return set(frame["trace_id"])


def listed(html):
    return re.findall(r'data-action="open" data-value="(\w+)"', html)


def test_filters_combine_and_the_selection_is_a_frame():
    view = ek.explore(SCORES, TRACES)
    assert "drawn" not in view.selection.columns
    for step in [("variant", "v2"), ("column", "topic"), ("slice", "0"), ("high", "0.5")]:
        html = act(view, *step)
    expected = FAITHFUL.filter(pl.col("score") <= 0.5, variant="v2", topic="baggage").sort("score")
    assert view.selection["trace_id"].to_list() == expected["trace_id"].to_list()
    assert listed(html) == expected["trace_id"].head(10).to_list()
    assert {"input", "score", "reason", "drawn"} <= set(view.selection.columns)
    act(view, "clear")
    assert view.selection.height == 240


@pytest.mark.parametrize("scorer", ["faithfulness", "exact_match", "helpfulness"])
def test_clicking_a_bar_selects_as_many_traces_as_it_shows(scorer):
    view = ek.explore(SCORES.with_columns(pl.col("score").round(2), variant=None), scorer=scorer)
    bars = re.findall(r'title="Score [^:]+: (\d+) [^>]+data-value="(\d+)"', view.page["html"])
    assert len(bars) > 1
    for count, index in bars:
        act(view, "bar", index)
        assert view.selection.height == int(count)


def test_disagreements_are_those_of_compare_scorers():
    view = ek.explore(SCORES, disagrees_with="toxicity")
    theirs = ek.compare_scorers(SCORES).disagreements("faithfulness", "toxicity")
    assert ids(view.selection) == ids(theirs) != set()
    strict = ek.explore(SCORES, disagrees_with="toxicity", thresholds={"faithfulness": 0.9})
    assert ids(strict.selection) > ids(FAITHFUL.filter(pl.col("score").is_between(0.5, 0.89)))


def test_paging_visits_every_trace_worst_first_in_the_scorers_direction():
    view = ek.explore(SCORES, scorer="toxicity", variant="v1")
    seen = listed(view.page["html"])
    for _ in range(11):
        seen += listed(act(view, "turn", "1"))
    expected = SCORES.filter(scorer="toxicity", variant="v1").sort("score", descending=True)
    assert seen == expected["trace_id"].to_list()
    assert listed(act(view, "turn", "1")) == seen[-10:]
    assert listed(act(view, "reverse")) == seen[::-1][:10]


def test_search_and_status():
    view = ek.explore(SCORES, TRACES)
    act(view, "search", "订单 1003")
    assert ids(view.selection) == {"t6", "t7"}
    assert "0 traces" in act(view, "search", "[(no such")
    act(view, "clear")
    act(view, "status", "error")
    assert ids(view.selection) == ids(FAITHFUL.filter(status="error"))


def test_an_opened_trace_shows_everything_about_it():
    view = ek.explore(SCORES, TRACES)
    act(view, "search", "1003")
    html = act(view, "open", "t6")
    for text in (
        "请把订单 1003",
        "find_order",
        "toxicity read:",
        "Refund is $120",
        "Rate this answer",
    ):
        assert text in html
    assert "find_order" not in act(view, "open", "t6")


def test_only_the_visible_page_is_sent():
    sizes = []
    for count in (400, 8000):
        traces, scores, _ = evaluation(count)
        sizes.append(len(str(ek.explore(scores, traces).get_state())))
    assert sizes[1] < 1.1 * sizes[0]


def test_a_store_a_run_and_pandas(tmp_path):
    store = ek.Store(tmp_path / "runs.db")
    store.add_traces(TRACES)
    store.add_scores(ek.score(store.traces(), [ek.scorers.exact_match()]))
    assert ek.explore(store, between=(0, 0)).selection["trace_id"].to_list() == ["t0"]
    assert isinstance(ek.explore(SCORES.to_pandas(), TRACES.to_pandas()).selection, pd.DataFrame)


def test_steps_are_never_pooled_with_whole_runs():
    steps = FAITHFUL.head(7).with_columns(pl.col("trace_id") + "p", step=pl.lit("plan"))
    view = ek.explore(pl.concat([FAITHFUL, steps], how="diagonal"))
    assert view.selection.height == 240
    assert "7 traces" in act(view, "scorer", "faithfulness (step plan)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "v3"}, "There are: 'v1', 'v2'"),
        ({"between": (0.8, 0.2)}, "lowest first"),
        ({"disagrees_with": "faithfulness"}, "can be compared with"),
        ({"thresholds": 5}, "from 0 to 1"),
        ({"traces": TRACES.with_columns(pl.col("trace_id") + "x")}, "traces that were scored"),
    ],
)
def test_bad_arguments_name_the_way_out(options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.explore(SCORES, **options)
