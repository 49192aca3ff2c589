"""A widget for moving a threshold by eye, and seeing what that does."""

from typing import Any

import polars as pl

from evalkit.analysis.arguments import require_share
from evalkit.analysis.calibration import Calibration, calibrate
from evalkit.analysis.distribution import distributions
from evalkit.analysis.inputs import ATTEMPTED, ORIENTED, check_scores, one_step, pick_scorer
from evalkit.analysis.labelled import join_labels
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, like
from evalkit.stats.histogram import fitting_bins
from evalkit.widgets.charts import Axis, strips
from evalkit.widgets.records import Records, last_page, part_of, unpack
from evalkit.widgets.rendering import picture
from evalkit.widgets.view import View

# The cells of the confusion matrix, as (label, verdict).
_CELLS = {
    "good_passed": (True, True),
    "good_failed": (True, False),
    "bad_passed": (False, True),
    "bad_failed": (False, False),
}


def tune(
    scores: Any,
    labels: Any = None,
    traces: Frame | None = None,
    *,
    scorer: Any = None,
    threshold: float | None = None,
    **options: Any,
) -> "Tuner":
    """Drag a threshold over the good and the bad traces' scores, and see the mistakes it makes.

    `scores` is a frame, or a `Store` or dataset, which brings its own `labels` and `traces`. The
    slider starts at `threshold`, or else at the cut that `calibrate` finds with `options`, such as
    `max_false_pass=0.1`. The widget's `calibration` is the cut on show, marked as picked by eye.
    """
    labels = part_of(scores, "labels") if labels is None else labels
    if labels is None:
        raise ArgumentError("`tune` needs labels: pass a frame, a file or the labelling widget.")
    scores, traces = unpack(scores, traces)
    frame = check_scores(scores)
    advised = calibrate(scores, labels, scorer=scorer, **options)
    rows = one_step(frame.with_row_index("_row").filter(scorer=advised.scorer), advised.step)
    rows = join_labels(
        rows, labels, pass_when=options.get("pass_when"), drawn=options.get("drawn")
    ).rows
    found = advised.threshold if advised.outcome == "found" else None
    start = found if threshold is None else require_share(threshold, "threshold")
    return Tuner(Records(frame, traces), rows, advised, 0.5 if start is None else start, scores)


class Tuner(View):
    _template = "tune.html"

    def __init__(
        self, records: Records, rows: pl.DataFrame, advised: Calibration, start: float, given: Frame
    ) -> None:
        self._records, self._advised, self._start, self._given = records, advised, start, given
        self._info = pick_scorer(rows)
        bins = fitting_bins(rows["score"].drop_nulls().to_numpy())
        labelled = rows.filter(pl.col("label").is_not_null())
        (self._spread,) = distributions(labelled, [self._info], ["label"], bins)
        self._rows = rows.filter(ATTEMPTED).select("_row", "label", _rank=ORIENTED)
        self._calibration = advised.at(start)
        self._threshold, self._cell, self._number = start, "", 0
        self._opened: str | None = None
        super().__init__()

    @property
    def calibration(self) -> Calibration:
        """What `calibrate` returns, at the threshold on show. It carries no guarantee."""
        return self._calibration

    @property
    def threshold(self) -> float:
        """The threshold on show. Setting it moves the slider."""
        return self._threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._move(value)
        self._refresh()

    @property
    def flipped(self) -> Frame:
        """Score rows whose verdict differs from the one at the start, with `label` and `passed`."""
        assert self._records.scores is not None
        rows = self._listed("")
        flipped = self._records.scores[rows["_row"]].with_columns(rows["label"], rows["passed"])
        return like(flipped.with_columns(drawn=pl.lit("picked")), self._given)

    def __repr__(self) -> str:
        return self._calibration.finding

    def _move(self, threshold: float) -> None:
        self._calibration = self._advised.at(threshold)
        self._threshold, self._number = float(threshold), 0

    def _on_threshold(self, value: str) -> None:
        self._move(float(value))

    def _on_cell(self, cell: str) -> None:
        self._cell, self._number = "" if cell == self._cell else cell, 0

    def _on_turn(self, by: str) -> None:
        self._number = max(self._number + int(by), 0)

    def _on_open(self, trace_id: str) -> None:
        self._opened = None if self._opened == trace_id else trace_id

    def _passes(self, threshold: float) -> pl.Expr:
        """A row that the scorer failed on doesn't pass."""
        return (pl.col("_rank") >= self._info.sign * threshold).fill_null(False)

    def _in_cell(self, cell: str) -> pl.Expr:
        label, verdict = _CELLS[cell]
        return (pl.col("label") == label) & (self._passes(self._threshold) == verdict)

    def _listed(self, cell: str) -> pl.DataFrame:
        """One cell's rows or else those that flip: the labelled first, then the nearest the cut."""
        passed = self._passes(self._threshold)
        rows = self._rows.filter(
            self._in_cell(cell) if cell else passed != self._passes(self._start)
        )
        distance = (pl.col("_rank") - self._info.sign * self._threshold).abs()
        return rows.with_columns(passed=passed).sort(
            pl.col("label").is_null(), distance, nulls_last=True, maintain_order=True
        )

    def _context(self, live: bool) -> dict[str, Any]:
        cell = self._cell or ("bad_passed" if self._threshold == self._start else "")
        rows = self._listed(cell)
        self._number = min(self._number, last_page(rows.height))
        return {
            "calibration": self._calibration,
            "advised": self._advised,
            "start": self._start,
            "spread": self._spread,
            "strips": strips(self._spread),
            "axis": Axis(*self._spread.bins.span),
            "counts": self._calibration.counts,
            "cell": cell,
            "labelled": rows["label"].count(),
            "page": self._records.page(rows, self._number, self._opened),
            "picture": None if live else picture(self._calibration.plot),
        }
