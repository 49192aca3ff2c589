"""The guarantees of `calibrate` and `cascade`, and the intervals that `calibrate` shows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import evalkit as ek
from benchmarks.harness import Row
from benchmarks.simulations.scorers import Population, coverage, results
from benchmarks.simulations.worlds import broken

PLAIN, TENTHS = Population(), Population(step=0.1)
TRIALS, GAPS = Population(trials=5), Population(errors=0.03)
RARE_BAD, RARE_GOOD = Population(pass_rate=0.95), Population(pass_rate=0.15, strengths=(4,))
RIVALS = Population(strengths=(2,) * 5)
BAD, GOOD, PRECISE = {"max_false_pass": 0.1}, {"max_false_fail": 0.1}, {"min_precision": 0.9}

# Name, population, labelled samples, target.
GUARANTEES = [
    ("bad passing, 100 samples", PLAIN, 100, BAD),
    ("bad passing, 300 samples, ties", TENTHS, 300, BAD),
    ("bad passing, 150 samples of 5 trials", TRIALS, 150, BAD),
    ("bad passing, 1,000 samples, pass rate 0.95", RARE_BAD, 1000, BAD),
    ("bad passing, 300 samples, best of 5 scorers", RIVALS, 300, BAD),
    ("good failing, 100 samples", PLAIN, 100, GOOD),
    ("good failing, 300 samples, 3% errors", GAPS, 300, GOOD),
    ("both at 25%, 300 samples", PLAIN, 300, {"max_false_pass": 0.25, "max_false_fail": 0.25}),
    ("precision, 300 samples", PLAIN, 300, PRECISE),
    ("precision, 300 samples of 5 trials, ties", Population(step=0.1, trials=5), 300, PRECISE),
    ("precision, 500 samples, pass rate 0.15", RARE_GOOD, 500, PRECISE),
]
INTERVALS = [
    ("20 samples", PLAIN, 20),
    ("20 samples, pass rate 0.95", RARE_BAD, 20),
    ("20 samples of 5 trials, ties, 10% errors", Population(step=0.1, trials=5, errors=0.1), 20),
    ("100 samples, pass rate 0.95", RARE_BAD, 100),
    ("300 samples", PLAIN, 300),
]
CASCADES = [
    ("1,000 samples", Population(strengths=(3, 3)), 1000),
    ("800 samples of 3 trials, ties", Population(strengths=(4, 4), step=0.1, trials=3), 800),
]
FIGURES = ("sensitivity", "specificity", "precision", "accuracy", "balanced_accuracy", "auc")


def calibrated(population: Population, samples: int, target: dict, rng: np.random.Generator):
    return ek.calibrate(*population.draw(samples, rng, unlabelled=samples), **target)


def is_broken(cut, rates: dict[str, float]) -> bool:
    target = cut.target
    return bool(
        rates["false_pass"] > (target.max_false_pass or 1)
        or rates["false_fail"] > (target.max_false_fail or 1)
        or rates["precision"] < (target.min_precision or 0)
    )


def intervals(cut, population: Population) -> dict[str, tuple]:
    truth = {"auc": population.aucs[int(cut.scorer[1:])]}
    if cut.threshold is not None:
        truth |= population.rates(cut.scorer, cut.threshold)
    ends = {name: (cut.metrics[f"{name}_low"], cut.metrics[f"{name}_high"]) for name in FIGURES}
    return {name: (*ends[name], truth[name]) for name in FIGURES if name in truth}


def overruled(
    population: Population, samples: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The true share of traces on which a cascade overrules its judge, and the calls saved."""
    found = ek.cascade(population.draw(samples, rng)[0], rule="s0", judge="s1")
    rule, judge = population.everyone[0]
    passes = rule >= (np.inf if found.pass_at is None else found.pass_at)
    fails = rule <= (-np.inf if found.fail_at is None else found.fail_at)
    return float(np.mean((passes & (judge < 0.5)) | (fails & (judge >= 0.5)))), found.saved


def simulate(repetitions: int) -> Iterator[Row]:
    for setting, population, samples, target in GUARANTEES:
        name = f"calibrate, {setting}"
        cuts = results(name, repetitions, partial(calibrated, population, samples, target))
        given = [cut for cut in cuts if cut.outcome == "found"]
        wrong = [is_broken(cut, population.rates(cut.scorer, cut.threshold)) for cut in given]
        yield broken(name, pl.Series(wrong + [False] * (len(cuts) - len(given))))
        yield Row(f"{name}: a cut is given", 100 * len(given) / len(cuts), "%", at_least=40)
        rows = list(coverage(name, [intervals(cut, population) for cut in cuts]))
        yield min(rows, key=lambda row: row.value - row.at_least)
    for setting, population, samples in INTERVALS:
        name = f"calibrate, no target, {setting}"
        cuts = results(name, repetitions, partial(calibrated, population, samples, {}))
        yield from coverage(name, [intervals(cut, population) for cut in cuts])
    for setting, population, samples in CASCADES:
        name = f"cascade, {setting}"
        shares, saved = np.array(
            results(name, repetitions, partial(overruled, population, samples))
        ).T
        yield broken(name, pl.Series(shares > 0.02))
        yield Row(f"{name}: calls saved", 100 * saved.mean(), "%", at_least=5)
