"""Columns and types of the traces, scores and labels frames."""

from typing import Literal

import polars as pl

Kind = Literal["rule", "judge", "embedding"]
Status = Literal["ok", "skipped", "unsampled", "error"]
Drawn = Literal["random", "by_class", "picked"]

MESSAGE = pl.Struct({"role": pl.String, "content": pl.String})
EXPECTED_TOOL = pl.Struct({"name": pl.String, "args": pl.String})
TOOL_CALL = pl.Struct(
    {
        "id": pl.String,
        "name": pl.String,
        "args": pl.String,
        "result": pl.String,
        "answered": pl.Boolean,
        "is_error": pl.Boolean,
    }
)

TRACES = pl.Schema(
    {
        "trace_id": pl.String(),
        "sample_id": pl.String(),
        "variant": pl.String(),
        "trial": pl.Int64(),
        "parent_id": pl.String(),
        "step": pl.String(),
        "input": pl.String(),
        "output": pl.String(),
        "expected": pl.List(pl.String),
        "expected_tools": pl.List(EXPECTED_TOOL),
        "context": pl.List(pl.String),
        "messages": pl.List(MESSAGE),
        "tool_calls": pl.List(TOOL_CALL),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "cost_usd": pl.Float64(),
        "duration_ms": pl.Float64(),
        "steps": pl.Int64(),
        "started_at": pl.Datetime("us", "UTC"),
        "error": pl.String(),
    }
)

COPIED_TO_SCORES = (
    "trace_id",
    "sample_id",
    "variant",
    "trial",
    "step",
    "started_at",
    "cost_usd",
    "duration_ms",
)

SCORES = pl.Schema(
    {
        **{column: TRACES[column] for column in COPIED_TO_SCORES},
        "run_failed": pl.Boolean(),
        "scorer": pl.String(),
        "kind": pl.String(),
        "score": pl.Float64(),
        "status": pl.String(),
        "reason": pl.String(),
        "higher_is_better": pl.Boolean(),
        "version": pl.String(),
    }
)

# Present when a scorer in the frame is a judge or an embedding; null on the other rows.
JUDGE_COLUMNS = pl.Schema(
    {
        "judge_model": pl.String(),
        "judge_input_tokens": pl.Int64(),
        "judge_output_tokens": pl.Int64(),
        "judge_cost_usd": pl.Float64(),
        "judge_cached": pl.Boolean(),
        "judge_prompt": pl.String(),
        "judge_reply": pl.String(),
        "judge_draws": pl.String(),  # JSON list: the score of each repeat
        "judge_spread": pl.Float64(),
        "judge_keys": pl.String(),  # the replies used, for `export_replies`
    }
)

# A score row's `breakdown` column is JSON text, so that it survives CSV: a list of these.
PART = pl.Struct(
    {"part": pl.String, "score": pl.Float64, "weight": pl.Float64, "reason": pl.String}
)

LABELS = pl.Schema(
    {
        "trace_id": pl.String(),
        "label": pl.Boolean(),  # Float64 for ratings read without `pass_when=`
        "rater": pl.String(),
        "note": pl.String(),
        "drawn": pl.String(),
        "probability": pl.Float64(),
    }
)
