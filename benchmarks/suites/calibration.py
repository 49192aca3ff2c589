"""Speed of calibrate, compare_scorers, fit_composite, cascade and audit."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import evalkit as ek
from benchmarks.harness import Row, seconds, unit_b
from benchmarks.simulations.scorers import Population

MILLION = 1_000_000


def workload(rows: int, scorers: int, forms: int = 3) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every trace is labelled. Scorers take `forms` by turns: continuous, tenths and binary."""
    population = Population(strengths=tuple(np.linspace(3, 1, scorers)), errors=0.01)
    scores, labels = population.draw(rows // scorers, np.random.default_rng(0))
    form, score = pl.col("scorer").str.slice(1).cast(int) % forms, pl.col("score")
    long_ids = pl.col("trace_id").hash().cast(pl.String).alias("trace_id")
    scores = scores.with_columns(
        long_ids,
        score=pl.when(form == 0)
        .then(score)
        .when(form == 1)
        .then(score.round(1))
        .otherwise(score.round()),
        status=pl.when(score.is_null()).then(pl.lit("error")).otherwise(pl.lit("ok")),
        reason=pl.format("The reason for {} on {}.", "scorer", "trace_id"),
        kind=pl.when(form == 1).then(pl.lit("judge")).otherwise(pl.lit("rule")),
        version=pl.format("0123456789a{}", "scorer"),
        variant=pl.lit("v1"),
        higher_is_better=True,
    )
    return scores.rechunk(), labels.with_columns(long_ids)


def calls(scores: object, labels: object, several: bool) -> dict[str, Callable[[], object]]:
    one = partial(ek.calibrate, scores, labels, scorer="s0")
    found = {"calibrate": one, "calibrate, max_false_pass": partial(one, max_false_pass=0.1)}
    if several:
        found |= {
            "calibrate, choosing the scorer": partial(ek.calibrate, scores, labels),
            "compare_scorers": partial(ek.compare_scorers, scores, labels),
        }
    return found


def others(scores: object, labels: object) -> dict[str, Callable[[], object]]:
    return {
        "compare_scorers, no labels": partial(ek.compare_scorers, scores),
        "fit_composite": partial(ek.fit_composite, scores, labels),
        "cascade": partial(ek.cascade, scores, rule="s0", judge="s1"),
        "audit": partial(ek.audit, scores, labels),
    }


def _pairs(scores: object, labels: object) -> object:
    return ek.compare_scorers(scores, labels).pairs


def in_b(name: str, work: Callable[[], object]) -> Row:
    return Row(name, seconds(work, 2) / unit_b(), "B", at_most=0.25)


def measure() -> Iterator[Row]:
    scores, labels = workload(200, 2)
    for name, work in (calls(scores, labels, True) | others(scores, labels)).items():
        yield Row(f"{name}, 200 rows", seconds(work) * 1000, "ms", at_most=100)

    scores, labels = workload(MILLION, 1)
    for name, work in calls(scores, labels, False).items():
        yield in_b(f"{name}, 1M rows of one scorer, all labelled", work)
    scores, labels = workload(MILLION, 2)
    yield in_b(
        "compare_scorers, 1M rows of 2 scorers, all labelled",
        partial(ek.compare_scorers, scores, labels),
    )

    # The work grows with the pairs of scorers, and is greatest where no two scores are tied.
    for count in (7, 12, 30):
        scores, labels = workload(MILLION, count, forms=1)
        name = f"compare_scorers, 1M rows of {count} continuous scorers"
        yield in_b(f"{name}, all labelled", partial(ek.compare_scorers, scores, labels))
        yield in_b(f"{name}, all labelled, with `pairs`", partial(_pairs, scores, labels))
        yield in_b(f"{name}, no labels", partial(ek.compare_scorers, scores))

    scores, labels = workload(MILLION, 7)
    small = workload(MILLION // 10, 7)
    tenth = calls(*small, True) | others(*small)
    for name, work in (calls(scores, labels, True) | others(scores, labels)).items():
        taken = seconds(work, 2)
        bound = 0.25 if name.startswith(("calibrate", "compare_scorers")) else None
        yield Row(f"{name}, 1M rows of 7 scorers, all labelled", taken / unit_b(), "B", bound)
        yield Row(f"{name}, time for ten times the rows", taken / seconds(tenth[name]), "x", 12)

    few = labels.head(1000)
    with tempfile.TemporaryDirectory() as folder:
        few.write_csv(file := Path(folder) / "labels.csv")
        inputs = {
            "polars": (scores, few),
            "pandas": (scores.to_pandas(), few.to_pandas()),
            "a CSV file": (scores, file),
        }
        for source, given in inputs.items():
            for name in ("calibrate", "compare_scorers"):
                yield in_b(
                    f"{name}, 1M rows, 1,000 labels from {source}", calls(*given, True)[name]
                )
