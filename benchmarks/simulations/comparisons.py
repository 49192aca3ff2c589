"""False positives and intervals of `compare_runs`, and false passes of gates."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import evalkit as ek
from benchmarks.harness import Row
from benchmarks.simulations import worlds
from benchmarks.simulations.worlds import broken, covers, inside, passes, repeated, scores_of


def simulate(repetitions: int) -> Iterator[Row]:
    yield from _comparisons(repetitions)
    yield from _gates(repetitions)


def redrawn(rng, samples, trials=5, rate=0.7, share=1.0, factor=1.0, errors=0.0, **options):
    """Two variants. The second redraws a share of the samples' chances, and scales them all."""
    before = worlds.difficulty(rng, samples, rate)
    after = np.where(
        rng.random((samples, 1)) < share, worlds.difficulty(rng, samples, rate), before
    )
    sides = (rng.random((samples, trials)) < chance for chance in (before, after * factor))
    return worlds.two_variants(*(worlds.with_gaps(rng, side, errors) for side in sides), **options)


def _collapse(rng, samples, share=0.0501):
    return worlds.two_variants(np.ones(samples), rng.random(samples) >= share)


def _traffic(rng, rate):
    sides = {"v1": passes(rng, 500, rate), "v2": passes(rng, 20, rate)}
    return pl.concat(scores_of(side, variant=name, prefix=name) for name, side in sides.items())


def compare(frame, **options):
    return ek.compare_runs(frame, baseline="v1", candidate="v2", **options).table


def _comparisons(repetitions):
    equal = {
        "20 samples, 5 trials": partial(redrawn, samples=20),
        "100 samples, 5 trials": partial(redrawn, samples=100),
        "100 samples, 5 trials, 20% errors": partial(redrawn, samples=100, share=0.3, errors=0.2),
        "100 samples, 1 trial, rate 0.95": partial(redrawn, samples=100, trials=1, rate=0.95),
        "unpaired, 500 and 20 samples, rate 0.95": partial(_traffic, rate=0.95),
        "unpaired, 500 and 20 samples, rate 0.7": partial(_traffic, rate=0.7),
    }
    for setting, draw in equal.items():
        analyse = partial(compare, paired="unpaired" not in setting)
        table = repeated(setting, repetitions, draw, analyse)
        yield broken(f"compare_runs, equal variants: {setting}", table["p_uncorrected"] <= 0.05)
        yield covers(f"compare_runs, interval: {setting}", inside(table, 0))

    name = "compare_runs, equal variants: any of 5 scorers, 50 samples"
    rng = worlds.seeded(name)
    tables = (
        compare(pl.concat(redrawn(rng, 50, scorer=scorer) for scorer in "abcde"))
        for _ in range(repetitions)
    )
    yield broken(name, pl.Series([(table["change"] != "unclear").any() for table in tables]))

    changed = {
        "20 samples, 5 trials, fall of 0.2": (-0.2, partial(redrawn, samples=20, factor=5 / 7)),
        "20 samples, 5% collapse": (-0.05, partial(_collapse, samples=20, share=0.05)),
        "100 samples, 5% collapse": (-0.05, partial(_collapse, samples=100, share=0.05)),
    }
    for setting, (truth, draw) in changed.items():
        table = repeated(setting, repetitions, draw, compare)
        yield covers(f"compare_runs, interval: {setting}", inside(table, truth))


def _gates(repetitions):
    """Each truth is just on the wrong side of its rule, so any pass is a false one."""
    steady = ek.gates.no_regression("score", baseline="v1", candidate="v2", margin=0.05)

    def hidden(rng):
        values = passes(rng, 100, 0.799)
        return scores_of(worlds.with_gaps(rng, values, 0.5 * (1 - values)))

    settings = {
        "mean: 20 samples, 5 trials, bound 0.7": (
            ek.gates.mean("score", at_least=0.7),
            lambda rng: scores_of(passes(rng, 20, 0.699, 5)),
        ),
        "mean: 100 samples, bound 0.95": (
            ek.gates.mean("score", at_least=0.95),
            lambda rng: scores_of(passes(rng, 100, 0.949)),
        ),
        "mean: errors hide half the failures": (ek.gates.mean("score", at_least=0.8), hidden),
        "share_cleared: 50 samples, scores in tenths": (
            ek.gates.share_cleared("score", threshold=0.3, at_least=0.701),
            lambda rng: scores_of(rng.integers(0, 10, 50) / 10),
        ),
        "no_regression: 100 samples, 5% collapse": (steady, partial(_collapse, samples=100)),
        "no_regression: 300 samples, 5% collapse": (steady, partial(_collapse, samples=300)),
        "no_regression: 20 samples, 5 trials": (steady, partial(redrawn, samples=20, factor=0.928)),
    }
    for setting, (rule, draw) in settings.items():
        table = repeated(setting, repetitions, draw, lambda f, rule=rule: ek.gate(f, rule).table)
        yield broken(f"gates.{setting}", table["verdict"] == "pass")
