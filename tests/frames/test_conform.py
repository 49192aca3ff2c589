import json
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from xxhash import xxh3_64_hexdigest

from evalkit import DataError
from evalkit.frames.schemas import TRACES
from evalkit.frames.traces import conform_traces


def conformed(**columns):
    return conform_traces(pl.DataFrame(columns))


def test_absent_columns_are_null_and_the_users_follow():
    traces = conformed(topic=["tax"], output=["yes"], expected=["no"], expected_tools=[["find"]])
    assert traces.schema == pl.Schema({**TRACES, "topic": pl.String})
    row = traces.row(0, named=True)
    assert row["expected"] == ["no"]
    assert row["expected_tools"] == [{"name": "find", "args": None}]
    assert row["tool_calls"] is row["input_tokens"] is row["cost_usd"] is None
    assert_frame_equal(conform_traces(traces), traces)


def test_an_empty_frame_conforms():
    assert conform_traces(pl.DataFrame()).schema == TRACES
    assert conformed(output=[]).height == 0


def test_unstated_tools_differ_from_none():
    assert conformed(expected_tools=[None, []])["expected_tools"].to_list() == [None, []]


def test_ids_become_text_and_a_plain_id_is_the_sample():
    traces = conformed(trace_id=[7, 8], id=[1.0, 2.0])
    assert traces.select("trace_id", "sample_id").rows() == [("7", "1"), ("8", "2")]


def test_a_duplicate_id_is_refused():
    with pytest.raises(DataError, match="Duplicate trace_id 'a'"):
        conformed(trace_id=["a", "b", "a"])


def test_derived_ids_never_change():
    """Labels on disk refer to these."""
    traces = conformed(input=["问", "问"], output=["a", "a"], variant=["v1", "v1"], trial=[0, 0])
    digest = xxh3_64_hexdigest("\x1fv1\x1f\x1f\x1f问\x1fa\x1f0\x1f\x1f".encode())
    assert traces["trace_id"].to_list() == [digest, f"{digest}-2"]
    assert conformed(input=["Say hello."])["sample_id"][0] == "3680d4349c0bb057"


@given(st.lists(st.tuples(st.sampled_from("ab"), st.text(max_size=2), st.integers(0, 2))))
def test_sorting_orphans_no_label(rows):
    frame = pl.DataFrame(rows, {"input": str, "output": str, "trial": int}, orient="row")
    before, after = conform_traces(frame), conform_traces(frame.sort("output", "trial"))
    assert_frame_equal(before.sort("trace_id"), after.sort("trace_id"))


def test_samples_go_by_all_the_user_turns():
    def chat(*turns):
        roles = ["user", "assistant", "user"]
        return [{"role": role, "content": turn} for role, turn in zip(roles, turns, strict=True)]

    chats = [chat("hi", "a", "refund"), chat("hi", "b", "refund"), chat("hi", "a", "book")]
    first, second, third, fourth, fifth = conformed(messages=[*chats, None, None])["sample_id"]
    assert first == second
    assert len({first, third, fourth, fifth}) == 4


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ('["a", "b\\u00e9"]', ["a", "bé"]),
        ("['a', \"it's\"]", ["a", "it's"]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("['a\\x01' 'b']", ["a\x01", "b"]),
        ("[]", []),
        ('["a", 2]', ['["a", 2]']),
        ('["\\ud83d\\ude00", "\\ud83d"]', ["😀", "\ufffd"]),
        ("[1, 2]", ["[1, 2]"]),
        ("['tis the season", ["['tis the season"]),
        ("['a', __import__('os').getpid()]", ["['a', __import__('os').getpid()]"]),
    ],
)
def test_lists_written_as_text(text, items):
    assert conformed(expected=[text])["expected"].to_list() == [items]


@given(st.lists(st.text(st.sampled_from("ab'\"\\n, \n[]\x01中"))))
def test_any_list_that_python_prints_reads_back(items):
    assert conformed(context=[repr(items)])["context"].to_list() == [items]


@given(st.lists(st.text(st.sampled_from("a'\"\\/u, \n[]\0中😀"))), st.booleans())
def test_any_json_list_reads_back(items, escaped):
    cells = [json.dumps(items, ensure_ascii=escaped), None]
    assert conformed(context=cells)["context"].to_list() == [items, None]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,5", "1.234,5", "1,250"], [0.5, 1234.5, 1.25]),
        (["1,234.5", "1,250"], [1234.5, 1250]),
        (["$0.02", "１２", " 1e-3 ", "n/a", ""], [0.02, 12, 0.001, None, None]),
    ],
)
def test_numbers_as_people_type_them(cells, numbers):
    assert conformed(cost_usd=cells)["cost_usd"].to_list() == numbers


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("cost_usd", "1,250", "decimal comma or a thousands separator"),
        ("cost_usd", "cheap", "'cheap' in column 'cost_usd' is not a number"),
        ("trial", "1.5", "not a whole number"),
        ("started_at", "01/02/2024", "day or the month first"),
        ("started_at", "14:05", "not a time"),
        ("started_at", "2024-01-02 10:00 CST", "not a time"),
        ("expected_tools", '[{"args": {}}]', "tool without a name"),
    ],
)
def test_unreadable_cells_are_named(column, cell, cause):
    with pytest.raises(DataError, match=f"Row 1: .*{cause}"):
        conformed(**{column: [cell]})


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31T00:00:00Z", "2024-01-31 08:00:00+08:00", "2024-01-31T08:00:00+0800"),
        *("31/01/2024", "1/31/2024", "31.01.2024", "2024/1/31", "31 Jan 2024", "2024年1月31日"),
        *("Wed Jan 31 2024 08:00:00 GMT+0800 (China Standard Time)", "20240131", 20240131),
        *(1706659200, 1706659200000, "1706659200000000000", 45322, date(2024, 1, 31)),
    ],
)
def test_times_in_usual_spellings(cell):
    assert conformed(started_at=[cell])["started_at"][0] == datetime(2024, 1, 31, tzinfo=UTC)


def test_a_duration_becomes_milliseconds():
    assert conformed(duration_ms=[timedelta(seconds=1.5)])["duration_ms"][0] == 1500


def test_a_blank_or_false_error_is_no_error():
    assert conformed(error=["", "False", "timeout"])["error"].to_list() == [None, None, "timeout"]


def test_struct_arguments_gain_no_null_keys():
    tools = pl.Series(['[{"name": "a", "args": {"x": 1}}]', '[{"name": "b", "args": {"y": "z"}}]'])
    tools = tools.str.json_decode()
    args = conformed(expected_tools=tools)["expected_tools"].list.first().struct.field("args")
    assert args.to_list() == ['{"x":1}', '{"y":"z"}']
