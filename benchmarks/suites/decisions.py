"""Speed of `summarize`, `pass_rate`, `compare_runs`, `gate` and the other decision analyses."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import evalkit as ek
from benchmarks.harness import Row, seconds, unit_b
from benchmarks.simulations.worlds import judged, passes, scores_of

MILLION = 1_000_000
PAIR = {"baseline": "v1", "candidate": "v2"}
BOUNDED = ("summarize", "pass_rate", "compare_runs")
RESAMPLES = 200


def workload(rows: int, scorers: int = 4, trials: int = 5) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two variants' scores with every column that `score` gives, and up to 500 labels on each."""
    rng, parts, labels = np.random.default_rng(0), [], []
    for variant in PAIR.values():
        truth = passes(rng, rows // (2 * scorers * trials), 0.7, trials)
        known = {
            "cost_usd": rng.lognormal(-4, 1, truth.size),
            "duration_ms": rng.lognormal(7, 1, truth.size),
            "started_at": (np.arange(truth.size) * 60_000).astype("datetime64[ms]"),
            "kind": "rule",
            "status": "ok",
            "reason": "matches the expected answer",
            "higher_is_better": True,
            "run_failed": False,
            "version": "0123456789ab",
        }
        for index in range(scorers):
            values = 0.9 * judged(rng, truth) + 0.1 * rng.random(truth.shape)
            parts.append(
                scores_of(values, scorer=f"s{index}", variant=variant, prefix="0" * 10, **known)
            )
        traces = parts[-1].select("trace_id", label=truth.ravel() > 0)
        labels.append(traces.sample(min(500, traces.height * 2 // 3), seed=0))
    return pl.concat(parts, rechunk=True), pl.concat(labels)


def analyses(labels: pl.DataFrame) -> dict[str, Callable]:
    rules = [ek.gates.mean("s0", at_least=0.5), ek.gates.no_regression("s0", **PAIR)]
    return {
        "summarize": ek.summarize,
        "pass_rate": partial(ek.pass_rate, labels=labels),
        "compare_runs": partial(ek.compare_runs, **PAIR),
        "pass_at_k": partial(ek.pass_at_k, k=1, threshold=0.5),
        "sample_size": partial(ek.sample_size, effect=0.05),
        "pareto": partial(ek.pareto, scorer="s0"),
        "drift": partial(ek.drift, every="1d"),
        "gate": partial(ek.gate, rules=rules),
    }


def timings(scores, labels, names=None) -> dict[str, float]:
    chosen = {name: run for name, run in analyses(labels).items() if not names or name in names}
    return {name: seconds(partial(run, scores)) for name, run in chosen.items()}


def measure() -> Iterator[Row]:
    for name, time in timings(*workload(200, scorers=2, trials=1)).items():
        yield Row(f"{name}, 200 rows", 1000 * time, "ms", at_most=100)

    scores, labels = workload(MILLION)
    large, tenth = timings(scores, labels), timings(*workload(MILLION // 10))
    for name, time in large.items():
        bound = 0.25 if name in BOUNDED else None
        yield Row(f"{name}, 1M rows of 4 scorers and 5 trials", time / unit_b(), "B", at_most=bound)
        yield Row(f"{name}, 1M rows over 100k rows", time / tenth[name], "x", at_most=12)
    for name, time in timings(scores.to_pandas(), labels.to_pandas(), BOUNDED).items():
        yield Row(f"{name}, 1M rows from pandas", time / unit_b(), "B", at_most=0.25)
        yield Row(f"{name}, pandas over polars", time / large[name], "x", at_most=2)
    yield Row("evalkit gate, 1M rows of Parquet", _command(scores) / unit_b(), "B")

    scores, labels = workload(MILLION, scorers=1, trials=1)
    single = timings(scores, labels, BOUNDED)
    for name, time in single.items():
        yield Row(f"{name}, 1M rows of 1 scorer and 1 trial", time / unit_b(), "B", at_most=0.25)
    resample = partial(stats.bootstrap, (scores["score"].to_numpy(),), np.mean, batch=10, rng=0)
    # Its time is in proportion to the resamples, and its own default is 9,999 of them.
    peer = (
        seconds(partial(resample, n_resamples=RESAMPLES, method="percentile"), 1) * 1000 / RESAMPLES
    )
    name = f"summarize against scipy's bootstrap at 1,000 resamples (timed at {RESAMPLES})"
    yield Row(name, peer / single["summarize"], "x", at_least=20)


def _command(scores: pl.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:
        scores.write_parquet(Path(folder, "scores.parquet"))
        rules = "from evalkit import gates\nrules = [gates.mean('s0', at_least=0.5)]\n"
        Path(folder, "gates.py").write_text(rules)
        command = [sys.executable, "-m", "evalkit.cli", "gate", "scores.parquet"]
        return seconds(
            partial(subprocess.run, command, cwd=folder, check=True, capture_output=True), 1
        )
