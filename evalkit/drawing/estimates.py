"""Estimates with their intervals, one to a row: means, pass rates, changes and gate rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from evalkit.drawing import style

_CHANGES = {"better": style.PASS, "worse": style.FAIL, "unclear": style.NEUTRAL}
_VERDICTS = {"pass": style.PASS, "fail": style.FAIL, "inconclusive": style.UNSURE}


def key_columns(table: pl.DataFrame, first_value: str) -> list[str]:
    """Results put the columns that they are split by first."""
    return table.columns[: table.columns.index(first_value)]


def row_names(table: pl.DataFrame, first_value: str) -> list[str]:
    """Each row's name, with an arrow where lower is better."""
    keys = key_columns(table, first_value)
    return [
        (" · ".join(str(row[key]) for key in keys if row[key] is not None) or "all traces")
        + (" ↓" if row.get("higher_is_better") is False else "")
        for row in table.iter_rows(named=True)
    ]


def _intervals(
    ax: Axes, table: pl.DataFrame, columns: Sequence[str], colours: Any, shift: float = 0
) -> None:
    value, low, high = (table[column].to_numpy() for column in columns)
    y = np.arange(table.height) + shift
    ax.hlines(y, low, high, color=colours, linewidth=2, zorder=3)
    ax.scatter(value, y, color=colours, s=30, zorder=4, clip_on=False)
    ax.grid(axis="x")


def _left_open(ax: Axes, table: pl.DataFrame, low: str, high: str) -> list[tuple[Any, str]]:
    """Shade what error rows leave open, and return its entry in the key."""
    if not table["n_error"].sum():
        return []
    look: dict[str, Any] = {"color": style.UNSURE, "alpha": 0.35, "linewidth": 0}
    rows = table.with_row_index("_y").drop_nulls([low, high])
    ax.barh(rows["_y"], rows[high] - rows[low], 0.55, rows[low], **look)
    ax.use_sticky_edges = False
    return [(Patch(**look), "left open by errors")]


def _dot(colour: str, marker: str = "o", line: Any = "-") -> Line2D:
    return Line2D([], [], color=colour, marker=marker, markersize=5, linestyle=line)


def _note(table: pl.DataFrame) -> str:
    counts = [
        f"{total:,} {word}"
        for column, word in (("n_skipped", "skipped"), ("n_error", "in error"))
        if column in table.columns and (total := table[column].sum())
    ]
    lower = "higher_is_better" in table.columns and not table["higher_is_better"].all()
    return "; ".join(["95% intervals", *counts, *(["↓ lower is better"] * lower)])


@style.styled
def summary(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """The table of `summarize`."""
    ax = style.axes(ax, rows=table.height)
    if key := _left_open(ax, table, "mean_min", "mean_max"):
        style.legend(ax, key)
    _intervals(ax, table, ("mean", "low", "high"), style.INK)
    style.name_rows(ax, row_names(table, "mean"))
    ax.set(xlim=(-0.02, 1.02), xlabel="mean score")
    style.title(ax, "Mean scores", _note(table))
    return ax


@style.styled
def rates(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """The table of `pass_rate`."""
    ax = style.axes(ax, rows=2 * table.height)
    _intervals(ax, table, ("estimate", "low", "high"), style.PASS, -0.12)
    _intervals(ax, table, ("labels_only", "labels_low", "labels_high"), style.NEUTRAL, 0.14)
    y = np.arange(table.height) - 0.12
    ax.scatter(table["raw_rate"].to_numpy(), y, marker="x", color=style.JUDGE, zorder=5)
    if table["n_traces"].has_nulls():  # a difference between variants
        ax.axvline(0, color=style.MUTED, linewidth=1)
    style.name_rows(ax, row_names(table, "estimate"))
    style.percent(ax, "x")
    key = [(_dot(style.PASS), "corrected"), (_dot(style.NEUTRAL), "labels alone")]
    raw = table["raw_scorer"].drop_nulls().first() or "scorer"
    style.legend(ax, [*key, (_dot(style.JUDGE, "x", ""), f"{raw!s} alone")])
    labels = table.drop_nulls("n_traces")["n_labels"].sum()
    style.title(ax, "True pass rate", f"{labels:,} labels; {_note(table)}")
    return ax


@style.styled
def changes(table: pl.DataFrame, baseline: str, candidate: str, ax: Axes | None = None) -> Axes:
    """The table of `compare_runs`."""
    ax = style.axes(ax, rows=table.height)
    ax.axvline(0, color=style.MUTED, linewidth=1)
    key = [(_dot(colour), name) for name, colour in _CHANGES.items() if name in table["change"]]
    style.legend(ax, key + _left_open(ax, table, "delta_min", "delta_max"))
    _intervals(ax, table, ("delta", "low", "high"), [_CHANGES[name] for name in table["change"]])
    style.name_rows(ax, row_names(table, "baseline"))
    reach = max(map(abs, ax.get_xlim()))
    ax.set(xlim=(-reach, reach), xlabel="change in mean score")
    style.title(ax, f"{style.shorten(candidate)} against {style.shorten(baseline)}", _note(table))
    return ax


@style.styled
def gate(table: pl.DataFrame, names: Sequence[str], verdict: str, ax: Axes | None = None) -> Axes:
    """The table of `gate`."""
    ax = style.axes(ax, rows=table.height)
    ends = table.select("value", "low", "high", "at_least", "at_most").to_numpy()
    left, right = np.nanmin([*ends.flat, 0]) - 0.04, np.nanmax([*ends.flat, 0.1]) + 0.04
    for y, row in enumerate(table.iter_rows(named=True)):
        if bounds := [row[end] for end in ("at_least", "at_most") if row[end] is not None]:
            start = left if row["at_least"] is None else row["at_least"]
            stop = right if row["at_most"] is None else row["at_most"]
            ax.barh(y, stop - start, 0.7, start, color=style.FAINT)
            ax.vlines(bounds, y - 0.35, y + 0.35, color=style.INK, linewidth=1)
        if row["value"] is None:
            ax.text(left + 0.02, y, "no value", va="center", color=style.UNSURE)
    _intervals(ax, table, ("value", "low", "high"), [_VERDICTS[name] for name in table["verdict"]])
    ax.grid(False)
    style.name_rows(ax, names)
    ax.set(xlim=(left, right), xlabel="mean, share or change")
    key = [(_dot(colour), name) for name, colour in _VERDICTS.items() if name in table["verdict"]]
    style.legend(ax, [*key, (Patch(color=style.FAINT), "allowed")])
    style.title(ax, f"Gate: {verdict}", "Statistical rules show 95% intervals")
    return ax
