"""Has quality fallen since the baseline? Safe to ask after every new batch."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.analysis import periods
from evalkit.analysis.groups import By, group_columns, group_name, groups
from evalkit.analysis.inputs import ATTEMPTED, check_scores, listed, pick_scorers, rows_of
from evalkit.analysis.pairing import FEWEST_SAMPLES
from evalkit.analysis.result import Result
from evalkit.analysis.wording import NAMED, counted, sentence
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like, require_columns, to_polars
from evalkit.stats.drift import baseline_floor, log_evidence
from evalkit.stats.intervals import Floats, bounded_mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RISK = 0.025  # of a wrong baseline, and again of a false alarm; shared among the series
_TIME = pl.Datetime("us", "UTC")
_COLUMNS: dict[str, Any] = {
    "status": pl.String,
    **dict.fromkeys(("baseline", "limit", "latest"), pl.Float64),
    "alarm_batch": pl.Int64,
    "alarm_at": _TIME,
    **dict.fromkeys(("n_baseline", "n_samples", "n_batches", "n_error"), pl.Int64),
    "higher_is_better": pl.Boolean,
}
_BATCH_COLUMNS = ("batch", "started_at", "mean", "low", "high", "evidence", "alarm", "score")


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """`table` has a row per series, and `batches` one per series and batch.

    `status` is `drifted`; `steady`; `errors`, when it would have drifted with the scorer's
    failures at their worst; or `waiting`, until there is a baseline and something after it.
    Only a fall past `limit`, the worse end of what the baseline supports, can raise the alarm.
    """

    finding: str
    table: Frame
    batches: Frame

    @property
    def alarm(self) -> bool:
        """Whether any series has drifted."""
        return "drifted" in to_polars(self.table)["status"]

    def plot(self, ax: "Axes | None" = None) -> "Axes | Figure":
        """Each batch's mean against the baseline, with a panel per series."""
        from evalkit.drawing import curves

        return curves.drift(to_polars(self.table), to_polars(self.batches), ax)


def drift(
    scores: Frame,
    *,
    baseline: Any = None,
    every: str | int | None = None,
    scorers: Any = None,
    by: By = None,
) -> Drift:
    """Watch each scorer for a change for the worse, in order of `started_at` or else of the rows.

    However often this is run as scores come in, the chance of ever getting a false alarm on any
    series is at most 5%.

    `baseline` is a scores frame, a variant's name, a time before which all was well, or a number
    of opening samples; by default, the first batches that hold 200 samples. `every` is the batch:
    a period such as "1h", or a number of samples. By default it is a day once the scores cover
    three days, and else 50 samples. `by=[]` follows one series across variants.
    """
    frame = check_scores(scores)
    chosen = pick_scorers(frame, scorers)
    frame = rows_of(frame, *chosen)
    period = periods.choose_period(frame, every)
    keys = ["scorer", *group_columns(frame, by, (*_COLUMNS, *_BATCH_COLUMNS))]
    series = _series(frame.filter(ATTEMPTED), keys, baseline, period, [one.name for one in chosen])
    if not series:
        raise DataError("There are no scores to watch after the baseline. Check `baseline=`.")
    higher = {info.name: info.higher_is_better for info in chosen}
    rows, batches = [], []
    for key, before, after in series:
        row, course = _watch(before, after, higher[key["scorer"]], _RISK / len(series))
        rows.append(key | row)
        names = (pl.lit(value, frame.schema[name]).alias(name) for name, value in key.items())
        batches.append(course.select(*names, pl.all()))
    table = pl.DataFrame(rows, {key: frame.schema[key] for key in keys} | _COLUMNS)
    return Drift(_finding(rows, keys), like(table, scores), like(pl.concat(batches), scores))


def _series(
    frame: pl.DataFrame, keys: list[str], baseline: Any, period: str | int, names: list[str]
) -> list[tuple[dict[str, Any], pl.DataFrame, pl.DataFrame]]:
    """Each series' key, its baseline's samples, and the samples to watch."""
    needed = list(dict.fromkeys([*keys, "sample_id", "started_at", "score", "status"]))
    if baseline is None or isinstance(baseline, Integral):
        size = None if baseline is None else int(baseline)
        if size is not None and size < FEWEST_SAMPLES:
            raise ArgumentError(f"`baseline` needs at least {FEWEST_SAMPLES} samples, not {size}.")
        return [
            (key, *periods.split_opening(periods.in_batches(rows, period), size))
            for key, rows in groups(frame.select(needed), keys)
        ]
    reference, watched = periods.split_baseline(frame, baseline)
    require_columns(reference, needed, "baseline")
    reference = reference.filter(ATTEMPTED).select(needed)
    found = []
    for key, rows in groups(watched.select(needed), keys):
        own = reference.filter(
            pl.col(name).eq_missing(key[name]) for name in keys if name != "variant"
        )
        # A variant is held to its own past if it has one, and otherwise to what it replaced.
        if "variant" in key and (same := own["variant"].eq_missing(key["variant"])).any():
            own = own.filter(same)
        found.append((key, periods.in_batches(own, None), periods.in_batches(rows, period)))
    if found:  # a scorer that has stopped must not drop out of the table unseen
        for key, own in groups(reference, ["scorer"]):
            if key["scorer"] in names and key["scorer"] not in watched["scorer"]:
                nothing = periods.in_batches(own.clear(), period)
                found.append((dict.fromkeys(keys) | key, periods.in_batches(own, None), nothing))
    return found


def _goodness(units: pl.DataFrame, higher: bool, with_errors: bool) -> Floats:
    """Each sample's mean with 1 as best, or NaN. Error rows are left out, or count as worst."""
    good = pl.col("total") if higher else pl.col("n_ok") - pl.col("total")
    rows = pl.col("n_ok") + pl.col("n_error") * with_errors
    return units.select((good / rows).clip(0, 1)).to_series().to_numpy()


def _evidence(
    before: pl.DataFrame, after: pl.DataFrame, higher: bool, risk: float, with_errors: bool
) -> tuple[float, Floats]:
    known, new = (_goodness(units, higher, with_errors) for units in (before, after))
    floor = baseline_floor(known[~np.isnan(known)], risk)
    # A sample that sits on the floor neither wins nor loses the bet, as befits one with no score.
    batch = after["batch"].to_numpy().astype(np.intp)
    return floor, np.exp(np.minimum(log_evidence(np.nan_to_num(new, nan=floor), batch, floor), 99))


def _watch(
    before: pl.DataFrame, after: pl.DataFrame, higher: bool, risk: float
) -> tuple[dict[str, Any], pl.DataFrame]:
    course = _course(after)
    row = {
        "status": "waiting",
        "baseline": before.select((pl.col("total") / pl.col("n_ok")).fill_nan(None).mean()).item(),
        "latest": course["mean"].drop_nulls().last(),
        "n_baseline": (before["n_ok"] > 0).sum(),
        "n_samples": course["n_samples"].sum(),
        "n_batches": course.height,
        "n_error": before["n_error"].sum() + after["n_error"].sum(),  # type: ignore[operator]
        "higher_is_better": higher,
    }
    if row["n_baseline"] < FEWEST_SAMPLES or course.is_empty():
        return row, course.with_columns(evidence=pl.lit(None, pl.Float64), alarm=False)
    floor, evidence = _evidence(before, after, higher, risk, with_errors=False)
    alarm = np.maximum.accumulate(evidence) >= 1 / risk
    row |= {"status": "steady", "limit": floor if higher else 1 - floor}
    if alarm.any():
        batch, started_at = course.select("batch", "started_at").row(int(alarm.argmax()))
        row |= {"status": "drifted", "alarm_batch": batch, "alarm_at": started_at}
    elif row["n_error"] and _evidence(before, after, higher, risk, True)[1].max() >= 1 / risk:
        row["status"] = "errors"
    return row, course.with_columns(evidence=evidence, alarm=alarm)


def _course(units: pl.DataFrame) -> pl.DataFrame:
    value = pl.col("value")
    course = (
        units.with_columns(value=(pl.col("total") / pl.col("n_ok")).fill_nan(None))
        .group_by(pl.col("batch").cast(pl.Int64) + 1, maintain_order=True)
        .agg(
            pl.col("started_at").min(),
            mean=value.mean(),
            variance=value.var(ddof=0),
            n_samples=value.count().cast(pl.Int64),
            n_error=pl.col("n_error").sum().cast(pl.Int64),
        )
    )
    low, high = bounded_mean(course["mean"], course["variance"], course["n_samples"])
    ends = (pl.Series(name, end, nan_to_null=True) for name, end in (("low", low), ("high", high)))
    return course.select("batch", "started_at", "mean", *ends, "n_samples", "n_error")


def _finding(rows: list[dict[str, Any]], keys: list[str]) -> str:
    by_status: dict[str, dict[str, dict[str, Any]]] = {}
    for row in rows:
        by_status.setdefault(row["status"], {})[group_name({key: row[key] for key in keys})] = row
    drifted, steady = by_status.get("drifted", {}), by_status.get("steady", {})
    clauses = [
        f"{name} got worse than its baseline of {row['baseline']:.3f}, clearly so by "
        + (
            f"{row['alarm_at']:%Y-%m-%d %H:%M} UTC"
            if row["alarm_at"]
            else f"batch {row['alarm_batch']}"
        )
        + f", and is now at {row['latest']:.3f}"
        for name, row in list(drifted.items())[:NAMED]
    ]
    if len(drifted) > NAMED:
        clauses.append(f"{len(drifted) - NAMED} more got worse too")
    if steady and not drifted:
        name, row = next(iter(steady.items()))
        clauses.append(
            f"{name} shows no sign of drifting past {row['limit']:.3f} from its baseline of "
            f"{row['baseline']:.3f}, over {counted(row['n_samples'], 'sample')}"
            if len(steady) == 1
            else f"There is no sign of drift in {listed(steady, NAMED)}"
        )
    if "errors" in by_status:
        names = listed(by_status["errors"], NAMED)
        clauses.append(f"{names} failed to score often enough to hide a drift, so score again")
    if "waiting" in by_status:
        clauses.append(
            f"{listed(by_status['waiting'], NAMED)} can't be watched until there are at least "
            f"{FEWEST_SAMPLES} baseline samples and some after them (by default the first "
            f"{periods.BASELINE_SAMPLES} are the baseline: see `baseline=`)"
        )
    return sentence(*clauses)
