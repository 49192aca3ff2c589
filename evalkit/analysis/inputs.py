"""What every analysis does first: check the scores frame and pick rows from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import polars as pl

from evalkit.analysis.arguments import column_names, name_of, scorer_name
from evalkit.analysis.score_checks import STATUSES as STATUSES
from evalkit.analysis.score_checks import check_scores as check_scores
from evalkit.analysis.score_checks import has_repeats as has_repeats
from evalkit.analysis.score_checks import listed as listed
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import require_columns

# The score with higher always better. Negation keeps ties, which 1 - score would not.
ORIENTED = pl.when(pl.col("higher_is_better")).then(pl.col("score")).otherwise(-pl.col("score"))
# Rows that the scorer was meant to score: it did, or it failed.
ATTEMPTED = pl.col("status").is_in(["ok", "error"])
# All that joining labels and computing figures need. Dropping the rest first saves copying it.
ESSENTIALS = (
    "trace_id",
    "sample_id",
    "variant",
    "trial",
    "step",
    "scorer",
    "score",
    "status",
    "higher_is_better",
)


@dataclass(frozen=True)
class ScorerInfo:
    """What a scores frame says of one scorer. `scale` is the range of imported scores."""

    name: str
    kind: str = "rule"
    version: str | None = None
    higher_is_better: bool = True
    scale: tuple[float, float] | None = None

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def clears(self, score: Any, threshold: float) -> Any:
        """Whether scores, as an expression or a series, are at `threshold` or better."""
        return score >= threshold if self.higher_is_better else score <= threshold

    def in_own_units(self, score: float) -> float:
        low, high = self.scale or (0.0, 1.0)
        return float(f"{low + score * (high - low):.12g}")


def describe_scorers(frame: pl.DataFrame) -> dict[str, ScorerInfo]:
    """The scorers of a checked frame, in order of appearance."""
    scale = ("scale_min", "scale_max") if {"scale_min", "scale_max"} <= {*frame.columns} else ()
    found: dict[str, ScorerInfo] = {}
    seen = frame.select("scorer", "kind", "version", "higher_is_better", *scale)[
        frame["scorer"].arg_unique()
    ]
    for name, kind, version, higher, *ends in seen.iter_rows():
        span = (float(ends[0]), float(ends[1])) if ends and None not in ends else None
        found[name] = ScorerInfo(name, kind, version, higher, None if span == (0, 1) else span)
    return found


def pick_scorers(
    frame: pl.DataFrame, scorers: Any = None, argument: str = "scorers"
) -> list[ScorerInfo]:
    """Look up one scorer or several, each a name, a scorer or a calibration. None means all.

    An object whose `version` differs from the frame's is refused.
    """
    known = describe_scorers(frame)
    if scorers is None:
        return list(known.values())
    several = isinstance(scorers, Iterable) and not isinstance(scorers, str)
    picked = [_look_up(known, one, argument) for one in (scorers if several else [scorers])]
    if not picked:
        raise ArgumentError(f"`{argument}` is empty. The scores hold: {listed(known)}.")
    return list(dict.fromkeys(picked))


def pick_scorer(frame: pl.DataFrame, scorer: Any = None, argument: str = "scorer") -> ScorerInfo:
    """Look up exactly one scorer. None will do when the frame holds only one."""
    picked = pick_scorers(frame, scorer, argument)
    if len(picked) > 1:
        names = listed(info.name for info in picked)
        raise ArgumentError(f"Name one scorer with `{argument}=`. The choices are: {names}.")
    return picked[0]


def _look_up(known: dict[str, ScorerInfo], scorer: Any, argument: str) -> ScorerInfo:
    name = scorer_name(scorer, argument)
    if name not in known:
        close = get_close_matches(name, known, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ArgumentError(f"No scorer is named {name!r}.{hint} The scores hold: {listed(known)}.")
    version = getattr(scorer, "version", None)
    if version and known[name].version not in (None, version):
        raise DataError(
            f"The scores of {name!r} come from version {known[name].version}, but `{argument}` "
            f"is version {version}: its settings, prompt or model differ. Score the traces again."
        )
    return known[name]


def rows_of(frame: pl.DataFrame, *scorers: ScorerInfo) -> pl.DataFrame:
    names = [scorer.name for scorer in scorers]
    column = pl.col("scorer")
    return frame.filter(column == names[0] if len(names) == 1 else column.is_in(names))


def one_step(frame: pl.DataFrame, step: str | None = None) -> pl.DataFrame:
    """For analyses that take one step: the named one, else whole runs, else the only one."""
    steps, step = frame["step"], name_of(step)
    if step is None and steps.null_count() == frame.height:
        return frame
    if step is None and steps.has_nulls():
        return frame.filter(steps.is_null())
    names = steps.drop_nulls().unique(maintain_order=True)
    if step is None and len(names) == 1:
        return frame
    if step is None or step not in names:
        problem = "Steps can't be pooled" if step is None else f"No step is named {step!r}"
        raise ArgumentError(f"{problem}. Choose with `step=`: {listed(names) or 'there are none'}.")
    return frame.filter(steps == step)


def in_one_step(
    frame: pl.DataFrame, scorers: list[ScorerInfo], step: str | None, *, named: bool
) -> tuple[pl.DataFrame, list[ScorerInfo]]:
    """The scorers' rows in `one_step`, and those scorers that have any. If `named`, all must."""
    own = rows_of(frame, *scorers)
    rows = one_step(own, step)
    present = {*rows["scorer"].unique()} if rows.height < own.height else None
    absent = [one.name for one in scorers if present is not None and one.name not in present]
    if absent and named:
        where = "whole runs" if step is None else f"step {step!r}"
        raise ArgumentError(
            f"{listed(absent)} scored no {where}. Choose another `step=`, or other scorers."
        )
    return rows, [one for one in scorers if one.name not in absent]


def split_columns(frame: pl.DataFrame, by: str | Sequence[str] | None = None) -> list[str]:
    """The columns that results are split by, besides `scorer`.

    By default that is `variant` if there are several. `step` is always added if there are
    several, so that steps never mix with whole runs. `by=[]` pools the variants.
    """
    if by is None:
        columns = ["variant"] if _varies(frame["variant"]) else []
    else:
        columns = column_names(by)
        require_columns(frame, columns, "scores")
    if _varies(frame["step"]):
        columns.append("step")
    return [column for column in dict.fromkeys(columns) if column != "scorer"]


def _varies(column: pl.Series) -> bool:
    return not column.is_empty() and bool(column.ne_missing(column.head(1)).any())


def status_counts() -> list[pl.Expr]:
    """Aggregations giving `n_ok`, `n_skipped`, `n_unsampled` and `n_error`."""
    return [(pl.col("status") == name).sum().cast(pl.Int64).alias(f"n_{name}") for name in STATUSES]
