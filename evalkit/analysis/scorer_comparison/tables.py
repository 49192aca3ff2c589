"""The tables of a scorer comparison. Only rows that have a score enter a figure."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.arrays import Wide, some, spread_out
from evalkit.analysis.calibration.assembly import NEED_RANDOM_LABELS, threshold_of
from evalkit.analysis.cutoffs import MIDDLE
from evalkit.analysis.inputs import ScorerInfo
from evalkit.frames.threads import mapped
from evalkit.stats import ranking
from evalkit.stats.confusion import Codes, Estimate, Flags, kappa
from evalkit.stats.intervals import Floats
from evalkit.stats.multiplicity import holm
from evalkit.stats.ranking import ClassCounts, Levels
from evalkit.stats.sweep import Sweep, held_out_metrics, least_cost

Row = dict[str, Any]

_THREADS_FROM = 20_000  # traces
_COARSENING_PAYS_FROM = 5  # scorers
_FEWEST_TO_TEST = 4
_PAIRS = ("pearson", "spearman", "kendall", "agreement", "kappa")
_TESTS = ("delta", "low", "high", "p_value")


@dataclass(frozen=True, eq=False)
class Column:
    """One scorer's scores over all the traces."""

    info: ScorerInfo
    scores: Floats
    ok: Flags
    errors: Flags
    levels: Levels  # meaningless where not `ok`


def columns_of(wide: Wide, scorers: list[ScorerInfo]) -> list[Column]:
    def column(index: int) -> Column:
        scores = wide.scores[index]
        ok = ~np.isnan(scores)
        levels = Levels.of(np.where(ok, scores, 0.0))
        return Column(scorers[index], scores, ok, wide.errors[index], levels)

    return each(column, list(range(len(scorers))), wide)


def each(work: Callable[[Any], Any], items: list[Any], wide: Wide) -> list[Any]:
    """`work` on every item, on all cores if the arrays are long."""
    return mapped(work, items, threaded=len(wide.samples) >= _THREADS_FROM)


def _pair_table(rows: list[tuple[Any, ...]], figures: tuple[str, ...]) -> pl.DataFrame:
    schema = {"a": pl.String, "b": pl.String, "n": pl.Int64, **dict.fromkeys(figures, pl.Float64)}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def pairs(columns: list[Column], thresholds: dict[str, float], wide: Wide) -> pl.DataFrame:
    passed = {one: one.scores >= one.info.sign * thresholds[one.info.name] for one in columns}

    def compare(pair: tuple[Column, Column]) -> tuple[Any, ...]:
        a, b = pair
        both = a.ok & b.ok
        n = int(np.count_nonzero(both))
        first, second = passed[a] & both, passed[b] & both
        counts = [np.count_nonzero(x) for x in (second & ~first, first & ~second, first & second)]
        cells = np.array([n - sum(counts), *counts], float)
        agreement = (cells[0] + cells[3]) / n if n else np.nan
        rows = np.flatnonzero(both)  # positions are several times quicker to apply than flags
        correlations = ranking.correlations(a.levels.take(rows), b.levels.take(rows))
        return a.info.name, b.info.name, n, *correlations, agreement, kappa(cells)

    return _pair_table(each(compare, list(combinations(columns, 2)), wide), _PAIRS)


def against_verdicts(
    column: Column, wide: Wide, buckets: Codes, threshold: float | None, by_class: bool
) -> Row:
    """A ranking row for pass/fail labels. Without a `threshold`, one is fitted and held out."""
    known = ~np.isnan(wide.labels)
    rows, sign = np.flatnonzero(known & column.ok), column.info.sign
    good, weights = wide.labels[rows] == 1, some(wide.weights, rows)
    sweep = Sweep(column.scores[rows], good, wide.samples[rows], buckets[rows], weights)
    rule, fitted = least_cost(), False
    if threshold is None:
        threshold = MIDDLE
        binary = np.isin(sweep.exact.values[1:], (0, sign)).all()
        if not binary and sweep.auc.value > 0.5 and (gap := sweep.fit(rule)):
            threshold, fitted = threshold_of(gap, column.info)[0], True
    figures = sweep.metrics(sweep.scores >= sign * threshold)
    if fitted:
        figures = held_out_metrics(figures, sweep.metrics(sweep.held_out(rule)))
    figures |= dict.fromkeys(NEED_RANDOM_LABELS if by_class else (), Estimate())
    accuracy = figures["accuracy"].value
    unscored = np.average(column.errors, weights=_mass(wide, known & (column.ok | column.errors)))
    return {
        "n": len(rows),
        **spread_out({"auc": sweep.auc}),
        "threshold": threshold,
        "accuracy": accuracy,
        "kappa": figures["kappa"].value,
        **spread_out({name: figures[name] for name in ("sensitivity", "specificity")}),
        "accuracy_worst": accuracy * (1 - unscored),
        "accuracy_best": accuracy * (1 - unscored) + unscored,
    }


def _mass(wide: Wide, rows: Flags) -> Floats | None:
    return (
        np.where(rows, 1.0 if wide.weights is None else wide.weights, 0.0) if rows.any() else None
    )


def against_ratings(column: Column, wide: Wide) -> Row:
    rows = ~np.isnan(wide.labels) & column.ok
    scores, ratings = column.levels.take(rows), Levels.of(wide.labels[rows])
    pearson, _, kendall = ranking.correlations(scores, ratings)
    spearman = Estimate()
    if not np.isnan(pearson):
        spearman = ranking.correlation(scores.ranks(), ratings.ranks(), wide.samples[rows])
    return {
        "n": int(rows.sum()),
        **spread_out({"spearman": spearman}),
        "kendall": kendall,
        "pearson": pearson,
    }


def paired_tests(columns: list[Column], wide: Wide, ratings: bool) -> pl.DataFrame:
    """Whether one scorer follows the labels better than another, on the traces that both scored."""
    known = np.flatnonzero(~np.isnan(wide.labels))
    samples, weights = wide.samples[known], some(wide.weights, known)
    labels, good = Levels.of(wide.labels[known]), wide.labels[known] == 1
    if apart := np.bincount(samples).max(initial=0) == 1:
        samples = np.arange(len(known))  # in rising order, they need no summing

    def side(column: Column) -> tuple[str, Flags, Any]:
        levels = column.levels.take(known)
        if not ratings and len(columns) >= _COARSENING_PAYS_FROM:
            levels = levels.coarsened(good)
        scored = levels if ratings else ClassCounts(levels, good, weights)
        return column.info.name, column.ok[known], scored

    def of_correlations(a: Levels, b: Levels, both: Flags) -> tuple[Estimate, float] | None:
        rows = np.flatnonzero(both)
        if not np.ptp((given := labels.take(rows)).codes):
            return None
        ranks = given.ranks()
        first, second = (ranking.correlation_influence(x.take(rows).ranks(), ranks) for x in (a, b))
        sizes = np.array([np.count_nonzero(np.bincount(samples[rows]))], float)
        return ranking.paired_difference(first, second, samples[rows], sizes)

    def of_aucs(a: ClassCounts, b: ClassCounts, both: Flags) -> tuple[Estimate, float] | None:
        sizes = np.array([np.count_nonzero(both & ~good), np.count_nonzero(both & good)], float)
        if not sizes.all():
            return None
        if weights is not None or not apart:
            sizes = ranking.class_sizes(good[both], samples[both], some(weights, both))
        unshared = np.flatnonzero(~both)
        return ranking.paired_difference(a.auc(unshared), b.auc(unshared), samples, sizes)

    def test(pair: tuple[tuple[str, Flags, Any], ...]) -> tuple[Any, ...]:
        (a, a_ok, first), (b, b_ok, second) = pair
        n = int(np.count_nonzero(both := a_ok & b_ok))
        difference = of_correlations if ratings else of_aucs
        if n < _FEWEST_TO_TEST or (found := difference(first, second, both)) is None:
            return a, b, n, None, None, None, None
        return a, b, n, *found[0], found[1]

    table = _pair_table(each(test, list(combinations(each(side, columns, wide), 2)), wide), _TESTS)
    return table.with_columns(p_holm=pl.Series(holm(table["p_value"].to_numpy()), nan_to_null=True))


def costs(rows: pl.DataFrame, scorers: list[ScorerInfo]) -> dict[str, float | None]:
    """Dollars for 1,000 traces. A rule is free; an unknown price stays unknown."""
    known: dict[str, float | None] = {}
    if "judge_cost_usd" in rows.columns:
        cost = pl.col("judge_cost_usd").cast(pl.Float64, strict=False)
        known = dict(rows.group_by("scorer").agg(cost.mean() * 1000).iter_rows())
    return {one.name: 0.0 if one.kind == "rule" else known.get(one.name) for one in scorers}
