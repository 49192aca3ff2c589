"""Scoring traces of which some are scored already, keeping the results on the way."""

import asyncio
from collections.abc import Callable, Sequence

import polars as pl

from evalkit.frames.schemas import SCORES, TRACES
from evalkit.models.session import Session
from evalkit.scoring.engine import ascore
from evalkit.scoring.job import Job
from evalkit.scoring.protocol import Scorer

KEPT_ON_SCORES = ("run", "suite", "case_version")
_ROWS_BETWEEN_SAVES = 500


async def score_missing(
    traces: pl.DataFrame,
    scorers: Sequence[Scorer],
    session: Session,
    earlier: pl.DataFrame | None = None,
    save: Callable[[pl.DataFrame], None] | None = None,
    *,
    keep: Sequence[str] = (),
    strict: bool = False,
) -> pl.DataFrame:
    """The scores of every trace by every scorer, taken from `earlier` where they still hold."""
    keep = [*(name for name in KEPT_ON_SCORES if name in traces.columns), *keep]
    job = Job.of(scorers, keep)
    if traces.is_empty():
        return pl.DataFrame(schema=SCORES)
    if strict:
        job.load(traces)
    parts = [pl.DataFrame(schema={**SCORES, **{name: traces.schema[name] for name in job.keep}})]
    held = _still_valid(parts[0] if earlier is None else earlier, traces, scorers)
    parts.append(
        held.drop(job.keep, strict=False).join(traces.select("trace_id", *job.keep), on="trace_id")
    )

    # Traces that lack the same scorers go together, so that composites share their parts' work.
    lacking = traces.select(
        ~pl.col("trace_id")
        .is_in(held.filter(scorer=scorer.name)["trace_id"].implode())
        .alias(str(place))
        for place, scorer in enumerate(scorers)
    )
    groups = lacking.with_row_index().group_by(lacking.columns, maintain_order=True).agg("index")
    for *lacks, rows in groups.iter_rows():
        if not (needed := [scorer for scorer, lack in zip(scorers, lacks, strict=True) if lack]):
            continue
        size = _ROWS_BETWEEN_SAVES if save and Job.of(needed).waits else len(rows)
        for batch in traces[rows].iter_slices(size):
            parts.append(await ascore(batch, needed, keep=keep, strict=False, session=session))
            if save is not None:
                await asyncio.to_thread(save, parts[-1])
    return in_order(pl.concat(parts, how="diagonal_relaxed"), traces, [s.name for s in scorers])


def _still_valid(
    earlier: pl.DataFrame, traces: pl.DataFrame, scorers: Sequence[Scorer]
) -> pl.DataFrame:
    # Rows that were left out cost nothing to decide again, and `where` or the rate may differ now.
    versions = pl.col("scorer").replace_strict({s.name: s.version for s in scorers}, default=None)
    decided = pl.col("status") == "ok"
    held = earlier.filter(decided, pl.col("version") == versions)
    held = held.join(traces, on="trace_id", how="semi")
    return held.select(c for c in held if c.name in SCORES or c.null_count() < len(c))


def in_order(scores: pl.DataFrame, traces: pl.DataFrame, names: Sequence[str] = ()) -> pl.DataFrame:
    """`scores` in the order of `traces`, and within a trace in the order of `names`, if given."""
    places = traces.select("trace_id").with_row_index("_place")
    order = [pl.col("_place"), *([pl.col("scorer").cast(pl.Enum(names))] if names else [])]
    placed = scores.join(places, on="trace_id", maintain_order="left")
    return placed.sort(order, maintain_order=True).drop("_place")


def with_filter_columns(traces: pl.DataFrame, scorers: Sequence[Scorer]) -> pl.DataFrame:
    """Add as null what a `where` reads and these few traces happen to lack."""
    conditions = [p.condition for s in scorers for p in s.walk() if p.condition is not None]
    names = {name for condition in conditions for name in condition.meta.root_names()}
    blank = [name for name in names if name not in traces.columns or _untyped(traces[name])]
    untyped = traces.with_columns(pl.lit(None).alias(name) for name in blank)
    try:
        untyped.select(condition.alias(str(n)) for n, condition in enumerate(conditions))
    except pl.exceptions.PolarsError:  # string functions refuse a null without a type
        return untyped.cast(dict.fromkeys(blank, pl.String))
    return untyped


def _untyped(column: pl.Series) -> bool:
    return column.name not in TRACES and column.null_count() == len(column)
