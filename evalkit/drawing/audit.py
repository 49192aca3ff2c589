"""The checks of an audit, for each scorer."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.drawing import style

_PANELS = {
    "leniency": "Leniency\nextra share passed",
    "length_bias": "Length bias\ncorrelation",
    "bunching": "Bunching\nshare at one score",
    "failure_rate": "Failures\nshare of traces",
    "self_agreement": "Self-agreement\nshare of traces",
}
_NOTE = "Orange is flagged. Bars are 95% intervals."


@style.styled
def draw_audit(table: pl.DataFrame, ax: Axes | None = None) -> Axes | Figure:
    names = table["scorer"].unique(maintain_order=True)
    if ax is not None or len(names) == 1:
        ax = style.axes(ax, rows=table.height)
        _marks(ax, table)
        checks = table["check"].str.replace("_", " ")
        style.name_rows(ax, checks if len(names) == 1 else table["scorer"] + ": " + checks)
        ax.set_xlim(right=1.03)
        style.title(
            ax, f"Audit of {style.shorten(names[0])}" if len(names) == 1 else "Audit", _NOTE
        )
        return ax
    figure = style.figure(10.5, 1.8 + 0.28 * len(names))
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for panel, (check, heading) in zip(panels, _PANELS.items(), strict=True):
        rows = table.filter(pl.col("check") == check)
        _marks(panel, rows)
        panel.set_title(heading, size=9)
        panel.tick_params(axis="y", length=0)
        panel.locator_params(axis="x", nbins=3)
        if check != "length_bias":
            style.percent(panel, "x")
        if check in ("bunching", "self_agreement"):
            panel.set_xlim(-0.04, 1.04)
        if rows["value"].null_count() == rows.height:
            panel.set_xticks([])
    style.name_rows(panels[0], names)
    style.title(figure, "Audit", _NOTE)
    return figure


def _marks(ax: Axes, table: pl.DataFrame) -> None:
    value, low, high = (table[column].to_numpy() for column in ("value", "low", "high"))
    rows = np.arange(table.height)
    colours = [style.FAIL if flagged else style.MUTED for flagged in table["flagged"]]
    if not np.isnan(value).all():
        ax.axvline(0, color=style.NEUTRAL, linewidth=0.8)
    ax.hlines(rows, low, high, colors=colours, linewidth=2, alpha=0.5)
    ax.scatter(value, rows, c=colours, zorder=3)
    for row in rows[np.isnan(value)]:
        where = ax.get_yaxis_transform()
        ax.text(
            0.5, row, "not checked", transform=where, ha="center", va="center", color=style.NEUTRAL
        )
    ax.grid(axis="x")
