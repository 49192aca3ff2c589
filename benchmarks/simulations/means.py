"""Intervals of `summarize`, `pass_at_k` and `pareto`."""

from collections.abc import Iterator
from functools import partial
from math import exp

import numpy as np

import evalkit as ek
from benchmarks.harness import Row
from benchmarks.simulations.worlds import covers, inside, passes, repeated, scores_of, with_gaps

_MEANS = {
    "20 samples, rate 0.5": (0.5, lambda rng: passes(rng, 20, 0.5)),
    "20 samples, rate 0.95": (0.95, lambda rng: passes(rng, 20, 0.95)),
    "20 samples, 5 trials, rate 0.7": (0.7, lambda rng: passes(rng, 20, 0.7, 5)),
    "20 samples, 5 trials, rate 0.95": (0.95, lambda rng: passes(rng, 20, 0.95, 5)),
    "100 samples, 5 trials, 30% errors": (
        0.7,
        lambda rng: with_gaps(rng, passes(rng, 100, 0.7, 5), 0.3),
    ),
    "20 samples, scores 0, 0.5 or 1": (
        0.95,
        lambda rng: rng.choice([0, 0.5, 1], 20, p=[0.03, 0.04, 0.93]),
    ),
    "20 samples, continuous": (0.8, lambda rng: rng.beta(8, 2, 20)),
}


def simulate(repetitions: int) -> Iterator[Row]:
    for setting, (truth, values) in _MEANS.items():
        name = f"summarize: {setting}"
        table = repeated(name, repetitions, lambda rng, v=values: scores_of(v(rng)), ek.summarize)
        yield covers(name, inside(table, truth))

    name = "20 samples, 5 trials, k = 3"
    table = repeated(
        name,
        repetitions,
        lambda rng: scores_of(passes(rng, 20, 0.7, 5)),
        partial(ek.pass_at_k, k=3),
    )
    # Third moments of Beta(0.7, 0.3).
    truths = {"pass_at_k": 1 - 0.3 * 1.3 * 2.3 / 6, "pass_hat_k": 0.7 * 1.7 * 2.7 / 6}
    for measure, truth in truths.items():
        yield covers(
            f"{measure}: {name}", inside(table, truth, f"{measure}_low", f"{measure}_high")
        )

    for samples, trials in ((20, 1), (100, 5)):
        name = f"{samples} samples, {trials} trial{'s' * (trials > 1)}, log-normal"
        draw = partial(_spending, samples=samples, trials=trials)
        table = repeated(name, repetitions, draw, lambda frame: ek.pareto(frame).table)
        yield covers(f"pareto, mean cost: {name}", inside(table, exp(0.5), "cost_low", "cost_high"))
        yield covers(
            f"pareto, p95 latency: {name}", inside(table, exp(1.64485), "p95_low", "p95_high")
        )


def _spending(rng, samples, trials):
    size = rng.standard_normal((samples, 1)) + rng.standard_normal((samples, trials))
    spent = np.exp(size / np.sqrt(2))
    return scores_of(passes(rng, samples, 0.7, trials), cost_usd=spent, duration_ms=spent)
