"""A threshold among both classes' scores, and the reliability of probabilities."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evalkit.drawing import style
from evalkit.stats.intervals import Floats

_BINS = 25
_FEW_SCORES = 12


@dataclass(frozen=True)
class Picture:
    curve: pl.DataFrame
    heading: str
    note: str
    higher_is_better: bool
    scale: tuple[float, float] | None
    threshold: float | None
    stability: tuple[float, float] | None
    n_good: int
    n_bad: int
    max_false_pass: float | None
    max_false_fail: float | None
    min_precision: float | None


@style.styled
def draw_calibration(picture: Picture, ax: Axes | None = None) -> Axes | Figure:
    if ax is not None:
        _rates(picture, style.axes(ax))
        style.title(ax, picture.heading, picture.note)
        return ax
    figure = style.figure(height=5.2)
    top, bottom = figure.subplots(2, sharex=True)
    _classes(picture, top)
    _rates(picture, bottom)
    style.title(figure, picture.heading, picture.note)
    return figure


def mirrored_bars(ax: Axes, scores: Floats, amounts: Floats, label: str, *, good: bool) -> None:
    """A histogram of `amounts` at sorted `scores`: rising if `good`, and hanging if not."""
    if len(scores) <= _FEW_SCORES:
        width = np.clip(np.abs(np.diff(scores)).min(initial=1) * 0.8, 0.008, 0.04)
    else:
        amounts, edges = np.histogram(scores, _BINS, (0, 1), weights=amounts)
        scores, width = (edges[1:] + edges[:-1]) / 2, 0.92 / _BINS
    colour = style.PASS if good else style.FAIL
    ax.bar(scores, amounts if good else -amounts, width, color=colour, label=label)
    ax.axhline(0, color=style.NEUTRAL, linewidth=0.8)


def _classes(picture: Picture, ax: Axes) -> None:
    curve = picture.curve
    sides = [
        ("good", picture.n_good, 1 - curve["false_fail"].to_numpy()),
        ("bad", picture.n_bad, curve["false_pass"].to_numpy()),
    ]
    for name, count, passing in sides:
        if count:
            scores, shares = curve["threshold"].to_numpy(), -np.diff(passing, append=0)
            mirrored_bars(ax, scores, shares, f"{name} ({count:,})", good=name == "good")
    ax.yaxis.set_major_formatter(lambda share, _: f"{abs(share) * 100:.3g}%")
    ax.set_ylabel("share of each class")
    if picture.n_good or picture.n_bad:
        style.legend(ax)
    _mark_cut(picture, ax)


def _rates(picture: Picture, ax: Axes) -> None:
    curve = picture.curve
    lines = [
        ("false_pass", "bad traces that pass", style.FAIL, picture.max_false_pass, 0.0),
        ("false_fail", "good traces that fail", style.PASS, picture.max_false_fail, 1.0),
    ]
    if picture.min_precision:
        lines.append(
            ("precision", "passes that are good", style.RULE, picture.min_precision, np.nan)
        )
    worst, best = (0, 1) if picture.higher_is_better else (1, 0)
    for column, name, colour, target, beyond in lines:
        if curve[column].null_count() == curve.height:
            continue
        cuts, rates = [worst, *curve["threshold"], best], [curve[column][0], *curve[column], beyond]
        end = -1 if cuts[-2] == best else None
        ax.step(cuts[:end], rates[:end], where="pre", color=colour, label=name)
        if target:
            ax.axhline(
                target,
                color=colour,
                linewidth=1,
                linestyle=":",
                label=f"target {target * 100:.4g}%",
            )
    _mark_cut(picture, ax)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="threshold", ylabel="on the labels")
    if picture.scale:
        low, high = picture.scale
        own = MaxNLocator(8, integer=high - low > 2).tick_values(low, high)
        ticks = {(value - low) / (high - low): value for value in own if low <= value <= high}
        ax.set_xticks(list(ticks), [f"{at:.2g}\n({value:g})" for at, value in ticks.items()])
        ax.set_xlabel("threshold (on the scorer's own scale)")
    ax.grid(axis="y")
    style.percent(ax)
    if ax.get_legend_handles_labels()[0]:
        style.legend(ax)


def _mark_cut(picture: Picture, ax: Axes) -> None:
    if picture.threshold is not None:
        ax.axvline(picture.threshold, color=style.INK, linewidth=1.3, label="threshold")
    if picture.stability and picture.stability[0] < picture.stability[1]:
        ax.axvspan(*picture.stability, color=style.FAINT, zorder=0, label="its range in resamples")


@style.styled
def draw_reliability(table: pl.DataFrame, scorer: str, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax, width=5.2, height=4.8)
    ax.plot([0, 1], [0, 1], color=style.NEUTRAL, linewidth=1, linestyle="--")
    ax.vlines(table["predicted"], table["low"], table["high"], color=style.PASS, alpha=0.45)
    ax.plot(table["predicted"], table["observed"], "o-", color=style.PASS, linewidth=1)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    ax.set(xlabel="predicted chance of being good", ylabel="share labelled good")
    style.percent(ax, "x")
    style.percent(ax, "y")
    note = f"{table['n'].sum():,} held-out labels. Points on the dashed line are right."
    style.title(ax, f"Probabilities from {style.shorten(scorer)}", note)
    return ax
