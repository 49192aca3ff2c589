"""A widget for labelling traces pass or fail."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from evalkit.analysis.arguments import checked_seed
from evalkit.analysis.calibration.target import USUAL_TARGET, Target, read_target
from evalkit.analysis.calibration.wording import goal
from evalkit.analysis.inputs import check_scores
from evalkit.analysis.labelled import join_labels
from evalkit.analysis.wording import counted
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like
from evalkit.runs.store import Store
from evalkit.stats.thresholds import labels_needed
from evalkit.widgets.label_books import Book, FileBook, StoreBook
from evalkit.widgets.label_queue import Queue, picked_queue, random_queue
from evalkit.widgets.records import Records, part_of
from evalkit.widgets.view import View

_VERDICTS = {"pass": True, "fail": False, "skip": None}


def label(
    traces: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    rater: str | None = None,
    pick: Any = None,
    blind: bool = True,
    scores: Frame | None = None,
    max_false_pass: float | None = None,
    max_false_fail: float | None = None,
    min_precision: float | None = None,
    seed: int = 0,
) -> "Labeller":
    """Label traces pass or fail, by button or keyboard. Each label is saved to `path` at once.

    Traces come in a random order, and the same call resumes where `rater` left off. `pick` (a
    frame or trace ids) shows just those instead; their labels are recorded as picked, and stay
    out of every estimate. Scores, the variant and your own columns are hidden unless `blind=False`.

    The widget counts the labels still needed for a target, as `calibrate` takes it
    (`max_false_pass=0.1` by default). Its `frame` is the labels so far, and it can itself be
    passed wherever labels are taken. `traces` may be a `Store`, which then keeps the labels.
    """
    book = _book(traces if path is None else path)
    if rater is not None and not (isinstance(rater, str) and rater.strip()):
        raise ArgumentError(f"`rater` must be a name, not {rater!r}.")
    seed = checked_seed(seed)
    asked = {
        "max_false_pass": max_false_pass,
        "max_false_fail": max_false_fail,
        "min_precision": min_precision,
    }
    target = read_target(asked if any(v is not None for v in asked.values()) else USUAL_TARGET)
    if not blind and scores is None:
        scores = part_of(traces, "scores")
    traces = traces if (held := part_of(traces, "traces")) is None else held
    shown = None if blind or scores is None or not len(scores) else check_scores(scores)
    records = Records(shown, traces)
    frame = records.traces
    if frame is None or frame.is_empty():
        raise DataError("`traces` has no rows. Check the filter or the file it came from.")
    if pick is None and frame.schema.get("drawn") == pl.String and "picked" in frame["drawn"]:
        pick = frame
    queue = random_queue(frame, seed) if pick is None else picked_queue(frame, pick)
    return Labeller(records, queue, book, rater and rater.strip(), blind, target, traces)


def _book(place: object) -> Book:
    if isinstance(place, Store):
        return StoreBook(place)
    if not isinstance(place, str | os.PathLike):
        raise ArgumentError('Say where to save the labels: `label(traces, "labels.jsonl")`.')
    path = Path(place).expanduser().absolute()
    if path.suffix.lower() != ".jsonl":
        raise ArgumentError(
            f"Labels are saved a line at a time, so `path` must end in .jsonl, unlike {path.name}. "
            "For another format, write the widget's `frame` with `write`."
        )
    return FileBook(path)


class Labeller(View):
    _template = "label.html"

    def __init__(
        self,
        records: Records,
        queue: Queue,
        book: Book,
        rater: str | None,
        blind: bool,
        target: Target,
        given: Frame,
    ) -> None:
        self._records, self._queue, self._book, self._rater = records, queue, book, rater
        self._blind, self._target, self._given = blind, target, given
        self._current: str | None = None
        self._note = ""
        if book.read().schema["label"] != pl.Boolean:
            raise DataError(f"{book.path} holds ratings. Save pass/fail labels to another file.")
        super().__init__()

    @property
    def frame(self) -> Frame:
        """The labels on disk, from every rater."""
        return like(self._book.read().drop_nulls("label"), self._given)

    @property
    def labels_needed(self) -> int:
        """About how many more random labels the target needs, at the class shares seen so far."""
        return self._progress(self._book.read())["needed"]

    def __repr__(self) -> str:
        return f"Labeller: {counted(len(self.frame), 'label')} in {self._book.path.name}"

    def _handle(self, message: dict[str, Any]) -> None:
        # A key pressed twice, or while the kernel was busy, must not label a trace unseen.
        if message.get("shown") != self._shown:
            return
        if message["action"] == "undo":
            self._undo()
        elif self._current is not None:
            self._add(self._current, _VERDICTS[message["action"]], message.get("note") or "")

    @property
    def _shown(self) -> str:
        """The current trace's id, in a form that HTML can't alter."""
        return (self._current or "").encode().hex()

    def _add(self, trace_id: str, verdict: bool | None, note: str) -> None:
        row = {
            "trace_id": trace_id,
            "label": verdict,
            "rater": self._rater,
            "note": note.strip() or None,
            "drawn": self._queue.drawn,
        }
        sample = self._records.row(trace_id)["sample_id"]
        self._book.add(row, {**self._queue.draw, "sample_id": sample, "blind": self._blind})
        self._note = ""

    def _undo(self) -> None:
        if last := self._last(self._settled(self._book.read())):
            self._book.undo(last["trace_id"], self._rater)
            self._note = last["note"] or ""

    def _last(self, settled: pl.DataFrame) -> dict[str, Any] | None:
        """What undo withdraws. A round of picked traces never reaches into the random sample."""
        own = settled.filter(drawn=self._queue.drawn)
        return own.row(-1, named=True) if own.height else None

    def _settled(self, labels: pl.DataFrame) -> pl.DataFrame:
        return self._queue.settled(labels.filter(pl.col("rater").eq_missing(self._rater)))

    def _progress(self, labels: pl.DataFrame) -> dict[str, int]:
        """Samples of each class among all raters' random labels, and the labels still needed."""
        assert self._records.traces is not None
        try:
            rows = join_labels(
                self._records.traces.select("trace_id", "sample_id"), labels.drop_nulls("label")
            ).rows
            good, bad = (rows.filter(label=side)["sample_id"].n_unique() for side in (True, False))
        except DataError:  # no label counts yet
            good = bad = 0
        target = self._target
        needed = labels_needed(
            good,
            bad,
            max_false_pass=target.max_false_pass,
            max_false_fail=target.max_false_fail,
            min_precision=target.min_precision,
        )
        return {"usable": good + bad, "needed": needed}

    def _context(self, live: bool) -> dict[str, Any]:
        labels = self._book.read()
        settled = self._settled(labels)
        current = self._queue.next_after(settled)
        if live:
            self._current = current
        verdicts = settled["label"]
        return {
            **self._progress(labels),
            "trace": None if current is None else self._records.trace(current, blind=self._blind),
            "shown": self._shown,
            "goal": goal(self._target),
            "passes": verdicts.sum(),
            "fails": (~verdicts).sum(),
            "skips": verdicts.null_count(),
            "left": len(self._queue.ids) - settled.height,
            "last": self._last(settled),
            "note": self._note,
            "rater": self._rater,
            "blind": self._blind,
            "picked": self._queue.drawn == "picked",
            "file": self._book.path.name,
        }
