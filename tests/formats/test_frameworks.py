"""What is particular to each framework's export."""

import json

import polars as pl
import pytest

import evalkit as ek
from benchmarks.exports import logs, spans
from benchmarks.exports.runs import Reply, Run, iso, made_up
from evalkit.errors import EvalkitWarning, ReadError

RUN = made_up(1, steps=1)


def scored(source, **options):
    scores = ek.read_scores(source, **options)
    return {name: tuple(rest) for name, *rest in scores.select("scorer", "score", "status").rows()}


def as_table(records):
    """Records with their nested values as JSON text, as tabular exports hold them."""
    flat = [
        {k: json.dumps(v) if type(v) in (list, dict) else v for k, v in r.items()} for r in records
    ]
    return pl.DataFrame(flat, infer_schema_length=None)


def test_langfuse_listings_and_tables(tmp_path):
    (trace,) = spans.langfuse(RUN)
    expected = ek.read_traces([trace]).drop("tool_calls")
    observations = trace["observations"]
    as_table(observations).write_csv(tmp_path / "observations.csv")
    snake = [
        {"".join(f"_{c.lower()}" if c.isupper() else c for c in k): v for k, v in o.items()}
        for o in observations
    ]
    for source in ([{"data": observations, "meta": {}}], tmp_path / "observations.csv", snake):
        assert ek.read_traces(source).drop("tool_calls").equals(expected)
    listed = {**trace, "observations": ["id"], "input": "Hi", "output": '"Hello"', "latency": 1.5}
    assert ek.read_traces([listed]).select("input", "output", "duration_ms").row(0) == (
        "Hi",
        "Hello",
        1500,
    )


def download(given, returned, *observations):
    """A UI download, which encodes the trace's input and output twice."""
    twice = {"input": json.dumps(json.dumps(given)), "output": json.dumps(json.dumps(returned))}
    listed = [
        {"id": str(n), "startTime": iso(n), "endTime": iso(n + 0.5), "type": kind, "name": name}
        | {"parentObservationId": parent, "input": json.dumps(sent), "output": json.dumps(got)}
        | {"usageDetails": {"input": 10} if kind == "GENERATION" else {}}
        for n, (kind, name, parent, sent, got) in enumerate(observations)
    ]
    (row,) = ek.read_traces([{"trace": {"id": "t", **twice}, "observations": listed}]).to_dicts()
    calls = [(call["name"], call["args"], call["result"]) for call in row["tool_calls"]]
    return row["input"], row["output"], calls, row["input_tokens"]


def test_google_adk_through_langfuse():
    ask = {"role": "user", "parts": [{"text": "Hi"}]}
    use = {"role": "model", "parts": [{"function_call": {"name": "greet", "args": {}}}]}
    result = {
        "role": "user",
        "parts": [{"function_response": {"name": "greet", "response": {"a": 1}}}],
    }
    answer = {"content": {"role": "model", "parts": [{"text": "Hello"}]}}
    assert download(
        {"user_id": "u", "new_message": ask},
        answer,
        ("GENERATION", "call_llm", None, {"contents": [ask]}, {"content": use}),
        ("TOOL", "execute_tool greet", "0", {}, {"a": 1}),
        ("GENERATION", "call_llm", None, {"contents": [ask, use, result]}, answer),
    ) == ("Hi", "Hello", [("greet", "{}", '{"a": 1}')], 20)


def test_the_ai_sdk_through_langfuse():
    calls = [{"toolCallId": "c", "toolName": "w", "input": '{"n":1}'}]
    assert download(
        {"prompt": "Hi"},
        calls,
        ("GENERATION", "ai.generateText", None, {"prompt": "Hi"}, calls),
        ("GENERATION", "doGenerate", "0", [{"role": "user", "content": "Hi"}], calls),
        ("TOOL", "w", "0", {"n": 1}, "mild"),
    ) == ("Hi", "", [("w", '{"n":1}', "mild")], 10)


def test_langfuse_scores_of_every_type():
    (trace,) = spans.langfuse(RUN)
    trace["scores"] = [
        {"name": "tone", "dataType": "CATEGORICAL", "value": 0, "stringValue": "friendly"},
        {"name": "right", "dataType": "BOOLEAN", "value": 1, "source": "EVAL"},
        {"name": "right", "dataType": "BOOLEAN", "value": 0, "source": "ANNOTATION"},
        {"name": "step", "dataType": "NUMERIC", "value": 1, "observationId": "a"},
        {"name": "step", "dataType": "NUMERIC", "value": 0.5, "observationId": "b"},
    ]
    assert scored([trace]) == {
        "tone": (None, "error"),
        "right": (1, "ok"),
        "right (human)": (0, "ok"),
        "step": (0.75, "ok"),
    }


def test_langfuse_scores_in_a_file_of_their_own(tmp_path):
    (trace,) = spans.langfuse(RUN)
    score = {"id": "s", "traceId": RUN.id, "name": "right", "dataType": "NUMERIC", "value": 1}
    (tmp_path / "traces.json").write_text(json.dumps([trace]))
    (tmp_path / "scores.json").write_text(json.dumps({"data": [score], "meta": {}}))
    assert scored(tmp_path / "scores.json") == {"right": (1, "ok")}
    assert ek.read_scores(tmp_path)["sample_id"].equals(ek.read_traces([trace])["sample_id"])


def test_langsmith_s_server_exports(tmp_path):
    runs = spans.langsmith(RUN)
    *children, root = runs
    root |= {"prompt_tokens": 200, "completion_tokens": 40, "total_cost": "0.002"}
    root["reference_example_id"] = "example"
    root["feedback_stats"] = {
        "right": {"n": 1, "avg": 0.5},
        "judge": {"n": 0, "avg": None, "errors": 1},
    }
    as_table(runs).write_parquet(tmp_path / "runs.parquet")
    nested = {**root, "child_runs": [{**child, "trace_id": None} for child in children]}
    for source in (tmp_path / "runs.parquet", [nested], [{"runs": runs}], [root]):
        row = ek.read_traces(source).select("sample_id", "input_tokens", "cost_usd").rows()
        assert row == [("example", 200, 0.002)]
        assert scored(source) == {"right": (0.5, "ok"), "judge": (None, "error")}


def test_phoenix_spans_joined_to_their_annotations():
    *children, root = spans.phoenix(RUN)
    notes = [("hallucination", "factual", 1), ("toxicity", "toxic", 1), ("qa", "NOT_PARSABLE", 0)]
    joined = [
        {
            **root,
            "annotation_name": name,
            "annotator_kind": "LLM",
            "result.label": label,
            "result.score": score,
        }
        for name, label, score in notes
    ]
    scores = ek.read_scores([*children, *joined]).select(
        "scorer", "score", "higher_is_better", "kind"
    )
    assert scores.rows() == [
        ("hallucination", 1, True, "judge"),
        ("toxicity", 1, False, "judge"),
        ("qa", None, True, "judge"),
    ]
    assert ek.read_traces([*children, *joined]).equals(ek.read_traces([*children, root]))


def test_a_phoenix_export_that_stopped_at_its_default_limit_is_flagged():
    rows = spans.phoenix(made_up(1, steps=1, calls_a_step=1000))
    with pytest.warns(EvalkitWarning, match="higher `limit=`"):
        ek.read_traces(rows[:1000])


def test_inspect_s_failures_and_compound_scores():
    (log,) = logs.inspect(RUN)
    (sample,) = log["samples"]
    sample["scores"] = {
        "a": {"value": "P"},
        "b": {"value": {"x": True, "y": "huh"}},
        "c": {"value": [1]},
    }
    assert scored([log]) == {
        "a": (0.5, "ok"),
        "b/x": (1, "ok"),
        "b/y": (None, "error"),
        "c": (None, "error"),
    }
    log["samples"].append(
        {"id": 2, "epoch": 1, "input": "Hi", "error": {"message": "sandbox died"}}
    )
    assert ek.read_traces([log])["error"].to_list() == [None, "sandbox died"]
    assert ek.read_scores([log]).filter(sample_id="2")["status"].to_list() == ["error"] * 4


def test_inspect_s_attachments_and_older_grader_steps():
    (log,) = logs.inspect(RUN)
    (sample,) = log["samples"]
    sample["attachments"] = {"abc": 'long "text"'}
    sample["messages"][1]["tool_calls"][0]["arguments"] = {"query": "attachment://abc"}
    sample["messages"][2]["content"] = "attachment://abc"
    step = {"event": "step", "type": "scorer", "name": "includes"}
    sample["events"] += [
        {**step, "action": "begin"},
        sample["events"][0],
        {**step, "action": "end"},
    ]
    (row,) = ek.read_traces([log]).to_dicts()
    call = row["tool_calls"][0]
    assert json.loads(call["args"])["query"] == call["result"] == 'long "text"'
    assert (row["input_tokens"], ek.read_scores([log])["kind"][0]) == (200, "judge")


def test_a_mastra_thread_keeps_the_turns_that_were_not_scored():
    stored = logs.mastra(Run("thread", ("One?", Reply("One."), "Two?", Reply("Two."))))
    score = {"scorerId": "toxicity-scorer", "runId": "run", "score": 0.1, "analyzePrompt": "Rate"}
    score |= {"input": {"inputMessages": stored[:1]}, "output": stored[1:2]}
    traces = ek.read_traces([*stored, score]).select("trace_id", "input", "output")
    assert traces.rows() == [("run", "One?", "One."), ("thread", "Two?", "Two.")]
    assert ek.read_scores([score]).select("kind", "higher_is_better").row(0) == ("judge", False)


def trajectory(number, **fields):
    return {**logs.atif(made_up(number, steps=1))[0], **fields}


def delegating(number, path):
    parent = trajectory(number)
    parent["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = [
        {"trajectory_path": path}
    ]
    return parent


def test_atif_sub_agents_are_rows_of_their_own(tmp_path):
    parent = delegating(1, "a-helper.json") | {"subagent_trajectories": [trajectory(2)]}
    (tmp_path / "main.json").write_text(json.dumps(parent))
    (tmp_path / "a-helper.json").write_text(json.dumps(delegating(3, "main.json")))
    traces = ek.read_traces(tmp_path / "main.json")
    assert traces["parent_id"].to_list() == [None, RUN.id, RUN.id]
    assert traces["input_tokens"].to_list() == [200] * 3
    (tmp_path / "a-helper.json").write_text(json.dumps(trajectory(3)))
    assert ek.read_traces(tmp_path).equals(traces)


@pytest.mark.parametrize("reference", ["../outside.json", "link.json", "{folder}/outside.json"])
def test_an_atif_reference_stays_within_its_folder(tmp_path, reference):
    (tmp_path / "outside.json").write_text(json.dumps(trajectory(2)))
    (folder := tmp_path / "run").mkdir()
    (folder / "link.json").symlink_to(tmp_path / "outside.json")
    reference = reference.format(folder=tmp_path)
    main = delegating(1, reference) | {"continued_trajectory_ref": reference}
    (folder / "main.json").write_text(json.dumps(main))
    with pytest.warns(EvalkitWarning, match="not in its folder"):
        assert ek.read_traces(folder / "main.json")["input_tokens"].to_list() == [200]


def test_a_broken_atif_continuation_is_named(tmp_path):
    (tmp_path / "main.json").write_text(
        json.dumps(trajectory(1, continued_trajectory_ref="b.json"))
    )
    (tmp_path / "b.json").write_text("{")
    with pytest.raises(ReadError, match=r"b\.json"):
        ek.read_traces(tmp_path / "main.json")


def test_promptfoo_s_repeats_providers_and_cache():
    (result,) = logs.promptfoo(RUN)
    cached = {"output": "Yes", "cached": True, "tokenUsage": {"cached": 120, "total": 120}}
    results = [
        result,
        {**result, "id": "again", "testIdx": 2, "response": cached},
        {**result, "id": "other", "promptIdx": 1, "provider": {"id": "n"}},
    ]
    traces = ek.read_traces(results).select(
        "sample_id", "variant", "trial", "input_tokens", "duration_ms"
    )
    assert traces.rows() == [
        ("0", "m", 0, 100, 9),
        ("0", "m", 1, None, None),
        ("0", "n", 0, 100, 9),
    ]


def test_a_promptfoo_grader_s_failure_is_not_the_agent_s():
    (result,) = logs.promptfoo(RUN)
    failed = {"score": 0, "reason": "API error", "metadata": {"graderError": True}}
    result["gradingResult"]["componentResults"].append(
        {**failed, "assertion": {"type": "llm-rubric"}}
    )
    assert scored([result]) == {
        "promptfoo": (None, "error"),
        "contains": (1, "ok"),
        "llm-rubric": (None, "error"),
    }
    assert ek.read_traces([result])["error"].to_list() == [None]


def test_an_openai_evals_log():
    sampling, match = logs.openai_evals(RUN)
    grading = {**sampling, "data": {"prompt": "Grade it", "sampled": ["?"]}}
    invalid = {**match, "type": "metrics", "data": {"choice": "__invalid__", "score": 0.0}}
    log = [
        {"spec": {"completion_fns": ["m"]}},
        {"final_report": {}},
        sampling,
        match,
        grading,
        invalid,
    ]
    row = (
        ek.read_traces(log).select("variant", "input", "output", "expected", "input_tokens").rows()
    )
    assert row == [("m", RUN.turns[0], RUN.turns[-1].text, ["booked"], 100)]
    assert scored(log) == {"match": (1, "ok"), "modelgraded": (None, "error")}
