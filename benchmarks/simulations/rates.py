"""Intervals of `pass_rate`, and the gate rule built on them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import evalkit as ek
from benchmarks.harness import Row
from benchmarks.simulations import worlds
from benchmarks.simulations.worlds import broken, covers, inside, repeated

_SETTINGS = {
    "30 labels, rate 0.5": {"rate": 0.5, "labels": 30},
    "30 labels, rate 0.95": {"rate": 0.95, "labels": 30},
    "100 labels, rate 0.8": {"rate": 0.8},
    "100 labels, rate 0.95, sharp judge": {"rate": 0.95, "separations": (3,)},
    "50 labels, useless judge": {"rate": 0.8, "labels": 50, "separations": (0,)},
    "50 labels, four scorers": {"rate": 0.8, "labels": 50, "separations": (2, 2, 1, 0)},
    "100 labels, judge errs on 40% of bad answers": {"rate": 0.8, "errors": 0.4},
    "50 labels, 20 samples, 5 trials": {"rate": 0.7, "labels": 50, "samples": 20, "trials": 5},
    "100 labels, 100 samples, 5 trials, rate 0.95": {"rate": 0.95, "samples": 100, "trials": 5},
    "100 labels, half drawn near the threshold": {"rate": 0.8, "guided": True},
}


def simulate(repetitions: int) -> Iterator[Row]:
    for setting, options in _SETTINGS.items():
        name = f"pass_rate: {setting}"
        table = repeated(name, repetitions, partial(_draw, **options), _estimate)
        yield covers(name, inside(table, options["rate"]))

    for rate, samples, trials in ((0.7, 20, 5), (0.95, 200, 1)):
        name = f"pass_rate, difference: 50 labels each, {samples} samples, rate {rate}"
        draw = partial(_draw_pair, rate=rate, samples=samples, trials=trials)
        table = repeated(name, repetitions, draw, partial(_estimate, baseline="v1", candidate="v2"))
        yield covers(name, inside(table.filter(variant="v2 - v1"), -0.1 * rate))

    name = "gates.pass_rate: 100 labels, rate just under 0.8"
    table = repeated(name, repetitions, partial(_draw, rate=0.799), _gate)
    yield broken(name, table["verdict"] == "pass")


def _draw(rng, rate, samples=500, trials=1, **options):
    return _scored(rng, worlds.passes(rng, samples, rate, trials), **options)


def _draw_pair(rng, rate, samples, trials):
    chance = worlds.difficulty(rng, samples, rate)
    return pl.concat(
        _scored(rng, rng.random((samples, trials)) < chance * share, labels=50, variant=variant)
        for variant, share in (("v1", 1), ("v2", 0.9))
    )


def _scored(rng, truth, labels=100, separations=(2,), errors=0.0, guided=False, variant=None):
    """Scores, with `truth` and `chance` filled in on the labelled traces."""
    values = [worlds.judged(rng, truth, separation) for separation in separations]
    chance = np.full(truth.size, labels / truth.size)
    drawn = rng.permutation(truth.size) < labels
    if guided:
        near = np.abs(values[0].ravel() - 0.5) < 0.15
        chance = np.minimum(1, chance / 2 + near * labels / 2 / near.sum())
        drawn = rng.random(truth.size) < chance
    known = {"truth": truth.astype(bool), "chance": np.where(drawn, chance, 0)}
    return pl.concat(
        worlds.scores_of(
            worlds.with_gaps(rng, scores, errors * (1 - truth)),
            scorer=f"judge {i}",
            variant=variant,
            **known,
        )
        for i, scores in enumerate(values)
    )


def _labels(frame):
    drawn = frame.filter(pl.col("chance") > 0, scorer="judge 0")
    return drawn.select("trace_id", label="truth", probability="chance", drawn=pl.lit("random"))


def _estimate(frame, **options):
    return ek.pass_rate(frame, _labels(frame), **options)


def _gate(frame):
    return ek.gate(frame, ek.gates.pass_rate(_labels(frame), at_least=0.8)).table
