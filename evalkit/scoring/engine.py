"""Running scorers over traces."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from evalkit.frames.boundary import Frame, like
from evalkit.scoring.job import Job
from evalkit.scoring.protocol import AsyncScorer, Scorer, Verdict

if TYPE_CHECKING:
    from evalkit.models.session import Session


def score(
    traces: Frame,
    scorers: Scorer | Iterable[Scorer],
    *,
    keep: str | Iterable[str] = (),
    budget_usd: float | None = None,
    progress: bool = True,
    strict: bool = True,
) -> Frame:
    """Score every trace with every scorer, and return one row for each pair.

    Args:
        traces: A polars or pandas frame. A LazyFrame or a Dask DataFrame gives one back, which is
            scored batch by batch when it is collected or written.
        scorers: Rules, checks, judges and composites, each with a name of its own.
        keep: Further columns of `traces` to copy to the scores.
        budget_usd: Judges stop at this spend, and the rows that they didn't reach are errors.
        progress: Whether judges show a progress bar.
        strict: Refuse a scorer whose references no trace has. If false, its rows are `skipped`.
    """
    job = Job.of(scorers, keep)
    return like(_run(job, job.load(traces, strict), budget_usd, progress), traces)


async def ascore(
    traces: Frame,
    scorers: Scorer | Iterable[Scorer],
    *,
    keep: str | Iterable[str] = (),
    budget_usd: float | None = None,
    progress: bool = True,
    strict: bool = True,
    sample_by: str = "sample_id",
    session: Session | None = None,
) -> Frame:
    """`score`, on the caller's event loop.

    `sample_by` is the column that `.sample()` hashes when it names none. Calls that are given one
    open `session` share its budget and progress bar.
    """
    job = Job.of(scorers, keep, sample_by)
    frame = job.load(traces, strict)
    if not job.waits:
        return like(job.score_rules(frame), traces)
    if session is not None:
        return like(await job.ascore(frame, session), traces)
    return like(await _in_new_session(job, frame, budget_usd, progress), traces)


def plan(
    traces: Frame, scorers: Scorer | Iterable[Scorer]
) -> list[tuple[AsyncScorer, pl.DataFrame]]:
    """The rows that `score` would hand to each async scorer, those inside combinations included.

    A scorer that would get no rows is absent; one that gets them in several lots is repeated.
    """
    from evalkit.models.loop import run_blocking

    job = Job.of(scorers)
    return run_blocking(job.plan(job.load(traces)))


def score_one(scorer: Scorer, trace: Mapping[str, Any]) -> Verdict:
    job = Job.of(scorer)
    frame = job.load(pl.DataFrame([{"trace_id": "1", **trace}], strict=False), strict=False)
    return Verdict(*_run(job, frame, None, False).select(Verdict._fields).row(0))


def _run(job: Job, traces: pl.DataFrame, budget_usd: float | None, progress: bool) -> pl.DataFrame:
    if not job.waits:
        return job.score_rules(traces)
    from evalkit.models.loop import run_blocking

    return run_blocking(_in_new_session(job, traces, budget_usd, progress))


async def _in_new_session(
    job: Job, traces: pl.DataFrame, budget_usd: float | None, progress: bool
) -> pl.DataFrame:
    from evalkit.models.session import Session

    async with Session(budget_usd=budget_usd, progress=progress) as session:
        return await job.ascore(traces, session)
