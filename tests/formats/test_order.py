"""Records give the same traces in any order, though most are converted before the file ends."""

import json
import random
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit as ek
from benchmarks.exports import write
from benchmarks.exports.runs import made_up
from evalkit.frames.objects import nest, to_values
from evalkit.readers.passes import OPEN_GROUPS, each_group

SEEDED = settings(max_examples=100, derandomize=True, deadline=None)


@SEEDED
@given(st.lists(st.integers(0, 3 * OPEN_GROUPS), max_size=30), st.integers(0, 3 * OPEN_GROUPS))
def test_each_group_gets_all_its_items_in_order(later, faulty):
    items = list(enumerate([*range(2 * OPEN_GROUPS), *later]))

    def convert(group):
        if group[0][1] == faulty and len(group) != 2:
            raise ValueError("only whole with two items")
        return list(group)

    groups = {}
    for item in items:
        groups.setdefault(item[1], []).append(item)
    found = each_group(lambda: items, lambda item: item[1], convert, lambda _: suppress(ValueError))
    assert found == [group for key, group in groups.items() if key != faulty or len(group) == 2]


@pytest.mark.parametrize("name", ["phoenix", "langsmith", "mastra"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_records_that_come_late_join_their_trace(name, shuffled, tmp_path):
    path = write(name, [made_up(n) for n in range(4 * OPEN_GROUPS)], tmp_path / "export.jsonl")
    expected = ek.read_traces(path).sort("trace_id")
    first, *lines = path.read_bytes().splitlines(keepends=True)
    if shuffled:
        random.Random(0).shuffle(lines)
    path.write_bytes(b"".join([*lines, first]))
    assert ek.read_traces(path).sort("trace_id").equals(expected)


def test_a_broken_line_among_scattered_ones_is_named_and_costs_only_itself(tmp_path):
    path = write("mastra", [made_up(n) for n in range(4 * OPEN_GROUPS)], tmp_path / "export.jsonl")
    expected = ek.read_traces(path).sort("trace_id")
    lines = path.read_bytes().splitlines(keepends=True)
    lines = [*lines[::2], *lines[1::2]]
    lines[40] = lines[40].replace(b'"role"', b'"cost": NaN, "role"', 1)
    lines.insert(50, lines[0].replace(b'"text"', b'"\xff"', 1))
    path.write_bytes(b"".join(lines))
    with pytest.warns(ek.EvalkitWarning, match="line 51: the bytes are not UTF-8"):
        assert ek.read_traces(path, on_error="skip").sort("trace_id").equals(expected)


def test_a_mastra_score_after_its_thread_takes_the_turn(tmp_path):
    path = write("mastra", [made_up(n) for n in range(2 * OPEN_GROUPS)], tmp_path / "export.jsonl")
    asked, answered, *_ = map(json.loads, path.read_bytes().splitlines())
    score = {"id": "s", "scorerId": "tone", "score": 1, "runId": "run"}
    score |= {"input": {"inputMessages": [asked]}, "output": [answered]}
    path.write_bytes(path.read_bytes() + json.dumps(score).encode())
    ids = ek.read_traces(path)["trace_id"]
    assert (len(ids), "run" in ids, asked["threadId"] in ids) == (2 * OPEN_GROUPS, True, False)


@SEEDED
@given(
    st.lists(st.none() | st.lists(st.none() | st.fixed_dictionaries({"a": st.none() | st.text()})))
)
def test_lists_of_structs_survive_nesting_and_reading_back(rows):
    items = pl.Series(
        [item for row in rows for item in row or ()], dtype=pl.Struct({"a": pl.String})
    )
    lists = nest(items, rows)
    assert lists.to_list() == to_values(lists) == rows
