"""Of pandas' tool calls, only the fields that the scorers read are converted."""

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from tests.scoring.examples import call, frame

ROW = {
    "output": "Done.",
    "tool_calls": [call("find", {"id": 1}, failed=True), call("pay", answered=False), "pay"],
    "expected_tools": [call("find", {"id": 2}), call("pay")],
}
SCORERS = [
    s.tool_call_accuracy(),
    s.tool_call_accuracy(args=True, name="with_arguments"),
    s.trajectory_accuracy(drop_errors=True),
    s.trajectory_validity(),
    s.recovery(),
    s.constraints(must_use_tool="pay"),
    s.composite([checks.no_tool_errors(), s.trajectory_accuracy()]),
    checks.tool_order(["find", "pay"]),
]
ODD_CALLS = {
    "usual": ROW["tool_calls"],
    "absent": None,
    "none": [],
    "answered unknown": [call("find") | {"answered": None}],
    "failure unknown": [call("find", failed=None)],
}


def assert_same_scores(as_pandas, traces, scorer, **options):
    found = pl.from_pandas(ek.score(as_pandas, scorer, **options))
    assert_frame_equal(found, ek.score(traces, scorer, **options), check_dtypes=False)


@pytest.mark.parametrize("odd", ODD_CALLS)
def test_every_kind_of_list_column_scores_as_polars_does(odd):
    traces = frame(ROW, ROW | {"tool_calls": ODD_CALLS[odd]}, *[ROW] * 200)
    arrays = traces.to_pandas()
    lists = arrays.assign(**{c: traces[c].to_list() for c in ("tool_calls", "expected_tools")})
    mixed = pd.concat([arrays[:1], lists[1:]])
    arrow = traces.to_pandas(use_pyarrow_extension_array=True)
    chunked = pd.concat([arrow[:1], arrow[1:]])
    for scorer in SCORERS:
        for as_pandas in (arrays, lists, mixed, arrow, chunked):
            assert_same_scores(as_pandas, traces, scorer)


@pytest.mark.parametrize("also", [{}, {"answered": True}])
@pytest.mark.parametrize("before", ODD_CALLS)
def test_one_call_in_another_spelling_is_not_misread(before, also):
    failing = ROW | {"tool_calls": [call("find", failed=True)]}
    traces = frame(ROW, ROW | {"tool_calls": ODD_CALLS[before]}, failing, *[ROW] * 300)
    calls = traces["tool_calls"].to_list()
    calls[2] = [{"name": "find", "output": "down", "status": "error", **also}]
    assert_same_scores(traces.to_pandas().assign(tool_calls=calls), traces, s.recovery())


def test_kept_calls_are_whole():
    traces = frame(ROW, ROW)
    kept = ek.score(traces.to_pandas(), s.recovery(), keep="tool_calls")["tool_calls"]
    assert list(kept[0]) == traces["tool_calls"][0].to_list()
