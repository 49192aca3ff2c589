"""Each framework's reader against a bare parse of its file, and as its input grows."""

import json
import random
import sqlite3
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd

import evalkit as ek
from benchmarks.exports import ANSWER_WRITERS, WRITERS, logs, write
from benchmarks.exports.runs import Run, made_up
from benchmarks.harness import Row, parse_lines, seconds, standard_file

TRACES = 1500
ANSWERS = 10_000  # these records are about a tenth the size
CALLS = 10_000
EVENT_TRACES = 5000


def _inspect_archive(runs: list[Run], path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", json.dumps({"eval": logs.inspect(runs[0])[0]["eval"]}))
        for run in runs:
            sample = logs.inspect(run)[0]["samples"][0]
            archive.writestr(
                f"samples/{run.id}_epoch_1.json", json.dumps(sample, ensure_ascii=False)
            )


def _mastra_database(runs: list[Run], path: Path) -> None:
    rows = ((*list(m.values())[:4], json.dumps(m["content"])) for r in runs for m in logs.mastra(r))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE mastra_messages (id, thread_id, role, createdAt, content)")
        database.executemany("INSERT INTO mastra_messages VALUES (?, ?, ?, ?, ?)", rows)


def _phoenix_table(runs: list[Run], path: Path) -> None:
    frame = pd.DataFrame([row for run in runs for row in WRITERS["phoenix"](run)])
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)


# Files that aren't JSON text. Each is measured against the same records as JSON lines.
CONTAINERS: dict[str, dict[str, Callable[[list[Run], Path], None]]] = {
    "inspect": {".eval": _inspect_archive},
    "mastra": {".db": _mastra_database},
    "phoenix": {".csv": _phoenix_table, ".parquet": _phoenix_table},
}


def _reading(path: Path) -> float:
    return seconds(partial(ek.read_traces, path))


def _against_json(name: str, path: Path) -> Row:
    ratio = _reading(path) / seconds(partial(parse_lines, path))
    return Row(f"{name}: read", ratio, "x json.loads", at_most=3)


def _shuffled(path: Path) -> Path:
    lines = path.read_bytes().splitlines(keepends=True)
    random.Random(0).shuffle(lines)
    path.write_bytes(b"".join(lines))
    return path


def _event_log(traces: int, path: Path) -> Path:
    """The standard workload with one wasmagent event a line."""
    with (
        standard_file(traces).open(encoding="utf-8") as rows,
        path.open("w", encoding="utf-8") as log,
    ):
        for row in map(json.loads, rows):
            log.writelines(json.dumps(event, ensure_ascii=False) + "\n" for event in row["events"])
    return path


def measure() -> Iterator[Row]:
    runs = [made_up(number) for number in range(ANSWERS)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.jsonl"
        for name in WRITERS | ANSWER_WRITERS:
            count = TRACES if name in WRITERS else ANSWERS
            small = _reading(write(name, runs[: count // 10], path))
            large = _reading(write(name, runs[:count], path))
            bare = seconds(partial(parse_lines, path))
            yield Row(f"{name}: read", large / bare, "x json.loads", at_most=3)
            yield Row(f"{name}: ten times the traces", large / small, "x", at_most=12)
            for suffix, save in CONTAINERS.get(name, {}).items():
                save(runs[:count], other := path.with_suffix(suffix))
                yield Row(
                    f"{name} {suffix}: read", _reading(other) / bare, "x json.loads", at_most=3
                )
        for name in ("mastra", "phoenix"):
            mixed = _shuffled(write(name, runs[:TRACES], path))
            yield _against_json(f"{name}, records in random order", mixed)
        small = _reading(_event_log(EVENT_TRACES // 10, path))
        yield _against_json("wasmagent events", _event_log(EVENT_TRACES, path))
        yield Row("wasmagent events: ten times the traces", _reading(path) / small, "x", at_most=12)
        shapes = [made_up(0, steps=1, calls_a_step=calls) for calls in (CALLS // 10, CALLS)]
        small, large = (_reading(write("otlp genai", [run], path)) for run in shapes)
        yield Row("otlp genai: 1,000 to 10,000 parallel calls", large / small, "x", at_most=12)
        shapes = [made_up(0, steps=calls // 2) for calls in (CALLS // 10, CALLS)]
        for name in WRITERS:
            small, large = (_reading(write(name, [run], path)) for run in shapes)
            yield Row(f"{name}: one trace of 1,000 to 10,000 calls", large / small, "x", at_most=12)
