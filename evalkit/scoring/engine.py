"""Running scorers over traces."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, like
from evalkit.frames.traces import conform_traces, typed_traces
from evalkit.models.loop import run_blocking
from evalkit.models.session import Session
from evalkit.scoring.job import Job
from evalkit.scoring.partitions import is_dask, score_partitions
from evalkit.scoring.protocol import AsyncScorer, Scorer, Verdict
from evalkit.scoring.selection import check_columns
from evalkit.scoring.streaming import score_stream


def score(
    traces: Frame,
    scorers: Scorer | Iterable[Scorer],
    *,
    keep: str | Iterable[str] = (),
    budget_usd: float | None = None,
    budget_tokens: int | None = None,
    progress: bool = True,
    strict: bool = True,
) -> Frame:
    """Score every trace with every scorer, and return one row for each pair, trace by trace.

    Args:
        traces: A polars or pandas frame. A LazyFrame or a Dask DataFrame gives one back, which is
            scored batch by batch when it is collected or written.
        scorers: Rules, checks, judges and composites, each with a name of its own.
        keep: Further columns of `traces` to copy to the scores.
        budget_usd: Judges stop at this spend, and the rows that they didn't reach are errors.
        budget_tokens: The same, in tokens.
        progress: Whether judges show a progress bar.
        strict: Refuse a scorer whose references no trace has. If false, its rows are `skipped`.
    """
    job = Job.of(
        scorers,
        keep,
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
        progress=progress,
        strict=strict,
    )
    if isinstance(traces, pl.LazyFrame):
        return score_stream(job, traces)
    if is_dask(traces):
        return score_partitions(job, traces)
    return like(job.run(job.load(traces)), traces)


async def ascore(
    traces: Frame,
    scorers: Scorer | Iterable[Scorer],
    *,
    keep: str | Iterable[str] = (),
    budget_usd: float | None = None,
    budget_tokens: int | None = None,
    progress: bool = True,
    strict: bool = True,
    sample_by: str = "sample_id",
    session: Session | None = None,
) -> Frame:
    """`score`, on the caller's event loop. A LazyFrame is collected.

    `sample_by` is the column that `.sample()` hashes when it names none. Calls that are given one
    `session` share its budget and progress bar.
    """
    if session is not None and (budget_usd, budget_tokens) != (None, None):
        raise ArgumentError("A `session` has its own budget. Pass either it or a budget, not both.")
    job = Job.of(
        scorers,
        keep,
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
        progress=progress,
        strict=strict,
        sample_by=sample_by,
    )
    return like(await job.ascore(job.load(traces), session), traces)


def plan(
    traces: Frame, scorers: Scorer | Iterable[Scorer]
) -> list[tuple[AsyncScorer, pl.DataFrame]]:
    """The rows that `score` would hand to each async scorer, those inside combinations included.

    A scorer that would get no rows is absent; one that gets them in several lots is repeated.
    """
    job = Job.of(scorers)
    return run_blocking(job.plan(job.load(traces)))


def score_one(scorer: Scorer, trace: Mapping[str, Any]) -> Verdict:
    check_columns([scorer], trace)
    frame = conform_traces(typed_traces({name: [value] for name, value in trace.items()}, 1))
    return Verdict(*Job.of(scorer, progress=False).run(frame).select(Verdict._fields).row(0))
