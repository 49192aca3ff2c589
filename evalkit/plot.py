"""Plots. Each takes frames and `ax=`, and returns its Axes, or a Figure if it has several."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.analysis.distribution import distributions
from evalkit.analysis.groups import By
from evalkit.analysis.inputs import check_scores, pick_scorers, rows_of, split_columns
from evalkit.analysis.labelled import join_labels
from evalkit.drawing.distribution import draw
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame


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
        frame = _with_labels(frame, labels, pass_when)
        by = "label" if by is None else by
    elif by == "label" and "label" not in frame.columns:
        raise ArgumentError("To split by label, pass the labels: `distribution(scores, labels)`.")
    columns = split_columns(frame, by)
    split = " and ".join(column for column in columns if column != "step")
    heading = f"Scores by {split}" if split else "Score distribution"
    return draw(distributions(frame, scorers, columns), heading, ax)


def _with_labels(frame: pl.DataFrame, labels: Any, pass_when: Any) -> pl.DataFrame:
    return join_labels(frame, labels, pass_when=pass_when, ratings=pass_when is None).rows
