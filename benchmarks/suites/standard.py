"""The standard workload: 100,000 traces of wasmagent events, six rules and their composite."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl
import psutil

import evalkit as ek
from benchmarks.harness import SCRATCH, Row, parse_lines, seconds, standard_file, time_ratio, unit_b
from evalkit import scorers as s


def standard_scorers() -> list[ek.Scorer]:
    rules = [
        s.exact_match(),
        s.tool_call_accuracy(),
        s.trajectory_validity(),
        s.efficiency(max_tokens=8000, max_steps=6, max_duration_ms=10000),
        s.recovery(),
        s.constraints(must_not_contain=["cannot"]),
    ]
    return [*rules, s.composite(dict.fromkeys(rules, 1), name="overall")]


def file_to_scores(path: Path | str) -> pl.DataFrame:
    return ek.score(ek.read_traces(path), standard_scorers())


def python(program: str) -> str:
    return subprocess.check_output([sys.executable, "-c", program], text=True)


def peak_gb(path: Path) -> float:
    """The peak resident memory of a new process that reads and scores the file, with helpers."""
    program = (
        "from benchmarks.suites.standard import file_to_scores;"
        f"file_to_scores({str(path)!r}); print(open('/proc/self/status').read())"
    )
    process = psutil.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True)
    together = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            together = max(together, sum(member.memory_info().rss for member in family))
        time.sleep(0.005)
    alone = int(process.stdout.read().split("VmHWM:")[1].split()[0]) * 1024
    return max(alone, together) / 1e9


def measure() -> Iterator[Row]:
    path, b = standard_file(), unit_b()
    yield Row("B", b, "s")
    whole = seconds(lambda: file_to_scores(path))
    traces = ek.read_traces(path)
    scoring = seconds(lambda: ek.score(traces, standard_scorers()), 5)
    yield Row("Scoring loaded traces (goal 0.06)", scoring / b, "B", at_most=0.14)
    yield Row("File to scores frame (goal 0.45)", whole / b, "B", at_most=0.70)
    if sys.platform == "linux":
        yield Row("Peak memory (goal 0.5)", peak_gb(path), "GB", at_most=1.0)

    score = partial(ek.score, scorers=standard_scorers())
    ratio = time_ratio(partial(score, traces.to_pandas()), partial(score, traces))
    yield Row("Scoring from pandas", ratio, "× polars", at_most=2)

    small = standard_file(10_000, seed=2)
    part = seconds(lambda: file_to_scores(small))
    unit = seconds(lambda: parse_lines(small))
    yield Row("File to scores, 10,000 other traces", part / unit, "× their `json.loads`")
    yield Row("Ten times the traces", whole / part, "× the time", at_most=12)

    rules = SCRATCH / "standard_rules.py"
    rules.write_text(f"from {__name__} import standard_scorers\nscorers = standard_scorers()\n")
    command = [sys.executable, "-m", "evalkit.cli", "score", path, "--scorers", rules]
    command += ["--output", SCRATCH / "standard-scores.parquet"]
    cli = seconds(lambda: subprocess.run(command, check=True, capture_output=True), 2)
    yield Row("`evalkit score` to Parquet, start-up included", cli / b, "B")

    base = seconds(lambda: python("import polars"), 7)
    ours = seconds(lambda: python("import evalkit"), 7)
    ready = seconds(lambda: python("from evalkit import read_traces, score, scorers"), 7)
    yield Row("`import evalkit`", ours / base, "× `import polars`", at_most=1.5)
    yield Row("Importing `read_traces`, `score` and `scorers`", ready / base, "× `import polars`")
