"""A million traces, from a file through rules and a judge into Parquet, under a memory cap."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import psutil

import evalkit as ek
from benchmarks.harness import Row, standard_file
from benchmarks.suites.standard import standard_scorers

CAP_BYTES = 2 * 10**9
JUDGED_SHARE = 0.02


def write_copies(source: Path, target: Path, copies: int) -> None:
    """The standard file several times over, with new ids."""
    with target.open("wb") as file:
        for copy in range(copies):
            with source.open("rb") as lines:
                new = b'"traceId": "c%d-' % copy
                file.writelines(line.replace(b'"traceId": "', new) for line in lines)


async def stand_in_model(messages: list[dict[str, str]]) -> str:
    verdict = "yes" if len(messages[-1]["content"]) % 3 else "no"
    return json.dumps({"reason": "A stand-in for a model.", "verdict": verdict})


def stream(source: str, target: str) -> None:
    model = ek.Model(stand_in_model, cache=Path(target).with_suffix(".db"), concurrency=64)
    judge = ek.scorers.llm_judge(model, "Is the booking settled?").sample(JUDGED_SHARE, "trace_id")
    scorers = [*standard_scorers(), judge]
    ek.score(ek.scan_traces(source), scorers, progress=False).sink_parquet(target)


def peak_under_cap(command: list[str | Path]) -> int:
    """Run `command` and return its peak resident bytes. It is killed if it passes the cap."""
    peak = 0
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as child:
        process = psutil.Process(child.pid)
        while child.poll() is None:
            peak = max(peak, process.memory_info().rss)
            if peak > CAP_BYTES:
                child.kill()
            time.sleep(0.02)
    if child.returncode:
        raise RuntimeError(f"The stream ended with code {child.returncode}, at {peak:,} bytes.")
    return peak


def measure(copies: int = 10) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "traces.jsonl"), Path(folder, "scores.parquet")
        write_copies(standard_file(), source, copies)
        start = time.perf_counter()
        peak = peak_under_cap([sys.executable, "-m", __spec__.name, source, target])
        elapsed = time.perf_counter() - start
        judged = pl.scan_parquet(target).filter(scorer="llm_judge")
        traces, ok = judged.select(pl.len(), (pl.col("status") == "ok").sum()).collect().row(0)
        title = f"Traces streamed from {source.stat().st_size / 1e9:.1f} GB"
        yield Row(title, traces, "traces", at_least=copies * 100_000)
        title = f"Of those, judged by a function as the model, on a {JUDGED_SHARE:.0%} sample"
        yield Row(title, ok, "traces", at_least=0.9 * JUDGED_SHARE * traces)
        yield Row("Peak resident memory", peak / 1e9, "GB", at_most=CAP_BYTES / 1e9)
        yield Row("Speed, from file to Parquet", traces / elapsed, "traces/s")


if __name__ == "__main__":
    stream(*sys.argv[1:])
