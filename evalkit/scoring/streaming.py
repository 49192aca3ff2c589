"""Scoring a LazyFrame batch by batch, so that neither traces nor scores are all in memory."""

from __future__ import annotations

import asyncio
from collections.abc import Generator, Iterator
from concurrent.futures import wait
from contextlib import closing
from itertools import chain, islice

import polars as pl
from polars.io.plugins import register_io_source

from evalkit.frames.ids import IdLedger
from evalkit.frames.traces import conform_traces
from evalkit.models.loop import background_loop
from evalkit.models.session import Session
from evalkit.scoring.job import Job

BATCH_ROWS = 10_000


def score_stream(job: Job, traces: pl.LazyFrame) -> pl.LazyFrame:
    """Scores that are computed when collected or written; each time, with the budget afresh."""
    no_traces = pl.DataFrame(schema=traces.collect_schema())
    no_scores = job.no_scores(job.load(no_traces))

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = None if limit is None else -(-limit // len(job.scorers))
        with closing(_scores(job, traces, wanted, no_scores)) as batches:
            for scores in batches:
                scores = scores.slice(0, limit)
                limit = None if limit is None else limit - scores.height
                scores = scores if predicate is None else scores.filter(predicate)
                yield scores[columns] if columns else scores

    return register_io_source(source, schema=no_scores.schema)


def _batches(traces: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    ledger = IdLedger()
    for batch in traces.collect_batches(chunk_size=BATCH_ROWS):
        yield conform_traces(batch, ledger)


def _scores(
    job: Job, traces: pl.LazyFrame, wanted: int | None, no_scores: pl.DataFrame
) -> Generator[pl.DataFrame]:
    batches = _batches(traces if wanted is None else traces.head(wanted))
    first = list(islice(batches, 1))
    job.check_references(chain(first, _batches(traces)))  # reads on only while one is unseen
    batches = chain(iter(first), batches)
    del first
    if not job.waits:
        yield from map(job.score_rules, batches)
        return
    with job.session() as session:
        for batch in batches:
            yield from _judged(job, batch, session, no_scores)


def _judged(
    job: Job, batch: pl.DataFrame, session: Session, no_scores: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Polars notices an interrupt only between batches, so it gets empty ones during the wait."""
    future = asyncio.run_coroutine_threadsafe(job.ascore(batch, session), background_loop())
    try:
        while not wait([future], timeout=0.1).done:
            yield no_scores
        yield future.result()
    finally:
        try:
            future.cancel()
        finally:
            future.cancel()  # the interrupt that closed this generator may land in the first call
