"""Plots. Each takes frames and `ax=`, and returns its Axes, or a Figure if it has several.

All but `distribution` run an analysis and draw it; `**options` go to that analysis.
"""

from collections.abc import Callable
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.analysis import drift as drifting
from evalkit.analysis import pareto as trade_offs
from evalkit.analysis import rates, run_comparison, trials
from evalkit.analysis import slices as slicing
from evalkit.analysis.calibration import calibrate
from evalkit.analysis.distribution import distributions
from evalkit.analysis.groups import By
from evalkit.analysis.inputs import check_scores, pick_scorers, rows_of, split_columns
from evalkit.analysis.labelled import join_labels
from evalkit.analysis.scorer_comparison import compare_scorers
from evalkit.analysis.summary import summarize
from evalkit.drawing import curves, estimates
from evalkit.drawing.distribution import draw
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, to_polars


def distribution(
    scores: Frame,
    labels: Any = None,
    *,
    scorer: Any = None,
    by: By = None,
    pass_when: Any = None,
    ax: Axes | None = None,
) -> Axes | Figure:
    """Show how each scorer's scores are spread, with their mean and its 95% interval.

    0/1 scores are a split bar, a few values get a bar each, and others a histogram. Each panel
    gives the scorer's direction and counts its skipped and failed rows.

    `scorer` picks one scorer or several. `by` names the columns to split by: by default the
    label if `labels` is given, and otherwise the variant. `by=[]` pools everything.
    One scorer gives an Axes and several a Figure, unless `ax` is given to hold them all.
    """
    frame = check_scores(scores)
    scorers = pick_scorers(frame, scorer, "scorer")
    if scorer is not None:
        frame = rows_of(frame, *scorers)
    if labels is not None:
        frame = join_labels(frame, labels, pass_when=pass_when, ratings=pass_when is None).rows
        by = "label" if by is None else by
    elif by == "label" and "label" not in frame.columns:
        raise ArgumentError("To split by label, pass the labels: `distribution(scores, labels)`.")
    columns = split_columns(frame, by)
    split = " and ".join(column for column in columns if column != "step")
    heading = f"Scores by {split}" if split else "Score distribution"
    return draw(distributions(frame, scorers, columns), heading, ax)


def summary(scores: Frame, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Each scorer's mean and interval, from scores or from the table of `summarize`."""
    return estimates.summary(_table(scores, "mean_min", summarize, **options), ax)


def pass_rate(scores: Frame, labels: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Corrected pass rates, from scores and labels or from the table of `pass_rate`."""
    return estimates.rates(_table(scores, "estimate", rates.pass_rate, labels, **options), ax)


def pass_at_k(scores: Frame, k: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """pass@k and pass^k against k, from scores and `k` or from the table of `pass_at_k`."""
    return curves.trials(_table(scores, "pass_hat_k", trials.pass_at_k, k, **options), ax)


def calibration(
    scores: Frame, labels: Any = None, *, ax: Axes | None = None, **options: Any
) -> Axes | Figure:
    """Both classes' scores, the cut of `calibrate`, and the error rates at each threshold."""
    return calibrate(scores, labels, **options).plot(ax)


def reliability(scores: Frame, labels: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
    """The probabilities that `calibrate` gives, against how often the traces were good."""
    return calibrate(scores, labels, **options).plot_reliability(ax)


def ranking(scores: Frame, labels: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Scorers ranked by how well they predict the labels, from `compare_scorers`."""
    return compare_scorers(scores, labels, **options).plot(ax)


def agreement(
    scores: Frame, measure: str = "kappa", *, ax: Axes | None = None, **options: Any
) -> Axes:
    """A heat map of how far each pair of scorers agrees, from `compare_scorers`."""
    return compare_scorers(scores, **options).plot_agreement(measure, ax=ax)


def rule_vs_judge(
    scores: Frame, rule: Any = None, judge: Any = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """One scorer's scores against another's: by default, the first rule and the first judge."""
    return compare_scorers(scores, **options).plot_pair(rule, judge, ax=ax)


def cost(scores: Frame, labels: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Each scorer's agreement with the labels against its price, from `compare_scorers`."""
    return compare_scorers(scores, labels, **options).plot_cost(ax)


def compare_runs(
    scores: Frame, *, baseline: str, candidate: str, ax: Axes | None = None, **options: Any
) -> Axes:
    """Each scorer's change from one variant to another, from `compare_runs`."""
    found = run_comparison.compare_runs(scores, baseline=baseline, candidate=candidate, **options)
    return found.plot(ax)


def slices(scores: Frame, labels: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """The weakest slices, from `slices`."""
    return slicing.slices(scores, labels, **options).plot(ax)


def pareto(
    scores: Frame, *, against: str | None = None, ax: Axes | None = None, **options: Any
) -> Axes | Figure:
    """Each variant's quality against "cost" or "latency" (by default both), from `pareto`."""
    return trade_offs.pareto(scores, **options).plot(ax, against=against)


def drift(scores: Frame, *, ax: Axes | None = None, **options: Any) -> Axes | Figure:
    """Each batch's mean against the baseline, from `drift`."""
    return drifting.drift(scores, **options).plot(ax)


def _table(
    given: Frame, mark: str, analysis: Callable[..., Frame], *arguments: Any, **options: Any
) -> pl.DataFrame:
    """The analysis of `given`, unless its `mark` column shows that it is that table already."""
    frame = to_polars(given, "scores")
    if mark not in frame.columns or "trace_id" in frame.columns:
        return to_polars(analysis(frame, *arguments, **options))
    if options or any(argument is not None for argument in arguments):
        raise ArgumentError(f"The table of `{analysis.__name__}` is drawn as it is: pass it alone.")
    return frame
