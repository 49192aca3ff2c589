"""Traces with 300-character answers, in English or Chinese, for timing the rules."""

import json
import random
from itertools import accumulate

import polars as pl

from evalkit.frames.schemas import TRACES

LENGTH = 300
_COMMON = "the of and to a in is it you that for on with as was are your not good thanks sorry"


def _vocabulary(language: str, rng: random.Random) -> list[str]:
    if language == "Chinese":
        return [*"的，是了不。在", *(chr(0x4E00 + 7 * n) for n in range(2500)), "42"]
    made_up = ("".join(rng.choices("etaoinshrdlcum", k=rng.randint(3, 9))) for _ in range(5000))
    return [f"{word} " for word in (*_COMMON.split(), "Now,", "done.", "42", "here.", *made_up)]


def answer_traces(language: str, count: int, calls: int = 4) -> pl.DataFrame:
    """Word frequencies follow Zipf's law. Each reference shares half its text with the output."""
    rng = random.Random(1)
    vocabulary = _vocabulary(language, rng)
    weights = list(accumulate(1 / (rank + 5) for rank in range(len(vocabulary))))
    pieces = [
        "".join(rng.choices(vocabulary, cum_weights=weights, k=LENGTH // 4)) for _ in range(4000)
    ]
    pieces = [piece[: LENGTH // 4] for piece in pieces]
    tools = [
        {
            "id": "c",
            "name": f"tool_{n % 14}",
            "args": "{}",
            "result": "done",
            "answered": n % 30 > 0,
            "is_error": n % 7 == 3,
        }
        for n in range(1000)
    ]
    rows = []
    for number in range(count):
        text = rng.choices(pieces, k=6)
        made = [
            call | {"args": json.dumps({"order": number, "page": page})}
            for page, call in enumerate(rng.choices(tools, k=calls))
        ]
        rows.append(
            {
                "trace_id": f"t{number}",
                "sample_id": f"t{number}",
                "output": "".join(text[:4]),
                "expected": ["".join(text[2:])],
                "tool_calls": made,
                "expected_tools": [*made[1:], rng.choice(tools)],
                "input_tokens": rng.randint(200, 12_000),
                "output_tokens": 100,
            }
        )
    return pl.DataFrame(rows, TRACES)


def repeated(traces: pl.DataFrame, times: int) -> pl.DataFrame:
    copies = (traces.with_columns(pl.col("trace_id") + f"-{n}") for n in range(times))
    return pl.concat(copies, rechunk=True)


def as_json(traces: pl.DataFrame) -> pl.DataFrame:
    """The same traces, with each answer wrapped in a JSON object."""

    def wrapped(text: pl.Expr) -> pl.Expr:
        return pl.struct(answer=text, sure=True).struct.json_encode()

    return traces.with_columns(
        output=wrapped(pl.col("output")),
        expected=pl.concat_list(wrapped(pl.col("expected").list.first())),
    )
