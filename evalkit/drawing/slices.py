"""The weakest slices, each beside the rest of the traces."""

import polars as pl
from matplotlib.axes import Axes

from evalkit.drawing import style


@style.styled
def draw(shown: pl.DataFrame, table: pl.DataFrame, measure: str, ax: Axes | None = None) -> Axes:
    """`shown` is the top of `table`, with `owner` naming each row's scorer where they differ."""
    owned = bool(shown["owner"].str.len_chars().sum())
    ax = style.axes(ax, width=8, height=1.7 + (0.38 if owned else 0.3) * max(shown.height, 2))
    rows = shown.with_row_index("y")
    ax.hlines(rows["y"], rows["rest"], rows["mean"], color=style.FAINT, linewidth=6)
    for weak, colour, name in ((True, style.FAIL, "weak slice"), (False, style.INK, "slice")):
        if (part := rows.filter(weak=weak)).height:
            ax.hlines(part["y"], part["low"], part["high"], color=colour, linewidth=1.4)
            ax.plot(part["mean"], part["y"], "o", color=colour, markersize=5, label=name)
    ax.plot(rows["rest"], rows["y"], "|", color=style.MUTED, ms=11, mew=1.8, label="the rest")
    style.name_rows(ax, [""] * rows.height)
    ax.set_yticklabels([_name(row) for row in rows.to_dicts()])
    ax.set_xlim(-0.02, 1.02)
    ax.grid(axis="x")
    what = "Mean score" if measure == "score" else "Agreement with labels"
    arrow = "" if rows["higher_is_better"].all() else " (↓ lower is better)"
    ax.set_xlabel(f"{what}, with its 95% interval{arrow}")
    if measure != "score":
        style.percent(ax, "x")
    only = f": {style.shorten(table['scorer'][0])}" if table["scorer"].n_unique() == 1 else ""
    count = f"{rows.height} of {table.height:,} slices" if rows.height < table.height else "Slices"
    note = f"{count}, weakest first; {table['weak'].sum():,} worse than the rest beyond chance"
    style.title(ax, f"{what} by slice{only}", note)
    style.legend(ax)
    return ax


def _name(row: dict[str, object]) -> str:
    name = style.shorten(f"{row['column']} = {row['slice']}")
    owner = f"\n{style.shorten(row['owner'], 40)}" if row["owner"] else ""
    return f"{name} (n = {row['n_rows']:,}){owner}{'' if row['higher_is_better'] else ' ↓'}"
