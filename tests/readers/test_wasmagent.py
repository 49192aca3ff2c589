import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit.readers import ranges
from evalkit.readers.frameworks.wasmagent import logs, rows

WEATHER = "Paris is 18 C and sunny; Atlantis was no"


def event(kind, trace="t", parent=None, at=0, **data):
    header = {"traceId": trace, "parentTraceId": parent, "timestampMs": 1_700_000_000_000 + at}
    return {**header, "channel": "x", "event": kind, "data": data}


def run(trace="t", answer="done", **data):
    return [
        event("run_start", trace, task=f"task of {trace}"),
        event("tool_call", trace, toolName="look", callId="c", args={"q": 1}),
        event("tool_result", trace, callId="c", **{"output": "found", **data}),
        event("final_answer", trace, at=250, answer=answer),
    ]


def write(path, records, **options):
    path.write_text("".join(json.dumps(r, **options) + "\n" for r in records), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("file", "traces", "calls", "tokens", "answer"),
    [
        ("events.jsonl", 2, 2, (290, 55), WEATHER),
        ("eventlog_tap.jsonl", 1, 2, (250, 50), WEATHER),
        ("eventlog_kv.json", 1, 2, (250, 50), WEATHER),
        ("subagent.jsonl", 2, 3, (400, 68), "Go to Paris."),
    ],
)
def test_sample_files(shared_data, file, traces, calls, tokens, answer):
    frame = ek.read_traces(shared_data / "formats" / "wasmagent" / file)
    flat = frame["tool_calls"].explode(empty_as_null=False).struct.unnest()
    assert (frame.height, flat.height, flat["is_error"].sum()) == (traces, calls, 1)
    assert (frame["input_tokens"].sum(), frame["output_tokens"].sum()) == tokens
    assert frame["output"][0].startswith(answer)


def test_cost_and_sub_agents(shared_data):
    folder = shared_data / "formats" / "wasmagent"
    assert ek.read_traces(folder / "events.jsonl")["cost_usd"].sum() == pytest.approx(0.0017142)
    parent, child = ek.read_traces(folder / "subagent.jsonl").to_dicts()
    assert (parent["input_tokens"], parent["step"], parent["parent_id"]) == (150, None, None)
    assert (child["parent_id"], child["step"]) == (parent["trace_id"], "weather_agent")


def test_a_row_keeps_its_columns_and_its_id():
    row = {"traceId": "mine", "task": "问题", "expectedAnswer": "007", "expectedTools": ["look"]}
    [trace] = ek.read_traces([{**row, "team": "a", "events": run()}]).to_dicts()
    assert (trace["trace_id"], trace["input"], trace["team"]) == ("mine", "问题", "a")
    assert (trace["expected"], trace["expected_tools"][0]["name"]) == (["007"], "look")
    assert (trace["output"], trace["duration_ms"], trace["input_tokens"]) == ("done", 250, None)
    assert trace["started_at"].timestamp() == 1_700_000_000
    assert [turn["content"] for turn in trace["messages"]] == ["问题", "done"]


def test_sub_agents_in_a_row_share_its_case_but_not_its_answer():
    events = run()
    events[2:2] = [event("final_answer", "child", "t", answer="inner")]
    row = {"traceId": "mine", "id": "case", "variant": "v2", "expected": "done", "events": events}
    parent, child = ek.read_traces([row]).to_dicts()
    assert (parent["output"], child["output"], child["parent_id"]) == ("done", "inner", "mine")
    assert (child["sample_id"], child["variant"], child["expected"]) == ("case", "v2", None)


def test_a_repeated_call_id_pairs_with_the_latest_open_call():
    call = {"toolName": "ping", "callId": "c"}
    events = [event("tool_call", **call), event("tool_call", **call)]
    events.append(event("tool_result", callId="c", error={"message": "timed out"}))
    calls = ek.read_traces(events)["tool_calls"][0].to_list()
    assert [(c["answered"], c["is_error"], c["result"]) for c in calls] == [
        (False, None, None),
        (True, True, "timed out"),
    ]


@pytest.mark.parametrize(("model", "tokens"), [("claude-haiku", 164), ("gpt-4o", 100)])
def test_input_tokens_include_the_cache(model, tokens):
    done = event("model_done", modelId=model, inputTokens=100, cacheReadTokens=64)
    assert ek.read_traces([done])["input_tokens"][0] == tokens


def test_each_agent_of_a_row_has_its_own_running_total():
    counts = [("a", 10), ("a", 30), ("b", 5)]
    events = [event("model_done", agent, inputTokens=count) for agent, count in counts]
    assert ek.read_traces([{"events": events}])["input_tokens"][0] == 35


def test_an_error_counts_unless_an_answer_follows():
    failed = [event("error", "a", error="out of steps")]
    recovered = [event("error", "b", error="retrying"), event("final_answer", "b", answer="ok")]
    assert ek.read_traces(failed + recovered)["error"].to_list() == ["out of steps", None]


values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text() | st.sampled_from(['"', "null"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@given(value=values, ascii_only=st.booleans())
def test_any_value_reads_as_its_text_or_its_json(tmp_path_factory, value, ascii_only):
    path = tmp_path_factory.mktemp("events") / "log.jsonl"
    write(path, run(answer=value, output=value), ensure_ascii=ascii_only)
    [trace] = ek.read_traces(path).to_dicts()
    for text in (trace["output"], trace["tool_calls"][0]["result"]):
        assert (text if value is None or isinstance(value, str) else json.loads(text)) == value


def many_rows():
    return [{"task": f"q{n}", "events": run(f"t{n}", output="字" * 200)} for n in range(900)]


def test_large_files_read_like_lists_even_when_a_key_comes_late(tmp_path):
    rows = many_rows()
    rows[800]["late"] = ["x"]
    rows[850]['late "key"'] = "x"
    path = write(tmp_path / "rows.jsonl", rows, separators=(",", ":"))
    assert_frame_equal(ek.read_traces(path), ek.read_traces(rows))
    assert ek.read_traces(path)['late "key"'].count() == 1


@pytest.mark.parametrize("damage", [b'{"events": [', b'{"events": [3]}', b"[]", None])
def test_a_broken_row_names_its_line(tmp_path, damage):
    path = write(tmp_path / "rows.jsonl", many_rows(), ensure_ascii=False)
    lines = path.read_bytes().split(b"\n")
    lines[699] = damage or lines[699].replace("字".encode(), b"\xff", 1)
    path.write_bytes(b"\n".join(lines))
    with pytest.raises(ek.ReadError, match="line 700"):
        ek.read_traces(path)
    with pytest.warns(ek.EvalkitWarning, match="line 700"):
        assert ek.read_traces(path, on_error="skip").height == 899


def test_a_scan_of_interleaved_events_equals_a_read(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "QUIET_EVENTS", 1000)
    pairs = (zip(run(f"a{n}"), run(f"b{n}"), strict=True) for n in range(600))
    path = write(tmp_path / "log.jsonl", [e for pair in pairs for both in pair for e in both])
    traces = ek.read_traces(path)
    assert traces.filter(pl.col("output") == "done").height == 1200
    assert_frame_equal(ek.scan_traces(path).collect(), traces)


def test_a_run_may_straddle_the_files_of_a_folder(tmp_path):
    write(tmp_path / "1.jsonl", run()[:2])
    write(tmp_path / "2.jsonl", run()[2:])
    assert ek.read_traces(tmp_path)["tool_calls"].to_list()[0][0]["result"] == "found"


@pytest.fixture
def in_parallel(monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", 50_000)
    monkeypatch.setattr(rows, "helpers_for", lambda jobs: 1)


def test_ranges_read_apart_give_the_same_frame_and_the_same_lines(tmp_path, in_parallel):
    records = many_rows()
    records[800]["late"] = "x"
    path = write(tmp_path / "rows.jsonl", records, separators=(",", ":"))
    assert_frame_equal(ek.read_traces(path), ek.read_traces(records))
    lines = path.read_text().split("\n")
    lines[100], lines[500] = "", "{"
    lines[699] = json.dumps({**records[699], "trial": "first"})
    path.write_text("\n".join(lines))
    with pytest.warns(ek.EvalkitWarning) as caught:
        assert ek.read_traces(path, on_error="skip").height == 897
    assert [record.line for record in caught[0].message.records] == [501, 700]


def test_spacing_blank_lines_and_quoted_numbers_change_nothing(tmp_path):
    def events(tokens):
        return [event("model_done", inputTokens=tokens), *run(answer={"a": [1, 2]}, output=["x y"])]

    clean = write(tmp_path / "clean.jsonl", [{"events": events(7)}], separators=(",", ":"))
    spaced = write(tmp_path / "spaced.jsonl", [{"events": events("7")}])
    assert ek.read_traces(clean).select("output", "input_tokens").row(0) == ('{"a":[1,2]}', 7)
    assert_frame_equal(ek.read_traces(spaced), ek.read_traces(clean))
    spaced.write_text(spaced.read_text() + "\n\n")
    assert_frame_equal(ek.read_traces(spaced), ek.read_traces(clean))


def test_a_clock_in_seconds_gives_the_same_times():
    in_seconds = [{**e, "timestampMs": e["timestampMs"] / 1000} for e in run()]
    assert_frame_equal(ek.read_traces(in_seconds), ek.read_traces(run()))
