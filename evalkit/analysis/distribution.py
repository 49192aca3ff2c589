"""Each scorer's scores, binned for a plot or a widget."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.groups import group_name, groups
from evalkit.analysis.inputs import STATUSES, ScorerInfo, listed
from evalkit.analysis.means import mean_table
from evalkit.drawing import palette
from evalkit.errors import ArgumentError
from evalkit.stats.histogram import Bins, Distribution, Group, fitting_bins

MOST_GROUPS = 40
_LABELS = {True: ("pass", palette.PASS), False: ("fail", palette.FAIL)}


def distributions(
    frame: pl.DataFrame,
    scorers: Sequence[ScorerInfo],
    by: Sequence[str] = (),
    bins: Bins | None = None,
) -> list[Distribution]:
    """One distribution per scorer and step of a checked frame, with a group per value of `by`."""
    columns = [column for column in by if column != "step"]
    panels = ["scorer", "step"] if "step" in by else ["scorer"]
    frame = frame.select(*dict.fromkeys([*panels, *columns, "sample_id", "status", "score"]))
    frame = frame.with_columns(pl.selectors.float().exclude("score").fill_nan(None))
    known = {scorer.name: scorer for scorer in scorers}
    if unfit := [name for name in columns if frame.schema[name].is_nested()]:
        raise ArgumentError(f"`by` can't be {listed(unfit)}: a group needs one value in each row.")
    summary = mean_table(frame, [*panels, *columns])
    order = _group_order(summary, columns)
    figures = {row[: len(panels) + len(columns)]: row for row in summary.iter_rows()}
    found = []
    cells = frame.group_by(*panels, *columns, maintain_order=True).agg(_scores=pl.col("score"))
    for key, rows in groups(cells, panels):
        scorer = known[key["scorer"]]
        parts = {
            tuple(rows[column][place] for column in columns): scores.drop_nulls().to_numpy()
            for place, scores in enumerate(rows["_scores"])
        }
        fitted = bins or fitting_bins(np.concatenate([*parts.values()]))
        shown, statuses = [], dict.fromkeys(STATUSES, 0)
        for values, (name, colour) in order.items():
            if values not in parts:
                continue
            row = dict(zip(summary.columns, figures[(*key.values(), *values)], strict=True))
            statuses = {status: n + row[f"n_{status}"] for status, n in statuses.items()}
            counts = fitted.count(parts[values])
            shown.append(Group(name, counts, row["mean"], row["low"], row["high"], colour))
        found.append(
            Distribution(
                group_name(key), scorer.kind, scorer.higher_is_better, fitted, shown, statuses
            )
        )
    return found


def _group_order(
    frame: pl.DataFrame, columns: Sequence[str]
) -> dict[tuple[Any, ...], tuple[str, str | None]]:
    """Each group's name and colour, which stay the same from one scorer to the next."""
    if not columns:
        return {(): ("", None)}
    seen = frame.select(columns).unique(maintain_order=True)
    if seen.height > MOST_GROUPS:
        raise ArgumentError(
            f"Splitting by {listed(columns)} gives {seen.height:,} groups, and a plot has room "
            f"for {MOST_GROUPS}. Filter the scores, pool them with `by=[]`, or use `slices`."
        )
    if sortable := [name for name in columns if seen.schema[name] != pl.String]:
        descending = [name == "label" and seen.schema[name] == pl.Boolean for name in sortable]
        seen = seen.sort(sortable, descending=descending, nulls_last=True, maintain_order=True)
    order: dict[tuple[Any, ...], tuple[str, str | None]] = {}
    for index, row in enumerate(seen.iter_rows(named=True)):
        names = {column: _name(value) for column, value in row.items()}
        colour = palette.series(index)
        if seen.schema.get("label") == pl.Boolean:
            names["label"], colour = _LABELS.get(row["label"], ("unlabelled", palette.NEUTRAL))
        order[tuple(row.values())] = ", ".join(names.values()), colour
    return order


def _name(value: object) -> str:
    return "(none)" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
