import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit.frames.boundary import like, to_polars
from evalkit.frames.traces import conform_traces
from tests.tables.samples import rich_traces


def converted(values, dtype=None):
    return to_polars(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}))["x"].to_list()


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (["a", 1, 2.5, np.nan, None, pd.NA], object, ["a", "1", "2.5", None, None, None]),
        ([True, np.nan, False], object, [True, None, False]),
        ([np.int64(1), 2.5], object, [1.0, 2.5]),
        ([np.array(["a", "b"]), ["c"], np.nan], object, [["a", "b"], ["c"], None]),
        ([np.array([1, 2]), np.array([3])], object, [[1, 2], [3]]),
        ([{"a": 1}, {"b": "x"}], object, ['{"a":1}', '{"b":"x"}']),
        ([{"a": 1}, None], object, [{"a": 1}, None]),
        ([2**70, 1], object, [str(2**70), "1"]),
        ([0.5, np.nan], None, [0.5, None]),
        ([0.5, np.nan], "float32", [0.5, None]),
        ([1, None], "Int64", [1, None]),
        (["b", None, "a"], "category", ["b", None, "a"]),
        ([3, None, 1], "category", [3, None, 1]),
        ([None, None], "category", [None, None]),
        ([1.0, np.nan], "Sparse[float]", [1.0, None]),
        (["2024-01"], "period[M]", ["2024-01"]),
    ],
)
def test_any_pandas_column_converts(values, dtype, expected):
    assert converted(values, dtype) == expected


def test_binned_columns_become_text():
    assert converted(pd.cut([1, 9], [0, 5, 10])) == ["(0, 5]", "(5, 10]"]


def test_named_indexes_become_columns_and_names_become_text():
    frame = pd.DataFrame({"trace_id": ["a"], "trial": [1], 0: [0.5]})
    assert to_polars(frame.set_index(["trace_id", "trial"])).columns == ["trace_id", "trial", "0"]
    assert to_polars(frame.set_index("trial", drop=False)).columns == ["trace_id", "trial", "0"]
    assert to_polars(frame, only=["trial"]).columns == ["trial"]


def test_repeated_names_are_refused():
    with pytest.raises(ek.DataError, match="`traces` has two columns called 'a'"):
        to_polars(pd.DataFrame([[1, 2]], columns=["a", "a"]), "traces")


def test_references_may_mix_strings_and_lists():
    frame = pd.DataFrame({"expected": ["ab", ["c", "d"], np.nan, 7]})
    before = frame.copy(deep=True)
    expected = conform_traces(to_polars(frame))["expected"]
    assert expected.to_list() == [["ab"], ["c", "d"], None, ["7"]]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("arrow", [False, True])
def test_traces_cross_both_ways(arrow):
    traces = rich_traces()
    theirs = traces.to_pandas(use_pyarrow_extension_array=arrow)
    assert_frame_equal(conform_traces(to_polars(theirs)), traces)
    assert_frame_equal(to_polars(like(traces, theirs)), traces)


def test_gaps_keep_integers_and_booleans():
    frame = pl.DataFrame({"trial": [1, None], "passed": [True, None]})
    assert list(map(str, like(frame, pd.DataFrame()).dtypes)) == ["Int64", "boolean"]
    assert like(frame, frame) is frame


@pytest.mark.parametrize("names", [None, ["gaps"], ["", "flags", "nothing"]])
def test_a_frame_in_chunks_comes_back_from_pandas_equal(names):
    part = pl.DataFrame(
        {
            "": ["中文 that is too long to be inlined", None],
            "gaps": [1, None],
            "nothing": pl.Series([None, None], dtype=pl.String),
            "flags": [None, True],
            "score": [0.5, None],
            "at": pl.Series([0, None]).cast(pl.Datetime("us", "UTC")),
        }
    )
    frame = pl.concat([part] * 3, rechunk=False)[:, names or part.columns][1:]
    theirs = like(frame, pd.DataFrame())
    assert list(theirs.columns) == frame.columns
    assert [to_polars(theirs[[name]]).to_series().to_list() for name in theirs] == [
        cells.to_list() for cells in frame
    ]


def test_a_frame_long_enough_for_threads_keeps_its_columns_in_order():
    number = pl.int_range(150_000)
    frame = pl.select(a=pl.format("答 {}", number), b=number / 2, c=pl.format("t{}", number % 7))
    assert_frame_equal(pl.from_pandas(like(frame, pd.DataFrame())), frame)
