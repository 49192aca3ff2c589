import gzip
import json
import re
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit.readers import formats
from tests.tables.samples import saved

ROWS = [
    {"question": "a?", "response": "x", "ground_truth": "x", "topic": "tax"},
    {"question": "b?", "response": "y", "ground_truth": "z", "topic": "law"},
]
CALL = {"id": "1", "function": {"name": "find", "arguments": "{}"}}
CHAT = [
    {"role": "user", "content": "hi"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "Error: no"},
    {"role": "assistant", "content": "sorry"},
]


def test_usual_names_are_known():
    traces = ek.read_traces(ROWS)
    assert traces.select("input", "output", "expected", "topic").row(1) == ("b?", "y", ["z"], "law")


def test_every_container_gives_the_same_traces(tmp_path):
    frame = pd.DataFrame(ROWS)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx")
    layouts = ("records", "columns", "index", "split", "table")
    sources = [
        frame,
        pl.DataFrame(ROWS).lazy(),
        iter(ROWS),
        frame.to_dict("list"),
        tmp_path / "a.parquet",
        tmp_path / "a.xlsx",
        saved(tmp_path, "a.csv", frame.to_csv()),
        saved(tmp_path, "lines.txt", ROWS),
        saved(tmp_path, "a.csv.gz", gzip.compress(frame.to_csv(index=False).encode())),
        saved(tmp_path, "wrapped.json", json.dumps({"version": 1, "data": ROWS})),
        saved(tmp_path, "joined.json", "\n".join(json.dumps(row, indent=1) for row in ROWS)),
        *(saved(tmp_path, f"{way}.json", frame.to_json(orient=way)) for way in layouts),
    ]
    for source in sources:
        assert_frame_equal(ek.read_traces(source).drop("index", strict=False), ek.read_traces(ROWS))


def test_folders_globs_and_lists_of_paths(tmp_path):
    first = saved(tmp_path, "v1.jsonl", ROWS[:1])
    second = saved(tmp_path, "v2.json", json.dumps(ROWS[1:]))
    saved(tmp_path, "README.md", "notes")
    saved(tmp_path, ".ipynb_checkpoints/v1.jsonl", ROWS[:1])
    for source in (tmp_path, f"{tmp_path}/v*", [first, second]):
        assert_frame_equal(ek.read_traces(source), ek.read_traces(ROWS))
    named = ek.read_traces(tmp_path, columns={"variant": "__file__"})
    assert named["variant"].to_list() == ["v1", "v2"]


def test_columns_that_differ_between_files_lose_nothing(tmp_path):
    saved(tmp_path, "1.jsonl", [{"output": "a", "n": 1, "m": 1, "tags": []}])
    saved(tmp_path, "2.jsonl", [{"output": "b", "n": "two", "m": 0.5, "tags": [1], "new": True}])
    rows = ek.read_traces(tmp_path).select("n", "m", "tags", "new").rows()
    assert rows == [("1", 1.0, [], None), ("two", 0.5, [1], True)]


@pytest.mark.parametrize(
    ("other", "role"),
    [("ground_truth", "output"), ("prediction", "expected"), ("contexts", "output")],
)
def test_answer_takes_the_role_that_is_left(other, role):
    assert "42" in ek.read_traces([{"answer": "42", other: "x"}])[role][0]


@pytest.mark.parametrize(
    ("row", "columns", "cause"),
    [
        ({"question": "q", "answer": "a"}, None, "agent's answer or the right one"),
        ({"response": "a", "prediction": "b"}, None, "could each be `output`.*columns="),
        ({"ask": "q", "reply": "a"}, None, "Its columns are: ask, reply.*columns="),
        ({"reply": "a"}, {"reply": "output"}, "maps evalkit's name to yours"),
        ({"reply": "a"}, {"output": "replay"}, "has no 'replay'. Its columns are: reply"),
        ({"info": {"a": 1}}, {"output": "info.b"}, "has no 'info.b'"),
    ],
)
def test_unclear_columns_are_asked_about(row, columns, cause):
    with pytest.raises(ek.EvalkitError, match=cause):
        ek.read_traces([row], columns=columns)


def test_columns_reach_into_nested_data(tmp_path):
    row = {
        "run": {"choices": [{"text": "a"}, {"text": "b"}], "team": "x"},
        "gold1": "p",
        "gold2": None,
        "output": "old",
        "steps": "many",
    }
    columns = {
        "output": "run.choices.-1.text",
        "context": "run.choices.text",
        "expected": ["gold1", "gold2"],
        "team": "run.team",
        "steps": None,
    }
    as_csv = saved(tmp_path, "a.csv", pd.DataFrame([row]).to_csv())
    for source in ([row], pl.DataFrame([row]), as_csv):
        traces = ek.read_traces(source, columns=columns)
        assert traces.select(*columns).row(0) == ("b", ["a", "b"], ["p"], "x", None)
        assert traces.select("output_original", "steps_original").row(0) == ("old", "many")


def test_a_column_of_messages_is_read_in_any_container(tmp_path):
    row = {"traj": CHAT, "task_id": 3}
    as_csv = saved(tmp_path, "a.csv", pd.DataFrame([row]).to_csv())
    ek.write(pd.DataFrame([row]), tmp_path / "a.parquet")
    for source in ([row], pd.DataFrame([row]), as_csv, tmp_path / "a.parquet"):
        trace = ek.read_traces(source, tool_error=re.compile("^error", re.I)).row(0, named=True)
        assert (trace["sample_id"], trace["input"], trace["output"]) == ("3", "hi", "sorry")
        assert [(call["name"], call["is_error"]) for call in trace["tool_calls"]] == [
            ("find", True)
        ]
    assert ek.read_traces([row | {"output": "mine"}])["output"][0] == "mine"


def test_a_usage_object_gives_the_tokens():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": 2}
    traces = ek.read_traces([{"output": "a", "usage": usage}, {"output": "b"}])
    assert traces.select("input_tokens", "output_tokens").rows() == [(15, 2), (None, None)]


def test_columns_that_only_sound_like_ours_are_kept():
    traces = ek.read_traces([{"output": "a", "transcript": "User: hi", "steps": ["plan", "act"]}])
    assert traces.select("transcript", "steps").row(0) == ("User: hi", 2)
    with pytest.raises(ek.ReadError, match=re.escape("columns={'cost_usd': None}")):
        ek.read_traces([{"output": "a", "cost": "high"}])


def test_examples_in_an_openai_evals_prompt_are_not_the_answer():
    roles = ["system", "user", "assistant", "user"]
    prompt = [{"role": role, "content": str(turn)} for turn, role in enumerate(roles)]
    traces = ek.read_traces([{"input": prompt, "ideal": ["4"]}, {"input": "x", "ideal": "y"}])
    assert traces.select("input", "output", "expected").rows() == [
        ("3", None, ["4"]),
        ("x", None, ["y"]),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"source": "absent.csv"}, "no file 'absent.csv'"),
        ({"source": 3}, "`source` must be"),
        ({"tool_error": "("}, "`tool_error`"),
        ({"format": "yaml"}, "`format` must be one of .*table"),
        ({"encoding": "rot13"}, "`encoding`"),
        ({"on_error": "ignore"}, "`on_error`"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ek.EvalkitError, match=cause):
        ek.read_traces(**{"source": ROWS} | arguments)


def test_a_registered_format_is_detected(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "_registered", {})

    def read(source):
        for record, line in source.records():
            with source.guard(line):
                trace = {"input": record["io"][0], "output": record["io"][1]}
                yield trace

    def scores(source):
        for trace in read(source):
            yield from ({"trace": trace, "scorer": name, "score": 1} for name in "ab")

    ek.register_format("io", detect=lambda s: "io" in s.peek()[0], read=read, scores=scores)
    path = saved(tmp_path, "a.jsonl", [{"io": ["q", "a"]}] * 2)
    ids = ek.read_traces(path)["trace_id"].to_list()
    assert ek.read_scores(path)["trace_id"].to_list() == [ids[0], ids[0], ids[1], ids[1]]
    with pytest.raises(ek.ReadError, match="line 2: the record has no 'io'"):
        ek.read_traces(saved(tmp_path, "b.jsonl", [{"io": "qa"}, {}]))


def test_reading_loads_no_heavy_library(tmp_path):
    saved(tmp_path, "a.jsonl", [{"messages": CHAT, "expected": ["a"], "tags": ["b"]}])
    saved(tmp_path, "b.csv", "output,n\na,1\n")
    code = (
        f"import sys, evalkit; evalkit.read_traces({str(tmp_path)!r});"
        "print({'pandas', 'scipy', 'matplotlib', 'httpx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
