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
from benchmarks.harness import Row, parse_lines, standard_file, time_ratio

TRACES = 1500
ANSWERS = 10_000  # these records are about a tenth the size
CALLS = 10_000
EVENT_TRACES = 5000
SHUFFLED = ("mastra", "phoenix")  # a trace spans many lines, which are quicker to read if adjacent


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


def _against_json(name: str, path: Path, lines: Path | None = None) -> Row:
    ratio = time_ratio(partial(ek.read_traces, path), partial(parse_lines, lines or path))
    return Row(f"{name}: read", ratio, "x json.loads", at_most=3)


def _growth(name: str, large: Path, small: Path) -> Row:
    ratio = time_ratio(partial(ek.read_traces, large), partial(ek.read_traces, small))
    return Row(name, ratio, "x", at_most=12)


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
        large, small = Path(folder) / "large.jsonl", Path(folder) / "small.jsonl"
        for name in WRITERS | ANSWER_WRITERS:
            count = TRACES if name in WRITERS else ANSWERS
            write(name, runs[: count // 10], small)
            yield _against_json(name, write(name, runs[:count], large))
            yield _growth(f"{name}: ten times the traces", large, small)
            for suffix, save in CONTAINERS.get(name, {}).items():
                save(runs[:count], other := large.with_suffix(suffix))
                yield _against_json(f"{name} {suffix}", other, large)
            if name in SHUFFLED:
                yield _against_json(f"{name}, records in random order", _shuffled(large))
        _event_log(EVENT_TRACES // 10, small)
        yield _against_json("wasmagent events", _event_log(EVENT_TRACES, large))
        yield _growth("wasmagent events: ten times the traces", large, small)
        long, short = (made_up(0, steps=calls // 2) for calls in (CALLS, CALLS // 10))
        for name in WRITERS:
            files = write(name, [long], large), write(name, [short], small)
            yield _growth(f"{name}: one trace of 1,000 to 10,000 calls", *files)
        wide, narrow = (made_up(0, steps=1, calls_a_step=calls) for calls in (CALLS, CALLS // 10))
        files = write("otlp genai", [wide], large), write("otlp genai", [narrow], small)
        yield _growth("otlp genai: one trace of 1,000 to 10,000 parallel calls", *files)
