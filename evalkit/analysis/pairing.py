"""Two variants side by side, one row per sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.groups import groups
from evalkit.analysis.inputs import split_columns
from evalkit.analysis.means import SAMPLE
from evalkit.stats import differences as stats
from evalkit.stats.intervals import Floats, bounded_mean

FEWEST_SAMPLES = 20
_SIDES = ("baseline", "candidate")


@dataclass(frozen=True)
class Side:
    """One variant: each sample's total score, and its counts of scored and failed rows."""

    total: Floats
    n_ok: Floats
    n_error: Floats

    def with_errors_at(self, score: float) -> "Side":
        return Side(self.total + score * self.n_error, self.n_ok + self.n_error, 0 * self.n_error)

    @property
    def means(self) -> Floats:
        """Each sample's mean, or NaN."""
        return self.total / np.where(self.n_ok > 0, self.n_ok, np.nan)

    def moments(self) -> tuple[float, float, int]:
        """The mean of the rows, its variance clustered by sample, and the number of samples."""
        n, rows = int(np.count_nonzero(self.n_ok)), self.n_ok.sum()
        mean = self.total.sum() / rows
        return mean, n * np.square(self.total - mean * self.n_ok).sum() / rows**2, n


@dataclass(frozen=True)
class Difference:
    """Candidate minus baseline. With too few samples it has no interval and no test."""

    n_samples: int
    baseline: float | None = None
    candidate: float | None = None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    test: str | None = None


@dataclass(frozen=True)
class Pairing:
    """One scorer and step. `rows` holds the position in the frame of a row of each sample."""

    key: dict[str, Any]
    baseline: Side
    candidate: Side
    rows: pl.Series
    n_changed: int  # samples left out because the test case differs between the variants

    @property
    def n_error(self) -> int:
        return int(self.baseline.n_error.sum() + self.candidate.n_error.sum())

    @property
    def n_unpaired(self) -> int:
        return int(np.count_nonzero((self.baseline.n_ok > 0) != (self.candidate.n_ok > 0)))

    @property
    def deltas(self) -> Floats:
        """Each sample's change, or NaN. Rounded, so that summing order can't look like change."""
        return np.round(self.candidate.means - self.baseline.means, 12)

    def extreme(self, candidate_errors: float) -> "Pairing":
        """With the candidate's error rows at 0 or 1, and the baseline's at the other end."""
        baseline = self.baseline.with_errors_at(1 - candidate_errors)
        candidate = self.candidate.with_errors_at(candidate_errors)
        return Pairing(self.key, baseline, candidate, self.rows, self.n_changed)

    def difference(self, paired: bool = True) -> Difference:
        return self._paired() if paired else self._unpaired()

    def _paired(self) -> Difference:
        deltas = self.deltas
        both = ~np.isnan(deltas)
        if not (deltas := deltas[both]).size:
            return Difference(0)
        before, after = self.baseline.means[both], self.candidate.means[both]
        known = deltas.size, float(before.mean()), float(after.mean())
        if deltas.size < FEWEST_SAMPLES:
            return Difference(*known, float(deltas.mean()))
        single = max(self.baseline.n_ok[both].max(), self.candidate.n_ok[both].max()) == 1
        if single and all(((side == 0) | (side == 1)).all() for side in (before, after)):
            test = stats.mcnemar(int((deltas > 0).sum()), int((deltas < 0).sum())), "exact McNemar"
        else:
            test = stats.paired_t(deltas), "paired t"
        return Difference(*known, *stats.padded_interval(deltas), *test)

    def _unpaired(self) -> Difference:
        if not (self.baseline.n_ok.any() and self.candidate.n_ok.any()):
            return Difference(0)
        means, variances, sizes = np.array([self.baseline.moments(), self.candidate.moments()]).T
        known = int(sizes.min()), float(means[0]), float(means[1])
        delta = float(means[1] - means[0])
        if sizes.min() < FEWEST_SAMPLES:
            return Difference(*known, delta)
        before, after = zip(means, *bounded_mean(means, variances, sizes), strict=True)
        p_value = stats.unpaired_t(round(delta, 12), variances, sizes)
        return Difference(*known, *stats.subtract(after, before), p_value, "unpaired t")


def pairings(
    frame: pl.DataFrame, baseline: str, candidate: str, paired: bool = True
) -> Iterator[Pairing]:
    """Line up two variants of a checked scores frame, for each scorer and step."""
    versioned = paired and "case_version" in frame.columns
    values = {
        "total": pl.col("score").fill_null(0),
        "n_ok": pl.col("score").is_not_null(),
        "n_error": pl.col("status") == "error",
    }
    sides = dict(
        zip(_SIDES, (pl.col("variant") == baseline, pl.col("variant") == candidate), strict=True)
    )
    sums = {
        f"{side} {name}": (value.cast(pl.Float64) * on_side)
        for side, on_side in sides.items()
        for name, value in values.items()
    }
    case = pl.col("case_version")
    cases = {"case": pl.when(case.is_not_null()).then(case.hash())} if versioned else {}
    keys = ["scorer", *split_columns(frame, [])]
    rows = (
        frame.lazy()
        .with_row_index("_row")
        .filter(pl.any_horizontal(sides.values()))
        .select(*keys, "_row", SAMPLE, **sums, **cases)
        .collect()
    )
    changed = pl.col("case").min() != pl.col("case").max() if versioned else pl.lit(False)
    for key, part in groups(rows, keys):
        samples = part.group_by("_sample").agg(
            pl.col("_row").min(), pl.col(*sums).sum(), changed=changed.fill_null(False)
        )
        kept = samples.filter(~pl.col("changed")).sort("_row")
        before, after = (
            Side(*(kept[f"{side} {name}"].to_numpy() for name in values)) for side in _SIDES
        )
        yield Pairing(key, before, after, kept["_row"], samples.height - kept.height)
