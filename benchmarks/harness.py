"""What every benchmark shares: timing, the standard workload, and the rows of the report."""

import gc
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

GENERATOR = Path(__file__).parents[2] / "shared" / "bench" / "make_traces.py"
SCRATCH = Path(tempfile.gettempdir()) / "evalkit-benchmarks"
_RATIO_SECONDS = 3


@dataclass(frozen=True)
class Row:
    """One measured figure, with the bound that it should meet if it has one."""

    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def time_ratio(work: Callable[[], object], unit: Callable[[], object], rounds: int = 5) -> float:
    """The two take turns, for longer than a busy spell of the machine usually lasts."""
    pairs, end = [], time.perf_counter() + _RATIO_SECONDS
    while len(pairs) < rounds or time.perf_counter() < end:
        pairs.append((seconds(work, repeats=1), seconds(unit, repeats=1)))
    times, units = zip(*pairs, strict=True)
    return min(times) / min(units)


def standard_file(count: int = 100_000, seed: int = 1) -> Path:
    """The standard workload, written on first use."""
    path = SCRATCH / f"standard-{count}-{seed}.jsonl"
    if not path.exists():
        SCRATCH.mkdir(exist_ok=True)
        partial = path.with_suffix(".partial")
        subprocess.run([sys.executable, GENERATOR, str(count), partial, str(seed)], check=True)
        partial.rename(path)
    return path


def parse_lines(path: Path) -> None:
    with path.open(encoding="utf-8") as file:
        for line in file:
            json.loads(line)


@cache
def unit_b() -> float:
    """B: the seconds that `json.loads` takes over the lines of the standard file."""
    return seconds(lambda: parse_lines(standard_file()))
