"""Scorers of known quality, and labels for what they scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import Row
from benchmarks.simulations.worlds import covers, seeded
from evalkit.errors import DataError

_TRUTH_SAMPLES = 400_000


@dataclass(frozen=True)
class Population:
    """A trace scores logistic(1.5·(d·(good − 0.5) + noise) + 0.5), for each d in `strengths`.

    A sample's trials share its label and 70% of the variance of its noise.
    """

    pass_rate: float = 0.6
    strengths: tuple[float, ...] = (2.0,)
    step: float | None = None  # scores are rounded to this, which makes ties
    trials: int = 1
    errors: float = 0.0

    def arrays(self, samples: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Scores by scorer and trace (NaN is an error), and whether each trace is good."""
        good = np.repeat(rng.random(samples) < self.pass_rate, self.trials)
        shape = (len(self.strengths), samples)
        shared = np.repeat(rng.normal(size=shape), self.trials, axis=1)
        noise = 0.7**0.5 * shared + 0.3**0.5 * rng.normal(size=shared.shape)
        signal = np.outer(self.strengths, good - 0.5)
        scores = 1 / (1 + np.exp(-1.5 * (signal + noise) - 0.5))
        if self.step:
            scores = np.round(np.round(scores / self.step) * self.step, 6)
        return np.where(rng.random(scores.shape) < self.errors, np.nan, scores), good

    def draw(
        self, samples: int, rng: np.random.Generator, unlabelled: int = 0
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A scores frame, trace by trace as `score` gives it, and labels for `samples` samples."""
        scores, good = self.arrays(samples + unlabelled, rng)
        place = pl.int_range(len(good), eager=True)
        traces = pl.DataFrame(
            {
                "trace_id": "t" + place.cast(pl.String).str.zfill(5),
                "sample_id": "q" + (place // self.trials).cast(pl.String),
            }
        )
        names = pl.Series([f"s{index}" for index in range(len(scores))])
        rows = traces[np.repeat(np.arange(len(good)), len(scores))].with_columns(
            scorer=names.gather(np.tile(np.arange(len(scores)), len(good))),
            score=pl.Series(scores.T.ravel(), nan_to_null=True),
        )
        labels = traces.select("trace_id", label=good).head(samples * self.trials)
        return rows, labels

    @cached_property
    def everyone(self) -> tuple[np.ndarray, np.ndarray]:
        """Enough traces to stand for the truth."""
        alone = Population(self.pass_rate, self.strengths, self.step, 1, self.errors)
        return alone.arrays(_TRUTH_SAMPLES, np.random.default_rng(1))

    @cached_property
    def _sorted(self) -> list[list[np.ndarray]]:
        """Each scorer's bad and good scores, with errors first as -inf."""
        scores, good = self.everyone
        filled = np.nan_to_num(scores, nan=-np.inf)
        return [[np.sort(row[side]) for side in (~good, good)] for row in filled]

    def rates(self, scorer: str, threshold: float, scored_only: bool = False) -> dict[str, float]:
        """The true error rates of a cut. An error doesn't pass, unless errors are left out."""
        sides = self._sorted[int(scorer[1:])]
        bad, good = (len(x) - scored_only * np.searchsorted(x, 0) for x in sides)
        wrong, right = (len(x) - np.searchsorted(x, threshold) for x in sides)
        return {
            "sensitivity": right / good,
            "specificity": 1 - wrong / bad,
            "false_pass": wrong / bad,
            "false_fail": 1 - right / good,
            "precision": right / max(right + wrong, 1),
            "balanced_accuracy": (right / good + 1 - wrong / bad) / 2,
            "accuracy": (right + bad - wrong) / (good + bad),
            "leniency": (right + wrong - good) / (good + bad),
        }

    @cached_property
    def aucs(self) -> list[float]:
        from sklearn.metrics import roc_auc_score

        scores, good = self.everyone
        return [roc_auc_score(good[~np.isnan(row)], row[~np.isnan(row)]) for row in scores]


def results(
    name: str, repetitions: int, analyse: Callable[[np.random.Generator], Any]
) -> list[Any]:
    """The analyses of many draws. A draw refused for having too few of a class is made again."""
    rng, found = seeded(name), []
    while len(found) < repetitions:
        try:
            found.append(analyse(rng))
        except DataError as error:
            if "one class only" not in str(error) and "Label more traces" not in str(error):
                raise
    return found


def coverage(name: str, intervals: list[dict[str, tuple]]) -> Iterator[Row]:
    """Each dict maps a figure to (low, high, truth). A figure that was withheld is not counted."""
    for figure in dict.fromkeys(key for one in intervals for key in one):
        shown = [one[figure] for one in intervals if one.get(figure, [None])[0] is not None]
        if shown:
            hits = [bool(low <= truth <= high) for low, high, truth in shown]
            yield covers(f"{name}: {figure}", pl.Series(hits))
