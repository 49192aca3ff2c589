"""Real exports give the figures that their notes record."""

import json
import shutil

import pandas as pd
import polars as pl
import pytest

import evalkit as ek
from evalkit.errors import EvalkitWarning

W = "Paris is 18 C and sunny; Atlantis was no"
STANDARD = (2, 2, 1, 290, 55, W)
# Traces, tool calls, tool errors, input and output tokens, and how the first answer starts.
SAMPLES = {
    "openai_chat/legacy_function_call.jsonl": (2, 1, None, None, None, W),
    "openai_chat/tau_bench_airline.json": (
        5,
        41,
        None,
        None,
        None,
        "Your flight from New York (JFK) to Seatt",
    ),
    "openai_responses/agents_sdk_items.jsonl": (2, 2, None, None, None, W),
    "openai_responses/recorded_tool_calls.jsonl": (
        1,
        1,
        None,
        131,
        249,
        "I called simple_tool with 5; it returned",
    ),
    "anthropic/tool_runner_calls.jsonl": STANDARD,
    "anthropic/recorded_tool_calls.jsonl": (
        1,
        2,
        0,
        1220,
        144,
        "Here are two great names for your pet pe",
    ),
    "otel_genai/pydantic_ai.otlp.json": STANDARD,
    "otel_genai/tempo_kagent.json": (
        1,
        1,
        0,
        4648,
        129,
        "There are two Helm releases currently de",
    ),
    "openinference/langgraph.otlp.json": STANDARD,
    "openinference/phoenix_spans.jsonl": STANDARD,
    "openinference/phoenix_spans.csv": STANDARD,
    "openinference/rag_earnings.otlp.json": (
        1,
        0,
        None,
        629,
        19,
        "Meta Platforms Inc.'s revenue in Q4 2023",
    ),
    "langsmith/langgraph_runs.jsonl": STANDARD,
    "langsmith/wrap_openai_ingest.json": (1, 0, None, 9, 9, "Howdy! How can I assist you today?"),
    "langchain/messages_to_dict.jsonl": STANDARD,
    "langchain/dumpd.jsonl": STANDARD,
    "langfuse/microsoft_agent.json": (
        1,
        1,
        0,
        293,
        106,
        "Current conditions in Tokyo, Japan: stor",
    ),
    "langfuse/openai_agents.json": (1, 1, 0, 140, 44, "The weather in Tokyo is currently sunny."),
    "langfuse/support_chat.json": (
        1,
        0,
        None,
        1115,
        101,
        "I’m the Langfuse Support Assistant. How ",
    ),
    "inspect/mockllm_zstd.eval": (4, 4, 2, 580, 110, W),
    "inspect/mockllm.json": (4, 4, 2, 580, 110, W),
    "inspect/popularity_deflate.eval": (10, 0, None, 620, 20, "Yes"),
    "mastra/mastra.db": (2, 2, 1, None, None, W),
    "mastra/mastra_messages.jsonl": (2, 2, 1, None, None, W),
    "mastra/scores_api.json": (2, 2, 1, None, None, "Hello!"),
    "promptfoo/results_v3.json": (3, 0, None, 140, 25, "Paris is 18 C and sunny."),
    "atif/openhands.json": (1, 2, None, 220, 80, "All done! What's next on the agenda?"),
    "atif/terminus2.cont-1.json": (
        1,
        0,
        None,
        4250,
        530,
        '{\n  "analysis": "Yes, confirming task co',
    ),
    "flat/ragas_result.csv": (2, 0, None, None, None, "Paris is 18 C and sunny."),
    "flat/ragas_dataset.jsonl": (2, 0, None, None, None, "Paris is 18 C and sunny."),
    "flat/deepeval.csv": (2, 1, None, None, None, "Paris is 18 C and sunny."),
    "flat/deepeval.json": (2, 1, None, None, None, "Paris is 18 C and sunny."),
}


@pytest.fixture
def formats(shared_data):
    return shared_data / "formats"


def total(values):
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def figures(traces):
    calls = [call for calls in traces["tool_calls"].to_list() for call in calls or ()]
    errors = total(call["is_error"] for call in calls)
    tokens = total(traces["input_tokens"]), total(traces["output_tokens"])
    return traces.height, len(calls), errors, *tokens, traces["output"][0][:40]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gives_its_figures(formats, name):
    traces = ek.read_traces(formats / name)
    assert figures(traces) == SAMPLES[name]
    if SAMPLES[name][-1] == W:
        assert traces["input"][0] == "What is the weather in Paris and Atlantis?"
        assert json.loads(traces["tool_calls"][0][0]["args"]) == {"city": "Paris"}
        assert traces["tool_calls"][0][0]["result"] == "18 C, sunny"
        assert traces["steps"][0] == 2
        assert traces["error"].null_count() == traces.height


def test_the_whole_of_tau_bench(shared_data):
    (path,) = (shared_data / "tau-bench-airline").glob("*.json")
    traces = ek.read_traces(path, tool_error="^Error")
    assert figures(traces)[:3] == (200, 1164, 73)
    assert traces["sample_id"].n_unique() == 50


def test_phoenix_spans_as_a_frame_and_as_parquet(formats, tmp_path):
    path = formats / "openinference/phoenix_spans.jsonl"
    frame = pd.read_json(path, lines=True).set_index("context.span_id", drop=False)
    frame.drop(columns="attributes.metadata").to_parquet(tmp_path / "spans.parquet")
    expected = ek.read_traces(path)
    assert ek.read_traces(frame).equals(expected)
    assert ek.read_traces(tmp_path / "spans.parquet").equals(expected)


def test_two_files_of_one_atif_run(formats, tmp_path):
    with pytest.warns(EvalkitWarning, match="trajectory.cont-1.json"):
        first = ek.read_traces(formats / "atif/terminus2.json")
    assert figures(first)[:5] == (1, 0, None, 2252, 160)
    with pytest.warns(EvalkitWarning, match="summarization"):
        folder = ek.read_traces(formats / "atif")
    assert folder["input_tokens"].to_list() == [220, 2252 + 4250]
    shutil.copy(formats / "atif/terminus2.json", tmp_path / "trajectory.json")
    shutil.copy(formats / "atif/terminus2.cont-1.json", tmp_path / "trajectory.cont-1.json")
    with pytest.warns(EvalkitWarning, match="summarization"):
        whole = ek.read_traces(tmp_path / "trajectory.json")
    assert whole.equals(folder[1])


@pytest.mark.parametrize(
    ("name", "cost", "duration_ms"),
    [
        ("langfuse/openai_agents.json", 0.000632, 2190),
        ("langfuse/microsoft_agent.json", 0.00028525, 4364),
        ("langfuse/support_chat.json", 0.00240375, 5009),
        ("atif/openhands.json", 0.00135, None),
        ("promptfoo/results_v3.json", 0.001, 13),
        ("inspect/mockllm.json", None, 1302),
    ],
)
def test_cost_and_duration(formats, name, cost, duration_ms):
    first = ek.read_traces(formats / name).select("cost_usd", "duration_ms").row(0)
    assert first == pytest.approx((cost, duration_ms))


def test_a_rag_trace_has_its_question_and_passages(formats):
    (row,) = ek.read_traces(formats / "openinference/rag_earnings.otlp.json").to_dicts()
    assert row["input"] == "what was meta's revenue in Q4 2023"
    assert row["context"][0].startswith("Meta Platforms Inc. Q4 2023 Earnings Report")
    assert len(bytes.fromhex(row["trace_id"])) == 16
    assert row["sample_id"] == ek.read_traces([{"input": row["input"]}])["sample_id"][0]


def test_inspect_epochs_are_trials_of_one_sample(formats):
    traces = ek.read_traces(formats / "inspect/mockllm_zstd.eval")
    assert traces.select("sample_id", "trial").rows() == [("1", 1), ("2", 1), ("1", 2), ("2", 2)]
    assert traces["expected"][0].to_list() == ["sunny"]
    both = ek.read_traces(
        [formats / "inspect/mockllm.json", formats / "inspect/popularity_deflate.eval"]
    )
    assert both["sample_id"].n_unique() == 12


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("inspect/mockllm_zstd.eval", {"includes": (0.5, "rule"), "model_graded_qa": (1, "judge")}),
        ("inspect/mockllm.json", {"includes": (0.5, "rule"), "model_graded_qa": (1, "judge")}),
        ("inspect/popularity_deflate.eval", {"match": (0.8, "rule")}),
        ("mastra/mastra.db", {"mentions-sunny": (0.5, "rule")}),
        ("mastra/scores_api.json", {"mentions-sunny": (0.5, "rule")}),
        (
            "langfuse/openai_agents.json",
            {"toxicity": (0.8, "judge"), "hallucination": (0, "judge")},
        ),
        (
            "langfuse/microsoft_agent.json",
            {
                "correctness": (1, "judge"),
                "hallucination": (0.9, "judge"),
                "toxicity": (0, "judge"),
            },
        ),
    ],
)
def test_a_sample_gives_its_scores(formats, name, expected):
    scores, traces = ek.read_scores(formats / name), ek.read_traces(formats / name)
    means = scores.group_by("scorer").agg(pl.mean("score"), pl.first("kind"))
    assert {scorer: tuple(rest) for scorer, *rest in means.rows()} == expected
    ids = ["trace_id", "sample_id", "variant", "trial"]
    assert set(scores[ids].rows()) == set(traces[ids].rows())
    faults = scores["scorer"].is_in(["toxicity", "hallucination"])
    assert (scores["higher_is_better"] == ~faults).all()


def test_scores_belong_to_their_own_traces(formats):
    for name in ("mastra/mastra.db", "mastra/scores_api.json"):
        joined = ek.read_scores(formats / name).join(ek.read_traces(formats / name), on="trace_id")
        assert joined.sort("score")["output"].str.slice(0, 5).to_list() == ["Hello", "Paris"]
    assert ek.read_scores(formats / "langfuse/support_chat.json").height == 5


def test_a_promptfoo_provider_error_is_not_a_zero(formats):
    path = formats / "promptfoo/results_v3.json"
    assert ek.read_traces(path)["error"].to_list() == [None, None, "upstream timeout"]
    scores = ek.read_scores(path)
    overall = scores.filter(scorer="promptfoo").select("score", "status")
    assert overall.rows() == [(1.0, "ok"), (0.5, "ok"), (None, "error")]
    assert scores.filter(scorer="contains")["score"].to_list() == [0.5, None]
    assert scores.filter(scorer="sunny")["score"].to_list() == [1.0]
