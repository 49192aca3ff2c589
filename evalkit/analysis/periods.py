"""Scores over time: which rows are the baseline, and which batch each later row falls in."""

from datetime import UTC, date, datetime, time
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.inputs import check_scores, describe_scorers, listed, pick_scorer
from evalkit.analysis.means import SAMPLE
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import is_frame

BASELINE_SAMPLES = 200
_BATCH_SAMPLES = 50
_DAYS_FOR_DAILY = 3


def choose_period(frame: pl.DataFrame, every: object) -> str | int:
    """`every`, checked; by default a day if the scores cover a few, and else 50 samples."""
    times = frame["started_at"]
    if 0 < times.null_count() < frame.height:
        raise DataError(
            f"Column 'started_at' is empty in {times.null_count():,} rows, which can't be placed "
            "in time. Fill it in or filter them out, or drop the column to go by row order."
        )
    if every is None:
        return "1d" if times.dt.date().n_unique() >= _DAYS_FOR_DAILY else _BATCH_SAMPLES
    if isinstance(every, Integral) and int(every) >= 1:
        return int(every)
    problem = (
        f"`every` must be a number of samples or a period such as '1h' or '1d', not {every!r}."
    )
    if not isinstance(every, str) or every.lstrip("0")[:1].isalpha():
        raise ArgumentError(problem)
    try:
        pl.Series([datetime.now(UTC)]).dt.truncate(every)
    except pl.exceptions.PolarsError as error:
        raise ArgumentError(problem) from error
    if times.has_nulls():
        raise DataError(f"`every={every!r}` needs `started_at`. Give a number of samples instead.")
    return every


def split_baseline(frame: pl.DataFrame, baseline: Any) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The baseline's rows and the rows to watch, given a frame, a variant's name or a time."""
    if is_frame(baseline):
        reference = check_scores(baseline, "baseline")
        watched = describe_scorers(frame)
        for name, info in describe_scorers(reference).items():
            if name in watched:
                pick_scorer(frame, info, "baseline")  # refuses another version of the scorer
        return reference, _without(frame, reference.filter(pl.col("scorer").is_in(list(watched))))
    if isinstance(baseline, str) and (frame["variant"] == baseline).any():
        before = pl.col("variant").eq_missing(baseline)
    else:
        before = pl.col("started_at") < _moment(frame, baseline)
    return frame.filter(before), frame.filter(~before)


def _without(frame: pl.DataFrame, part: pl.DataFrame) -> pl.DataFrame:
    """`frame` less `part`, if that was cut from it. Two files may just happen to share ids."""
    same = ["trace_id", "scorer", "variant", "started_at", "score"]
    rest = frame.join(part, on=same, how="anti", nulls_equal=True, maintain_order="left")
    return rest if rest.height == frame.height - part.height else frame


def _moment(frame: pl.DataFrame, baseline: Any) -> datetime:
    try:
        moment = baseline if isinstance(baseline, date) else datetime.fromisoformat(baseline)
    except (TypeError, ValueError) as error:
        variants = listed(frame["variant"].drop_nulls().unique(maintain_order=True))
        raise ArgumentError(
            f"`baseline` must be a scores frame, a variant ({variants or 'there are none'}), a "
            f"time such as '2026-03-01' or a number of samples, not {baseline!r}."
        ) from error
    if frame["started_at"].has_nulls():
        raise DataError("A `baseline` given as a time needs the `started_at` column.")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def in_batches(rows: pl.DataFrame, every: str | int | None) -> pl.DataFrame:
    """One row per sample and period, in order of time, with its `batch` and row counts.

    A case that is run again in a later period, as in a nightly suite, is new evidence of how the
    agent does then. With `every=None` each sample has one row, as a baseline needs.
    """
    period = pl.col("started_at").dt.truncate(every if isinstance(every, str) else "1d")
    units = (
        rows.lazy()
        .with_columns(failed=pl.col("status") == "error")
        .group_by(SAMPLE, *([period.alias("period")] if every else []), maintain_order=True)
        .agg(
            started_at=pl.col("started_at").min(),
            total=pl.col("score").sum(),
            n_ok=pl.col("score").count(),
            n_error=pl.col("failed").sum(),
        )
        .sort("started_at", maintain_order=True)
        .collect()
    )
    if isinstance(every, str):
        return units.with_columns(started_at="period", batch=pl.col("period").rle_id())
    return units.with_columns(batch=np.arange(units.height) // (every or max(units.height, 1)))


def split_opening(units: pl.DataFrame, samples: int | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The first `samples` as the baseline, or else the first whole batches that hold 200."""
    if samples is None and units.height:
        last = units["batch"][min(BASELINE_SAMPLES, units.height) - 1]
        samples = int((units["batch"] <= last).sum())
    opening = units.head(samples or 0).group_by("_sample", maintain_order=True)
    rest = units.slice(samples or 0).with_columns(batch=pl.col("batch").rle_id())
    return opening.agg(pl.col("total", "n_ok", "n_error").sum()), rest
