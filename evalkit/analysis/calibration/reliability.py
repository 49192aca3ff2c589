"""Checking a calibration's probabilities on rows that they were not fitted to."""

import numpy as np
import polars as pl

from evalkit.analysis.calibration.evidence import Evidence
from evalkit.stats.confusion import share_of
from evalkit.stats.probability import probability_curve
from evalkit.stats.sweep import FOLDS

_ROWS_A_BIN = 25


def reliability_table(evidence: Evidence) -> pl.DataFrame:
    sweep = evidence.sweep
    scored = np.isfinite(sweep.scores)
    n = int(scored.sum())
    predicted = np.zeros(len(scored))
    for fold, counts in enumerate(sweep.training):
        size = n if n >= 1000 else n * (FOLDS - 1) // FOLDS
        curve = probability_curve(sweep.levels.values[1:], counts[:, 1:], size, evidence.span)
        rows = scored & (sweep.folds == fold)
        predicted[rows] = np.interp(sweep.scores[rows], *curve)
    # Bins follow the score. Binning by prediction would sort tied scores by fold.
    steps = np.linspace(0, 1, int(np.clip(n // _ROWS_A_BIN, 2, 10)), endpoint=False)
    distinct = sweep.exact.values[1:]
    few = len(distinct) <= len(steps)
    edges = distinct if few else np.quantile(sweep.scores[scored], steps, method="lower")
    bins = np.searchsorted(edges, sweep.scores, "right")
    weights = np.ones(len(scored)) if sweep.weights is None else sweep.weights
    table = []
    for index in np.unique(bins[scored]):
        rows = np.flatnonzero(bins == index)
        observed = share_of(sweep.good[rows], sweep.samples[rows], weights[rows])
        table.append((np.average(predicted[rows], weights=weights[rows]), *observed, len(rows)))
    return pl.DataFrame(table, ["predicted", "observed", "low", "high", "n"], orient="row")
