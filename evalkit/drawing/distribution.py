"""Score distributions: a panel for each scorer, and in it a strip for each group."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evalkit.drawing import style
from evalkit.stats.histogram import Distribution, Group

_KEY = "Bars: share of the scores. Dot and line: mean and its 95% interval."
# Within a strip, which is 1 high with y running downwards: the baseline, tallest bar and mean.
_BASE, _TALLEST, _MEAN = 0.27, 0.58, 0.37
_LETTER = 0.068  # inches, in tick labels
_HEADING, _TICKS, _FOOT = 0.62, 0.42, 0.25  # inches


@style.styled
def draw(found: Sequence[Distribution], heading: str, ax: Axes | None = None) -> Axes | Figure:
    strips = max(len(one.groups) for one in found)
    if ax is None and len(found) > 1:
        return _facets(found, heading, strips)
    ax = style.axes(ax, height=min(2 + 0.8 * strips, 3 + 0.5 * strips))
    if len(found) == 1:
        (one,) = found
        _panel(ax, [(one, group, _group_name(group, 34)) for group in one.groups])
        name = style.shorten(one.name, 48)
        style.title(
            ax, f"{name}: {heading[0].lower()}{heading[1:]}", f"{_about(one)}    {one.tally}"
        )
    else:
        _panel(ax, [(one, group, _full_name(one, group)) for one in found for group in one.groups])
        style.title(ax, heading, "↑ higher is better, ↓ lower is better")
    ax.set_xlabel("Score, with its mean and 95% interval")
    return ax


def _about(one: Distribution) -> str:
    return f"{one.kind} · {one.direction} {'→' if one.higher_is_better else '←'}"


def _group_name(group: Group, width: int) -> str:
    return group.name and f"{style.shorten(group.name, width)}\nn = {group.counts.sum():,}"


def _full_name(one: Distribution, group: Group) -> str:
    name = " ".join(filter(None, (style.shorten(one.name, 24), style.shorten(group.name, 16))))
    tally = f"\n{one.tally}" if group is one.groups[-1] else ""
    return f"{name} {'↑' if one.higher_is_better else '↓'}{tally}"


def _facets(found: Sequence[Distribution], heading: str, strips: int) -> Figure:
    """Placed by hand: a layout engine would take longer than all the rest."""
    across = 2 if len(found) in (2, 4) else 3 if len(found) <= 12 else 4
    names = [_group_name(group, 20) for one in found for group in one.groups]
    margin = 0.3 + _LETTER * max(map(style.columns, "\n".join(names).split("\n")))
    wide, tall = 3.9 if across == 2 else 3.0, max((0.72 if strips <= 4 else 0.56) * strips, 1.1)
    pitch = _HEADING + tall + _TICKS
    width = across * (margin + wide) + 0.25
    height = 0.45 + ceil(len(found) / across) * pitch + _FOOT
    figure = style.figure(width, height, layout="none")
    figure.suptitle(heading, x=0.15 / width, y=1 - 0.12 / height, ha="left", size=12, weight="bold")
    figure.text(0.15 / width, 0.1 / height, _KEY, size=8.5, color=style.MUTED)
    for index, one in enumerate(found):
        row, column = divmod(index, across)
        left = column * (margin + wide) + margin
        bottom = height - 0.45 - (row + 1) * pitch + _TICKS
        ax = figure.add_axes((left / width, bottom / height, wide / width, tall / height))
        _panel(ax, [(one, group, _group_name(group, 20)) for group in one.groups])
        name = style.shorten(one.name, int(wide * 11))
        ax.set_title(name, loc="left", y=1, pad=28, size=10, weight="bold")
        for text, points, alarming in ((_about(one), 15, 0), (one.tally, 4, one.statuses["error"])):
            colour = style.FAIL if alarming else style.MUTED
            ax.text(0, 1 + points / 72 / tall, text, transform=ax.transAxes, size=8, color=colour)
    return figure


def _panel(ax: Axes, strips: Sequence[tuple[Distribution, Group, str]]) -> None:
    start = min(one.bins.span[0] for one, _, _ in strips)
    stop = max(one.bins.span[1] for one, _, _ in strips)
    boxes, colours = [], []
    for y, (one, group, _) in enumerate(strips):
        if group.mean is None:
            ax.text((start + stop) / 2, y, "no scores", ha="center", color=style.MUTED)
            continue
        binary = one.bins.form == "binary"
        for left, right, height, colour in (_split if binary else _bars)(ax, y, one, group):
            low, high = y + _BASE, y + _BASE - height
            boxes.append([(left, low), (right, low), (right, high), (left, high)])
            colours.append(colour)
    bars = PolyCollection(boxes, facecolors=colours, edgecolors=style.PAPER, linewidths=0.5)
    ax.add_collection(bars, autolim=False)
    _means(ax, [group for _, group, _ in strips], start, stop)
    room = 0.06 * (stop - start)
    ax.set(xlim=(start - room, stop + room), ylim=(len(strips) - 0.4, -0.52))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter("{x:g}")
    if (start, stop) == (0, 1):
        ax.set_xticks([0, 0.25, 0.5, 0.75, 1])
    named = {y: name for y, (_, _, name) in enumerate(strips) if name}
    ax.set_yticks(list(named), list(named.values()))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


Box = tuple[float, float, float, str]


def _split(ax: Axes, y: int, one: Distribution, group: Group) -> list[Box]:
    """0/1 scores as one bar, which changes colour at their mean."""
    share = float(group.counts[1] / group.counts.sum())
    ones, zeros = (style.PASS, style.FAIL) if one.higher_is_better else (style.FAIL, style.PASS)
    boxes = [(0, share, 0.42, ones), (share, 1, 0.42, zeros)]
    for (left, right, height, _), value in zip(boxes, "10", strict=True):
        if right - left >= 0.12:
            text = _percent(right - left) + (f" score {value}" if right - left >= 0.33 else "")
            middle = (left + right) / 2, y + _BASE - height / 2
            ax.text(*middle, text, ha="center", va="center_baseline", size=8, color=style.PAPER)
    return [box for box in boxes if box[1] > box[0]]


def _bars(ax: Axes, y: int, one: Distribution, group: Group) -> list[Box]:
    shares = group.counts / group.counts.sum()
    peak = max(other.counts.max() / max(other.counts.sum(), 1) for other in one.groups)
    # A rare score must not vanish beside a common one.
    heights = np.maximum(shares / peak * _TALLEST, 0.02)
    low, high = one.bins.low, one.bins.high
    if one.bins.form == "discrete":
        half = 0.45 * np.diff(low).min(initial=0.12)
        low, high = low - half, high + half
        labelled = np.flatnonzero(shares) if half > 0.045 else [shares.argmax()]
    else:
        labelled = [shares.argmax()]
    for i in labelled:
        top = (low[i] + high[i]) / 2, y + _BASE - heights[i] - 0.01
        ax.text(*top, _percent(shares[i]), ha="center", va="bottom", size=7, color=style.MUTED)
    colour = group.colour or style.KIND.get(one.kind, style.NEUTRAL)
    return [(low[i], high[i], heights[i], colour) for i in np.flatnonzero(shares)]


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _means(ax: Axes, groups: Sequence[Group], start: float, stop: float) -> None:
    """Every mean and interval as one line, with a dot on each mean."""
    xs, ys = [], []
    for y, group in enumerate(groups):
        if group.mean is None or group.low is None or group.high is None:
            continue
        low, high = max(group.low, start), min(group.high, stop)
        xs += [low, group.mean, high, np.nan]
        ys += [y + _MEAN] * 4
        gap = 0.02 * (stop - start)
        x, side = (high + gap, "left") if stop - high > low - start else (low - gap, "right")
        text = f"{group.mean:.{2 if stop - start > 0.2 else 3}f}"
        ax.text(x, y + _MEAN, text, ha=side, va="center_baseline", size=7.5)
    ax.plot(xs, ys, color=style.INK, linewidth=1.2, marker="o", markersize=3.5, markevery=(1, 4))
