"""The intervals and tests of `compare_scorers`, `fit_composite` and `audit`."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import polars as pl
from scipy.stats import spearmanr

import evalkit as ek
from benchmarks.harness import Row
from benchmarks.simulations.scorers import Population, coverage, results
from benchmarks.simulations.worlds import broken

# The first two scorers are equally good.
STRENGTHS = (2, 2, 1)
SETTINGS = [
    ("20 samples", Population(strengths=STRENGTHS), 20),
    ("20 samples of 5 trials, ties, 10% errors", Population(0.6, STRENGTHS, 0.1, 5, 0.1), 20),
    ("100 samples, pass rate 0.95, 0/1 scores", Population(0.95, STRENGTHS, 1.0), 100),
    ("200 samples", Population(strengths=STRENGTHS), 200),
]


def _ends(table: pl.DataFrame, prefix: str = "") -> tuple:
    return table[f"{prefix}low"].item(), table[f"{prefix}high"].item()


def ranked(population: Population, samples: int, rng: np.random.Generator) -> tuple[dict, bool]:
    found = ek.compare_scorers(*population.draw(samples, rng))
    first, aucs = found.ranking.filter(scorer="s0"), population.aucs
    truth = population.rates("s0", found.thresholds["s0"], scored_only=True) | {"auc": aucs[0]}
    figures = {
        name: (*_ends(first, f"{name}_"), truth[name])
        for name in ("auc", "sensitivity", "specificity")
    }
    figures["AUC difference"] = (*_ends(found.tests.filter(a="s0", b="s2")), aucs[0] - aucs[2])
    return figures, (found.tests.filter(a="s0", b="s1")["p_value"].item() or 1) < 0.05


@cache
def _true_spearman(population: Population) -> list[float]:
    scores = population.everyone[0]
    return [spearmanr(row, np.round(scores[0] * 4), nan_policy="omit").statistic for row in scores]


def rated(population: Population, samples: int, rng: np.random.Generator) -> dict:
    """The first scorer, rounded to five steps, stands in for ratings."""
    scores, _ = population.draw(samples, rng)
    label = (pl.col("score") * 4).round() + 1
    ratings = scores.filter(scorer="s0").select("trace_id", label=label)
    found = ek.compare_scorers(scores, ratings, scorers=["s1", "s2"])
    _, one, other = _true_spearman(population)
    return {
        "Spearman": (*_ends(found.ranking.filter(scorer="s1"), "spearman_"), one),
        "Spearman difference": (*_ends(found.tests), one - other),
    }


def composed(population: Population, samples: int, rng: np.random.Generator) -> dict:
    found = ek.fit_composite(*population.draw(samples, rng))
    scores, good = (side[..., :20_000] for side in population.everyone)
    mean = np.array(list(found.weights.values())) @ scores
    truth = np.searchsorted(np.sort(mean[~good]), mean[good]).mean() / (~good).sum()
    gain = truth - population.aucs[int(found.best_single[1:])]
    return {"auc": (*_ends(found.table.head(1), "auc_"), truth), "gain": (*found.gain[1:], gain)}


def audited(population: Population, samples: int, rng: np.random.Generator) -> dict:
    """Good answers are longer, but the judge pays length no heed. Its repeats split on a fifth."""
    scores, labels = population.draw(samples, rng)
    lengths = (
        rng.integers(1, 40, samples).repeat(population.trials) + 20 * labels["label"].to_numpy()
    )
    traces = labels.select("trace_id", output=pl.Series(["x" * length for length in lengths]))
    scores = scores.filter(scorer="s0").with_columns(
        judge_draws=np.where(rng.random(samples) < 0.2, "[0, 1]", "[1, 1]").repeat(
            population.trials
        )
    )
    table = ek.audit(scores, labels, traces=traces).table
    truths = {
        "leniency": population.rates("s0", 0.5, scored_only=True)["leniency"],
        "length_bias": 0,
        "failure_rate": population.errors,
        "self_agreement": 0.8,
    }
    return {name: (*_ends(table.filter(check=name)), truth) for name, truth in truths.items()}


def simulate(repetitions: int) -> Iterator[Row]:
    for setting, population, samples in SETTINGS:
        name = f"compare_scorers, {setting}"
        figures, alarms = zip(
            *results(name, repetitions, partial(ranked, population, samples)), strict=True
        )
        yield from coverage(name, list(figures))
        yield broken(f"{name}: equal scorers told apart", pl.Series(alarms))
    for label, analyse, settings in (
        ("compare_scorers, ratings", rated, (0, 1, 3)),
        ("fit_composite", composed, (0, 3)),
        ("audit", audited, (0, 1, 2)),
    ):
        for setting, population, samples in (SETTINGS[index] for index in settings):
            name = f"{label}, {setting}"
            yield from coverage(
                name, results(name, repetitions, partial(analyse, population, samples))
            )
