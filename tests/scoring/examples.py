"""Small frames and stand-in scorers for the tests of the engine and the rules."""

import json
from dataclasses import dataclass, field

import polars as pl

import evalkit as ek
from evalkit.frames.schemas import TRACES
from evalkit.scoring.protocol import AsyncScorer


def call(name, args=None, *, failed=False, answered=True):
    return {
        "id": "c",
        "name": name,
        "args": args if isinstance(args, str | None) else json.dumps(args),
        "result": "done" if answered else None,
        "answered": answered,
        "is_error": failed,
    }


def frame(*rows):
    """Traces with ids t0, t1, ... Tool calls and expected tools may be bare names."""
    complete = []
    for number, given in enumerate(rows):
        row = {"trace_id": f"t{number}", "sample_id": f"s{number}", **given}
        if isinstance(row.get("expected"), str):
            row["expected"] = [row["expected"]]
        for column in ("tool_calls", "expected_tools"):
            if row.get(column):
                row[column] = [call(c) if isinstance(c, str) else c for c in row[column]]
        complete.append(row)
    names = dict.fromkeys(name for row in complete for name in row)
    return pl.DataFrame(complete, {name: TRACES.get(name) for name in names})


def scores_of(scorer, *rows):
    return ek.score(frame(*rows), scorer, strict=False)["score"].to_list()


def one(scorer, **row):
    return ek.score(frame(row), scorer, strict=False).row(0, named=True)


@dataclass(frozen=True, kw_only=True)
class StandInJudge(AsyncScorer):
    """Scores 0.5 for a dollar, fails on the output "bad", and notes the traces it was sent."""

    name: str = "judge"
    sent: list = field(default_factory=list)

    @property
    def kind(self):
        return "judge"

    def settings(self):
        return {}

    async def evaluate(self, rows, session):
        self.sent.extend(rows["trace_id"])
        bad = pl.col("output") == "bad"
        return rows.select(
            score=0.5,
            status=pl.when(bad).then(pl.lit("error")).otherwise(pl.lit("ok")),
            reason=pl.when(bad).then(pl.lit("no reply")).otherwise(pl.lit("so-so")),
            judge_model=pl.lit("stand-in"),
            judge_cost_usd=1.0,
            judge_keys="trace_id",
        )
