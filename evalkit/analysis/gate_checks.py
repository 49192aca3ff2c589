"""Each kind of rule, applied to a checked scores frame."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from evalkit.analysis.arguments import scorer_name
from evalkit.analysis.clearing import cleared
from evalkit.analysis.gate_rules import Bounds, Outcome, judge_change, placed, weigh, worst_rows
from evalkit.analysis.inputs import (
    ATTEMPTED,
    ScorerInfo,
    describe_scorers,
    listed,
    one_step,
    pick_scorer,
    pick_scorers,
    rows_of,
)
from evalkit.analysis.means import clustered_means, with_errors_at
from evalkit.analysis.pairing import Pairing, pairings
from evalkit.analysis.rates import GroupRate, group_rates
from evalkit.analysis.wording import counted
from evalkit.errors import ArgumentError

# Decides on the rows of one variant and step, and returns the rows worth looking at too.
Check = Callable[[pl.DataFrame], tuple[Outcome, pl.LazyFrame]]
_FAILED = pl.col("status") == "error"


def _absent(frame: pl.DataFrame, scorers: list[Any], variants: list[str | None]) -> Outcome | None:
    wanted: dict[str, list[Any]] = {
        "scorer": [scorer_name(one) for one in scorers],
        "variant": variants,
    }
    for column, names in wanted.items():
        for name in names:
            if name is not None and not (frame[column] == name).any():
                known = listed(frame[column].drop_nulls().unique(maintain_order=True)) or "none"
                return Outcome(
                    "inconclusive", f"no {column} is named {name!r}; there are: {known}."
                )
    return None


def _unscored(rows: pl.DataFrame) -> tuple[Outcome, pl.LazyFrame]:
    counts = rows.group_by("status", maintain_order=True).len().iter_rows()
    why = ", ".join(f"{count:,} {status}" for status, count in counts) or "no rows"
    return Outcome("inconclusive", f"nothing was scored ({why})."), rows.lazy()


def over_groups(
    frame: pl.DataFrame, scorers: list[Any], variant: str | None, step: str | None, check: Check
) -> Iterator[Outcome]:
    """Check each variant at each step that the scorers apply to. None may go unscored."""
    if absent := _absent(frame, scorers, [variant]):
        yield absent
        return
    own = rows_of(frame, *pick_scorers(frame, scorers, "scorer")) if scorers else frame
    variants = [variant] if variant else frame["variant"].unique(maintain_order=True)
    for step_name in _steps(own, step):
        for name in variants:
            rows = own.filter(
                pl.col("variant").eq_missing(name), pl.col("step").eq_missing(step_name)
            )
            outcome, worst = (check if rows["score"].count() else _unscored)(rows)
            yield placed(outcome, {"variant": name, "step": step_name}, rows, worst)


def _steps(rows: pl.DataFrame, step: str | None) -> list[str | None]:
    applied = rows.select(pl.col("step").filter(ATTEMPTED).unique(maintain_order=True))["step"]
    return [step] if step else applied.to_list() or [None]


def _info(rows: pl.DataFrame) -> ScorerInfo:
    return next(iter(describe_scorers(rows).values()))


def _require_direction(rows: pl.DataFrame, bounds: Bounds) -> None:
    scorer = _info(rows)
    if (bounds.at_least if scorer.higher_is_better else bounds.at_most) is None:
        better, right = ("Higher", "at_least") if scorer.higher_is_better else ("Lower", "at_most")
        raise ArgumentError(
            f"{better} is better for {scorer.name!r}, so a score of {bounds} would let the worst "
            f"answers through. Use `{right}=`."
        )


def _weigh_mean(what: str, rows: pl.DataFrame, bounds: Bounds, exact: bool) -> Outcome:
    rows = rows.select("scorer", "sample_id", "score", "status")
    errors = rows.select(_FAILED.sum()).item()
    cases = [rows, *(with_errors_at(rows, end) for end in (0, 1) if errors)]
    means = [clustered_means(case, ["scorer"]).row(0, named=True) for case in cases]
    spans = [(m["mean"], m["mean"]) if exact else (m["low"], m["high"]) for m in means]
    return weigh(what, means[0]["mean"], spans, bounds, errors, exact)


def mean(rows: pl.DataFrame, bounds: Bounds, exact: bool) -> tuple[Outcome, pl.LazyFrame]:
    _require_direction(rows, bounds)
    return _weigh_mean("the mean", rows, bounds, exact), worst_rows(rows)


def share_cleared(
    rows: pl.DataFrame, threshold: Any, bounds: Bounds, exact: bool
) -> tuple[Outcome, pl.LazyFrame]:
    passed = cleared(rows, _info(rows), threshold)
    missed = rows.filter(passed["score"].ne_missing(1))
    return _weigh_mean("the share cleared", passed, bounds, exact), worst_rows(missed)


def every(rows: pl.DataFrame, bounds: Bounds, calibration: Any) -> tuple[Outcome, pl.LazyFrame]:
    scorer = _info(rows)
    if calibration is not None:
        met, bar = cleared(rows, scorer, calibration)["score"] == 1, "the calibrated threshold"
    else:
        if bounds == Bounds():
            bounds = Bounds(at_least=1) if scorer.higher_is_better else Bounds(at_most=0)
        _require_direction(rows, bounds)
        met, bar = rows["score"].is_between(*bounds.span), f"a score of {bounds}"
    scored, misses, errors = met.count(), int((~met).sum()), rows.filter(_FAILED)
    outcome = Outcome("pass", f"{scored:,} of {counted(scored, 'trace')} met {bar}.")
    if misses:
        outcome = Outcome("fail", f"{misses:,} of {counted(scored, 'trace')} missed {bar}.")
    elif errors.height:
        reason = f"{counted(errors.height, 'scorer error')} could hide a miss: score again."
        outcome = Outcome("inconclusive", reason)
    missed = rows.filter(~met).sort("score", descending=not scorer.higher_is_better)
    outcome = replace(outcome, value=1 - misses / scored, bounds=Bounds(at_least=1))
    return outcome, pl.concat([missed, errors]).lazy()


def pass_rate(
    frame: pl.DataFrame,
    labels: Any,
    bounds: Bounds,
    scorers: list[Any],
    variant: str | None,
    step: str | None,
    options: dict[str, Any],
) -> Iterator[Outcome]:
    if step is None and frame["step"].has_nulls():
        frame = one_step(frame)  # labels are given to whole runs

    @cache
    def rates(errors_at_worst: bool) -> dict[tuple[Any, ...], GroupRate]:
        worst = pl.when(_FAILED & errors_at_worst).then(~pl.col("higher_is_better"))
        filled = frame.with_columns(pl.col("score").fill_null(worst.cast(pl.Float64)))
        found = group_rates(filled, labels, ["variant", "step"], scorers=scorers or None, **options)
        return {tuple(group.key.values()): group for group in found}

    def check(rows: pl.DataFrame) -> tuple[Outcome, pl.LazyFrame]:
        for name in map(scorer_name, scorers):
            if not (own := rows.filter(scorer=name))["score"].count():
                outcome, worst = _unscored(own)
                return replace(outcome, reason=f"by {name!r}, {outcome.reason}"), worst
        key = rows["variant"][0], rows["step"][0]
        seen = rates(False)[key]
        if seen.rate is None:
            return Outcome("inconclusive", seen.row["finding"], bounds=bounds), worst_rows(rows)
        value, errors = seen.row["estimate"], seen.row["n_error"]
        cases = [seen.rate, *([rates(True)[key].rate] if errors else [])]
        spans = [rate.interval[1:] if rate else (0.0, 1.0) for rate in cases]
        return weigh("the true pass rate", value, spans, bounds, errors, False), worst_rows(rows)

    return over_groups(frame, scorers, variant, step, check)


def no_regression(
    frame: pl.DataFrame,
    scorer: Any,
    threshold: Any,
    variants: tuple[str, str],
    step: str | None,
    margin: float,
    exact: bool,
    paired: bool,
) -> Iterator[Outcome]:
    if absent := _absent(frame, [scorer], list(variants)):
        yield absent
        return
    info = pick_scorer(frame, scorer)
    own = rows_of(frame, info).filter(pl.col("variant").is_in(variants))
    sign = info.sign if threshold is None else 1
    bounds = Bounds(at_least=0 - margin) if sign > 0 else Bounds(at_most=margin)
    for step_name in _steps(own, step):
        rows = own.filter(pl.col("step").eq_missing(step_name))
        outcome, worst = _unscored(rows.filter(variant=variants[1]))
        if rows.filter(variant=variants[1])["score"].count():
            values = rows if threshold is None else cleared(rows, info, threshold)
            pairing = next(pairings(values, *variants, paired))
            outcome = judge_change(pairing, variants[0], bounds, exact=exact, paired=paired)
            worst = worst_rows(rows.filter(pl.col("variant") == variants[1]))
            if paired:
                worst = pl.concat(
                    [_fallen(rows, worst, pairing, sign), rows.lazy().filter(_FAILED)]
                )
        yield placed(outcome, {"variant": variants[1], "step": step_name}, rows, worst)


def _fallen(rows: pl.DataFrame, worst: pl.LazyFrame, pairing: Pairing, sign: int) -> pl.LazyFrame:
    """The candidate's worst trace on each sample that got worse, the largest fall first."""
    gains = rows.select("sample_id")[pairing.rows].with_columns(_gain=pairing.deltas * sign)
    fell = gains.lazy().filter(pl.col("_gain") < 0).sort("_gain", "sample_id")
    traces = worst.drop_nulls("score").unique("sample_id", keep="first")
    return fell.join(traces, on="sample_id", maintain_order="left").select(rows.columns)
