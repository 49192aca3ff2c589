"""Quality against cost and latency."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evalkit.drawing import style
from evalkit.drawing.estimates import key_columns, row_names
from evalkit.errors import ArgumentError

_AXES = {
    "cost": (("cost_usd", "cost_low", "cost_high"), "mean cost per run (USD)"),
    "latency": (("p95_ms", "p95_low", "p95_high"), "95th-percentile latency (ms)"),
}


@style.styled
def draw(
    table: pl.DataFrame,
    scorer: str,
    higher_is_better: bool,
    prices: Sequence[str],
    ax: Axes | None = None,
) -> Axes | Figure:
    """The table of `pareto`: a row of panels per suite, and a column per price."""
    contests = key_columns(table, "variant")
    parts = table.partition_by(contests) if contests else [table]
    if ax is not None and len(parts) > 1:
        raise ArgumentError(
            f"The result is split by {', '.join(contests)}, and `ax` holds one panel. Leave out "
            "`ax`, or filter the scores first."
        )
    drawn: Axes | Figure
    if len(parts) * len(prices) == 1:
        drawn = style.axes(ax)
        grid = np.array([[drawn]])
    else:
        drawn = style.figure(max(style.WIDTH, 4.6 * len(prices)), 0.8 + 3 * len(parts))
        grid = drawn.subplots(len(parts), len(prices), squeeze=False, sharey="row")
    variants = table["variant"].unique(maintain_order=True)
    colours = {name: style.series(index) for index, name in enumerate(variants)}
    for panels, part in zip(grid, parts, strict=True):
        for panel, price in zip(panels, prices, strict=True):
            _panel(panel, part, price, colours)
        panels[0].set_ylabel(
            style.shorten(scorer) + ("" if higher_is_better else " (lower is better)")
        )
        if len(parts) > 1:
            panels[0].set_title(style.shorten(row_names(part, "variant")[0]), loc="left", size=10)
    key = [
        (Line2D([], [], color=c, marker="o", ls=""), name or "all") for name, c in colours.items()
    ]
    style.legend(grid[0, -1], key)
    note = "Filled: on the frontier. Hollow: beaten. 95% intervals, dotted where there is no end."
    style.title(drawn, f"Quality against {' and '.join(prices)}", note)
    return drawn


def _panel(ax: Axes, table: pl.DataFrame, price: str, colours: dict[Any, str]) -> None:
    columns, label = _AXES[price]
    table = table.drop_nulls(["quality", columns[0]])
    ends = table.select(columns).to_numpy()
    edge = 1.15 * (ends[np.isfinite(ends)].max(initial=0) or 1)
    for row, (x, low, high) in zip(table.iter_rows(named=True), ends, strict=True):
        colour, y = colours[row["variant"]], row["quality"]
        ax.vlines(x, row["low"], row["high"], color=colour, linewidth=1.2)
        ax.hlines(y, low, high if np.isfinite(high) else x, color=colour, linewidth=1.2)
        if not np.isfinite(high):
            ax.hlines(y, x, edge, color=colour, linewidth=1.2, linestyle=":")
        face = colour if row["on_frontier"] else style.PAPER
        ax.scatter(x, y, s=50, facecolor=face, edgecolor=colour, linewidth=1.5, zorder=3)
    ax.set(xlabel=label, xlim=(0, edge))
    ax.locator_params(axis="x", nbins=5)
    ax.grid(True)
