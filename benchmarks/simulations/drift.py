"""False alarms of `drift`, at any look during a long watch."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import evalkit as ek
from benchmarks.harness import Row
from benchmarks.simulations import worlds
from benchmarks.simulations.worlds import broken, passes

_STEADY = {
    "baseline 1,000, 100 batches, rate 0.9": (1000, lambda rng: passes(rng, 6000, 0.9)),
    "baseline 20, 40 batches, rate 0.7": (20, lambda rng: passes(rng, 2000, 0.7)),
    "baseline 200, 5 trials, 20% errors, rate 0.95": (
        200,
        lambda rng: worlds.with_gaps(rng, passes(rng, 1200, 0.95, 5), 0.2),
    ),
    "baseline 50, scores in tenths": (50, lambda rng: worlds.judged(rng, passes(rng, 2000, 0.8))),
}


def alarms(name, repetitions, baseline, values) -> pl.Series:
    rng = worlds.seeded(name)
    frames = (worlds.scores_of(values(rng)) for _ in range(repetitions))
    return pl.Series([ek.drift(frame, baseline=baseline).alarm for frame in frames])


def simulate(repetitions: int) -> Iterator[Row]:
    for setting, (baseline, values) in _STEADY.items():
        yield broken(f"drift: {setting}", alarms(setting, repetitions, baseline, values))

    name = "drift: baseline 1,000, fall from 0.9 to 0.8 after 20 of 100 batches"
    caught = alarms(
        name, repetitions, 1000, lambda rng: np.r_[passes(rng, 2000, 0.9), passes(rng, 4000, 0.8)]
    )
    yield Row(name, 100 * caught.mean(), "% caught", at_least=95)
