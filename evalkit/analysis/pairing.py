"""Two variants side by side, one row per sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalkit.analysis.arrays import codes_of
from evalkit.analysis.groups import groups
from evalkit.analysis.inputs import split_columns
from evalkit.analysis.means import SAMPLE
from evalkit.stats import differences as stats
from evalkit.stats.intervals import Floats, bounded_mean

FEWEST_SAMPLES = 20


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
    """One scorer and step. `rows` holds the position in the frame of each sample's first row."""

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
    keys = ["scorer", *split_columns(frame, [])]
    cases = ["case_version"] if paired and "case_version" in frame.columns else []
    rows = frame.select(
        *keys,
        *cases,
        "score",
        SAMPLE,
        row=pl.int_range(pl.len()),
        failed=pl.col("status") == "error",
        is_candidate=pl.col("variant") == candidate,
    ).filter(frame["variant"].is_in([baseline, candidate]))
    for key, part in groups(rows, keys):
        yield _pairing(key, part)


def _pairing(key: dict[str, Any], rows: pl.DataFrame) -> Pairing:
    samples = codes_of(rows["_sample"])
    n = samples.max() + 1
    cells = samples + n * rows["is_candidate"].to_numpy()
    columns = rows["score"].fill_null(0), rows["score"].is_not_null(), rows["failed"]
    sums = np.array([np.bincount(cells, column.to_numpy(), 2 * n) for column in columns])
    sums = sums.reshape(3, 2, n)
    first = np.empty(n, np.int64)
    first[samples[::-1]] = rows["row"].to_numpy()[::-1]
    changed = _changed(rows, samples) if "case_version" in rows.columns else np.empty(0, np.intp)
    sums[:, :, changed] = 0
    return Pairing(key, Side(*sums[:, 0]), Side(*sums[:, 1]), pl.Series(first), changed.size)


def _changed(rows: pl.DataFrame, samples: NDArray[np.intp]) -> NDArray[np.intp]:
    """The samples whose rows disagree on the test case's fingerprint."""
    known = rows["case_version"].is_not_null().to_numpy()
    samples, versions = samples[known], rows["case_version"].hash().to_numpy()[known]
    some_version = np.zeros(rows.height, versions.dtype)
    some_version[samples] = versions
    return np.unique(samples[versions != some_version[samples]])
