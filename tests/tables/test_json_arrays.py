"""A top-level array is decoded a batch at a time."""

import json
from datetime import UTC, datetime

import pytest

import evalkit as ek
from benchmarks.exports import WRITERS
from benchmarks.exports.runs import made_up
from evalkit.frames.schemas import TRACES
from evalkit.readers import source

ROWS = [{"input": f"问题 {n}", "output": "a" * (n % 50), "cost_usd": n / 8} for n in range(300)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(source, "_TABLE_BYTES", 2000)


def saved(rows, folder):
    path = folder / "traces.json"
    path.write_text(json.dumps(rows, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def test_batches_give_the_frame_of_the_whole(tmp_path):
    rows = [*ROWS, {"input": "last", "output": "b", "topic": "late"}]
    assert ek.read_traces(saved(rows, tmp_path)).equals(ek.read_traces(rows))


@pytest.mark.parametrize(
    ("fault", "problem"), [(b'"cost_usd": "dear"', "dear"), (b'"cost_usd": "\xff"', "not UTF-8")]
)
def test_a_fault_in_a_later_batch_names_its_line(fault, problem, tmp_path):
    path = saved(ROWS, tmp_path)
    path.write_bytes(path.read_bytes().replace(b'"cost_usd": 25.0', fault))
    with pytest.warns(ek.EvalkitWarning, match=f"line {2 + 5 * 200}: .*{problem}"):
        found = ek.read_traces(path, on_error="skip")
    assert found.equals(ek.read_traces(ROWS[:200] + ROWS[201:]))


@pytest.mark.parametrize(
    ("column", "doubtful", "telling", "value"),
    [
        ("started_at", "02/03/2026", "25/03/2026", datetime(2026, 3, 2, tzinfo=UTC)),
        ("duration_ms", "1,250", "7,5", 1.25),
    ],
)
def test_a_later_batch_settles_how_the_first_is_spelt(column, doubtful, telling, value, tmp_path):
    rows = [row | {column: doubtful} for row in ROWS] + [ROWS[0] | {column: telling}]
    assert ek.read_traces(saved(rows, tmp_path))[column][0] == value


def test_rows_of_messages_read_from_a_file_as_from_a_list(tmp_path, monkeypatch):
    monkeypatch.setattr("evalkit.readers.source._SMALL_BYTES", 2000)
    monkeypatch.setattr("evalkit.readers.flat._PREPARED_ROWS", 7)
    rows = [row for n in range(40) for row in WRITERS["openai_chat rows"](made_up(n))]
    rows[22] |= {"output": "its own", "tool_calls": ["own"], "cost_usd": 0.5}
    rows[23] |= {"cost_usd": "dear"}
    rows[24]["messages"] = json.dumps(rows[24]["messages"])
    rows[25]["messages"] = None
    rows[35] = dict.fromkeys(TRACES) | rows[35]
    with pytest.warns(ek.EvalkitWarning, match="dear"):
        found = ek.read_traces(saved(rows, tmp_path), on_error="skip")
    rows[35] = {key: rows[35][key] for key in ("id", "messages")}
    content = ["input", "output", "messages", "tool_calls", "cost_usd"]
    assert found[content].equals(ek.read_traces(rows[:23] + rows[24:])[content])
