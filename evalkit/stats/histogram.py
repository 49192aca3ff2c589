"""Binning scores in the form that fits them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.intervals import Floats

_MOST_LEVELS = 12
_CLOSEST_LEVELS = 0.04  # bars any closer would overlap on a 0 to 1 axis
_WIDTHS = (0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
_FEWEST_BINS = 8
_DIGITS = 9  # so that 0.1 + 0.2 falls where 0.3 does


@dataclass(frozen=True, eq=False)
class Bins:
    """A bin holds scores from its `low` up to the next one's. Discrete bins have no width."""

    form: Literal["binary", "discrete", "continuous"]
    low: Floats
    high: Floats

    @property
    def span(self) -> tuple[float, float]:
        """The part of the score range that is worth showing."""
        return (float(self.low[0]), float(self.high[-1])) if self.form == "continuous" else (0, 1)

    def count(self, scores: Floats) -> NDArray[np.intp]:
        below = np.searchsorted(np.sort(scores.round(_DIGITS)), self.low[1:])
        return np.diff(below, prepend=0, append=len(scores))


def fitting_bins(scores: Floats) -> Bins:
    """A bin for each value if there are few, or else equal bins, narrower for bunched scores."""
    levels = np.unique(scores.round(_DIGITS))
    if len(levels) <= 2 and np.isin(levels, (0, 1)).all():
        return Bins("binary", np.array([0.0, 1.0]), np.array([0.0, 1.0]))
    if len(levels) <= _MOST_LEVELS and (np.diff(levels) >= _CLOSEST_LEVELS).all():
        return Bins("discrete", levels, levels)
    least, most = levels[0], levels[-1]
    width = next((w for w in _WIDTHS if (most - least) / w >= _FEWEST_BINS), _WIDTHS[-1])
    last = round(1 / width)
    if width == _WIDTHS[0]:
        start, stop = 0, last
    else:
        start, stop = max(int(least / width) - 1, 0), min(int(most / width) + 2, last)
    edges = (np.arange(start, stop + 1) * width).round(_DIGITS).astype(float)
    return Bins("continuous", edges[:-1], edges[1:])


@dataclass(frozen=True, eq=False)
class Group:
    """One group's count in each bin, and its mean with a 95% interval (None with no scores)."""

    name: str
    counts: NDArray[np.intp]
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    colour: str | None = None


@dataclass(frozen=True, eq=False)
class Distribution:
    """One scorer's scores, binned, with the number of rows of each status."""

    name: str
    kind: str
    higher_is_better: bool
    bins: Bins
    groups: list[Group]
    statuses: dict[str, int]

    @property
    def direction(self) -> str:
        return "higher is better" if self.higher_is_better else "lower is better"

    @property
    def tally(self) -> str:
        """Such as "190 scored · 8 skipped · 2 failed"."""
        words = {"ok": "scored", "error": "failed"}
        return " · ".join(
            f"{count:,} {words.get(status, status)}"
            for status, count in self.statuses.items()
            if count or status == "ok"
        )
