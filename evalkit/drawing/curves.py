"""Figures along an axis of attempts, samples or time."""

from typing import Any

import matplotlib.dates as dates
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullFormatter

from evalkit.drawing import style
from evalkit.drawing.estimates import key_columns, row_names
from evalkit.errors import ArgumentError
from evalkit.stats.differences import detectable_effect

_MOST_PANELS = 12
_MOST_MARKERS = 80


@style.styled
def trials(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """The table of `pass_at_k`."""
    ax = style.axes(ax)
    measures = {"pass_at_k": ("-", "any of k passes"), "pass_hat_k": ("--", "all k pass")}
    parts = table.partition_by(key_columns(table, "k"))
    key: list[tuple[Any, str]] = []
    for index, part in enumerate(parts):
        colour = style.series(index)
        # Series stand a little apart, so that their intervals don't hide one another.
        k = part["k"].to_numpy() + (index - (len(parts) - 1) / 2) * min(0.06, 0.5 / len(parts))
        for measure, (line, _) in measures.items():
            value, low, high = (part[measure + end].to_numpy() for end in ("", "_low", "_high"))
            ax.plot(k, value, line, marker="o", markersize=4, color=colour)
            ax.vlines(k, low, high, color=colour, linewidth=1, alpha=0.5)
        key.append((Line2D([], [], color=colour, linewidth=5), row_names(part, "k")[0]))
    key += [(Line2D([], [], color=style.MUTED, ls=line), name) for line, name in measures.values()]
    style.legend(ax, key)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="attempts (k)", ylim=(-0.02, 1.02))
    ax.grid(axis="y")
    style.percent(ax)
    style.title(ax, "Passing once, and passing every time", "pass@k and pass^k, with 95% intervals")
    return ax


@style.styled
def power(table: pl.DataFrame, effect: float, chance: float, ax: Axes | None = None) -> Axes:
    """The table of `sample_size`."""
    ax = style.axes(ax)
    needed = table["samples"].to_numpy()
    samples = np.geomspace(max(10, needed.min() / 8), needed.max() * 5, 100)
    if "trials" in table.columns:
        table = table.with_columns(trials=pl.format("{}-trial", "trials"))
    key = []
    for index, (name, sd) in enumerate(zip(row_names(table, "sd"), table["sd"], strict=True)):
        colour = style.series(index)
        (line,) = ax.plot(samples, detectable_effect(sd, samples, chance), color=colour)
        ax.scatter(needed[index], effect, color=colour, zorder=3)
        key.append((line, f"{name}: {needed[index]:,}"))
    ax.axhline(effect, color=style.MUTED, linewidth=1, linestyle=":")
    ax.set(xscale="log", xlabel="samples", ylabel="change in mean score", ylim=(0, effect * 3))
    ax.xaxis.set_minor_formatter(NullFormatter())
    style.legend(ax, key)
    note = f"Caught {chance:.0%} of the time; dots mark the samples needed for {effect:g}"
    style.title(ax, "The smallest change that shows", note)
    return ax


@style.styled
def drift(table: pl.DataFrame, batches: pl.DataFrame, ax: Axes | None = None) -> Axes | Figure:
    """The two frames of `drift`. Series that drifted come first."""
    if ax is not None and table.height > 1:
        raise ArgumentError(
            f"There are {table.height} series, and `ax` holds one. Leave out `ax`, or narrow the "
            "analysis with `scorers=`."
        )
    keys = key_columns(table, "status")
    shown = table.sort(pl.col("status") != "drifted", maintain_order=True).head(_MOST_PANELS)
    if table.height == 1:
        panels = [style.axes(ax, height=3.4)]
        drawn: Axes | Figure = panels[0]
    else:
        drawn = style.figure(height=2.4 * shown.height)
        panels = list(drawn.subplots(shown.height))
        if table.height > shown.height:
            style.title(drawn, f"{shown.height} of {table.height} series")
    names = row_names(shown, "status")
    for panel, name, row in zip(panels, names, shown.iter_rows(named=True), strict=True):
        _course(panel, name, row, batches.filter(pl.col(key).eq_missing(row[key]) for key in keys))
    return drawn


def _course(ax: Axes, name: str, row: dict[str, Any], batches: pl.DataFrame) -> None:
    timed = batches["started_at"].drop_nulls().n_unique() == batches.height > 0
    x = batches["started_at" if timed else "batch"].to_numpy()
    mean, low, high = (batches[column].to_numpy() for column in ("mean", "low", "high"))
    ax.fill_between(x, low, high, color=style.FAINT, linewidth=0, label="95% interval")
    marker = "o" if batches.height <= _MOST_MARKERS else ""
    ax.plot(x, mean, color=style.INK, marker=marker, markersize=3, lw=1.2, label="batch mean")
    for column, line in (("baseline", "-"), ("limit", "--")):
        if row[column] is not None:
            ax.axhline(row[column], color=style.PASS, linewidth=1, linestyle=line, label=column)
    if row["alarm_batch"]:
        ax.axvline(x[row["alarm_batch"] - 1], color=style.FAIL, label="alarm")
    if timed:
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set(xlabel="batch", xlim=(0, batches.height + 1))
    style.legend(ax)
    errors = f"; {row['n_error']:,} in error" if row["n_error"] else ""
    note = f"{row['n_samples']:,} samples after a baseline of {row['n_baseline']:,}{errors}"
    style.title(ax, f"{style.shorten(name, 50)}: {row['status']}", note)
