"""Where the bars of a widget's histogram go. As HTML they redraw far faster than a plot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evalkit.stats.histogram import Bins, Distribution


@dataclass(frozen=True)
class Axis:
    start: float
    stop: float

    @property
    def step(self) -> float:
        return 0.01 if self.stop - self.start > 0.5 else 0.001

    @property
    def ticks(self) -> list[float]:
        return [round(float(tick), 4) for tick in np.linspace(self.start, self.stop, 5)]

    def place(self, score: float) -> float:
        """A score's position along the axis, in percent."""
        return round(100 * min(max((score - self.start) / (self.stop - self.start), 0), 1), 3)


def strips(spread: Distribution, low: float = 0, high: float = 1) -> list[dict[str, Any]]:
    """Each group's bars, on one scale of shares. Those beyond `low` to `high` are marked."""
    bins, axis = spread.bins, Axis(*spread.bins.span)
    peak = max((g.counts.max() / max(g.counts.sum(), 1) for g in spread.groups), default=1)
    continuous = bins.form == "continuous"
    half = 0 if continuous else 45 * np.diff(bins.low).min(initial=0.09)
    found = []
    for group in spread.groups:
        bars = []
        for index in np.flatnonzero(group.counts).tolist():
            count, (least, most) = int(group.counts[index]), bin_range(bins, index)
            left = axis.place(least) - half
            scores = f"{least:g} to {most:g}" if continuous else f"{least:g}"
            bars.append(
                {
                    "index": index,
                    "count": count,
                    "left": round(left, 3),
                    "width": round(axis.place(most) + half - left, 3),
                    "height": round(100 * count / group.counts.sum() / peak, 1),
                    "title": f"Score {scores}: {count:,} ({count / group.counts.sum():.1%})",
                    "labelled": not continuous or index == group.counts.argmax(),
                    "outside": most < low or least > high,
                }
            )
        found.append({"group": group, "bars": bars})
    return found


def bin_range(bins: Bins, index: int) -> tuple[float, float]:
    """The lowest and the highest score, to nine decimals, that a bin holds."""
    shared = bins.form == "continuous" and index + 1 < len(bins.low)
    return float(bins.low[index]), round(float(bins.high[index]) - 1e-9 * shared, 9)
