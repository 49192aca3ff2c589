"""Scorers against each other, and against labels."""

from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from evalkit.drawing import style

_NUMBERED_UP_TO = 14  # scorers in a heat map
_GRID = 40  # steps to which a pair's scores are rounded
_MEANINGS = {
    "auc": "AUC against labels (0.5 is guessing)",
    "spearman": "rank correlation with ratings (0 is guessing)",
}


class Side(NamedTuple):
    name: str
    higher_is_better: bool
    threshold: float


def _measure(ranking: pl.DataFrame) -> str:
    return "auc" if "auc" in ranking.columns else "spearman"


def _colours(kinds: pl.Series) -> list[str]:
    return [style.KIND.get(kind, style.INK) for kind in kinds]


def _key(ax: Axes, colours: dict[str, str]) -> None:
    marks = [
        (Line2D([], [], color=c, marker="o", linestyle=""), name) for name, c in colours.items()
    ]
    if marks:
        style.legend(ax, marks)


def _span(counts: pl.Series) -> str:
    low, high = np.min(counts.to_numpy()), np.max(counts.to_numpy())
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _intervals(ax: Axes, ranking: pl.DataFrame) -> None:
    measure, colours = _measure(ranking), _colours(ranking["kind"])
    value, low, high = (ranking[measure + end].to_numpy() for end in ("", "_low", "_high"))
    rows, chance = np.arange(ranking.height), 0.5 if measure == "auc" else 0.0
    ax.axvline(chance, color=style.NEUTRAL, linewidth=1, linestyle="--")
    ax.hlines(rows, low, high, colors=colours, linewidth=2, alpha=0.5)
    ax.scatter(value, rows, c=colours, zorder=3)
    for row in rows[np.isnan(value)]:
        ax.annotate(
            "not measured",
            (chance, row),
            (5, 0),
            textcoords="offset points",
            va="center",
            color=style.MUTED,
        )
    style.name_rows(ax, ranking["scorer"])
    ax.set(xlim=(np.nanmin([*low, chance]) - 0.03, 1.01), xlabel=_MEANINGS[measure])
    ax.grid(axis="x")
    _key(ax, dict(zip(ranking["kind"], colours, strict=True)))


@style.styled
def draw_ranking(ranking: pl.DataFrame, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax, rows=ranking.height)
    _intervals(ax, ranking)
    errors = ranking["n_error"].sum()
    note = f"{_span(ranking['n'])} labelled traces; 95% intervals"
    style.title(
        ax,
        "Which scorer follows the labels",
        note + (f"; {errors:,} error rows left out" if errors else ""),
    )
    return ax


@style.styled
def draw_weights(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax, rows=table.height)
    _intervals(ax, table)
    parts = table.select("scorer", "weight").iter_rows()
    style.name_rows(
        ax, [name if w is None else f"{style.shorten(name, 26)} × {w:.2f}" for name, w in parts]
    )
    note = f"{_span(table['n'])} labelled traces; the composite's AUC is held out; 95% intervals"
    style.title(ax, "The composite beside its weighted parts", note)
    return ax


@style.styled
def draw_cost(ranking: pl.DataFrame, ax: Axes | None = None) -> Axes:
    measure, cost = _measure(ranking), "cost_per_1k_usd"
    priced = ranking.drop_nulls([cost, measure]).sort(cost, measure, descending=[False, True])
    ax = style.axes(ax, height=4.4)
    prices, values, colours = (
        priced[cost].to_numpy(),
        priced[measure].to_numpy(),
        _colours(priced["kind"]),
    )
    low, high = (priced[measure + end].to_numpy() for end in ("_low", "_high"))
    ax.vlines(prices, low, high, colors=colours, alpha=0.3)
    ax.scatter(prices, values, c=colours, zorder=3)
    best_yet = np.maximum.accumulate(values)
    ax.step(prices, best_yet, where="post", color=style.NEUTRAL, linewidth=1, zorder=1)
    for name, price, value, best in zip(priced["scorer"], prices, values, best_yet, strict=True):
        if value == best or priced.height <= 8:
            ax.annotate(style.shorten(name, 24), (price, value), (6, 4), textcoords="offset points")
    if len(paid := prices[prices > 0]) and paid.max() > 20 * paid.min():
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(paid.min())))
        ax.set_xlim(-paid.min() / 10, paid.max() * 5)
    else:
        ax.set_xlim(np.array([-0.04, 1.3]) * (paid.max() if len(paid) else 1))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.set(xlabel="US dollars for 1,000 traces", ylabel=_MEANINGS[measure])
    ax.grid(axis="y")
    _key(ax, dict(zip(priced["kind"], colours, strict=True)))
    note = "The line is the best that each price buys."
    if unknown := ranking.height - priced.height:
        note += f" Left out for want of a price or a figure: {unknown} of {ranking.height}."
    style.title(ax, "Agreement with labels against cost", note)
    return ax


@style.styled
def draw_heat_map(
    pairs: pl.DataFrame, names: list[str], measure: str, ax: Axes | None = None
) -> Axes:
    size = len(names) - 1
    side = 3.2 + size * (0.42 if size < _NUMBERED_UP_TO else 0.2)
    ax = style.axes(ax, width=min(side, 14) + 2, height=min(side, 14))
    place = {name: index for index, name in enumerate(names)}
    grid = np.full((size, size), np.nan)
    for a, b, value in pairs.select("a", "b", measure).iter_rows():
        row, column = place[b] - 1, place[a]
        grid[row, column] = np.nan if value is None else value
        if size < _NUMBERED_UP_TO:
            colour = style.PAPER if abs(value or 0) > 0.7 else style.INK
            text = "–" if value is None else f"{round(value, 2) + 0.0:.2f}"
            ax.text(column, row, text, ha="center", va="center", color=colour, size=8.5)
    colours, lowest = (style.SEQUENTIAL, 0) if measure == "agreement" else (style.DIVERGING, -1)
    image = ax.imshow(grid, cmap=colours, vmin=lowest, vmax=1, aspect="auto")
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)))
    bar.ax.spines[:].set_visible(False)
    style.name_rows(ax, names[1:])
    style.name_columns(ax, names[:-1])
    ax.spines[:].set_visible(False)
    style.title(
        ax,
        f"Agreement between scorers: {measure}",
        f"on the {_span(pairs['n'])} traces that both scored",
    )
    return ax


@style.styled
def draw_pair(rows: pl.DataFrame, a: Side, b: Side, ax: Axes | None = None) -> Axes:
    """`rows` has `score_a`, `score_b`, `passed_a` and `passed_b`."""
    ax = style.axes(ax, width=6.6, height=5.2)
    differ = (pl.col("passed_a") != pl.col("passed_b")).alias("differ")
    spots = (
        rows.group_by((pl.col("score_a", "score_b") * _GRID).round().name.suffix("_at"), differ)
        .agg(pl.col("score_a", "score_b").mean(), pl.len())
        .sort("len", "score_a", "score_b", descending=True)
    )
    counts = spots["len"].to_numpy()
    largest = 900 if spots.height <= 30 else 400 if spots.height <= 300 else 70
    sizes = 6 + largest * counts / counts.max(initial=12)
    colours = [style.FAIL if wrong else style.PASS for wrong in spots["differ"]]
    ax.scatter(spots["score_a"], spots["score_b"], sizes, colours, alpha=0.55, linewidths=0)
    if spots.height <= 12:
        for x, y, count, area in zip(
            spots["score_a"], spots["score_b"], counts, sizes, strict=True
        ):
            ax.annotate(
                f"{count:,}",
                (x, y),
                (0, area**0.5 / 2 + 2),
                textcoords="offset points",
                ha="center",
            )
    ax.axvline(a.threshold, color=style.NEUTRAL, linewidth=1, linestyle="--", zorder=0)
    ax.axhline(b.threshold, color=style.NEUTRAL, linewidth=1, linestyle="--", zorder=0)
    x_name, y_name = (
        f"{style.shorten(side.name)} ({'higher' if side.higher_is_better else 'lower'} is better)"
        for side in (a, b)
    )
    ax.set(xlim=(-0.1, 1.1), ylim=(-0.1, 1.14), xlabel=x_name, ylabel=y_name)
    _key(ax, {"same verdict": style.PASS, "verdicts differ": style.FAIL})
    wrong = spots.filter("differ")["len"].sum()
    heading = f"Verdicts differ on {wrong:,} of the {rows.height:,} traces that both scored"
    style.title(ax, heading, "Area shows the number of traces. Dashed lines are the thresholds.")
    return ax
