"""The readers of flat tables against `json.loads`, their scaling, and the pandas boundary."""

import csv
import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import evalkit as ek
from benchmarks.harness import SCRATCH, Row, parse_lines, seconds, time_ratio
from evalkit.frames.boundary import like, to_polars
from evalkit.frames.traces import conform_traces

WORDS = "the flight booking was confirmed and refund is sent to card, 航班 已 确认".split()  # noqa: SIM905
ROWS = 50_000

Records = list[dict[str, Any]]


def traces(count: int) -> Records:
    """Flat traces of about 700 bytes, without ids, so that reading includes deriving them."""
    rng = random.Random(1)

    def text(words: int) -> str:
        return " ".join(rng.choices(WORDS, k=words))

    return [
        {
            "question": text(12),
            "response": text(50),
            "ground_truth": text(4),
            "contexts": [text(20), text(20)],
            "model": f"v{number % 2}",
            "cost_usd": round(rng.random() / 100, 6),
            "input_tokens": rng.randrange(2000),
            "topic": rng.choice(WORDS),
        }
        for number in range(count)
    ]


def scores(count: int) -> Records:
    rng = random.Random(2)
    return [
        {"trace_id": f"t{number // 4}", "scorer": f"s{number % 4}", "score": rng.random()}
        for number in range(count)
    ]


def labels(count: int) -> Records:
    return [{"trace_id": f"t{n}", "label": "yes" if n % 3 else "no"} for n in range(count)]


def saved(records: Records, name: str) -> Path:
    SCRATCH.mkdir(exist_ok=True)
    path = SCRATCH / f"tables-{len(records)}-{name}"
    if path.suffix == ".parquet":
        pl.DataFrame(records).write_parquet(path)
        return path
    if path.suffix == ".xlsx":
        return ek.write(pl.DataFrame(records), path)
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".json":
            json.dump(records, file, ensure_ascii=False)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        else:  # lists are written as Python prints them
            dialect = "excel" if path.suffix == ".csv" else "excel-tab"
            writer = csv.DictWriter(file, list(records[0]), dialect=dialect)
            writer.writeheader()
            writer.writerows(records)
    return path


def _files(read: Callable[[Any], object], records: Records, suffixes: str) -> Iterator[Row]:
    """Each format against `json.loads` over the same records as JSON lines."""
    name = read.__name__
    bare = seconds(partial(parse_lines, saved(records, f"{name}.jsonl")))
    for suffix in suffixes.split():
        large = seconds(partial(read, saved(records, f"{name}.{suffix}")))
        small = seconds(partial(read, saved(records[: len(records) // 10], f"{name}.{suffix}")))
        yield Row(f"{name}, {suffix}, {len(records):,} rows", large / bare, "x json.loads", 3)
        yield Row(f"{name}, {suffix}, ten times the rows", large / small, "x", at_most=12)


def scan_traces(path: Path) -> pl.DataFrame:
    return ek.scan_traces(path).collect()


def measure() -> Iterator[Row]:
    records = traces(ROWS)
    yield from _files(ek.read_traces, records, "jsonl json csv tsv parquet")
    yield from _files(ek.read_traces, records[:5000], "xlsx")
    yield from _files(scan_traces, records, "jsonl csv")
    yield from _files(ek.read_scores, scores(4 * ROWS), "jsonl csv")
    yield from _files(ek.read_labels, labels(2 * ROWS), "jsonl csv")
    for suffix in ("jsonl", "csv"):
        tiny = saved(records[:200], f"tiny.{suffix}")
        milliseconds = 1000 * seconds(partial(ek.read_traces, tiny))
        yield Row(f"read_traces, {suffix}, 200 rows", milliseconds, "ms", at_most=100)

    table = pl.DataFrame(records)
    ratio = time_ratio(partial(ek.read_traces, table.to_pandas()), partial(ek.read_traces, table))
    yield Row("read_traces, pandas against polars", ratio, "x", at_most=2)

    frame = ek.read_traces(table)
    milliseconds = 1000 * seconds(partial(conform_traces, frame))
    yield Row(f"conform_traces, {ROWS:,} conforming rows", milliseconds, "ms")
    call = {"name": "find", "args": "{}", "result": "found"}
    frame = ek.read_traces([record | {"tool_calls": [call] * 4} for record in records])
    theirs = frame.to_pandas()
    ours, plain = seconds(partial(to_polars, theirs)), seconds(partial(pl.from_pandas, theirs))
    yield Row("nested traces from pandas, against polars' converter", ours / plain, "x", at_most=2)
    ours, plain = seconds(partial(like, frame, theirs)), seconds(frame.to_pandas)
    yield Row("nested traces to pandas, against polars' converter", ours / plain, "x", at_most=2)
